"""Turns an estimator's kernel parameters into a kernel."""

import math
from typing import Any, Literal

import numpy as np

from gramian.kernels.functions import Kernel
from gramian.kernels.matrices import entry_variance


def resolve_kernel(
    estimator: Any, name: str, gamma: float | str, X: Any, weights: np.ndarray
) -> Kernel | Literal["precomputed"]:
    """`gamma="scale"` counts each row by its weight."""
    if name == "precomputed":
        if X.shape[0] != X.shape[1]:
            raise ValueError(
                f"A precomputed kernel must be a square matrix, but X is {X.shape[0]} x {X.shape[1]}. "
                "Give the kernel between the training rows and themselves."
            )
        return "precomputed"
    value = 1 / X.shape[1] if isinstance(gamma, str) else float(gamma)
    if gamma == "scale" and name != "linear":
        variance = entry_variance(X, weights)
        if math.isnan(variance):
            raise ValueError("gamma='scale' needs the variance of X, which is beyond float64's range. Scale X.")
        value = value / variance if variance else 1.0
    return Kernel(name, value, int(estimator.degree), float(estimator.coef0), float(estimator.smoothness))
