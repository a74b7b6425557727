"""An independent check of a fitted model."""

from typing import Any

from gramian.solvers.certificate import Certificate


def verify(model: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
    """Recompute a model's certificate from its coefficients and its training data, in float64 and without the solver.

    The status is "optimal" if the model meets its tolerance on this data, and "infeasible" if its coefficients break
    a constraint or its support vectors are not rows of X. Otherwise it is the limit that stopped the fit, or "stalled".
    """
    if not hasattr(model, "_verify"):
        kind = type(model)
        raise TypeError(
            f"verify takes a Gramian estimator, not {kind.__module__}.{kind.__name__}. For a Pipeline, pass its last "
            "step and the transformed X; for GridSearchCV, pass its best_estimator_."
        )
    return model._verify(X, y, sample_weight)
