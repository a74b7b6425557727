"""Fits, evaluates and audits kernel ridge regression on an approximation's features."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gramian.compute.threads import Team
from gramian.features.maps import FeatureMap
from gramian.fitting.kernel_ridge import Regression
from gramian.solvers.certificate import Certificate
from gramian.solvers.feature_ridge import FeatureRidge, solve_feature_ridge


@dataclass(frozen=True)
class FeatureRidgeFit:
    """Arrays have a line, or an entry, for each target."""

    features: FeatureMap
    coefficients: np.ndarray
    intercepts: np.ndarray
    alphas: np.ndarray
    has_intercept: bool
    certificate: Certificate

    def predict(self, X: Any, team: Team) -> np.ndarray:
        """A column for each target."""
        return self.features.design(X, team).times(self.coefficients).T + self.intercepts


def fit_feature_ridge(
    features: FeatureMap, data: Regression, alphas: np.ndarray, intercept: bool, tol: float, team: Team
) -> FeatureRidgeFit:
    if not alphas.all():
        raise ValueError(
            "alpha=0 cannot be used with an approximation, whose features are nearly dependent. Raise alpha."
        )
    start = time.perf_counter()
    x, parts = solve_feature_ridge(_problem(features, data, alphas, intercept, team), tol)
    certificate = replace(_summary(features, parts, start), iterations=parts[0].iterations)
    return FeatureRidgeFit(
        features, x[:, : features.width].copy(), x[:, features.width :].sum(axis=1), alphas, intercept, certificate
    )


def audit_feature_ridge(fit: FeatureRidgeFit, data: Regression, team: Team) -> Certificate:
    """Recompute the certificate from the coefficients and the data."""
    if data.Y.shape[1] != len(fit.alphas):
        raise ValueError(f"y has {data.Y.shape[1]} targets, but the model has {len(fit.alphas)}.")
    start, problem = time.perf_counter(), _problem(fit.features, data, fit.alphas, fit.has_intercept, team)
    x = np.column_stack([fit.coefficients, fit.intercepts]) if fit.has_intercept else fit.coefficients
    gradients, squares = np.empty(x.shape), np.empty(len(x))
    for targets in problem.groups():
        gradients[targets], squares[targets] = problem.measure(x[targets], targets)
    return _summary(fit.features, problem.certificates(x, gradients, squares, fit.certificate.tolerance, 0), start)


def _problem(features: FeatureMap, data: Regression, alphas: np.ndarray, intercept: bool, team: Team) -> FeatureRidge:
    kept = np.flatnonzero(data.weights)
    design = features.design(data.X, team).subset(kept)
    return FeatureRidge(design, np.ascontiguousarray(data.Y[kept].T), data.weights[kept], alphas, intercept)


def _summary(features: FeatureMap, parts: list[Certificate], start: float) -> Certificate:
    return Certificate.summarising(parts, time.perf_counter() - start, str(features))
