"""The base class of the built-in statements, which are linear in Ω."""

from abc import abstractmethod
from collections.abc import Hashable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

from ..data import TaskIndex
from ..terms.constraint import Constraint, confidence_of
from ..terms.parameters import check_number

Pair: TypeAlias = tuple[Hashable, Hashable]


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


def takes_margin(constraint: Any) -> bool:
    """Whether this is a built-in statement whose rows all have its margin as their bound."""
    return hasattr(constraint, "margin") and isinstance(constraint, Statement)
