"""Random features beside RBFSampler and xGPR: the error of their kernel, and their speed."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.kernel_approximation import RBFSampler
from sklearn.metrics.pairwise import rbf_kernel

import gramian
from benchmarks import workloads
from benchmarks.measuring import best_of, in_child, print_header, print_row

METHODS = ("gaussian", "orthogonal", "hadamard", "givens")
_ROWS, _WIDTH, _FEATURES = 16_000, 8192, (16, 784, 4096)


def median_gamma(X: np.ndarray) -> float:
    return 0.5 / np.median(pdist(X[:1000], "sqeuclidean"))


def kernel_error(transformer, X: np.ndarray, gamma: float) -> float:
    """The mean squared error over distinct pairs, in plain NumPy."""
    features = transformer.transform(X).astype(float)
    return float(np.square(features @ features.T - rbf_kernel(X, gamma=gamma))[np.triu_indices(len(X), 1)].mean())


def compare_errors(names: list[str], folder: Path | None) -> list[str]:
    print_header("set", "width", "RBFSampler's error", "default", *METHODS, "orthogonal, chi radii")
    wrong = []
    for name in names:
        X = workloads.load(name, folder).X[:500]
        gamma, width = median_gamma(X), 4 << (X.shape[1] - 1).bit_length()
        kinds = [{}, *({"method": method} for method in METHODS), {"method": "orthogonal", "radii": "chi"}]
        models = [RBFSampler(), *(gramian.RandomFeatures(**kind) for kind in kinds)]
        seeds = range(max(10, 12_800 // width))
        theirs, *ours = (
            np.mean(
                [
                    kernel_error(model.set_params(gamma=gamma, n_components=width, random_state=seed).fit(X), X, gamma)
                    for seed in seeds
                ]
            )
            for model in models
        )
        print_row(name, width, f"{theirs:.1e}", *(f"{theirs / error:.1f}" for error in ours))
        wrong += [] if ours[0] < theirs else [f"{name}: the default features are no better than RBFSampler's"]
    return wrong


def transform(contender: str, features: int, dtype: type) -> tuple[float, float]:
    """Seconds, and the kernel error."""
    X, gamma = np.random.default_rng(0).normal(size=(_ROWS, features)).astype(dtype), 0.25 / features
    if contender == "xGPR":
        from xGPR import KernelFGen

        model = KernelFGen(
            _WIDTH, np.log([np.sqrt(2 * gamma)]), features, kernel_settings={"intercept": False}, verbose=False
        )
        model.transform = model.predict
    else:
        model = RBFSampler() if contender == "RBFSampler" else gramian.RandomFeatures(method=contender)
        model.set_params(gamma=gamma, n_components=_WIDTH, random_state=0).fit(X)
    model.transform(X[:1000])
    return best_of(lambda: model.transform(X).shape, 5, 2.0)[0], kernel_error(model, X[:300].astype(float), gamma)


def compare_speeds() -> list[str]:
    peers, wrong = ["RBFSampler", *(["xGPR"] if find_spec("xGPR") else [])], []
    print_header(
        "d", "type", "default, s", "givens", *(cell for peer in peers for cell in (peer, "ratio")), "kernel errors"
    )
    for features in _FEATURES:
        for dtype in (np.float32, np.float64):
            ours, givens, *theirs = (in_child(transform, who, features, dtype) for who in ("auto", "givens", *peers))
            cells = [cell for seconds, _ in theirs for cell in (f"{seconds:.3g}", f"{seconds / ours[0]:.1f}")]
            errors = ", ".join(f"{error:.0e}" for _, error in (ours, givens, *theirs))
            print_row(features, dtype.__name__, f"{ours[0]:.3g}", f"{givens[0]:.3g}", *cells, errors)
            wrong += [] if max(ours[1], givens[1]) < theirs[0][1] else [f"d={features}: our kernel error is too high"]
    return wrong
