"""Fast, certified quadratic optimisation for machine learning.

Public names are imported on first use, because scikit-learn and Numba take a second to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gramian.models.kernel_ridge import KernelRidge
    from gramian.models.kernel_ridge_classifier import KernelRidgeClassifier
    from gramian.models.kernel_ridge_search import KernelRidgeCV
    from gramian.models.linear import LinearRegression, Ridge
    from gramian.models.nystroem import Nystroem
    from gramian.models.qp import solve_qp
    from gramian.models.random_features import RandomFeatures
    from gramian.models.ridge_search import RidgeCV
    from gramian.models.svm_classifiers import SVC, NuSVC
    from gramian.models.svm_outliers import OneClassSVM
    from gramian.models.svm_regressors import SVR, NuSVR
    from gramian.models.verification import verify
    from gramian.solvers.certificate import Certificate, Status
    from gramian.solvers.qp.program import DiagonalPlusLowRank
    from gramian.workflow.persistence import load, save
    from gramian.workflow.search import KernelSearchCV
    from gramian.workflow.table_model import TableModel

__all__ = [
    "SVC",
    "SVR",
    "Certificate",
    "DiagonalPlusLowRank",
    "KernelRidge",
    "KernelRidgeCV",
    "KernelRidgeClassifier",
    "KernelSearchCV",
    "LinearRegression",
    "NuSVC",
    "NuSVR",
    "Nystroem",
    "OneClassSVM",
    "RandomFeatures",
    "Ridge",
    "RidgeCV",
    "Status",
    "TableModel",
    "load",
    "save",
    "solve_qp",
    "verify",
]

_HOMES = {
    "SVC": "models.svm_classifiers",
    "NuSVC": "models.svm_classifiers",
    "SVR": "models.svm_regressors",
    "NuSVR": "models.svm_regressors",
    "OneClassSVM": "models.svm_outliers",
    "LinearRegression": "models.linear",
    "Ridge": "models.linear",
    "RidgeCV": "models.ridge_search",
    "KernelRidge": "models.kernel_ridge",
    "KernelRidgeCV": "models.kernel_ridge_search",
    "KernelRidgeClassifier": "models.kernel_ridge_classifier",
    "RandomFeatures": "models.random_features",
    "Nystroem": "models.nystroem",
    "solve_qp": "models.qp",
    "DiagonalPlusLowRank": "solvers.qp.program",
    "KernelSearchCV": "workflow.search",
    "TableModel": "workflow.table_model",
    "save": "workflow.persistence",
    "load": "workflow.persistence",
    "verify": "models.verification",
    "Certificate": "solvers.certificate",
    "Status": "solvers.certificate",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return list(__all__)
