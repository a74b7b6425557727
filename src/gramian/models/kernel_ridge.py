"""Kernel ridge regression and classification."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.metrics.pairwise import pairwise_kernels

from gramian.fitting.grams import AnyKernel
from gramian.fitting.kernel_ridge import KernelRidgePredictor, Regression, audit_kernel_ridge, fit_kernel_ridge
from gramian.fitting.validation_errors import LEAVE_ONE_OUT_UP_TO, kernel_errors
from gramian.kernels.functions import NAMES
from gramian.models.base import Estimator, Lazy
from gramian.models.classes import encode_classes
from gramian.models.kernels import resolve_kernel
from gramian.models.parameters import KERNEL_RIDGE_RULES
from gramian.models.reporting import report_status
from gramian.models.validation import check_alphas, check_features, check_grid, check_target_columns, check_weights
from gramian.solvers.certificate import Certificate
from gramian.solvers.kernel_ridge import DIRECT_AT_MOST


class BaseKernelRidge(Estimator):
    """The parameters that all three kernel ridge estimators take.

    Parameters
    ----------
    kernel : str or callable
        "linear", "rbf", "laplacian", "matern", "poly" or "polynomial", "sigmoid", "cosine", "chi2", "additive_chi2"
        or "precomputed". As in scikit-learn's `KernelRidge`, a function takes two single rows and `kernel_params`.
    gamma : float, "scale" or None
        None is 1 / n_features.
    degree, coef0, kernel_params
        As in scikit-learn.
    smoothness : {0.5, 1.5, 2.5}
        The Matérn kernel's ν.
    fit_intercept : bool
        Add an intercept, which is not penalised.
    tol : float
        The largest residual allowed in the equations, relative to the target's standard deviation.
    n_jobs : int or None
        Threads. None means all cores.

    Attributes
    ----------
    dual_coef_, X_fit_
        As in scikit-learn.
    intercept_ : float or array
    certificate_ : Certificate
    """

    _rules = KERNEL_RIDGE_RULES

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A row of weight 0 is as good as removed, and one of weight k as repeated k times."""
        with self._fitting():
            data, flat, counted = self._data(X, y, sample_weight, reset=True)
            kernel, alphas = self._choose(data, counted)
            fit = fit_kernel_ridge(kernel, data, alphas, bool(self.fit_intercept), float(self.tol), self._team())
            report_status(type(self).__name__, fit.certificate, "Raise alpha, scale X or loosen tol", depth=3)
            self._fit, self._predictor = fit, Lazy[KernelRidgePredictor]()
            self.certificate_, self.X_fit_ = fit.certificate, data.X
            self.dual_coef_ = fit.coefficients[0] if flat else fit.coefficients.T
            self.intercept_ = fit.intercepts[0] if flat else fit.intercepts
        return self

    def _choose(self, data: Regression, counted: np.ndarray) -> tuple[AnyKernel, np.ndarray]:
        """The kernel, and each target's alpha."""
        return self._kernel(data.X, counted, self.gamma), check_alphas(self.alpha, data.Y.shape[1])

    def _data(self, X: Any, y: Any, sample_weight: Any, *, reset: bool) -> tuple[Regression, bool, np.ndarray]:
        """The training data, whether it has one flat target, and the weights that `gamma="scale"` counts."""
        X = self._features(X, reset=reset)
        (Y, flat), weights = check_target_columns(self, y, X.shape[0]), check_weights(sample_weight, X.shape[0])
        return Regression(X, Y, weights), flat, weights

    def _features(self, X: Any, *, reset: bool) -> Any:
        X = check_features(self, X, reset=reset)
        return X.toarray() if sp.issparse(X) and self.kernel in ("precomputed", "chi2", "additive_chi2") else X

    def _kernel(self, X: Any, weights: np.ndarray, gamma: Any) -> AnyKernel:
        if callable(self.kernel):
            return partial(pairwise_kernels, metric=self.kernel, **(self.kernel_params or {}))
        name = "poly" if self.kernel == "polynomial" else self.kernel
        if gamma is None:
            gamma = 1.0 if name == "chi2" else "auto"
        kernel = resolve_kernel(self, name if name in (*NAMES, "precomputed") else "rbf", gamma, X, weights)
        if isinstance(kernel, str) or (name in NAMES and (name != "poly" or self.degree % 1 == 0)):
            return kernel
        options = {"gamma": kernel.gamma, "degree": self.degree, "coef0": self.coef0}
        return partial(pairwise_kernels, metric=name, filter_params=True, **options)

    def _outputs(self, X: Any) -> np.ndarray:
        self._require_fit()
        predictor = self._predictor.get(lambda: KernelRidgePredictor(self._fit))
        outputs = predictor.predict(self._features(X, reset=False), self._team())
        return outputs[:, 0] if self.dual_coef_.ndim == 1 else outputs

    def _verify(self, X: Any, y: Any, sample_weight: Any) -> Certificate:
        self._require_fit()
        fit = replace(
            self._fit, coefficients=np.atleast_2d(self.dual_coef_.T), intercepts=np.atleast_1d(self.intercept_)
        )
        return audit_kernel_ridge(fit, self._data(X, y, sample_weight, reset=False)[0], self._team())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise, tags.input_tags.sparse = self.kernel == "precomputed", True
        return tags


class _Regressor(MultiOutputMixin, RegressorMixin, BaseKernelRidge):
    def predict(self, X: Any) -> np.ndarray:
        """The fitted function at each row."""
        return self._outputs(X)


