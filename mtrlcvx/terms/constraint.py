"""The base classes of constraints on the task covariance Ω."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

from ..data import TaskIndex
from .parameters import check_number

Pair: TypeAlias = tuple[Hashable, Hashable]

SOFT_WIDTH = 0.3
"""The slack over which a soft statement's penalty bends, in units of the mean variance 1/K."""


class Constraint(ABC):
    """A convex constraint on Ω.

    Only `cvxpy` is required. If that form is affine, the constraint runs on the fast route as it
    is. Any other runs on the exact route, or on the fast one if the class adds
    ``project(omega, tasks)``, the nearest symmetric matrix that meets this constraint alone.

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
        """CVXPY constraints on the K × K expression `omega`. ``tasks[name]`` is a position."""


class Row(NamedTuple):
    """Σ coefficient · Ω[i, j] ≥ bound, over the (i, j, coefficient) in `entries`."""

    entries: list[tuple[int, int, float]]
    bound: float


@dataclass(frozen=True)
class Statement(Constraint):
    """A built-in piece of knowledge that is linear in Ω. It is plain data."""

    _: KW_ONLY
    confidence: float | None = None
    equality: ClassVar[bool] = False

    def __post_init__(self) -> None:
        confidence_of(self)
        if (margin := getattr(self, "margin", None)) is not None:
            check_number(margin, "The margin")

    @abstractmethod
    def rows(self, tasks: TaskIndex) -> Iterable[Row]:
        """The NumPy form. With `equality`, each row holds with = in place of ≥."""

    def with_margin(self, margin: float | None) -> Self:
        """A copy with another margin. Unlike `dataclasses.replace`, it checks nothing again."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), margin=margin)
        return twin

    def _store(self, **fields: Any) -> None:
        """Keep fields in one spelling, so that equal statements compare and hash as equal."""
        for name, value in fields.items():
            object.__setattr__(self, name, value)


def confidence_of(constraint: Any) -> float:
    """A constraint's weight if it is soft, and 0 if it is hard."""
    if (confidence := getattr(constraint, "confidence", None)) is None:
        return 0.0
    check_number(confidence, "The confidence", positive=True)
    return float(confidence)


def takes_margin(constraint: Any) -> bool:
    """Whether this is a built-in statement whose rows all have its margin as their bound."""
    return hasattr(constraint, "margin") and isinstance(constraint, Statement)
