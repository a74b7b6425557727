"""Linear SVCs beside scikit-learn's SVC and LinearSVC, and SVCs on data that was not scaled."""

from pathlib import Path
from warnings import catch_warnings

import numpy as np
import sklearn.svm
from sklearn.datasets import load_svmlight_file

import gramian
from benchmarks import workloads
from benchmarks.measuring import best_of, in_child, print_header, print_row


def _run(model, name: str, folder: Path | None) -> tuple[float, float, float, str]:
    """Seconds, the primal objective at C = 1, the test score, and for us the status that `verify` finds."""
    X, y, X_test, y_test = workloads.load(name, folder)
    with catch_warnings(action="ignore"):
        if ours := isinstance(model, gramian.SVC):
            model.fit(X, y)
        seconds = best_of(lambda: model.fit(X, y))[0]
    losses = np.maximum(0, 1 - np.where(y == y.max(), 1, -1) * model.decision_function(X))
    objective = (model.coef_ @ model.coef_.T).sum() / 2 + losses.sum()
    return seconds, objective, model.score(X_test, y_test), gramian.verify(model, X, y).status if ours else ""


def _unscaled(folder: Path | None) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    r = np.random.default_rng(0)
    Z = r.normal(size=(5000, 10))
    sets = {"scales from 1 to 1e5": (Z * np.logspace(0, 5, 10), Z.sum(axis=1) + r.normal(size=5000) > 0)}
    if folder:
        X, y = load_svmlight_file(folder / "libsvm" / "svmguide1")
        sets["svmguide1"] = (X.toarray(), y)
    return sets


def _run_unscaled(name: str, folder: Path | None, options: dict) -> tuple[float, str]:
    (X, y), model = _unscaled(folder)[name], gramian.SVC(**options)
    model.fit(X, y)
    return best_of(lambda: model.fit(X, y), 3)[0], gramian.verify(model, X, y).status


def compare(folder: Path | None) -> list[str]:
    print_header("set", "fit, s", "SVC", "ratio", "LinearSVC", "ratio", "objectives", "scores")
    peers, wrong = (sklearn.svm.SVC(kernel="linear", cache_size=2000), sklearn.svm.LinearSVC(loss="hinge")), []
    for name in ["a9a", "w8a", "ijcnn1", "documents"] if folder else ["waves", "documents"]:
        ours, *theirs = runs = [in_child(_run, model, name, folder) for model in (gramian.SVC(kernel="linear"), *peers)]
        cells = [cell for peer in theirs for cell in (f"{peer[0]:.3g}", f"{peer[0] / ours[0]:.1f}")]
        objectives, scores = (", ".join(f"{run[at]:{form}}" for run in runs) for at, form in ((1, ".6g"), (2, ".4f")))
        print_row(name, f"{ours[0]:.3g}", *cells, objectives, scores)
        if ours[3] != "optimal" or ours[1] > 1.001 * theirs[0][1]:
            wrong.append(f"{name}: verify says {ours[3]}, and the objective is {ours[1]:.6g}")
    print_header("set", "model", "fit, s", "verify")
    for name in _unscaled(folder):
        for options in ({"kernel": "linear"}, {"kernel": "poly"}, {"kernel": "poly", "coef0": 1, "C": 1000}):
            seconds, status = in_child(_run_unscaled, name, folder, options)
            print_row(name, ", ".join(f"{key}={value}" for key, value in options.items()), f"{seconds:.3g}", status)
            wrong += [] if status == "optimal" else [f"{name}, {options}: verify says {status}"]
    return wrong
