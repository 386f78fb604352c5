"""The base class of the built-in statements, which are linear in Ω.

Ω is the covariance matrix of the K tasks.
"""

from abc import abstractmethod
from collections.abc import Hashable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, NamedTuple, Self, TypeAlias, TypeGuard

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
    """A built-in piece of knowledge that is linear in Ω. It is plain data.

    It has two independent forms: `cvxpy` for the exact route, and `rows` for the fast one.
    """

    _: KW_ONLY
    confidence: float | None = None
    equality: ClassVar[bool] = False
    limits: ClassVar[tuple[str, ...]] = ()
    """The names of the fields that are in the units of Ω's entries."""

    def __post_init__(self) -> None:
        confidence_of(self)

    @abstractmethod
    def rows(self, tasks: TaskIndex) -> Iterable[Row]:
        """The NumPy form. With `equality`, each row holds with = in place of ≥."""

    def _store(self, **fields: object) -> None:
        """Keep fields in one spelling, so that equal statements compare and hash as equal."""
        for name, value in fields.items():
            object.__setattr__(self, name, value)


class WithMargin(Statement):
    """A statement of inequalities that must each hold by a *margin*, which is every row's bound.

    With a margin of 0, a tie meets a statement that one entry is above another. A margin of None is
    chosen when the model is solved, so that it can be met.
    """

    margin: float | None
    limits = ("margin",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.margin is not None:
            check_number(self.margin, "The margin")

    def with_margin(self, margin: float | None) -> Self:
        """A copy with another margin. Unlike `dataclasses.replace`, it checks nothing again."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), margin=margin)
        return twin


def takes_margin(constraint: object) -> TypeGuard[WithMargin]:
    return isinstance(constraint, WithMargin)
