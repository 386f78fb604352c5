"""The base class of constraints on the task covariance Ω."""

from abc import ABC, abstractmethod
from typing import TypeAlias

from ..data import TaskIndex
from .cvxpy_types import CvxpyForm, Expression
from .parameters import check_number
from .signature import TermFunction

SOFT_WIDTH = 0.3
"""The width w of a soft constraint's penalty log(1 + exp(−slack / w)), in units of 1/K.

1/K is the mean of Ω's diagonal. A smaller width is closer to a hinge, and harder to optimise.
"""


class Constraint(ABC):
    """A convex constraint on the covariance Ω.

    A subclass needs only `cvxpy`, which the fast route compiles. It uses ``project(omega, tasks)``
    instead if the class has one: the nearest symmetric matrix that meets this constraint alone.

    Attributes
    ----------
    confidence : float or None
        None makes the constraint hard. A number makes it soft: a penalty with that weight.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> class LargestVariance(mx.Constraint):
    ...     def __init__(self, task): self.task = task
    ...     def cvxpy(self, omega, tasks):
    ...         k = tasks[self.task]
    ...         return [omega[k, k] >= omega[j, j] for j in tasks.values() if j != k]
    >>> model = mx.KMTRL(0.1, 0.1, [LargestVariance("north")])
    """

    confidence: float | None = None

    @abstractmethod
    def cvxpy(self, omega: Expression, tasks: TaskIndex) -> CvxpyForm:
        """Constraints and penalties on the K × K `omega`. ``tasks[name]`` is a position."""


OmegaTerm: TypeAlias = Constraint | TermFunction
"""A term on Ω: a `Constraint`, or a function from a CVXPY Ω to penalties and constraints."""


def confidence_of(term: object) -> float:
    """The weight of a soft `Constraint`. It is 0 for a hard one, and for a plain function."""
    if not isinstance(term, Constraint) or term.confidence is None:
        return 0.0
    check_number(term.confidence, "The confidence", positive=True)
    return float(term.confidence)
