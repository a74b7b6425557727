"""Solves a program, or proves that it has no solution."""

import math
import time
from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp

from gramian.solvers.certificate import Certificate, Status
from gramian.solvers.qp.attempt import Attempt, attempt
from gramian.solvers.qp.iteration import MOST_STEPS
from gramian.solvers.qp.program import Program, Unsound
from gramian.solvers.qp.rays import conflict, descent
from gramian.solvers.qp.residuals import Answer, residuals_of
from gramian.solvers.qp.systems import System, system_for

_RAY_GOAL, _RAY_MARGIN = 1e-12, 1e-8
_NEAR = 1e-11  # A point whose residuals are within this share of their terms has stalled at rounding.


@dataclass(slots=True)
class Solution:
    """The answer to a quadratic program.

    Attributes
    ----------
    x : array
        If the status is "unbounded", a direction in which the objective falls for ever. If "infeasible", NaN.
    y, z, z_box : array
        Multipliers, with Px + q + Gᵀz + Aᵀy + z_box = 0 and z >= 0. `z_box` is negative at a lower bound and positive
        at an upper one. If the status is "infeasible", they are a ray: Gᵀz + Aᵀy + z_box = 0, while h·z + b·y plus
        `z_box` times its bounds is negative. If "unbounded", NaN.
    certificate : Certificate
        `kkt_residual` is the largest of the two residuals and the gap.
    primal_residual, dual_residual : float
        The largest breach of a constraint, and of the equation above.
    conflict : dict of lists
        If "infeasible", the rows of "G" and "A", and the variables' "lb" and "ub", that cannot all hold.
    """

    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    z_box: np.ndarray
    certificate: Certificate
    primal_residual: float
    dual_residual: float
    conflict: dict[str, list[int]] = field(default_factory=dict)

    @property
    def status(self) -> Status:
        return self.certificate.status

    @property
    def objective(self) -> float:
        return self.certificate.primal_objective


def solve_program(program: Program, atol: float, rtol: float, max_time: float | None = None) -> Solution:
    if not (0 <= atol < math.inf and 0 <= rtol < 1 and atol + rtol > 0):
        raise ValueError(f"atol must be finite and rtol below 1; neither negative, nor both 0. Got {atol} and {rtol}.")
    if max_time is not None and not max_time > 0:
        raise ValueError(f"max_time must be a positive number of seconds, or None. Got {max_time!r}.")
    start, inequalities, kept = time.perf_counter(), len(program.h), None
    atol, rtol, deadline = float(atol), float(rtol), start + (max_time or math.inf)
    try:
        system = system_for(program)
    except Unsound:
        program, kept = program.mended()
        system = system_for(program)
    found, status = attempt(program, system, atol, rtol, deadline, False), Status.OPTIMAL
    if not found.residuals.excess <= 1:
        with np.errstate(all="ignore"):
            found, status = _explained(program, system, found, atol, rtol, deadline)
    (x, y, z, z_box), (objective, primal, dual, gap, *_), excess = found.answer, found.residuals, found.residuals.excess
    if kept is not None:
        z = np.bincount(kept, z, inequalities).astype(float)
    worst = max(primal, dual, abs(gap))
    tolerance = max(atol, worst / excess) if rtol and 0 < excess < math.inf else atol
    if status in (Status.INFEASIBLE, Status.UNBOUNDED):
        objective, gap = math.inf if status == Status.INFEASIBLE else -math.inf, 0.0
    seconds = time.perf_counter() - start
    certificate = Certificate(status, objective, objective - gap, abs(gap), worst, tolerance, found.steps, seconds)
    solution = Solution(x, y, z, z_box, certificate, primal, dual)
    if status == Status.INFEASIBLE:
        parts = {"G": z > 0, "A": y != 0, "lb": z_box < 0, "ub": z_box > 0}
        solution.conflict = {name: np.flatnonzero(used).tolist() for name, used in parts.items() if used.any()}
    return solution


def _explained(
    program: Program, system: System, found: Attempt, atol: float, rtol: float, deadline: float
) -> tuple[Attempt, Status]:
    """Look for a ray, and failing that try again with more care and another scaling."""

    def solve(linear: Program) -> Answer:
        return attempt(linear, system_for(linear), _RAY_GOAL, _RAY_GOAL, deadline, True).answer

    def in_time() -> bool:
        return time.perf_counter() <= deadline

    def feasible(x: np.ndarray) -> bool:
        point = Answer(x, *(np.zeros(len(part)) for part in found.answer[1:]))
        costless = program._replace(P=sp.csr_array(program.P.shape), q=0 * x)
        return residuals_of(costless, point, atol, max(rtol, _NEAR)).row_excess <= 1

    if residuals_of(program, found.answer, atol, _NEAR).excess <= 1 and in_time():
        return found, Status.STALLED
    scale, x = system.form.scale[: len(program.q)], found.answer.x
    if in_time() and not (feasible(x) and np.abs(x / scale).max() < 1e6):
        ray, x = conflict(program, scale, min(atol, _RAY_MARGIN), solve)
        if ray:
            return found._replace(answer=ray), Status.INFEASIBLE
    if in_time() and feasible(x) and (direction := descent(program, scale, solve)) is not None:
        return found._replace(answer=Answer(direction, *(part * np.nan for part in found.answer[1:]))), Status.UNBOUNDED
    steps = 0
    if in_time():
        second = attempt(program, system_for(program, 0), atol, rtol, deadline, True)
        steps = second.steps
        found = min(found, second, key=lambda each: each.residuals.excess)._replace(steps=found.steps + steps)
    limit = Status.TIME_LIMIT if not in_time() else Status.ITERATION_LIMIT if steps == MOST_STEPS else Status.STALLED
    return found, Status.OPTIMAL if found.residuals.excess <= 1 else limit
