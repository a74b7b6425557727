"""How far an answer is from optimal, by the textbook's formulas on the user's own arrays."""

from typing import NamedTuple

import numpy as np

from gramian.solvers.qp.program import Program

_TRIES = 40
_ACTIVE = 1e-4  # A scaled multiplier so far from 0 cannot be pushed across it.


class Answer(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    z_box: np.ndarray


class Residuals(NamedTuple):
    objective: float
    primal: float
    dual: float
    gap: float
    """With its sign."""
    row_excess: float
    """The most that a row's residual is, over what is allowed there."""
    gap_allowed: float

    @property
    def excess(self) -> float:
        return max(self.row_excess, abs(self.gap) / self.gap_allowed) if self.gap == self.gap else np.inf


def residuals_of(program: Program, answer: Answer, atol: float, rtol: float) -> Residuals:
    """`z_box` is taken to be 0 on a side that has no bound."""
    (P, q, G, h, A, b, lb, ub), (x, y, z, z_box) = program, answer
    Px = P @ x
    dual = np.abs(Px + q + G.T @ z + A.T @ y + z_box)
    primal = np.maximum(np.concatenate([G @ x - h, np.abs(A @ x - b), lb - x, x - ub]), 0)
    sizes, gap_size = np.zeros(1), 0.0
    if rtol:
        gap_size = float(np.abs(q * x).sum() + abs(h @ z + b @ y + _limits(program, z_box) @ z_box))
        x, y, G, A = np.abs(x), np.abs(y), abs(G), abs(A)
        sizes = np.concatenate([abs(P) @ x + np.abs(q) + G.T @ z + A.T @ y, G @ x + np.abs(h), A @ x + np.abs(b), x, x])
    if (z < 0).any():
        dual = np.maximum(dual, -z.min())
    excess = float((np.concatenate([dual, primal]) / (atol + rtol * sizes + 1e-300)).max())
    objective, gap = float(answer.x @ Px / 2 + q @ answer.x), float(_gap(program, answer, Px))
    return Residuals(objective, float(primal.max()), float(dual.max()), gap, excess, atol + rtol * gap_size + 1e-300)


def settled(program: Program, answer: Answer, scale: Answer, atol: float, rtol: float) -> tuple[Answer, Residuals]:
    """The answer, or a neighbour of it whose gap is within the tolerance both truly and as float64 finds it.

    Where the objective is over about 1e15 times the tolerance, the last digit of x moves the gap by more than that.
    So the gap is found in extended precision, and closed by the least change of the multipliers.
    """
    first = residuals_of(program, answer, atol, rtol)
    slopes = np.concatenate([program.q, program.b, program.h, _limits(program, answer.z_box)])
    rounding = 2.0**-52 * float(np.abs(slopes * np.concatenate(answer)).sum())
    if (
        not first.row_excess <= 1
        or 100 * rounding < first.gap_allowed
        or abs(first.gap) > 100 * rounding + first.gap_allowed
    ):
        return answer, first
    random, inside = np.random.default_rng(0), (program.lb < answer.x) & (answer.x < program.ub)
    tried, found = answer, first
    for attempt in range(_TRIES):
        if attempt:
            x = answer.x + np.spacing(answer.x) * random.integers(-1, 2, len(inside)) * inside
            tried = _closed(program, answer._replace(x=x if attempt > 1 else answer.x), scale)
            found = residuals_of(program, tried, atol, rtol)
        if found.excess <= 1 and abs(_true_gap(program, tried)) <= found.gap_allowed:
            return tried, found
    return answer, first._replace(gap=max(first.gap, _true_gap(program, answer), key=abs))


def _closed(program: Program, answer: Answer, scale: Answer) -> Answer:
    """The gap is linear in the multipliers. All share the change, and one makes up what their rounding loses."""
    gap, multipliers, units = _true_gap(program, answer), np.concatenate(answer[1:]), np.concatenate(scale[1:])
    slopes = np.concatenate([program.b, program.h, _limits(program, answer.z_box)])
    slopes[len(answer.y) :] *= np.abs(multipliers / units)[len(answer.y) :] > _ACTIVE
    if not slopes.any():
        return answer
    moved = multipliers - gap * slopes * units**2 / np.square(slopes * units).sum()
    gap += (moved - multipliers) @ slopes
    errors = np.where(slopes != 0, np.abs(gap / slopes / units) + np.abs(slopes * np.spacing(moved)), np.inf)
    moved[errors.argmin()] -= gap / slopes[errors.argmin()]
    return Answer(answer.x, *np.split(moved, np.cumsum([len(answer.y), len(answer.z)])))


def _true_gap(program: Program, answer: Answer) -> float:
    """With 11 more bits on x86. Where `longdouble` is float64, it shows nothing new."""
    extended = Answer(*(part.astype(np.longdouble) for part in answer))
    return float(_gap(program, extended, program.P @ extended.x))


def _gap(program: Program, answer: Answer, Px: np.ndarray) -> np.floating:
    (_, q, _, h, _, b, lb, ub), (x, y, z, z_box) = program, answer
    below, above = np.isfinite(lb), np.isfinite(ub)
    bounds = lb[below] @ np.minimum(z_box, 0)[below] + ub[above] @ np.maximum(z_box, 0)[above]
    return x @ Px + q @ x + h @ z + b @ y + bounds


def _limits(program: Program, z_box: np.ndarray) -> np.ndarray:
    """The bound that each multiplier belongs to."""
    return np.where(z_box < 0, program.lb, np.where(z_box > 0, program.ub, 0.0))