class KernelRidge(_Regressor):
    """Exact kernel ridge regression, with scikit-learn's parameters. It does not store a large kernel matrix.

    Parameters
    ----------
    alpha : float, or an array with one for each target
    """

    def __init__(
        self,
        alpha: Any = 1,
        *,
        kernel: Any = "linear",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        smoothness: float = 1.5,
        fit_intercept: bool = False,
        tol: float = 1e-5,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())


class KernelRidgeCV(_Regressor):
    """Kernel ridge regression with `alpha` and `gamma` chosen by their held-out mean squared error.

    Parameters
    ----------
    alphas : array or None
        None is 13 values from 1e-4 to 100.
    gammas : array or None
        In place of `gamma`. None is "scale" times 1/16, 1/4, 1, 4 and 16.
    validation : {"auto", "leave_one_out", "split"}
        Exact leave-one-out, or a fixed fifth of the rows. "auto" is the first for up to 2,000 rows.
    store_cv_results : bool

    Attributes
    ----------
    alpha_, gamma_, best_score_
    cv_scores_ : array of shape (gammas, alphas)
        Negated mean squared errors.
    cv_results_ : array of shape (held-out rows, [targets,] gammas, alphas)
        With `store_cv_results`: the squared errors of the rows `cv_rows_`.
    """

    def __init__(
        self,
        alphas: Any = None,
        *,
        gammas: Any = None,
        kernel: Any = "rbf",
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        smoothness: float = 1.5,
        fit_intercept: bool = True,
        validation: str = "auto",
        store_cv_results: bool = False,
        tol: float = 1e-5,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _choose(self, data: Regression, counted: np.ndarray) -> tuple[AnyKernel, np.ndarray]:
        alphas = np.logspace(-4, 2, 13) if self.alphas is None else check_grid("alphas", self.alphas)
        gammas, leave_one_out = self._gammas(data), self._leaves_one_out(int((data.weights > 0).sum()))
        kernels, scores, squares = [self._kernel(data.X, counted, gamma) for gamma in gammas], [], []
        for held_out in kernel_errors(kernels, data, alphas, bool(self.fit_intercept), leave_one_out, self._team()):
            rows, errors = held_out
            scores.append(-np.average(np.square(errors).mean(axis=1), 0, data.weights[rows]))
            squares += [np.square(errors)] if self.store_cv_results else []
        self.cv_scores_ = np.where(np.isnan(scores), -np.inf, scores)
        best_gamma, best_alpha = np.unravel_index(self.cv_scores_.argmax(), self.cv_scores_.shape)
        self.alpha_, self.gamma_, self.best_score_ = (
            float(alphas[best_alpha]),
            gammas[best_gamma],
            float(self.cv_scores_.max()),
        )
        if squares:
            results = np.stack(squares, axis=2)
            self.cv_rows_, self.cv_results_ = rows, results[:, 0] if data.Y.shape[1] == 1 else results
        return kernels[best_gamma], np.full(data.Y.shape[1], self.alpha_)

    def _gammas(self, data: Regression) -> list[Any]:
        if callable(self.kernel) or self.kernel in ("linear", "cosine", "additive_chi2", "precomputed"):
            return [None]
        if self.gammas is not None:
            return check_grid("gammas", self.gammas).tolist()
        scale = resolve_kernel(self, "rbf", "scale", data.X, data.weights)
        return [getattr(scale, "gamma", 1.0) * 4.0**power for power in range(-2, 3)]

    def _leaves_one_out(self, count: int) -> bool:
        if count < 2:
            raise ValueError("Holding rows out needs at least 2 of positive weight, but there is only 1 sample.")
        if self.validation == "leave_one_out" and count > DIRECT_AT_MOST:
            raise ValueError(f"Leave-one-out takes at most {DIRECT_AT_MOST:,} rows. Use validation='split'.")
        return count <= LEAVE_ONE_OUT_UP_TO if self.validation == "auto" else self.validation == "leave_one_out"


class KernelRidgeClassifier(ClassifierMixin, BaseKernelRidge):
    """Kernel ridge regression on targets of ±1: one for two classes, and otherwise one for each class.

    Parameters
    ----------
    alpha : float
    class_weight : dict, "balanced" or None
        Multiplies each row's weight.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        kernel: Any = "rbf",
        gamma: float | str | None = "scale",
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        smoothness: float = 1.5,
        fit_intercept: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 1e-5,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def decision_function(self, X: Any) -> np.ndarray:
        """With two classes, one value a row, positive for the second. Otherwise one for each class."""
        outputs = self._outputs(X)
        if outputs.ndim == 2 and self._absent.any():  # A class of weight 0 has no row to speak for it.
            outputs[:, self._absent] = outputs.min(axis=1, keepdims=True) - 1
        return outputs

    def predict(self, X: Any) -> np.ndarray:
        """The class with the highest decision value."""
        outputs = self.decision_function(X)
        return self.classes_.take(outputs > 0 if outputs.ndim == 1 else outputs.argmax(axis=1))

    def _data(self, X: Any, y: Any, sample_weight: Any, *, reset: bool) -> tuple[Regression, bool, np.ndarray]:
        X = self._features(X, reset=reset)
        counted = check_weights(sample_weight, X.shape[0])
        labels, weights = encode_classes(self, y, counted, reset=reset)
        classes = np.arange(len(self.classes_))
        if reset:
            self._absent = np.bincount(labels, weights) == 0
        Y = np.where(labels[:, None] == (classes[1:] if len(classes) == 2 else classes), 1.0, -1.0)
        return Regression(X, Y, weights), len(classes) == 2, counted
