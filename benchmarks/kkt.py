"""The KKT violation of any library's SVC or SVR, from its public attributes, in plain float64 NumPy."""

from itertools import combinations

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import pairwise_kernels

_BLOCK_VALUES = 2**24


def kkt_violation(model, X, y, sample_weight=None, *, on_bound=1e-12, **kernel):
    """The largest violation over pairs of rows and over binary problems, as LIBSVM defines it.

    `kernel` holds the arguments of `pairwise_kernels`. A coefficient within the share `on_bound` of C is at C.
    """
    coefficients = np.asarray(model.dual_coef_.toarray() if sp.issparse(model.dual_coef_) else model.dual_coef_, float)
    bounds = model.C * (np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float))
    lines = np.zeros((len(coefficients), len(y)))
    lines[:, model.support_] = coefficients
    if not hasattr(model, "classes_"):
        return _violation(X, y, lines[0], -bounds, bounds, model.epsilon, on_bound, kernel)
    labels, worst = np.searchsorted(model.classes_, y), 0.0
    for first, second in combinations(range(len(model.classes_)), 2):
        rows = np.flatnonzero((labels == first) | (labels == second))
        in_first = labels[rows] == first
        beta = np.where(in_first, lines[second - 1, rows], lines[first, rows])
        signs = np.where(in_first, 1.0, -1.0) * (-1 if len(model.classes_) == 2 else 1)
        lower, upper = np.minimum(signs * bounds[rows], 0), np.maximum(signs * bounds[rows], 0)
        worst = max(worst, _violation(X[rows], signs, beta, lower, upper, 0.0, on_bound, kernel))
    return worst


def _violation(X, target, beta, lower, upper, epsilon, on_bound, kernel):
    support = np.flatnonzero(beta)
    gradient, step = target.astype(float), _BLOCK_VALUES // max(len(support), 1)
    for start in range(0, len(beta) if len(support) else 0, step):
        rows = slice(start, start + step)
        gradient[rows] -= pairwise_kernels(X[rows], X[support], **kernel) @ beta[support]
    rises = (gradient - np.where(beta >= 0, epsilon, -epsilon))[beta < upper * (1 - on_bound)]
    falls = (gradient - np.where(beta > 0, epsilon, -epsilon))[beta > lower * (1 - on_bound)]
    return max(0.0, rises.max(initial=-np.inf) - falls.min(initial=np.inf))
