"""`gramian gpu`."""

import time
from typing import Any

import numpy as np
from sklearn.base import clone

import gramian
from gramian.cli.output import announcing_compilation

_AGREEMENT = 0.02  # Of a prediction's usual size: more than two fits within their tolerances can differ.


def run_gpu_check(device: str, rows: int) -> bool:
    """Returns whether every model is optimal by the processor's own check, and agrees with the processor's fit."""
    X = np.random.default_rng(0).normal(size=(rows, 10))
    y, sound = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2], True
    nystroem, random = (
        kind(n_components=min(1024, rows // 4), random_state=0) for kind in (gramian.Nystroem, gramian.RandomFeatures)
    )
    jobs = {
        "SVC": (gramian.SVC(), y > 0),
        "KernelRidge": (gramian.KernelRidge(kernel="rbf"), y),
        "SVC, Nystroem": (gramian.SVC(approximation=nystroem), y > 0),
        "KernelRidge, random features": (gramian.KernelRidge(kernel="rbf", approximation=random), y),
    }
    gramian.SVC(device=device).fit(X[:20], np.arange(20) % 2)
    print(
        f"{rows:,} rows of 10 "
        f"features\n{'model':<30}{device + ', s':>10}{'cpu, s':>10}{'ratio':>8}{'differ by':>11}  verify"
    )
    for name, (model, target) in jobs.items():
        with announcing_compilation():
            (there, fitted, found), (here, _, expected) = (_timed(model, each, X, target) for each in (device, "cpu"))
            status, difference = gramian.verify(fitted, X, target).status, float(np.abs(found - expected).max())
        print(f"{name:<30}{there:>10.3g}{here:>10.3g}{here / there:>8.2f}{difference:>11.1e}  {status}", flush=True)
        sound &= status == "optimal" and difference <= _AGREEMENT
    return sound


def _timed(model: Any, device: str, X: np.ndarray, y: np.ndarray) -> tuple[float, Any, np.ndarray]:
    model = clone(model).set_params(device=device).fit(X[:6000], y[:6000])
    start = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - start, model, getattr(model, "decision_function", model.predict)(X[:1000])
