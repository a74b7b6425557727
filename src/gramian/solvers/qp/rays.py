"""Proofs that a program has no solution. Each is the answer of a linear program that always has one."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from gramian.solvers.qp.program import DiagonalPlusLowRank, Program
from gramian.solvers.qp.residuals import Answer
from gramian.solvers.qp.standard import NO_BOUND

RAY_TOLERANCE = 1e-9
"""A ray is exact for some program whose matrices differ from the user's by this share of each entry, at most."""
_CUTS = (1e-3, 1e-6, 1e-9, 1e-12, 0.0)  # A ray's entries below such a share of its largest are tried as zeros.

Solver = Callable[[Program], Answer]


def conflict(program: Program, scale: np.ndarray, atol: float, solve: Solver) -> tuple[Answer | None, np.ndarray]:
    """Farkas multipliers, if there are any, and the x that breaks the rows least. `scale` is that of x.

    They have Gᵀz + Aᵀy + z_box = 0 and h·z + b·y + bounds·z_box < 0, and are those of the least total violation.
    """
    _, q, G, h, A, b, lb, ub = program
    (A, A_units), (G, G_units), n, p, m = _normalised(A, scale), _normalised(G, scale), len(q), len(b), len(h)
    extra = 2 * p + m
    elastic = Program.of(
        None,
        np.append(np.zeros(n), np.ones(extra)),
        sp.hstack([G, sp.csr_array((m, 2 * p)), -sp.eye_array(m)]),
        h * G_units,
        sp.hstack([A, sp.eye_array(p), -sp.eye_array(p), sp.csr_array((p, m))]),
        b * A_units,
        np.append(lb / scale, np.zeros(extra)),
        np.append(ub / scale, np.full(extra, np.inf)),
    )
    found = solve(elastic)
    x = found.x[:n] * scale
    for cut in _CUTS:
        y, z = np.split(_cut(np.append(found.y, found.z), cut) * np.append(A_units, G_units), [p])
        if ray := _as_farkas(program, y, z, x, atol):
            return ray, x
    return None, x


def descent(program: Program, scale: np.ndarray, solve: Solver) -> np.ndarray | None:
    """A direction d with Pd = 0 and q·d < 0 that no constraint stops, if there is one."""
    P, q, G, _, A, _, lb, ub = program
    flat = [sp.diags_array(P.diagonal), P.factor.T] if type(P) is DiagonalPlusLowRank else [P]
    A = sp.vstack([sp.csr_array(part) for part in (*flat, A)], format="csr")
    A, costs = A[np.diff(A.indptr) > 0], q * scale
    if not costs.any():
        return None
    rows = (_normalised(G, scale)[0], np.zeros(G.shape[0]), _normalised(A, scale)[0], np.zeros(A.shape[0]))
    found = solve(
        Program.of(None, costs / np.abs(costs).max(), *rows, -1.0 * (lb <= -NO_BOUND), 1.0 * (ub >= NO_BOUND))
    )
    for cut in _CUTS:
        d = _cut(found.x, cut) * scale
        kept = (np.abs(A @ d) <= _slack(A, d)).all() and (G @ d <= _slack(G, d)).all()
        if kept and q @ d < -1000 * _slack(q, d):
            return d / np.abs(d).max()
    return None


def _as_farkas(program: Program, y: np.ndarray, z: np.ndarray, x: np.ndarray, atol: float) -> Answer | None:
    """The contradiction must outweigh `atol` in each row, and what the ray's own errors come to at x."""
    _, q, G, h, A, b, lb, ub = program
    z_box = -(G.T @ z + A.T @ y)
    slack = _slack(G.T, z) + _slack(A.T, y)
    z_box[np.abs(z_box) <= slack] = 0
    used = z_box != 0
    limits = np.where(z_box < 0, lb, ub)[used]
    terms = np.concatenate([h * z, b * y, limits * z_box[used]])
    margin = RAY_TOLERANCE * np.abs(terms).sum() + slack @ np.abs(x) + atol * (np.abs(y).sum() + z.sum())
    if (np.abs(limits) >= NO_BOUND).any() or not terms.sum() < -margin:
        return None
    largest = np.abs(np.concatenate([y, z, z_box])).max()
    return Answer(np.full(len(q), np.nan), y / largest, z / largest, z_box / largest)


def _slack(matrix: Any, vector: np.ndarray) -> Any:
    return RAY_TOLERANCE * (abs(matrix) @ np.abs(vector))


def _cut(vector: np.ndarray, share: float) -> np.ndarray:
    return np.where(np.abs(vector) > share * np.abs(vector).max(initial=0), vector, 0.0)


def _normalised(matrix: Any, scale: np.ndarray) -> tuple[Any, np.ndarray]:
    """Over the scaled variables, with rows of norm 1; and what each row was multiplied by."""
    matrix = sp.csr_array(matrix) @ sp.diags_array(scale)
    norms = np.sqrt((matrix * matrix).sum(axis=1))
    units = 1 / np.where(norms > 0, norms, 1)
    return sp.csr_array(sp.diags_array(units) @ matrix), units
