"""A fitted model, apart from the table that it came from.

A `Fit` scores rows, knows what to do with a task that training did not see, and gives its state for
a model file. There are four kinds: a `LinearFit` of any convex model, a `PosteriorFit` of the
mixed model, a `OneVsOneFit` of several classes, which holds one of those two for each pair of
classes, and a `SoftmaxFit`, which holds one `LinearFit` of all classes.
"""

from .base import NEW_TASK, Fit, LinearFit
from .one_vs_one import OneVsOneFit
from .posterior import Estimates, PosteriorFit, Predictive, require_posterior
from .records import fit_from
from .softmax import SoftmaxFit

__all__ = [
    "NEW_TASK",
    "Estimates",
    "Fit",
    "LinearFit",
    "OneVsOneFit",
    "PosteriorFit",
    "Predictive",
    "SoftmaxFit",
    "fit_from",
    "require_posterior",
]
