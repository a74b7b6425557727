"""Training rows made ready once, for one support vector machine or for many on parts of them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gramian.compute.chunks import ChunkedMatrix
from gramian.compute.threads import Team
from gramian.features.maps import FeatureMap
from gramian.fitting.duplicates import Copies
from gramian.fitting.formulations import Formulation
from gramian.fitting.machine import routes_for
from gramian.fitting.operators import Operators
from gramian.fitting.problems import Problems, Sample, class_pairs
from gramian.fitting.starts import feasible_start
from gramian.kernels.classes import ClassGram
from gramian.kernels.functions import Kernel
from gramian.kernels.grams import AnyKernel
from gramian.kernels.held import HeldGram, held
from gramian.solvers.certificate import Certificate
from gramian.solvers.control import Control
from gramian.solvers.dual import LOWER, UPPER, onto_bounds
from gramian.solvers.duals import SMALL, solve_duals


class Data(NamedTuple):
    """Validated training data. Rows of weight 0 take no part in a fit."""

    X: Any
    y: np.ndarray
    """Targets, or class numbers from 0."""
    weights: np.ndarray
    classes: int = 1


class Solved(NamedTuple):
    """Each decision function is (K β + intercept) / scale."""

    formulation: Formulation
    lines: np.ndarray
    """β, over the distinct rows."""
    intercepts: np.ndarray
    scales: np.ndarray
    parts: dict[int, Certificate]

    def guess(self, problems: Problems, places: np.ndarray, formulation: Formulation) -> np.ndarray:
        """A start for other problems. If C has changed, the variables that were on their bounds stay there."""
        dual, guess = problems.duals.dual, self.lines[problems.lines, places[problems.members]]
        old, new = (float(each.bounds(np.ones(1))[0]) for each in (self.formulation, formulation))
        sizes = np.maximum(dual.table[:, UPPER], -dual.table[:, LOWER])
        if max(old, new) < np.inf and (np.abs(guess) * (new / old) >= sizes * (1 - 1e-9)).any():
            guess *= new / old
        return onto_bounds(dual, guess)


class Training:
    """Equal rows are merged. Arrays over the *distinct* rows follow `copies.firsts`."""

    def __init__(self, kernel: AnyKernel | FeatureMap, data: Data, free_intercept: bool, team: Team) -> None:
        self.kept, self.classes, self.team = np.flatnonzero(data.weights), data.classes, team
        self.operators = Operators.of(kernel, data.X, self.kept, free_intercept, data.classes, team)
        self.copies = Copies.none(len(self.kept))
        if (
            isinstance(kernel, (Kernel, FeatureMap))
            and len(self.kept) > SMALL
            and not isinstance(data.X, ChunkedMatrix)
        ):
            self.copies = Copies.among(
                data.X if len(self.kept) == len(data.y) else data.X[self.kept], data.y[self.kept]
            )
        self.distinct = self.kept[self.copies.firsts]
        """Their numbers in the data."""
        self._gram, self._rows = self.operators.gram, self.operators.rows[self.copies.firsts]
        self.y = data.y[self.distinct]

    def merged(self, weights: np.ndarray) -> np.ndarray:
        """From weights for the rows of the data, those of the distinct rows."""
        return self.copies.add_up(weights[None, self.kept])[0]

    def share_values(self, tol: float, budget: float) -> None:
        """For fits that will only score rows."""
        if len(self._rows) > SMALL:
            self._gram = held(self._gram, self._rows, tol, budget)

    def solve(
        self, formulation: Formulation, weights: np.ndarray, tol: float, control: Control, warm: Solved | None = None
    ) -> Solved:
        """For the distinct rows with these weights, which may be 0."""
        gram, places = self._gram, np.flatnonzero(weights)
        sample = Sample(self._rows[places], self.y[places], weights[places], self.classes)
        if self.classes > 2 and len(places) > SMALL and not isinstance(gram, HeldGram):
            gram = ClassGram(gram, sample.rows, sample.y, control.budget / 4)
        lines, intercepts = np.zeros((max(self.classes - 1, formulation.lines), len(weights))), _walkovers(sample)
        solved = Solved(formulation, lines, intercepts, np.ones(len(intercepts)), {})
        for problems in formulation.translate(sample, gram.magnitude):
            duals = problems.duals._replace(tolerances=tol * problems.duals.tolerances)
            beta = feasible_start(problems, warm.guess(problems, places, formulation) if warm else None)
            own = replace(control, part=control.part + len(solved.parts))
            outcomes = solve_duals(gram, duals, beta, own, self.operators.design)
            lines[problems.lines, places[problems.members]] = beta
            for output, outcome in zip(problems.outputs.tolist(), outcomes, strict=True):
                intercepts[output], solved.scales[output] = formulation.intercept_and_scale(outcome)
                solved.parts[output] = outcome.certificate(gram.definite)
        return solved

    def decide(self, solved: Solved, places: np.ndarray) -> np.ndarray:
        """A line for each decision function, at some of the distinct rows."""
        lines = solved.lines.sum(axis=0, keepdims=True) if self.classes == 1 else solved.lines
        support = np.flatnonzero(lines.any(axis=0))
        labels = self.y[support] if self.classes > 1 else np.zeros(len(support), np.intp)
        support, routes = (
            support[np.argsort(labels, kind="stable")],
            routes_for(np.bincount(labels, minlength=self.classes)),
        )
        sums = np.zeros((routes.total, len(places)))
        if len(support):
            sums = self._gram.routed_product(
                lines[:, support], routes, self._rows[support], self._rows[places], np.float64
            )
        return (sums + solved.intercepts[:, None]) / solved.scales[:, None]


def _walkovers(sample: Sample) -> np.ndarray:
    """Intercepts for the pairs that need no fit: a class with rows always beats one without."""
    if sample.classes == 1:
        return np.zeros(1)
    present = (np.bincount(sample.y, minlength=sample.classes) > 0)[class_pairs(sample.classes)]
    return present[:, 0] - present[:, 1].astype(float)
