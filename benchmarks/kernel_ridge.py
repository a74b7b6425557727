"""Kernel ridge beside scikit-learn, and its search beside GridSearchCV and himalaya."""

from concurrent.futures.process import BrokenProcessPool
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import sklearn.kernel_ridge
from joblib.externals.loky import get_reusable_executor
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV

import gramian
from benchmarks import workloads
from benchmarks.measuring import best_of, geometric_mean, in_child, print_header, print_row

_PEER_ROWS = 17_000  # scikit-learn holds up to three copies of the matrix.
_AGREEMENT = 1e-4
_SEARCH_ROWS = (1500, 3000)
_ALPHAS, _GAMMA_FACTORS = np.logspace(-3, 2, 20), 2.0 ** np.arange(-2, 3)


def run(ours: bool, dtype: type, name: str, options: dict, folder: Path | None) -> tuple[float, float, np.ndarray, str]:
    """Seconds, peak bytes, test predictions, and for us the status that `verify` finds."""
    X, y, X_test, _ = (part.astype(dtype, copy=False) for part in workloads.load(name, folder))
    model = (gramian if ours else sklearn.kernel_ridge).KernelRidge(kernel="rbf", **options)
    model.fit(X[: 5000 if ours else 500], y[: 5000 if ours else 500])
    seconds, memory, _ = best_of(lambda: model.fit(X, y), 3)
    return seconds, memory, model.predict(X_test), gramian.verify(model, X, y).status if ours else ""


def compare(sets: dict[str, dict], folder: Path | None) -> list[str]:
    print_header("set", "fit, s", "peak MB", "R²", "scikit-learn", "ratio", "we differ by", "its float32", "differs by")
    wrong, ratios = [], []
    for name, options in sets.items():
        data, cells = workloads.load(name, folder), ["not run"] + [""] * 4
        seconds, memory, predictions, status = in_child(run, True, np.float64, name, options, folder)
        wrong += [] if status == "optimal" else [f"{name}: verify says {status}"]
        if len(data.y) <= _PEER_ROWS:
            try:
                double, single = (
                    in_child(run, False, dtype, name, options, folder) for dtype in (np.float64, np.float32)
                )
            except BrokenProcessPool:
                cells[0] = "crashed"
            else:
                ratios.append(double[0] / seconds)
                our_error, their_error = (np.abs(found - double[2]).max() for found in (predictions, single[2]))
                cells = [
                    f"{double[0]:.3g}",
                    f"{ratios[-1]:.1f}",
                    f"{our_error:.0e}",
                    f"{single[0]:.3g}",
                    f"{their_error:.0e}",
                ]
                wrong += [] if our_error <= _AGREEMENT else [f"{name}: predictions are {our_error:.1e} off"]
        print_row(name, f"{seconds:.3g}", f"{memory / 1e6:.0f}", f"{r2_score(data.y_test, predictions):.4f}", *cells)
    if ratios:
        print_row("geometric mean", *[""] * 4, f"{geometric_mean(ratios):.1f}", *[""] * 3)
    return wrong


def search(contender: str, name: str, count: int, folder: Path | None) -> tuple[float, float]:
    """Seconds and test R², for 20 alphas and 5 gammas."""
    X, y, X_test, y_test = workloads.load(name, folder)
    X = X[:count]
    y = y[:count]
    gammas = _GAMMA_FACTORS * (workloads.REAL_RIDGE | workloads.GENERATED_RIDGE)[name]["gamma"]

    def fit():
        if contender == "gramian":
            return gramian.KernelRidgeCV(_ALPHAS, gammas=gammas, fit_intercept=False).fit(X, y)
        if contender == "GridSearchCV":
            grid = {"alpha": _ALPHAS, "gamma": gammas}
            return GridSearchCV(sklearn.kernel_ridge.KernelRidge(kernel="rbf"), grid, n_jobs=-1).fit(X, y)
        from himalaya.kernel_ridge import KernelRidgeCV

        models = [KernelRidgeCV(_ALPHAS, kernel="rbf", kernel_params={"gamma": gamma}).fit(X, y) for gamma in gammas]
        return max(models, key=lambda model: model.cv_scores_[0])

    if contender == "gramian":
        gramian.KernelRidgeCV(_ALPHAS[-2:], gammas=gammas[:1], validation="split").fit(X, y)
    seconds, _, model = best_of(fit, 3)
    get_reusable_executor().shutdown()  # Or this process would wait minutes for GridSearchCV's idle workers.
    return seconds, r2_score(y_test, model.predict(X_test))


def compare_searches(name: str, folder: Path | None) -> list[str]:
    print_header("set", "rows", "contender", "seconds", "ratio", "test R²")
    wrong = []
    for count in _SEARCH_ROWS:
        results = {}
        for contender in ["gramian", "GridSearchCV", *(["himalaya"] if find_spec("himalaya") else [])]:
            results[contender] = seconds, score = in_child(search, contender, name, count, folder)
            print_row(
                name, count, contender, f"{seconds:.3g}", f"{seconds / results['gramian'][0]:.1f}", f"{score:.4f}"
            )
        if results["gramian"][1] < max(score for _, score in results.values()) - 0.005:
            wrong.append(f"{name}, {count} rows: the search's test score is below a peer's")
    return wrong
