"""What the pictures read of their subject, which is a `Solution` or a fitted estimator."""

from typing import TypeAlias

import numpy as np

from ..data import Array
from ..errors import InputError
from ..estimators.inference import MultiTaskEstimator
from ..fits import Fit, LinearFit, SoftmaxFit
from ..solving import Solution

Fitted: TypeAlias = Solution | MultiTaskEstimator
"""What a user may ask to have drawn."""
Subject: TypeAlias = Solution | LinearFit
"""One matrix of coefficients. A `LinearFit` also knows the features' units and any posterior."""


def fit_of(estimator: object) -> Fit:
    """A fitted estimator's fit. Anything else is refused."""
    if not (isinstance(estimator, MultiTaskEstimator) and estimator.__sklearn_is_fitted__()):
        raise InputError("This needs a Solution, or an estimator that has been fitted.")
    return estimator.fit_


def subject_of(fitted: Fitted | Subject) -> Subject:
    """The one matrix of coefficients to draw. A one-vs-one classifier has no such one."""
    subject = fitted if isinstance(fitted, Subject) else fit_of(fitted)
    if isinstance(subject, SoftmaxFit):
        return subject.linear
    if not isinstance(subject, Subject):
        raise InputError("There is a model for each pair of classes. Pass one of those in pairs_.")
    return subject


def solution_of(fitted: Fitted | Subject) -> Solution:
    subject = subject_of(fitted)
    return subject if isinstance(subject, Solution) else subject.solution


def standardising_factors(subject: Subject) -> Array:
    """The d × K factors that turn W into the effects of one standard deviation of each feature.

    If the tasks' targets are in different units, each is also divided by its scale. A `Solution`
    does not know the data, so its factors are 1.
    """
    if isinstance(subject, Solution):
        return np.ones(subject.W.shape)
    scales = subject.scaling.target_scale
    return np.outer(subject.feature_sd, 1 / scales if np.ptp(scales) else np.ones(len(scales)))
