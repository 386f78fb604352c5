"""The loss as the engines see it: a function f(W) of the d × K coefficients alone.

The intercepts b are profiled out: f(W) is the least, over b, of

    Σᵢ costᵢ ℓ(xᵢ·wₖ + bₖ, yᵢ) + (γ/2) Σₖ (bₖ − mean b)²,  for observation i in task k.

`profiled` has the interface. `gram` implements it from sufficient statistics, for the squared loss,
and `rows` from the observations, for any sum over them. `curvature` holds and factorises f's
Hessian. `softmax` does both for that loss, which couples the tasks.
"""

from ...models import Problem
from ...terms import SoftmaxLoss
from .cost_model import prefers_statistics
from .gram import GramLoss
from .intercepts import AugmentedIntercepts, shift
from .profiled import Linearization, ProfiledLoss
from .rows import RowLoss
from .softmax import ProfiledSoftmax

__all__ = ["Linearization", "ProfiledLoss", "RowLoss", "profile_loss"]


def profile_loss(problem: Problem, few_passes: bool = False) -> ProfiledLoss:
    """The problem's profiled loss, from Gram matrices or from the rows, whichever is quicker.

    `few_passes` says that few gradients will be asked for, so that Gram matrices would not pay.
    """
    if isinstance(problem.loss, SoftmaxLoss):
        return ProfiledSoftmax(problem)
    shifted = shift(problem)
    summarised = problem.loss.quadratic and prefers_statistics(problem.data)
    if problem.data.has_rows and (
        few_passes or isinstance(shifted.intercepts, AugmentedIntercepts)
    ):
        summarised = False
    return (GramLoss if summarised else RowLoss)(problem, shifted)
