"""A convex quadratic program as the user gave it, with checks of its shapes and values.

minimise  ½ xᵀPx + qᵀx   subject to   Gx <= h,  Ax = b,  lb <= x <= ub
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from gramian.solvers.qp.standard import NO_BOUND

_ASYMMETRY = 1e-6  # What rounding to float32 can leave, relative to the diagonal.
_FLOAT, _NO_LIMITS = np.dtype(float), np.empty(0)


class DiagonalPlusLowRank:
    """P = diag(diagonal) + factor @ factor.T, which `solve_qp` never multiplies out.

    Parameters
    ----------
    diagonal : float or array of shape (n,)
        Not negative.
    factor : array or sparse matrix of shape (n, rank)
    """

    def __init__(self, diagonal: Any, factor: Any) -> None:
        self.factor = _matrix("factor", factor)
        self.diagonal = _vector("diagonal", diagonal, self.factor.shape[0], "factor has {} rows")
        self.shape = (len(self.diagonal),) * 2

    def __matmul__(self, x: np.ndarray) -> np.ndarray:
        return self.diagonal * x + self.factor @ (self.factor.T @ x)

    def __abs__(self) -> "DiagonalPlusLowRank":
        """An upper bound on the entries' sizes."""
        return DiagonalPlusLowRank(abs(self.diagonal), abs(self.factor))


class Program(NamedTuple):
    """Matrices are float64: C-ordered, CSR or CSC."""

    P: Any
    q: np.ndarray
    G: Any
    h: np.ndarray
    A: Any
    b: np.ndarray
    lb: np.ndarray
    ub: np.ndarray

    @classmethod
    def of(cls, P: Any, q: Any, G: Any, h: Any, A: Any, b: Any, lb: Any, ub: Any) -> "Program":
        """Checks the shapes. The values are left to the solver's first pass, and to `mended` if that objects."""
        if q is None or not (n := len(q := _vector("q", q))):
            raise ValueError("q is empty. Give one cost for each variable, even if they are all 0.")
        P = sp.csr_array((n, n)) if P is None else P if type(P) is DiagonalPlusLowRank else _matrix("P", P)
        if P.shape != (n, n):
            raise ValueError(f"P has shape {P.shape}, but q has {n} entries. P must be {n} x {n}.")
        lb = _vector("lb", -np.inf if lb is None else lb, n, "q has {} entries")
        ub = _vector("ub", np.inf if ub is None else ub, n, "q has {} entries")
        return cls(P, q, *_rows("G", G, "h", h, n), *_rows("A", A, "b", b, n), lb, ub)

    def mended(self) -> tuple["Program", np.ndarray]:
        """Raise what is wrong with the values, or remove what is harmless. Also returns the rows of G that are kept."""
        P, _, G, h, _, _, lb, ub = self
        parts: dict[str, Any] = (
            {"P": P} if type(P) is not DiagonalPlusLowRank else {"factor": P.factor, "diagonal": P.diagonal}
        )
        parts |= {name: array for name, array in self._asdict().items() if name != "P"}
        for name, array in parts.items():
            if sp.issparse(array):
                array.check_format()
            values = array.data if sp.issparse(array) else array
            wrong = np.flatnonzero(
                ~np.isfinite(values) & (values != {"h": np.inf, "ub": np.inf, "lb": -np.inf}.get(name))
            )
            if len(wrong):
                remedy = "For no limit, use -inf in lb, and inf in ub or h" if name in ("h", "lb", "ub") else "Mend it"
                raise ValueError(f"{name} holds {values.flat[wrong[0]]} at {_place(array, wrong[0])}. {remedy}.")
        if (lb > ub).any():
            j = int(np.argmax(lb > ub))
            raise ValueError(f"Variable {j} has lb = {lb[j]:g} above ub = {ub[j]:g}, so no x is feasible. Mend one.")
        kept = np.flatnonzero(h < NO_BOUND)
        return self._replace(P=_symmetrised(P) if "P" in parts else P, G=G[kept], h=h[kept]), kept


