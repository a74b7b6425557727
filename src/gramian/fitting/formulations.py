"""The five support vector machines, each as a translation to the canonical dual.

Their coefficients are kept in *lines*, as LIBSVM lays them out: a row of class c has its coefficient for the pair
with class d in line d − 1 if d > c, and in line d otherwise.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from gramian.solvers.dual import ABSOLUTE, HALF_SPREAD, LEVEL, Dual
from gramian.solvers.outcome import Outcome

_ROUNDING = 2.0**-45  # Relative error that covers any order of summing a decision value in float64.


class Sample(NamedTuple):
    """Training rows of positive weight."""

    rows: np.ndarray
    """Their places in the Gram matrix."""
    y: np.ndarray
    """Targets, or class numbers from 0."""
    weights: np.ndarray
    classes: int
    """The number of classes, some of which may have no row; 1 if the model is no classifier."""


class Problems(NamedTuple):
    """A model's duals, laid end to end."""

    dual: Dual
    spans: np.ndarray
    """Where each problem's variables start and stop."""
    totals: np.ndarray
    """What each problem's groups sum to."""
    units: np.ndarray
    """What each problem's tolerance is multiplied by, so that it is not vacuous."""
    outputs: np.ndarray
    """The decision function that each problem gives."""
    members: np.ndarray
    """Each variable's place in the sample."""
    lines: np.ndarray
    """Each variable's line of coefficients."""


class Formulation(ABC):
    free_intercept: ClassVar[bool] = True
    """Whether the coefficients sum to 0."""

    @abstractmethod
    def translate(self, sample: Sample, magnitude: float) -> Problems:
        """The duals, for a kernel whose values are at most `magnitude`."""

    def bounds(self, weights: np.ndarray) -> np.ndarray:
        """The largest size of each row's variables."""
        return weights

    def intercept_and_scale(self, outcome: Outcome, total: float, magnitude: float) -> tuple[float, float]:
        """The model is (K β + intercept) / scale."""
        return sum(outcome.level) / 2, 1.0


@dataclass(frozen=True)
class _Penalised(Formulation):
    C: float

    def bounds(self, weights: np.ndarray) -> np.ndarray:
        return self.C * weights


@dataclass(frozen=True)
class CClassification(_Penalised):
    """min |w|²/2 + C Σ ξ, with β = yα."""

    def translate(self, sample: Sample, magnitude: float) -> Problems:
        pairs = _Pairs(sample)
        sizes = self.bounds(sample.weights)[pairs.members]
        dual = _dual(sample.rows[pairs.members], pairs.signs, *_one_sided(pairs.signs, sizes), 0)
        units = _at_most_one(2 * self.C * pairs.weights.min(axis=1) * (magnitude or 1))
        return pairs.problems(dual, np.zeros_like(pairs.weights), units)


@dataclass(frozen=True)
class NuClassification(Formulation):
    """The nearest points of the classes' reduced hulls. Each class is a group, and their levels give the margin."""

    nu: float

    def translate(self, sample: Sample, magnitude: float) -> Problems:
        pairs = _Pairs(sample)
        feasible = 2 * (pairs.weights.min(axis=1) / pairs.weights.sum(axis=1)).min()
        if self.nu > feasible * (1 + 1e-12):
            raise ValueError(
                f"nu={self.nu:g} is infeasible: it can be at most twice the smaller class's share of the weight in a "
                f"pair of classes, here {feasible:.6g}. Lower nu, or balance the classes."
            )
        bounds = _one_sided(pairs.signs, sample.weights[pairs.members])
        dual = _dual(sample.rows[pairs.members], 0.0, *bounds, pairs.signs < 0, groups=2, relative_to=HALF_SPREAD)
        totals = self.nu / 2 * pairs.weights.sum(axis=1)[:, None] * [1, -1]
        return pairs.problems(dual, totals, np.ones(len(totals)))

    def intercept_and_scale(self, outcome: Outcome, total: float, magnitude: float) -> tuple[float, float]:
        margin = (outcome.level[1] - outcome.level[0]) / 2
        return sum(outcome.level) / 2, max(abs(margin), _ROUNDING * total * magnitude) or 1.0


@dataclass(frozen=True)
class EpsilonRegression(_Penalised):
    """min |w|²/2 + C Σ max(0, |y − f| − ε), with one variable β = α − α* for each row."""

    epsilon: float

    def translate(self, sample: Sample, magnitude: float) -> Problems:
        sizes = self.bounds(sample.weights)
        return _single(_dual(sample.rows, sample.y, -sizes, sizes, 0, self.epsilon), (0, 0), _spread(sample))


