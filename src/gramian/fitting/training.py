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
from gramian.solvers.outcome import Outcome

_MOSTLY = 0.5  # Of the sum of |β|. Paths of C took the same time with 0.8, and a tenth longer with 0.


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
    outcomes: dict[int, Outcome]
    """For each decision function that needed a fit."""
    weights: np.ndarray | None = None

    def guess(
        self, problems: Problems, weights: np.ndarray, formulation: Formulation
    ) -> tuple[np.ndarray, dict[int, Outcome]]:
        """A start for other problems, and the outcomes of those that it already solves.

        When C changes, a problem that is mostly on its bounds stays on them, and one that touches none is unmoved.
        """
        (dual, spans, *_), places = problems.duals, np.flatnonzero(weights)
        guess = self.lines[problems.lines, places[problems.members]]
        old, new = (float(each.bounds(np.ones(1))[0]) for each in (self.formulation, formulation))
        ratio, sizes = new / old if max(old, new) < np.inf else 1.0, np.abs(guess)
        bounded = sizes * ratio >= np.maximum(dual.table[:, UPPER], -dual.table[:, LOWER]) * (1 - 1e-9)
        on_bounds, in_all = (np.add.reduceat(values, spans[:, 0]) for values in (sizes * bounded, sizes))
        scaled = on_bounds > (_MOSTLY if ratio > 1 else 0) * in_all
        guess *= np.where(scaled, ratio, 1.0).repeat(spans[:, 1] - spans[:, 0])
        settled = {}
        if weights is self.weights and new < np.inf and formulation.loosens(self.formulation):
            known = {int(k): self.outcomes[problems.outputs[k]] for k in np.flatnonzero(on_bounds == 0)}
            settled = {k: outcome._replace(steps=0) for k, outcome in known.items() if outcome.optimal}
        return onto_bounds(dual, guess), settled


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
            by_class = self._rows[np.argsort(self.y, kind="stable")] if self.classes > 2 else self._rows
            self._gram = held(self._gram, by_class, tol, budget)

    def certificate(self, solved: Solved, seconds: float, approximation: str | None = None) -> Certificate:
        parts = [outcome.certificate(self._gram.definite) for outcome in solved.outcomes.values()]
        return Certificate.summarising(parts, seconds, approximation)

    def solve(
        self, formulation: Formulation, weights: np.ndarray, tol: float, control: Control, warm: Solved | None = None
    ) -> Solved:
        """For the distinct rows with these weights, which may be 0."""
        gram, places = self._gram, np.flatnonzero(weights)
        sample = Sample(self._rows[places], self.y[places], weights[places], self.classes)
        if self.classes > 2 and len(places) > SMALL and not isinstance(gram, HeldGram):
            gram = ClassGram(gram, sample.rows, sample.y, control.budget / 4)
        lines, intercepts = np.zeros((max(self.classes - 1, formulation.lines), len(weights))), _walkovers(sample)
        solved = Solved(formulation, lines, intercepts, np.ones(len(intercepts)), {}, weights)
        for problems in formulation.translate(sample, gram.magnitude):
            duals = problems.duals._replace(tolerances=tol * problems.duals.tolerances)
            guess, settled = warm.guess(problems, weights, formulation) if warm else (None, {})
            beta, own = feasible_start(problems, guess), replace(control, part=control.part + len(solved.outcomes))
            outcomes = solve_duals(gram, duals, beta, own, self.operators.design, settled)
            lines[problems.lines, places[problems.members]] = beta
            for output, outcome in zip(problems.outputs.tolist(), outcomes, strict=True):
                intercepts[output], solved.scales[output] = formulation.intercept_and_scale(outcome)
                solved.outcomes[output] = outcome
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
            sources, targets = self._rows[support], self._rows[places]
            sums = self._gram.routed_product(lines[:, support], routes, sources, targets, np.float64)
        return (sums + solved.intercepts[:, None]) / solved.scales[:, None]


def _walkovers(sample: Sample) -> np.ndarray:
    """Intercepts for the pairs that need no fit: a class with rows always beats one without."""
    if sample.classes == 1:
        return np.zeros(1)
    present = (np.bincount(sample.y, minlength=sample.classes) > 0)[class_pairs(sample.classes)]
    return present[:, 0] - present[:, 1].astype(float)
