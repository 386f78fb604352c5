"""What the pictures read of a `Solution` or of a fitted estimator."""

from typing import Any

import numpy as np

from ..data import Array
from ..errors import InputError
from ..solving import Solution


def solution_of(fitted: Any) -> Solution:
    if hasattr(fitted, "pairs_"):
        raise InputError("There is a model for each pair of classes. Pass one of those in pairs_.")
    if not isinstance(solution := getattr(fitted, "solution_", fitted), Solution):
        raise InputError("This needs a Solution, or an estimator that has been fitted.")
    return solution


def has_posterior(fitted: Any) -> bool:
    return getattr(fitted, "posterior_", None) is not None


def comparable_units(fitted: Any) -> Array:
    """The factors that make W the effects of one standard deviation of each feature.

    Targets that were taken to be in different units are put in their own standard deviations. A
    `Solution` knows none of this, and stays as it is.
    """
    if isinstance(fitted, Solution):
        return np.ones(fitted.W.shape)
    scales = fitted.scaling_.target_scale
    return np.outer(fitted.feature_spread_, 1 / scales if np.ptp(scales) else np.ones(len(scales)))
