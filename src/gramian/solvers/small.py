"""Small duals, many to a compiled call: each is one working set, solved in float64."""

import time
from collections.abc import Sequence

import numpy as np

from gramian.compute.jit import compiled, helper
from gramian.compute.memory import padded
from gramian.compute.simd import item
from gramian.compute.threads import Team
from gramian.compute.tickets import claim, finish_and_claim
from gramian.solvers.block import Space, improve, space_for
from gramian.solvers.dual import TARGET, Dual, objective_and_gap, survey
from gramian.solvers.outcome import Outcome

_STEP_DOWN = 1e-4
_STEPS, _STEPS_PER_VARIABLE = 2000, 40  # A problem that needs more is handed back unfinished.
_ROUNDS = 40


def solve_small(
    matrix: np.ndarray,
    places: np.ndarray,
    dual: Dual,
    beta: np.ndarray,
    spans: np.ndarray,
    tolerances: np.ndarray,
    aim: float,
    max_steps: int,
    team: Team,
) -> Sequence[Outcome]:
    """Improve the problems at `spans` of `dual` until they are within the share `aim` of their tolerances.

    `places` says where each of the dual's rows lies in the symmetric `matrix`.
    """
    start, sizes = time.perf_counter(), (spans[:, 1] - spans[:, 0]).tolist()
    largest, reports = max(sizes), np.empty((len(spans), 8))

    def job(tickets: np.ndarray) -> int:
        room = team.workspace.get("small", (largest + 2) * padded(largest), np.float64).reshape(largest + 2, -1)
        space, every = space_for(team.workspace, largest, np.float64), np.arange(largest)
        problems = (matrix, places, dual, beta, spans, tolerances, aim, max_steps)
        return _solve_each(*problems, reports, every, room, space, tickets)

    team.share(job, 10 * sum(size * size for size in sizes) if len(spans) > 1 else 0)
    seconds = (time.perf_counter() - start) / len(spans)
    return [
        Outcome((low, high), top, violation, tolerance, objective, gap, int(steps), seconds)
        for low, high, top, violation, tolerance, objective, gap, steps in reports.tolist()
    ]


@compiled
def _solve_each(
    matrix: np.ndarray,
    places: np.ndarray,
    duals: Dual,
    betas: np.ndarray,
    spans: np.ndarray,
    tolerances: np.ndarray,
    aim: float,
    max_steps: int,
    reports: np.ndarray,
    every: np.ndarray,
    room: np.ndarray,
    space: Space,
    tickets: np.ndarray,
) -> int:
    problem = claim(tickets)
    while problem < len(spans):
        start, stop = spans[problem, 0], spans[problem, 1]
        dual = Dual(duals.rows[start:stop], duals.table[start:stop], duals.epsilon, duals.groups, duals.relative_to)
        beta, count = betas[start:stop], stop - start
        gradient, moves, block = room[0, :count], room[1], room[2:]
        columns = space.integers
        for j in range(count):
            columns[j] = places[dual.rows[j]]
        for i in range(count):
            for j in range(count):
                block[i, j] = item(matrix, columns[i] * matrix.shape[1] + item(columns, j))
            for j in range(count, block.shape[1]):
                block[i, j] = 0.0

        allowance, steps, previous = min(max_steps, _STEPS + _STEPS_PER_VARIABLE * count), 0, np.inf
        for rounds_left in range(_ROUNDS, -1, -1):
            _find_gradient(dual, block, beta, gradient)
            state = survey(dual, beta, gradient)
            tolerance = tolerances[problem] * state.unit
            at_rounding = previous / 2 < state.violation <= 1e-3 * tolerance
            if state.violation <= aim * tolerance or at_rounding or steps >= allowance or rounds_left == 0:
                break
            goal, previous = max(_STEP_DOWN * state.violation, 0.9 * aim * tolerance), state.violation
            steps += improve(
                dual, beta, gradient, state.level, every[:count], block, goal, allowance - steps, moves, space
            )

        objective, gap = objective_and_gap(dual, beta, gradient, state.level)
        report = (
            state.level[0],
            state.level[1],
            state.top[0],
            state.violation,
            tolerance,
            objective,
            gap,
            float(steps),
        )
        for k in range(len(report)):
            reports[problem, k] = report[k]
        problem = finish_and_claim(tickets)
    return len(spans)


@helper
def _find_gradient(dual: Dual, block: np.ndarray, beta: np.ndarray, gradient: np.ndarray) -> None:
    for j in range(len(beta)):
        gradient[j] = 0.0
    for i in range(len(beta)):
        weight = beta[i]
        for j in range(len(beta) if weight else 0):
            gradient[j] -= weight * block[i, j]
    for j in range(len(beta)):  # Last, or huge terms that cancel would absorb it and feign an optimum.
        gradient[j] += dual.table[j, TARGET]
