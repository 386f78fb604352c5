"""The loss as the engines see it: values, gradients and curvature in W alone."""

from ...models import Problem
from .cost_model import prefers_statistics
from .gram import GramLoss
from .profiled import Linearization, ProfiledLoss
from .rows import RowLoss

__all__ = ["Linearization", "ProfiledLoss", "RowLoss", "profile_loss"]


def profile_loss(problem: Problem) -> ProfiledLoss:
    """The problem's loss, from Gram matrices or from the rows, whichever is the quicker."""
    summarised = problem.loss.quadratic and prefers_statistics(problem.data)
    return GramLoss(problem) if summarised else RowLoss(problem)
