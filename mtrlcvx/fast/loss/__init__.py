"""The loss as the engines see it: values, gradients and curvature in W alone."""

from ...models import Problem
from .cost_model import prefers_statistics
from .gram import GramLoss
from .intercepts import EasedIntercepts, shift
from .profiled import Linearization, ProfiledLoss
from .rows import RowLoss

__all__ = ["Linearization", "ProfiledLoss", "RowLoss", "profile_loss"]


def profile_loss(problem: Problem, few_passes: bool = False) -> ProfiledLoss:
    """The problem's loss, from Gram matrices or from the rows, whichever is the quicker.

    For `few_passes`, forming Gram matrices does not pay.
    """
    shifted = shift(problem)
    summarised = problem.loss.quadratic and prefers_statistics(problem.data)
    if problem.data.has_rows and (few_passes or isinstance(shifted.intercepts, EasedIntercepts)):
        summarised = False
    return (GramLoss if summarised else RowLoss)(problem, shifted)
