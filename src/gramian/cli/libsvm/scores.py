"""The figures that LIBSVM prints for a regression."""

import numpy as np


def regression_scores(found: np.ndarray, wanted: np.ndarray) -> tuple[float, float]:
    """The mean squared error, and the squared correlation."""
    a, b = found - found.mean(), wanted - wanted.mean()
    with np.errstate(all="ignore"):
        return float(np.square(found - wanted).mean()), float((a @ b) ** 2 / (a @ a) / (b @ b))
