"""Cholesky factorisation of any size."""

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs, solve_triangular

# OpenBLAS's threaded dpotrf has been seen to crash above 16,000 rows with AVX-512. Blocks also let Ctrl-C through.
_BLOCK, _WHOLE_UP_TO = 2048, 4200


def cholesky(matrix: np.ndarray, overwrite: bool = False) -> tuple[np.ndarray, bool]:
    """From a C-ordered matrix's lower triangle: the upper factor in Fortran order, and whether it is not definite."""
    potrf = get_lapack_funcs("potrf", (matrix,))
    if len(matrix) <= _WHOLE_UP_TO:
        factor, failed = potrf(matrix.T, overwrite_a=overwrite)
        return factor, bool(failed)
    L = matrix if overwrite else matrix.copy()
    for start in range(0, len(L), _BLOCK):
        own = slice(start, start + _BLOCK)
        corner, failed = potrf(L[own, own] - L[own, :start] @ L[own, :start].T, lower=True)
        if failed:
            return L.T, True
        L[own, own], L[own, own.stop :] = corner, 0
        for below in (slice(top, top + _BLOCK) for top in range(own.stop, len(L), _BLOCK)):
            rest = L[below, own] - L[below, :start] @ L[own, :start].T
            L[below, own] = solve_triangular(corner, rest.T, lower=True, check_finite=False).T
    return L.T, False


def solve_triangle(factor: np.ndarray, lines: np.ndarray, transposed: bool = False) -> np.ndarray:
    """R⁻¹, or R⁻ᵀ, times each line of a C-ordered matrix, which may be overwritten."""
    if len(lines) == 1:
        return get_blas_funcs("trsv", (factor,))(factor, lines[0], trans=transposed, overwrite_x=True)[None]
    return get_blas_funcs("trsm", (factor,))(1.0, factor, lines.T, trans_a=transposed, overwrite_b=True).T
