"""What a regression's residuals are relative to."""

import numpy as np


def deviations(Y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each line's weighted standard deviation: exactly 0 if it is constant, and safe from overflow."""
    offsets = Y - Y[:, :1]
    largest = np.abs(offsets).max(axis=1)
    offsets /= np.where(largest > 0, largest, 1)[:, None]
    offsets -= np.average(offsets, 1, weights)[:, None]
    return largest * np.sqrt(np.average(np.square(offsets, out=offsets), 1, weights))


def spreads(Y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The same, except that a constant line has its size, or 1."""
    found = deviations(Y, weights)
    return np.where(found > 0, found, np.where(Y[:, 0] != 0, np.abs(Y[:, 0]), 1))
