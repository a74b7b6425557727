"""Support vector classifiers."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from gramian.fitting.formulations import CClassification, Formulation, NuClassification
from gramian.fitting.machine import Machine
from gramian.fitting.svm import Data
from gramian.models.svm import BaseSVM
from gramian.models.validation import check_labels

MOST_CLASSES = 2000
"""One problem for each pair makes two million here. So many labels are nearly always a regression target."""


class BaseSVC(ClassifierMixin, BaseSVM):
    def decision_function(self, X: Any) -> np.ndarray:
        """With two classes, one value a row, positive for the second. Otherwise one for each class, or each pair."""
        predictor, X, team = self._prepare(X)
        if len(self.classes_) == 2:
            return predictor.decisions(X, team)[:, 0]
        return predictor.scores(X, team) if self.decision_function_shape == "ovr" else predictor.decisions(X, team)

    def predict(self, X: Any) -> np.ndarray:
        """The class that wins the most pairs."""
        predictor, X, team = self._prepare(X)
        if len(self.classes_) == 2:
            return self.classes_.take(predictor.signs(X, team) > 0)
        return self.classes_.take(predictor.winners(X, team, self._breaks_ties()))

    def _breaks_ties(self) -> bool:
        by_class = self.decision_function_shape == "ovr"
        if isinstance(self.break_ties, str):
            return by_class
        if self.break_ties and not by_class:
            raise ValueError("break_ties must be False or 'auto' when decision_function_shape is 'ovo'.")
        return bool(self.break_ties)

    def _data(self, X: Any, y: Any, weights: np.ndarray, *, reset: bool) -> tuple[Data, np.ndarray]:
        classes, labels = np.unique(check_labels(self, y, len(weights)), return_inverse=True)
        if len(classes) > MOST_CLASSES:
            raise ValueError(
                f"y has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. If it is a quantity, use SVR."
            )
        totals = np.bincount(labels, weights)
        if reset:
            self.classes_, self.class_weight_ = classes, self._class_weights(classes, totals)
        elif not np.array_equal(classes, self.classes_):
            raise ValueError(f"y has the classes {classes}, but the model has {self.classes_}. Give the training data.")
        if np.count_nonzero(totals * self.class_weight_) < 2:
            cause = "y has only 1 class" if len(classes) == 1 else "Fewer than two classes have a positive weight"
            raise ValueError(f"{cause}. A classifier needs two; for one class, use OneClassSVM.")
        return Data(X, labels, weights * self.class_weight_[labels], len(classes)), weights

    def _class_weights(self, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
        if self.class_weight is None:
            return np.ones(len(classes))
        if isinstance(self.class_weight, str):
            share = totals.sum() / np.count_nonzero(totals)
            return np.divide(share, totals, out=np.ones(len(classes)), where=totals > 0)
        labels = classes.tolist()
        unknown = [label for label in self.class_weight if label not in labels]
        if unknown and any(label not in self.class_weight for label in labels):  # A fold may lack a listed class.
            raise ValueError(f"class_weight names {unknown}, which y does not have. Its classes are {labels}.")
        weights = np.array([self.class_weight.get(label, 1.0) for label in labels], float)
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise ValueError(f"class_weight must hold finite numbers that are not negative. Got {self.class_weight}.")
        return weights

    def _expose(self, machine: Machine, X: Any) -> None:
        super()._expose(machine, X)
        parts = machine.certificate.parts or (machine.certificate,)
        self.n_iter_ = np.zeros(len(machine.intercepts), np.int64)
        self.n_iter_[machine.fitted_outputs] = [part.iterations for part in parts]


class SVC(BaseSVC):
    """C-support vector classification, one against one, with scikit-learn's parameters and attributes.

    Parameters
    ----------
    C : float
        The penalty on errors; `inf` is the hard margin.
    class_weight : dict, "balanced" or None
        Multiplies each row's weight.
    decision_function_shape : {"ovr", "ovo"}
    break_ties : bool or "auto"
        Settle tied votes by the decision values. "auto" does so for "ovr", so that `predict` is their argmax.
    probability : False
    random_state
        Accepted and ignored: a fit is deterministic.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        smoothness: float = 1.5,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        class_weight: dict[Any, float] | str | None = None,
        decision_function_shape: str = "ovr",
        break_ties: bool | str = "auto",
        probability: bool = False,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def _formulation(self) -> Formulation:
        return CClassification(float(self.C))


class NuSVC(BaseSVC):
    """ν-support vector classification. It has the parameters of `SVC`, with `nu` in place of `C`.

    Parameters
    ----------
    nu : float
        At most this share of the weight is margin errors, and at least this share is support vectors.
    """

    _stall_remedy = "If the classes overlap so much that this nu leaves no margin, raise nu; otherwise scale X"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        smoothness: float = 1.5,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        class_weight: dict[Any, float] | str | None = None,
        decision_function_shape: str = "ovr",
        break_ties: bool | str = "auto",
        probability: bool = False,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def _formulation(self) -> Formulation:
        return NuClassification(float(self.nu))

    def _data(self, X: Any, y: Any, weights: np.ndarray, *, reset: bool) -> tuple[Data, np.ndarray]:
        """Class weights act wholly as sample weights, on `gamma="scale"` too."""
        data, _ = super()._data(X, y, weights, reset=reset)
        return data, data.weights
