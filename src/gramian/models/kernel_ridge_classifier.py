"""Classification by kernel ridge regression."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from gramian.fitting.kernel_ridge import Regression
from gramian.models.classes import encode_classes
from gramian.models.kernel_ridge import BaseKernelRidge
from gramian.models.validation import check_weights


class KernelRidgeClassifier(ClassifierMixin, BaseKernelRidge):
    """Kernel ridge regression on targets of ±1: one for two classes, and otherwise one for each class.

    Parameters
    ----------
    alpha : float
    class_weight : dict, "balanced" or None
        Multiplies each row's weight.
    approximation : RandomFeatures, Nystroem or None
        Fit on these features in place of the kernel, in time linear in the rows. The model then has `approximation_`
        and `coef_`, and no `dual_coef_` or `X_fit_`.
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
        approximation: Any = None,
    ) -> None:
        self._keep(locals())

    def decision_function(self, X: Any) -> np.ndarray:
        """With two classes, one value a row, positive for the second. Otherwise one for each class."""
        return self._respond("decision_function", np.atleast_2d(self._outputs(X).T))

    def predict(self, X: Any) -> np.ndarray:
        """The class with the highest decision value."""
        return self._respond("predict", np.atleast_2d(self._outputs(X).T))

    def _respond(self, method: str, outputs: np.ndarray) -> np.ndarray:
        outputs = super()._respond(method, outputs)
        if outputs.ndim == 2 and self._absent.any():  # A class of weight 0 has no row to speak for it.
            outputs[:, self._absent] = outputs.min(axis=1, keepdims=True) - 1
        if method == "predict":
            return self.classes_.take(outputs > 0 if outputs.ndim == 1 else outputs.argmax(axis=1))
        return outputs

    def _data(self, X: Any, y: Any, sample_weight: Any, *, reset: bool) -> tuple[Regression, bool, np.ndarray]:
        X = self._features(X, reset=reset)
        counted = check_weights(sample_weight, X.shape[0])
        labels, weights = encode_classes(self, y, counted, reset=reset)
        classes = np.arange(len(self.classes_))
        if reset:
            self._absent = np.bincount(labels, weights) == 0
        Y = np.where(labels[:, None] == (classes[1:] if len(classes) == 2 else classes), 1.0, -1.0)
        return Regression(X, Y, weights), len(classes) == 2, counted
