"""Kernel SVMs beside scikit-learn and scikit-learn-intelex, with every answer checked."""

import importlib
import time
from concurrent.futures.process import BrokenProcessPool
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

import gramian
from benchmarks import workloads
from benchmarks.kkt import kkt_violation
from benchmarks.measuring import geometric_mean, in_child, print_header, print_row, timed, with_peak_memory

TOL = 1e-3
_PEER_SCORE_SLACK = 0.002
_REPEAT_FOR = 5.0  # Seconds after which a contender gets no further try.
_TRIES = 5
_NUMPY_CHECK_UP_TO = 1e10  # Kernel values. Past that it takes minutes, and gramian.verify does the check.
_DENSE_LIMIT = 1e8  # Values that a sparse set may have if a peer is to try it dense.


class Contender(NamedTuple):
    label: str
    module: str
    dtype: type = np.float64
    dense: bool = False


class Run(NamedTuple):
    label: str
    fit: float
    predict: float
    memory: float
    score: float
    """With scikit-learn's rule for tied votes."""
    violation: float
    test_rows: int


OURS = Contender("gramian", "gramian")
REFERENCE = Contender("scikit-learn", "sklearn.svm")


def peers_for(X) -> list[Contender]:
    peers = [REFERENCE]
    if find_spec("sklearnex"):
        for dtype in (np.float32, np.float64):
            if sp.issparse(X):
                peers.append(Contender(f"intelex CSR {dtype.__name__}", "sklearnex.svm", dtype))
            if not sp.issparse(X) or X.shape[0] * X.shape[1] <= _DENSE_LIMIT:
                peers.append(Contender(f"intelex {dtype.__name__}", "sklearnex.svm", dtype, dense=True))
    return peers


def run(contender: Contender, name: str, folder: Path | None) -> Run:
    """The best of a few tries after a warm-up. Each prediction is the first that its model makes."""
    workload, data = workloads.ALL[name], workloads.load(name, folder)
    X, X_test = (
        (rows.toarray() if contender.dense and sp.issparse(rows) else rows).astype(contender.dtype, copy=False)
        for rows in (data.X, data.X_test)
    )
    kind = getattr(importlib.import_module(contender.module), workload.estimator)
    options = workload.parameters | ({} if contender == OURS else {"cache_size": 2000})
    kind(**options).fit(X[:3000], data.y[:3000]).predict(X_test[:500])

    fits, predictions, memory = [], [], 0.0
    while len(fits) < _TRIES and sum(fits) + sum(predictions) < _REPEAT_FOR:
        model = kind(**options)
        time.sleep(0.2)  # Lets idle BLAS threads stop spinning.
        peak, (seconds, _) = with_peak_memory(lambda model=model: timed(lambda: model.fit(X, data.y)))
        memory = peak if not fits else max(memory, peak)
        fits.append(seconds)
        predictions.append(timed(lambda model=model: model.predict(X_test))[0])
    if workload.estimator == "SVC":
        model.set_params(break_ties=False)
    if contender == OURS and len(data.y) * len(model.support_) > _NUMPY_CHECK_UP_TO:
        violation = gramian.verify(model, data.X, data.y).kkt_residual
    else:
        on_bound = 1e-12 if contender == OURS else 1e-6
        violation = kkt_violation(model, data.X, data.y, on_bound=on_bound, metric="rbf", gamma=model.gamma)
    score = model.score(X_test, data.y_test)
    return Run(contender.label, min(fits), min(predictions), memory, score, violation, len(data.y_test))


def faults(ours: Run, reference: Run | None) -> list[str]:
    found = [] if ours.violation <= TOL else [f"the KKT violation is {ours.violation:.2g}"]
    if reference and not abs(ours.score - reference.score) <= max(0.001, 2 / ours.test_rows) + 1e-12:
        found.append(f"the score is {ours.score:.4f}, and scikit-learn's {reference.score:.4f}")
    return found


def compare(names: list[str], folder: Path | None, with_peers: bool) -> list[str]:
    """Print every run and then the ratios. Return what is wrong with our answers."""
    print_header("set", "contender", "fit, s", "predict, s", "peak MB", "score", "KKT violation")
    summary, wrong = [], []
    for name in names:
        runs = {}
        for contender in [OURS, *(peers_for(workloads.load(name, folder).X) if with_peers else [])]:
            try:
                runs[contender] = result = in_child(run, contender, name, folder)
            except BrokenProcessPool:
                if contender in (OURS, REFERENCE):
                    raise
                print_row(name, contender.label, "crashed", *[""] * 4)
                continue
            times = (f"{result.fit:.3f}", f"{result.predict:.4f}", f"{result.memory / 1e6:.0f}")
            print_row(name, result.label, *times, f"{result.score:.4f}", f"{result.violation:.1e}")
        ours, reference = runs.pop(OURS), runs.get(REFERENCE)
        wrong += [f"{name}: {fault}" for fault in faults(ours, reference)]
        if reference:
            counted = [peer for peer in runs.values() if abs(peer.score - reference.score) <= _PEER_SCORE_SLACK]
            best = (min(peer.fit for peer in counted), min(peer.predict for peer in counted))
            summary.append((name, ours, reference, *best))
    if summary:
        _print_summary(summary)
    return wrong


def _print_summary(summary: list[tuple[str, Run, Run, float, float]]) -> None:
    fit_columns = ("fit, s", "scikit-learn", "fastest peer", "ratio")
    print_header("set", *fit_columns, "predict, ms", "fastest peer", "ratio", "peak MB")
    for name, ours, reference, fit, predict in summary:
        fitting = (f"{ours.fit:.3g}", f"{reference.fit:.3g}", f"{fit:.3g}", f"{fit / ours.fit:.1f}")
        predicting = (f"{ours.predict * 1e3:.1f}", f"{predict * 1e3:.1f}", f"{predict / ours.predict:.1f}")
        print_row(name, *fitting, *predicting, f"{ours.memory / 1e6:.0f}")
    fit = geometric_mean([fit / ours.fit for _, ours, _, fit, _ in summary])
    predict = geometric_mean([predict / ours.predict for _, ours, _, _, predict in summary])
    print_row("geometric mean", "", "", "", f"{fit:.1f}", "", "", f"{predict:.1f}", "")