def _place(array: Any, position: int) -> list[int]:
    if sp.issparse(array):
        return [int(axis[position]) for axis in array.tocoo().coords]
    return [int(index) for index in np.unravel_index(position, array.shape)]


def _symmetrised(P: Any) -> Any:
    difference, roots = sp.coo_array(P - P.T), np.sqrt(np.abs(P.diagonal()))
    rows, columns = difference.coords
    excess = np.abs(difference.data) - _ASYMMETRY * roots[rows] * roots[columns] - 1e-14 * roots.max() ** 2
    if (excess > 0).any():
        i, j = rows[excess.argmax()], columns[excess.argmax()]
        raise ValueError(
            f"P is not symmetric: P[{i}, {j}] = {P[i, j]:g}, but P[{j}, {i}] = {P[j, i]:g}. Perhaps only one triangle "
            "was given. Give the whole matrix, or (P + P.T) / 2 if xᵀPx is already what you mean."
        )
    return _matrix("P", (P + P.T) / 2)


def _rows(name: str, matrix: Any, side: str, limits: Any, n: int) -> tuple[Any, np.ndarray]:
    if matrix is None and limits is None:
        return np.empty((0, n)), _NO_LIMITS
    if matrix is None or limits is None:
        raise ValueError(f"{name} and {side} go together, but {name if matrix is None else side} is None. Give both.")
    matrix = _matrix(name, matrix)
    count, width = matrix.shape
    if width != n:
        if count * width == 0 == np.size(limits):
            return np.empty((0, n)), _NO_LIMITS
        raise ValueError(f"{name} has {width} columns, but q has {n} entries. Give a column for each variable.")
    return matrix, _vector(side, limits, count, name + " has {} rows")


def _matrix(name: str, matrix: Any) -> Any:
    """A flat array is one row."""
    if type(matrix) is not np.ndarray and sp.issparse(matrix):
        if matrix.format not in ("csc", "csr") or matrix.ndim != 2:
            matrix = sp.csr_array(matrix if matrix.ndim == 2 else matrix.reshape(1, -1))
        if matrix.data.dtype is not _FLOAT:
            matrix = type(matrix)((_numbers(name, matrix.data), matrix.indices, matrix.indptr), matrix.shape)
        return matrix
    matrix = _numbers(name, matrix)
    if matrix.ndim > 2:
        raise ValueError(f"{name} has {matrix.ndim} dimensions. Give a matrix.")
    return matrix if matrix.ndim == 2 else matrix.reshape(1, -1)


def _vector(name: str, values: Any, count: int | None = None, reason: str = "") -> np.ndarray:
    """A single number stands for every entry. The result can be written to, or Numba would compile for it anew."""
    vector = _numbers(name, values)
    if vector.ndim != 1:
        if vector.size and vector.size not in (*vector.shape, 1):
            raise ValueError(f"{name} has shape {vector.shape}. Give a vector.")
        vector = vector.ravel() if vector.ndim else np.full(1 if count is None else count, vector)
    if count is not None and len(vector) != count:
        raise ValueError(f"{name} has {len(vector)} entries, but {reason.format(count)}. Give one for each.")
    return vector if vector.flags.writeable else vector.copy()


def _numbers(name: str, values: Any) -> np.ndarray:
    if type(values) is np.ndarray and values.dtype is _FLOAT and values.flags.c_contiguous:
        return values
    try:
        array = np.asarray(values.toarray() if sp.issparse(values) else values)
        if array.dtype.kind == "c":
            raise TypeError("it is complex")
        return np.asarray(array, float, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers, with rows of one length: {error}") from None


class Unsound(Exception):
    """The solver's first pass met a value that `Program.mended` must look at."""


def not_convex() -> ValueError:
    return ValueError(
        "P is not positive semidefinite, so the problem is not convex, and a KKT point need not be a minimum. "
        "Check its signs: to maximise, negate P and q."
    )
