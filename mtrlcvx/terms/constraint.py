"""The base class of constraints on the task covariance Ω."""

from abc import ABC, abstractmethod
from typing import Any

from ..data import TaskIndex
from .parameters import check_number

SOFT_WIDTH = 0.3
"""The slack over which a soft statement's penalty curves, in units of the mean variance 1/K."""


class Constraint(ABC):
    """A convex constraint on Ω.

    Only `cvxpy` is required, and the fast route compiles it. It uses ``project(omega, tasks)``
    instead if the class has one: the nearest symmetric matrix that meets this constraint alone.

    Attributes
    ----------
    confidence : float or None
        None makes the constraint hard. A number makes it soft: a penalty with that weight.

    Examples
    --------
    >>> class LargestVariance(Constraint):
    ...     def __init__(self, task): self.task = task
    ...     def cvxpy(self, omega, tasks):
    ...         k = tasks[self.task]
    ...         return [omega[k, k] >= omega[j, j] for j in tasks.values() if j != k]
    """

    confidence: float | None = None

    @abstractmethod
    def cvxpy(self, omega: Any, tasks: TaskIndex) -> list[Any]:
        """Constraints and penalties on the K × K `omega`. ``tasks[name]`` is a position."""


def confidence_of(constraint: Any) -> float:
    """A constraint's weight if it is soft, and 0 if it is hard."""
    if (confidence := getattr(constraint, "confidence", None)) is None:
        return 0.0
    check_number(confidence, "The confidence", positive=True)
    return float(confidence)
