"""Approximated kernel ridge and SVC beside scikit-learn's pipelines."""

from pathlib import Path

import numpy as np
from sklearn.kernel_approximation import Nystroem, RBFSampler
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC

import gramian
from benchmarks import workloads
from benchmarks.measuring import best_of, in_child, print_header, print_row

_RIDGE_WIDTH, _LARGE_WIDTH = 4096, 1024
_RIDGE_ROWS = (500_000, 5_000_000)
_SVC_ROWS = 800_000  # The pipeline needs 24 KB for each row.
_TEST_ROWS = 50_000
_SEEDS = 8  # The test error varies more from seed to seed than between the libraries.


def approximation(kind: str, width: int, seed: int = 0):
    if kind == "random":
        return gramian.RandomFeatures(n_components=width, random_state=seed)
    return gramian.Nystroem(n_components=width, landmarks=kind, random_state=seed)


def fit(model, data: workloads.Split, dtype: type = np.float64) -> tuple[float, float, float, str]:
    """Seconds, peak bytes, the test error, and for us the status that `verify` finds."""
    X, y, X_test, y_test = data
    X, ours, classifier = X.astype(dtype, copy=False), hasattr(model, "approximation"), y.dtype.kind == "i"
    y = y if classifier else y.astype(dtype, copy=False)
    if ours:  # A small fit that takes the same path, to load the compiled code.
        width = model.approximation.n_components
        model.set_params(approximation__n_components=400).fit(X[:30_000], y[:30_000])
        model.set_params(approximation__n_components=width)
    seconds, memory, _ = best_of(lambda: model.fit(X, y), 2, 3.0)
    predictions = model.predict(X_test.astype(dtype))
    error = np.mean(predictions != y_test) if classifier else np.mean(np.square(predictions - y_test))
    return seconds, memory, error, gramian.verify(model, X, y).status if ours else ""


def fit_set(model, name: str, folder: Path | None, dtype: type = np.float64):
    return fit(model, workloads.load(name, folder), dtype)


def mean_error(model, seed_parameter: str, name: str, folder: Path | None, dtype: type) -> str:
    """The test MSE over several seeds, with its standard error."""
    X, y, X_test, y_test = (part.astype(dtype) for part in workloads.load(name, folder))
    models = (model.set_params(**{seed_parameter: seed}).fit(X, y) for seed in range(_SEEDS))
    errors = [np.mean(np.square(each.predict(X_test) - y_test)) for each in models]
    return f"{np.mean(errors):.4f} ± {np.std(errors, ddof=1) / np.sqrt(_SEEDS):.4f}"


def fit_generated(model, rows: int):
    X, y = workloads.waves(np.random.default_rng(0), rows + _TEST_ROWS, 10, 0.3)
    y = y if isinstance(model, gramian.KernelRidge) else (y > 0).astype(int)
    return fit(model, workloads.Split(X[:rows], y[:rows], X[rows:], y[rows:]))


def compare_ridge(sets: dict[str, dict], folder: Path | None) -> list[str]:
    peer_columns = ("pipeline, s", "ratio", "in float32, s", "ratio")
    print_header("set", "features", "fit, s", "peak MB", *peer_columns, "test MSE", "the pipeline's")
    wrong = []
    for name, options in sets.items():
        for kinds, transformer in ((["random"], RBFSampler), (["uniform", "pivoted"], Nystroem)):
            features = transformer(gamma=options["gamma"], n_components=_RIDGE_WIDTH, random_state=0)
            pipeline = Pipeline([("features", features), ("ridge", Ridge(options["alpha"], copy_X=False))])
            peers = [in_child(fit_set, pipeline, name, folder, dtype)[0] for dtype in (np.float64, np.float32)]
            their_error = in_child(mean_error, pipeline, "features__random_state", name, folder, np.float32)
            for kind in kinds:
                model = gramian.KernelRidge(
                    kernel="rbf", fit_intercept=True, approximation=approximation(kind, _RIDGE_WIDTH), **options
                )
                seconds, memory, _, status = in_child(fit_set, model, name, folder)
                error = in_child(mean_error, model, "approximation__random_state", name, folder, np.float64)
                cells = [cell for peer in peers for cell in (f"{peer:.3g}", f"{peer / seconds:.1f}")]
                print_row(name, kind, f"{seconds:.3g}", f"{memory / 1e6:.0f}", *cells, error, their_error)
                wrong += [] if status == "optimal" else [f"{name}, {kind}: verify says {status}"]
    return wrong


def compare_large() -> list[str]:
    print_header("model", "rows", "fit, s", "peak MB", "test error")
    runs = [
        (
            f"KernelRidge, {kind}",
            gramian.KernelRidge(kernel="rbf", gamma=0.1, approximation=approximation(kind, _LARGE_WIDTH)),
            rows,
        )
        for kind in ("random", "uniform")
        for rows in _RIDGE_ROWS
    ]
    runs += [
        (f"SVC, {kind}", gramian.SVC(gamma=0.1, approximation=approximation(kind, _LARGE_WIDTH)), _SVC_ROWS)
        for kind in ("random", "uniform")
    ]
    pipeline = make_pipeline(Nystroem(gamma=0.1, n_components=_LARGE_WIDTH, random_state=0), LinearSVC())
    wrong = []
    for name, model, rows in [*runs, ("Nystroem and LinearSVC", pipeline, _SVC_ROWS)]:
        seconds, memory, error, status = in_child(fit_generated, model, rows)
        print_row(name, f"{rows:,}", f"{seconds:.3g}", f"{memory / 1e6:.0f}", f"{error:.4f}")
        wrong += [] if status in ("optimal", "") else [f"{name}, {rows} rows: verify says {status}"]
    return wrong