@dataclass(frozen=True)
class NuRegression(_Penalised):
    """As above, but ε is the multiplier of Σ (α + α*) = C ν n. So α and −α* are two groups, in two lines."""

    nu: float

    def translate(self, sample: Sample, magnitude: float) -> Problems:
        if math.isinf(self.C):
            raise ValueError("NuSVR needs a finite C, because its coefficients sum to C * nu * n. Lower C.")
        count, sizes = len(sample.y), self.bounds(sample.weights)
        members, lines = np.tile(np.arange(count), 2), np.repeat([0, 1], count)
        bounds = _one_sided(1 - 2 * lines, sizes[members])
        dual = _dual(sample.rows[members], sample.y[members], *bounds, lines, groups=2)
        total = self.nu * sizes.sum() / 2
        return _single(dual, (total, -total), _spread(sample))._replace(members=members, lines=lines)


@dataclass(frozen=True)
class OneClass(Formulation):
    """min βᵀKβ/2 with 0 <= β <= 1 and Σ β = ν n."""

    nu: float
    free_intercept = False

    def translate(self, sample: Sample, magnitude: float) -> Problems:
        dual = _dual(sample.rows, 0.0, 0.0, sample.weights, 0, relative_to=LEVEL)
        return _single(dual, (self.nu * sample.weights.sum(), 0), 1.0)

    def intercept_and_scale(self, outcome: Outcome, total: float, magnitude: float) -> tuple[float, float]:
        """Every row below its bound is an inlier, so the outliers weigh at most ν n."""
        intercept = max(outcome.level[0], outcome.highest_rise)
        return intercept + _ROUNDING * (8 * abs(intercept) + total * magnitude), 1.0


class _Pairs:
    """One problem for each pair of classes that have rows. The earlier class is positive, unless there are two."""

    def __init__(self, sample: Sample) -> None:
        counts = np.bincount(sample.y, minlength=sample.classes)
        pairs = class_pairs(sample.classes)
        self.outputs = np.flatnonzero(counts[pairs].all(axis=1))
        pairs = pairs[self.outputs]
        self.weights = np.bincount(sample.y, sample.weights, sample.classes)[pairs]
        own, other = pairs.ravel(), pairs[:, ::-1].ravel()
        lengths = counts[own]
        ends = np.cumsum(lengths)
        self.spans = np.column_stack([(ends - lengths)[::2], ends[1::2]])
        places = np.arange(ends[-1]) + np.repeat(np.cumsum(counts)[own] - ends, lengths)
        self.members = np.argsort(sample.y, kind="stable")[places]
        self.signs = np.repeat(1.0 - 2 * (np.arange(len(own)) & 1), lengths)
        self.lines = np.repeat(other - (other > own), lengths)

    def problems(self, dual: Dual, totals: np.ndarray, units: np.ndarray) -> Problems:
        return Problems(dual, self.spans, totals, units, self.outputs, self.members, self.lines)


def class_pairs(classes: int) -> np.ndarray:
    """The positive and the negative class of each decision function, in scikit-learn's order."""
    if classes == 2:
        return np.array([[1, 0]])
    numbers = np.arange(classes)
    return np.argwhere(numbers[:, None] < numbers)


def _dual(
    rows: np.ndarray,
    target: np.ndarray | float,
    lower: np.ndarray | float,
    upper: np.ndarray,
    group: np.ndarray | int,
    epsilon: float = 0.0,
    groups: int = 1,
    relative_to: int = ABSOLUTE,
) -> Dual:
    table = np.empty((len(rows), 4))
    for column, values in enumerate((target, lower, upper, group)):
        table[:, column] = values
    return Dual(rows, table, float(epsilon), groups, relative_to)


def _single(dual: Dual, totals: tuple[float, float], unit: float) -> Problems:
    count = len(dual.rows)
    spans, lines = np.array([[0, count]]), np.zeros(count, np.intp)
    return Problems(dual, spans, np.array([totals], float), np.array([unit]), np.array([0]), np.arange(count), lines)


def _one_sided(signs: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.minimum(signs * sizes, 0), np.maximum(signs * sizes, 0)


def _at_most_one(units: np.ndarray) -> np.ndarray:
    """Below the floor, a decision value near 1 could not show the violation in float64."""
    return np.maximum(np.minimum(units, 1.0), 1e-9)


def _spread(sample: Sample) -> float:
    """The target's standard deviation, if that is between 0 and 1."""
    shares, offsets = sample.weights / sample.weights.sum(), sample.y - sample.y[0]
    largest = np.abs(offsets).max()
    if not largest:
        return 1.0
    offsets = offsets / largest
    return min(1.0, float(largest * np.sqrt((shares * np.square(offsets - (shares * offsets).sum())).sum())))
