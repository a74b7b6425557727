"""Support vector classifiers."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from gramian.fitting.formulations import CClassification, Formulation, NuClassification
from gramian.fitting.machine import Machine
from gramian.fitting.svm import Data
from gramian.models.classes import encode_classes
from gramian.models.svm import BaseSVM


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
        labels, combined = encode_classes(self, y, weights, reset=reset)
        return Data(X, labels, combined, len(self.classes_)), weights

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
        Seeds an approximation that has no seed. A fit is otherwise deterministic.
    approximation : RandomFeatures, Nystroem or None
        Fit on these features in place of the kernel, in time linear in the rows. The model then has `approximation_`
        and `coef_`, and no support vectors.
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
        approximation: Any = None,
    ) -> None:
        self._keep(locals())

    def _formulation(self) -> Formulation:
        return CClassification(float(self.C))


class NuSVC(BaseSVC):
    """ν-support vector classification. It has the parameters of `SVC`, with `nu` for `C`, and no `approximation`.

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
