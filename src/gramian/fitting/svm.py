"""Fits any support vector machine: translate, solve, and write the answer down."""

import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gramian.compute.design import Design
from gramian.compute.threads import Team
from gramian.features.maps import FeatureMap
from gramian.fitting.duplicates import Copies
from gramian.fitting.formulations import Formulation
from gramian.fitting.machine import Machine, hyperplanes, routes_for
from gramian.fitting.operators import Operators
from gramian.fitting.problems import Problems, Sample, class_pairs
from gramian.fitting.starts import feasible_start
from gramian.fitting.witness import planes_and_witnesses
from gramian.kernels.classes import ClassGram
from gramian.kernels.functions import Kernel
from gramian.kernels.gram import Gram
from gramian.kernels.grams import AnyKernel
from gramian.kernels.stored import take_rows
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


def fit_svm(
    formulation: Formulation,
    kernel: AnyKernel | FeatureMap,
    data: Data,
    tol: float,
    control: Control,
    team: Team,
    previous: Machine | None = None,
) -> Machine:
    """Fit a machine, starting from the `previous` one's coefficients for the same row numbers if it is given."""
    start, kept = time.perf_counter(), np.flatnonzero(data.weights)
    gram, rows, design, origin = Operators.of(kernel, data.X, kept, formulation.free_intercept, data.classes, team)
    copies, approximated = _copies(kernel, data, kept), isinstance(kernel, FeatureMap)
    weights = copies.add_up(data.weights[None, kept])[0]
    sample = Sample(rows[copies.firsts], data.y[kept[copies.firsts]], weights, data.classes)
    if data.classes > 2 and len(weights) > SMALL:
        gram = ClassGram(gram, sample.rows, sample.y, control.budget / 4)
    warm = None
    if previous is not None and len(previous.class_counts) == data.classes and not approximated:
        warm = _WarmStart(previous, copies.add_up(previous.variables(len(data.y))[:, kept]))
    lines, intercepts, scales, parts = _solve(formulation, gram, design, sample, tol, control, warm)
    lines = copies.share_out(lines, formulation.bounds(data.weights[kept]), formulation.bounds(weights))
    planes, wanted = None, None
    if approximated and design:
        unmerged = Sample(rows, data.y[kept], data.weights[kept], data.classes)
        planes, wanted = planes_and_witnesses(formulation, design, unmerged, lines, intercepts)
    support, counts, coefficients, overlap = _by_support_vector(lines, wanted, kept, data, scales)

    vectors = None if isinstance(kernel, str) or approximated else take_rows(data.X, support)
    intercepts /= scales
    if isinstance(kernel, Kernel) and kernel.name == "linear":
        planes = hyperplanes(coefficients, counts, vectors, origin)
        intercepts -= 0.0 if origin is None else planes @ origin
    return Machine(
        formulation=formulation,
        kernel=kernel,
        tol=tol,
        training_rows=len(data.y),
        support=support,
        vectors=vectors,
        class_counts=counts,
        coefficients=coefficients,
        intercepts=intercepts,
        scales=scales,
        fitted_outputs=np.array(list(parts)),
        overlap=overlap,
        hyperplanes=planes,
        certificate=Certificate.summarising(
            list(parts.values()), time.perf_counter() - start, str(kernel) if approximated else None
        ),
    )


def _copies(kernel: AnyKernel | FeatureMap, data: Data, kept: np.ndarray) -> Copies:
    if not isinstance(kernel, (Kernel, FeatureMap)) or len(kept) <= SMALL:
        return Copies.none(len(kept))
    return Copies.among(data.X if len(kept) == len(data.y) else data.X[kept], data.y[kept])


class _WarmStart(NamedTuple):
    machine: Machine
    lines: np.ndarray
    """Its coefficients over the new sample."""

    def guess(self, problems: Problems, formulation: Formulation) -> np.ndarray:
        """Undo the machine's scales. If C has changed, keep the variables that were on their bounds there."""
        dual, spans, *_ = problems.duals
        scales = np.repeat(self.machine.scales[problems.outputs], spans[:, 1] - spans[:, 0])
        guess = self.lines[problems.lines, problems.members] * scales
        old, new = (float(each.bounds(np.ones(1))[0]) for each in (self.machine.formulation, formulation))
        sizes = np.abs(dual.table[:, [LOWER, UPPER]]).max(axis=1)
        if max(old, new) < np.inf and (np.abs(guess) * (new / old) >= sizes * (1 - 1e-9)).any():
            guess *= new / old
        return onto_bounds(dual, guess)


def _solve(
    formulation: Formulation,
    gram: Gram,
    design: Design | None,
    sample: Sample,
    tol: float,
    control: Control,
    warm: _WarmStart | None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[int, Certificate]]:
    """The lines of dual variables, and each decision function's intercept, scale and certificate."""
    lines, intercepts = np.zeros((max(sample.classes - 1, formulation.lines), len(sample.y))), _walkovers(sample)
    scales = np.ones(len(intercepts))
    parts: dict[int, Certificate] = {}
    for problems in formulation.translate(sample, gram.magnitude):
        duals = problems.duals._replace(tolerances=tol * problems.duals.tolerances)
        beta = feasible_start(problems, warm.guess(problems, formulation) if warm else None)
        outcomes = solve_duals(gram, duals, beta, replace(control, part=len(parts)), design)
        lines[problems.lines, problems.members] = beta
        for output, outcome in zip(problems.outputs.tolist(), outcomes, strict=True):
            intercepts[output], scales[output] = formulation.intercept_and_scale(outcome)
            parts[output] = outcome.certificate(gram.definite)
    return lines, intercepts, scales, parts


def _walkovers(sample: Sample) -> np.ndarray:
    """Intercepts for the pairs that need no fit: a class with rows always beats one without."""
    if sample.classes == 1:
        return np.zeros(1)
    present = (np.bincount(sample.y, minlength=sample.classes) > 0)[class_pairs(sample.classes)]
    return present[:, 0] - present[:, 1].astype(float)


def _by_support_vector(
    lines: np.ndarray, wanted: np.ndarray | None, kept: np.ndarray, data: Data, scales: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]:
    """The support, its count in each class, its coefficients, and the overlap of ν-regression's two lines."""
    overlap = None
    if data.classes == 1 and len(lines) == 2:
        overlap = np.zeros(len(data.y))
        overlap[kept] = np.minimum(lines[0], -lines[1])
        lines = lines.sum(axis=0, keepdims=True)
    places = np.flatnonzero(lines.any(axis=0) if wanted is None else wanted)
    labels = data.y[kept[places]] if data.classes > 1 else np.zeros(len(places), np.intp)
    places, counts = places[np.argsort(labels, kind="stable")], np.bincount(labels, minlength=data.classes)
    coefficients = lines.take(places, axis=1)
    if (scales != 1).any():
        coefficients /= np.repeat(scales[routes_for(counts).outputs], counts, axis=0).T
    return kept[places], counts, coefficients, overlap
