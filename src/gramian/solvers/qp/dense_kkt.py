"""KKT systems that are reduced to one dense Cholesky factorisation: over the variables, or over the rows."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.linalg.blas import dgemv, dsymv, dsyrk

from gramian.compute.cholesky import cholesky, solve_triangle
from gramian.solvers.qp.program import Program, Unsound, not_convex
from gramian.solvers.qp.standard import CONVEXITY, SYMMETRY, Form, standardise

_SPARSE_BELOW = 0.03
_CHUNK_VALUES = 2**21


class _Reduced(ABC):
    """All BLAS calls are SciPy's. NumPy has a BLAS of its own, whose idle threads would spin against them."""

    def __init__(self, program: Program, soft: int, sparse: bool, passes: int) -> None:
        """The first `soft` rows have −1 on the diagonal. The rows are kept as CSR if `sparse`."""
        P, q, G, h, A, b, lb, ub = program
        self._n = n = len(q)
        self.diagonal = np.concatenate([P.diagonal(), np.full(soft, -1.0), np.zeros(len(b) + len(h) - soft)])
        if sparse:
            C = sp.vstack([sp.csr_array(A), sp.csr_array(G)], format="csr")
            layout = (C.indptr.astype(np.uint32), C.indices.astype(np.uint32), C.data)
        else:
            C = np.empty((len(b) + len(h), n))
            C[: len(b)], C[len(b) :] = (part.toarray() if sp.issparse(part) else part for part in (A, G))
            layout = (np.arange(0, C.size + 1, n, dtype=np.uint32), np.empty(0, np.uint32), C.reshape(-1))
        sound, fields = standardise(q, b, h, lb, ub, self.diagonal, *layout, passes)
        if not (sound and np.isfinite(layout[2]).all() and np.isfinite(self.diagonal).all()):
            raise Unsound
        self.form = Form._make(fields)
        columns, rows = self.form.scale[:n], self.form.scale[n : self.form.core]
        self.diagonal *= np.square(self.form.scale[: self.form.core])
        if sparse:
            C.data *= np.repeat(rows, np.diff(C.indptr)) * columns[C.indices]
        else:
            C *= columns
            C *= rows[:, None]
        self._C, self._absolute_C = C, abs(C)

    def multiply(self, u: np.ndarray, out: np.ndarray, sizes: np.ndarray) -> None:
        n, core = self._n, self.form.core
        for result, v, C in ((out, u, self._C), (sizes, np.abs(u), self._absolute_C))[: 1 + bool(len(sizes))]:
            result[:n] = self._times_P(v[:n], result is sizes) + _times(C, v[n:core], transposed=True)
            result[n:core] = _times(C, v[:n]) + (-1 if result is sizes else 1) * self.diagonal[n:] * v[n:core]

    @abstractmethod
    def _times_P(self, x: np.ndarray, absolute: bool) -> np.ndarray: ...

    @abstractmethod
    def _matrix(self, diagonal: np.ndarray) -> np.ndarray:
        """The lower triangle of the reduced matrix, for a core with this diagonal."""

    def factor(self, added: np.ndarray) -> int:
        """If rounding has left the matrix indefinite, its diagonal is raised until it factors."""
        self._diagonal = self.diagonal + added[: self.form.core]
        for lost in range(12):
            matrix = self._matrix(self._diagonal)
            matrix.flat[:: len(matrix) + 1] *= 1 + bool(lost) * 1e-16 * 100.0**lost
            self._factor, failed = cholesky(matrix, overwrite=True) if len(matrix) else (matrix, False)
            if not failed:
                break
        return lost

    def _inverse(self, vector: np.ndarray) -> np.ndarray:
        return (
            solve_triangle(self._factor, solve_triangle(self._factor, vector[None], True))[0] if len(vector) else vector
        )


