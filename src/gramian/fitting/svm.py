"""Fits any support vector machine: translate, solve, and write the answer down."""

import time
from typing import Any, NamedTuple

import numpy as np

from gramian.compute.threads import Team
from gramian.fitting.duplicates import Copies
from gramian.fitting.formulations import Formulation, Problems, Sample, class_pairs
from gramian.fitting.grams import AnyKernel, origin_of, training_gram
from gramian.fitting.machine import Machine, hyperplanes, routes_for
from gramian.fitting.starts import feasible_start
from gramian.kernels.classes import ClassGram
from gramian.kernels.functions import Kernel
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
    kernel: AnyKernel,
    data: Data,
    tol: float,
    control: Control,
    team: Team,
    previous: Machine | None = None,
) -> Machine:
    """Fit a machine, starting from the `previous` one's coefficients for the same row numbers if it is given."""
    start, kept = time.perf_counter(), np.flatnonzero(data.weights)
    gram, rows = training_gram(kernel, data.X, kept, formulation.free_intercept, team)
    origin, copies = origin_of(gram), _copies(kernel, data, kept)
    weights = copies.add_up(data.weights[None, kept])[0]
    sample = Sample(rows[copies.firsts], data.y[kept[copies.firsts]], weights, data.classes)
    problems = formulation.translate(sample, gram.magnitude)

    guess = None
    if previous is not None and len(previous.class_counts) == data.classes:
        lines = copies.add_up(previous.variables(len(data.y))[:, kept])
        guess = _rescaled(lines[problems.lines, problems.members], problems, previous, formulation)
    beta = feasible_start(problems, guess)
    if data.classes > 2:
        gram = ClassGram(gram, sample.rows, sample.y, control.budget / 2)
    outcomes = solve_duals(gram, problems.dual, beta, problems.spans, tol * problems.units, control)

    intercepts = _walkovers(sample)
    scales = np.ones(len(intercepts))
    for output, total, outcome in zip(problems.outputs, problems.totals[:, 0], outcomes, strict=True):
        intercepts[output], scales[output] = formulation.intercept_and_scale(outcome, total, gram.magnitude)
    lines = np.zeros((max(data.classes - 1, problems.lines.max() + 1), len(weights)))
    lines[problems.lines, problems.members] = beta
    lines = copies.share_out(lines, formulation.bounds(data.weights[kept]), formulation.bounds(weights))
    support, counts, coefficients, overlap = _by_support_vector(lines, kept, data, scales)

    vectors, planes = None if isinstance(kernel, str) else take_rows(data.X, support), None
    intercepts /= scales
    if isinstance(kernel, Kernel) and kernel.name == "linear":
        planes = hyperplanes(coefficients, counts, vectors, origin)
        intercepts -= 0.0 if origin is None else planes @ origin
    parts = [outcome.certificate(gram.definite) for outcome in outcomes]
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
        fitted_outputs=problems.outputs,
        overlap=overlap,
        hyperplanes=planes,
        certificate=Certificate.summarising(parts, time.perf_counter() - start),
    )


def _copies(kernel: AnyKernel, data: Data, kept: np.ndarray) -> Copies:
    if not isinstance(kernel, Kernel) or len(kept) <= SMALL:
        return Copies.none(len(kept))
    return Copies.among(data.X if len(kept) == len(data.y) else data.X[kept], data.y[kept])


def _rescaled(guess: np.ndarray, problems: Problems, previous: Machine, formulation: Formulation) -> np.ndarray:
    """Undo the previous fit's scales. If C has changed, keep the variables that were on their bounds there."""
    guess = guess * np.repeat(previous.scales[problems.outputs], problems.spans[:, 1] - problems.spans[:, 0])
    old, new = (float(each.bounds(np.ones(1))[0]) for each in (previous.formulation, formulation))
    if max(old, new) < np.inf:
        sizes = np.abs(problems.dual.table[:, [LOWER, UPPER]]).max(axis=1)
        guess *= new / old if (np.abs(guess) * (new / old) >= sizes * (1 - 1e-9)).any() else 1.0
    return onto_bounds(problems.dual, guess)


def _walkovers(sample: Sample) -> np.ndarray:
    """Intercepts for the pairs that need no fit: a class with rows always beats one without."""
    if sample.classes == 1:
        return np.zeros(1)
    present = (np.bincount(sample.y, minlength=sample.classes) > 0)[class_pairs(sample.classes)]
    return present[:, 0] - present[:, 1].astype(float)


def _by_support_vector(
    lines: np.ndarray, kept: np.ndarray, data: Data, scales: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]:
    """The support, its count in each class, its coefficients, and the overlap of ν-regression's two lines."""
    overlap = None
    if data.classes == 1 and len(lines) == 2:
        overlap = np.zeros(len(data.y))
        overlap[kept] = np.minimum(lines[0], -lines[1])
        lines = lines.sum(axis=0, keepdims=True)
    places = np.flatnonzero(lines.any(axis=0))
    labels = data.y[kept[places]] if data.classes > 1 else np.zeros(len(places), np.intp)
    places, counts = places[np.argsort(labels, kind="stable")], np.bincount(labels, minlength=data.classes)
    coefficients = lines.take(places, axis=1)
    if (scales != 1).any():
        coefficients /= np.repeat(scales[routes_for(counts).outputs], counts, axis=0).T
    return kept[places], counts, coefficients, overlap
