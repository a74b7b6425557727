"""The operators through which an SVM's solver and its audit see the training rows."""

from typing import Any, NamedTuple

import numpy as np

from gramian.compute.design import Design
from gramian.compute.threads import Team
from gramian.features.gram import FeatureGram
from gramian.features.maps import FeatureMap
from gramian.kernels.gram import Gram
from gramian.kernels.grams import AnyKernel, origin_of, training_gram


class Operators(NamedTuple):
    gram: Gram
    rows: np.ndarray
    """Where the kept rows lie in the operators."""
    design: Design | None
    """The kernel's features, if they are explicit."""
    origin: np.ndarray | None
    """The point that the rows were centred on, if any."""

    @classmethod
    def of(
        cls, kernel: AnyKernel | FeatureMap, X: Any, kept: np.ndarray, free_intercept: bool, team: Team
    ) -> "Operators":
        if isinstance(kernel, FeatureMap):
            design = kernel.design(X, team)
            return cls(FeatureGram(design), kept, design, None)
        gram, rows = training_gram(kernel, X, kept, free_intercept, team)
        return cls(gram, rows, None, origin_of(gram))