class DenseKKT(_Reduced):
    """The rows are eliminated, which leaves P + Cᵀ W⁻¹ C."""

    def __init__(self, program: Program, row_entries: int, passes: int) -> None:
        rows, n = len(program.b) + len(program.h), len(program.q)
        super().__init__(program, 0, row_entries < _SPARSE_BELOW * rows * n, passes)
        P, scale = program.P.toarray() if sp.issparse(program.P) else program.P, self.form.scale[:n]
        self._P = P * scale
        self._P *= scale[:, None]
        self._absolute_P, self._room, probe = np.abs(self._P), np.empty((n, n)), np.random.default_rng(0).random(n) + 1
        asymmetry = np.abs(_times(self._P, probe) - _times(self._P, probe, transposed=True))
        if not (asymmetry <= SYMMETRY * _times(self._absolute_P, probe)).all() or not np.isfinite(asymmetry).all():
            raise Unsound
        self._room[:] = self._P
        self._room.flat[:: n + 1] += (
            CONVEXITY * (np.abs(self.diagonal[:n]) + CONVEXITY * P.diagonal().max() * scale**2) + 1e-100
        )
        if cholesky(self._room, overwrite=True)[1]:
            raise not_convex()

    def solve(self, vector: np.ndarray) -> None:
        x, y, weights = vector[: self._n], vector[self._n : self.form.core], self._diagonal[self._n :]
        x[:] = self._inverse(x - _times(self._C, y / weights, transposed=True))
        y[:] = (y - _times(self._C, x)) / weights

    def _times_P(self, x: np.ndarray, absolute: bool) -> np.ndarray:
        return dsymv(1.0, (self._absolute_P if absolute else self._P).T, x)

    def _matrix(self, diagonal: np.ndarray) -> np.ndarray:
        matrix, n = self._room, self._n
        matrix[:] = self._P
        matrix.flat[:: n + 1] = diagonal[:n]
        if sp.issparse(self._C):
            part = (self._C.T @ (self._C / -diagonal[n:, None])).tocoo()
            matrix[part.coords] += part.data
        else:
            _add_moments(matrix, self._C, -1 / diagonal[n:])
        return matrix


class LowRankKKT(_Reduced):
    """P is diagonal and the rows are few, so the variables are eliminated, which leaves W + C P⁻¹ Cᵀ."""

    def __init__(self, program: Program, soft: int, passes: int) -> None:
        super().__init__(program, soft, False, passes)
        if program.P.diagonal().min() < -(CONVEXITY**2) * program.P.diagonal().max():
            raise not_convex()

    def solve(self, vector: np.ndarray) -> None:
        x, y, curvatures = vector[: self._n], vector[self._n : self.form.core], np.abs(self._diagonal[: self._n])
        y[:] = self._inverse(_times(self._C, x / curvatures) - y)
        x[:] = (x - _times(self._C, y, transposed=True)) / curvatures

    def _times_P(self, x: np.ndarray, absolute: bool) -> np.ndarray:
        return self.diagonal[: self._n] * x

    def _matrix(self, diagonal: np.ndarray) -> np.ndarray:
        matrix = np.diag(-diagonal[self._n :])
        _add_moments(matrix, self._C.T, 1 / np.abs(diagonal[: self._n]))
        return matrix


def _times(matrix: Any, vector: np.ndarray, transposed: bool = False) -> np.ndarray:
    if sp.issparse(matrix) or not matrix.size:
        return (matrix.T if transposed else matrix) @ vector
    return dgemv(1.0, matrix.T, vector, trans=not transposed)


def _add_moments(matrix: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> None:
    """Add rowsᵀ diag(weights) rows to the lower triangle. The rows may be stored in either order."""
    step = max(1024, _CHUNK_VALUES // max(len(matrix), 1))
    for start in range(0, len(rows) if len(matrix) else 0, step):
        Z = rows[start : start + step] * np.sqrt(weights[start : start + step, None])
        by_columns = not Z.flags.c_contiguous
        dsyrk(1.0, Z if by_columns else Z.T, 1.0, matrix.T, trans=by_columns, overwrite_c=True)
