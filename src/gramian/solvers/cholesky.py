"""Cholesky factorisation of any size."""

import numpy as np
from scipy.linalg import lapack, solve_triangular

# OpenBLAS's threaded dpotrf has been seen to crash above 16,000 rows with AVX-512. Blocks also let Ctrl-C through.
_BLOCK = 2048


def cholesky(matrix: np.ndarray, overwrite: bool = False) -> tuple[np.ndarray, bool]:
    """The upper factor of a symmetric C-ordered matrix, in Fortran order, and whether it failed to be definite."""
    if len(matrix) <= 2 * _BLOCK:
        factor, failed = lapack.dpotrf(matrix.T, overwrite_a=overwrite)
        return factor, bool(failed)
    L = matrix if overwrite else matrix.copy()
    for start in range(0, len(L), _BLOCK):
        own = slice(start, start + _BLOCK)
        corner, failed = lapack.dpotrf(L[own, own] - L[own, :start] @ L[own, :start].T, lower=True)
        if failed:
            return L.T, True
        L[own, own], L[own, own.stop :] = corner, 0
        for below in (slice(top, top + _BLOCK) for top in range(own.stop, len(L), _BLOCK)):
            rest = L[below, own] - L[below, :start] @ L[own, :start].T
            L[below, own] = solve_triangular(corner, rest.T, lower=True, check_finite=False).T
    return L.T, False
