"""Solves a batch of duals over one Gram matrix, each in the way that suits its size."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gramian.kernels.gram import Gram, slices
from gramian.kernels.views import CACHE_FROM_CYCLES
from gramian.solvers.control import Control
from gramian.solvers.decomposition import Decomposition
from gramian.solvers.dual import Dual
from gramian.solvers.outcome import Outcome
from gramian.solvers.small import solve_small

SMALL = 512
"""Problems of up to this many variables are float64 throughout, and polished far below their tolerance."""
_SMALL_CYCLES = 300  # What a small problem may cost, for each value of its block.


def solve_duals(
    gram: Gram, dual: Dual, beta: np.ndarray, spans: np.ndarray, tolerances: np.ndarray, control: Control
) -> list[Outcome]:
    """Solve the problems at `spans` (start, stop) of `dual`, changing their feasible `beta` in place."""
    return _Batch(gram, dual, beta, spans, tolerances, control).solve()


class _Batch:
    def __init__(
        self, gram: Gram, dual: Dual, beta: np.ndarray, spans: np.ndarray, tolerances: np.ndarray, control: Control
    ) -> None:
        self._gram, self._dual, self._beta, self._spans, self._tolerances = gram, dual, beta, spans, tolerances
        self._control = control
        self._sizes: list[int] = (spans[:, 1] - spans[:, 0]).tolist()
        self._outcomes: dict[int, Outcome] = {}

    def solve(self) -> list[Outcome]:
        problems = range(len(self._sizes))
        self._solve_on_one_matrix([problem for problem in problems if self._sizes[problem] <= SMALL])
        left = [problem for problem in problems if not (problem in self._outcomes and self._outcomes[problem].optimal)]
        if left:
            left.sort(key=lambda problem: -self._sizes[problem])
            # A problem's budget never depends on the thread count, because what is cached affects the rounding.
            budget = self._control.budget / min(len(left), 2)
            need = 16 * self._sizes[left[0]] ** 2 if self._gram.cycles >= CACHE_FROM_CYCLES else 0
            at_once = int(self._control.budget / min(budget, need + 2**24))
            self._gram.team.each(lambda problem: self._solve_alone(problem, budget), left, at_once)
        return [self._outcomes[problem] for problem in problems]

    def _solve_on_one_matrix(self, problems: list[int]) -> None:
        """If these small problems overlap enough, as the pairs of many classes do, compute each value once for all."""
        gram, control = self._gram, self._control
        entries = sum(self._sizes[problem] ** 2 for problem in problems)
        if not gram.size**2 <= min(entries, control.budget / 16):
            return
        matrix = gram.block(np.arange(gram.size), np.float64)
        for part in slices(len(problems), _SMALL_CYCLES * entries / len(problems)):
            chosen = problems[part]
            allowance = 0 if control.limit_reached(0) else control.max_steps
            spans, tolerances = self._spans[chosen], self._tolerances[chosen]
            outcomes = solve_small(matrix, self._dual, self._beta, spans, tolerances, allowance, gram.team)
            for problem, outcome in zip(chosen, outcomes, strict=True):
                self._outcomes[problem] = outcome
                if outcome.optimal:
                    control.report(1.0, problem)

    def _solve_alone(self, problem: int, budget: float) -> None:
        variables, tolerance = slice(*self._spans[problem]), float(self._tolerances[problem])
        dual, beta, small = self._dual.part(variables), self._beta[variables], self._sizes[problem] <= SMALL
        outcome = self._outcomes.get(problem)

        def go_on(stage: Callable[[Control], Outcome]) -> Outcome:
            steps, seconds = (outcome.steps, outcome.seconds) if outcome else (0, 0.0)
            later = stage(
                replace(self._control, budget=budget, max_steps=self._control.max_steps - steps, part=problem)
            )
            return later._replace(steps=steps + later.steps, seconds=seconds + later.seconds)

        def polish(control: Control) -> Outcome:
            block, local = self._gram.block(dual.rows, np.float64), dual._replace(rows=np.arange(len(beta)))
            allowance = 0 if control.limit_reached(0) else control.max_steps
            spans = np.array([[0, len(beta)]])
            return solve_small(block, local, beta, spans, np.array([tolerance]), allowance, self._gram.team)[0]

        def decompose(control: Control) -> Outcome:
            return Decomposition(self._gram, dual, beta, tolerance, control).solve(single_first=not small)

        if small and outcome is None:
            outcome = go_on(polish)
        if outcome is None or not outcome.optimal:
            outcome = go_on(decompose)
            if small and outcome.optimal:
                outcome = go_on(polish)
        self._outcomes[problem] = outcome
        self._control.report(1.0, problem)
