"""Ridge regression over features that are made as they are needed, in time linear in the rows.

    minimise  ½ Σ w (y − φ·θ − b)² + ½ α |θ|²   for each target y, with its own α > 0, and with b free or 0.

The normal equations of a sample of the rows precondition conjugate gradients over all of them. The sample's size is
chosen by cost; when it is every row, this is a direct solve with refinement. It stops when the training predictions
are estimated to be within the tolerance of the optimum's, in root mean square and relative to the target's spread.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from gramian.compute.blas import blas_for
from gramian.compute.design import Design
from gramian.solvers.certificate import Certificate, Status
from gramian.solvers.normal import LARGEST_FACTOR, Inverse, NormalSystem, conjugate_gradients, inverse_of
from gramian.solvers.spread import spreads

_SMALL_CYCLES, _POLISH = 2e8, 1e-6  # So cheap a problem is solved in float64, to this share of the tolerance.
# float32 is used where α exceeds its error by these factors. That of products is measured on few rows, and may miss.
_PRODUCT_MARGIN, _MOMENT_MARGIN = 3e4, 30
_LEAST_ALPHA = 1e-13  # The preconditioner's, relative to the trace.
_PROBE_ROWS = 96
_CROWDED = 0.05  # Rows with less than this share of the median density are all sampled alike.
_LARGEST_SHIFT = 5.0
_ROUNDS = 12


class FeatureRidge(NamedTuple):
    """Arrays have a line, or an entry, for each target. All weights are positive."""

    design: Design
    Y: np.ndarray
    weights: np.ndarray
    alphas: np.ndarray
    intercept: bool

    def system(self, alpha: float) -> NormalSystem:
        design, border = self.design, np.ones((self.design.count, int(self.intercept)))
        return NormalSystem(design, self.weights, border, np.append(np.full(design.width, alpha), border[0] * 0))

    def measure(
        self, x: np.ndarray, targets: np.ndarray, precision: type = np.float64
    ) -> tuple[np.ndarray, np.ndarray]:
        """For [θ, b] of some targets that share their α: the negated gradients, and the weighted summed squares."""
        residuals = self.Y[targets]
        gradients = self.system(self.alphas[targets[0]]).descent(x, residuals, precision)
        return gradients, np.einsum("ki,ki,i->k", residuals, residuals, self.weights)

    def groups(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.alphas == alpha) for alpha in np.unique(self.alphas)]

    def certificates(
        self, x: np.ndarray, gradients: np.ndarray, squares: np.ndarray, tolerance: float, steps: int
    ) -> list[Certificate]:
        """The residual is the gradient's norm, over that of the features times the target's. Times are left at 0."""
        width, weight, parts = self.design.width, float(self.weights.sum()), []
        for own, gradient, total, alpha, spread in zip(
            x, gradients, squares, self.alphas, spreads(self.Y, self.weights), strict=True
        ):
            slope, tilt = float(np.linalg.norm(gradient[:width] / spread)), float(np.abs(gradient[width:]).sum())
            residual = max(slope / math.sqrt(weight * (weight * self.design.magnitude + alpha)), tilt / weight / spread)
            primal = float(total + alpha * np.square(own[:width]).sum()) / 2
            gap = min(
                primal,
                float((slope * spread + tilt * math.sqrt(self.design.magnitude)) ** 2 / alpha + tilt**2 / weight) / 2,
            )
            status = Status.OPTIMAL if residual <= tolerance else Status.STALLED
            parts.append(Certificate(status, primal, primal - gap, gap, float(residual), tolerance, steps, 0.0))
        return parts


def solve_feature_ridge(problem: FeatureRidge, tolerance: float) -> tuple[np.ndarray, list[Certificate]]:
    """[θ, b] for each target, and its certificate."""
    design, width = problem.design, problem.design.width
    if min(design.count, width) > LARGEST_FACTOR:
        raise ValueError(
            f"The fit factors a square matrix over the rows or the features, so one of them must number at most "
            f"{LARGEST_FACTOR:,}. Lower n_components."
        )
    solver = _Solver(problem, tolerance)
    x, gradients = np.zeros((2, len(problem.Y), width + problem.intercept))
    x[:, width:], squares = np.average(problem.Y, 1, problem.weights)[:, None], np.zeros(len(x))
    with blas_for(min(design.count, width), design.team.size):
        for targets in problem.groups():
            x[targets], gradients[targets], squares[targets] = solver.solve(x[targets], targets)
    return x, problem.certificates(x, gradients, squares, tolerance, solver.steps)


class _Solver:
    def __init__(self, problem: FeatureRidge, tolerance: float) -> None:
        self._problem, self.steps, self._random = problem, 0, np.random.default_rng(0)
        design, weight, alpha = problem.design, float(problem.weights.sum()), float(problem.alphas.min())
        small = design.count * design.moment_cycles() < _SMALL_CYCLES
        self._digits = -math.log(min(tolerance, 0.1))
        self._goals = weight * np.square(tolerance * (_POLISH if small else 0.5) * spreads(problem.Y, problem.weights))
        self._trace = weight * design.magnitude
        self._single = not small and alpha > _PRODUCT_MARGIN * weight * self._single_error()
        single_moments = not small and alpha > _MOMENT_MARGIN * 2.0**-25 * self._trace / math.sqrt(design.width)
        self._precision: type = np.float32 if single_moments else np.float64
        self._rows, self._expected = (design.count, 3.0) if small else self._plan()
        self._moments: np.ndarray | None = None

    def solve(self, x: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each round solves for the float64 gradient that the one before has left."""
        problem, goals, previous = self._problem, self._goals[targets], math.inf
        system = problem.system(problem.alphas[targets[0]])
        inverse = self._inverse(system)
        gradients, squares = problem.measure(x, targets, np.float32 if self._single else np.float64)
        for _ in range(_ROUNDS):
            times, limit = (
                partial(system.times, precision=np.float32 if self._single else np.float64),
                10 + int(2.5 * self._expected),
            )
            move, _, steps = conjugate_gradients(times, inverse, gradients, goals, limit)
            x, self.steps = x + move, self.steps + steps
            gradients, squares = problem.measure(x, targets)
            excess = float((np.einsum("ij,ij->i", gradients, inverse(gradients)) / np.maximum(goals, 1e-300)).max())
            if excess <= 4:
                break
            if steps == limit and self._rows < problem.design.count:
                self._rows, self._moments, previous = 4 * self._rows, None, math.inf
                inverse = self._inverse(system)
            elif excess < previous / 10:
                previous = excess
            elif self._single:
                self._single, previous = False, math.inf
            elif self._precision is np.float32:
                self._precision, self._moments, previous = np.float64, None, math.inf
                inverse = self._inverse(system)
            else:
                break
        return x, gradients, squares

    def _inverse(self, system: NormalSystem) -> Inverse:
        design = system.design
        alpha = max(float(system.penalties[0]), _LEAST_ALPHA * self._trace)
        penalties = np.where(
            system.penalties > 0, alpha, 1e-3 * min(alpha / (design.magnitude or 1), self._problem.weights.sum())
        )
        if design.count <= design.width:
            return system._replace(penalties=penalties).inverse_by_rows()
        if self._moments is None:
            sample = system if self._rows >= design.count else system.sample(self._chances(), self._random)
            self._moments = sample.moments(self._precision)
        # A sample misses some directions altogether, and a larger penalty makes up for part of that.
        return inverse_of(self._moments, penalties * min(max(1.0, design.count / self._rows), _LARGEST_SHIFT))

    def _chances(self) -> np.ndarray:
        """Rows where the data is thin have the most leverage. Their density is found from the features."""
        design, weights = self._problem.design, self._problem.weights
        precision, some = (
            np.float32 if self._single else np.float64,
            slice(None, None, 1 + design.count // (4 * self._rows)),
        )
        density = np.maximum(
            design.times(design.subset(some).transposed_times(weights[None, some], precision), precision)[0], 0
        )
        shares = weights / np.sqrt(density + (_CROWDED * np.median(density) or 1.0))
        factor = self._rows / shares.sum()
        for _ in range(5):
            factor *= self._rows / np.minimum(factor * shares, 1).sum()
        return np.minimum(factor * shares, 1)

    def _plan(self) -> tuple[int, float]:
        """The cheapest number of rows to sample, and the steps that are then expected, by Marchenko and Pastur."""
        design, count = self._problem.design, self._problem.design.count
        rows = np.append(np.minimum(design.width * 1.5 * 1.3 ** np.arange(40), count), count)
        rates = np.sqrt(design.width / rows * (1 - rows / count)).clip(1e-4, 0.9)
        steps = self._digits / -np.log(rates)
        step_cycles = count * (design.cycles + len(self._problem.Y) * design.width / 2) * (0.5 if self._single else 1)
        best = np.argmin(rows * design.moment_cycles() * np.dtype(self._precision).itemsize / 8 + steps * step_cycles)
        return int(rows[best]), float(steps[best])

    def _single_error(self) -> float:
        """The mean squared error of a float32 product with a unit vector, as measured on some rows."""
        design = self._problem.design
        probe, vector = (
            design.subset(slice(None, None, 1 + design.count // _PROBE_ROWS)),
            self._random.normal(size=(1, design.width)),
        )
        with np.errstate(over="ignore", invalid="ignore"):
            return float(np.square(probe.times(vector) - probe.times(vector, np.float32)).mean()) / design.width
