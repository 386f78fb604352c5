"""Recognise users' objects by what they offer, without importing their libraries."""

from collections.abc import Hashable, Sequence
from functools import cache
from itertools import repeat
from typing import Any, Protocol, runtime_checkable

import numpy as np


class Structural(type(Protocol)):  # type: ignore[misc]
    """The metaclass of a protocol whose ``isinstance`` is quick. It tests the public members.

    Python 3.11 lists a protocol's members anew for every test, which small fits would notice.
    """

    def __instancecheck__(cls, instance: object) -> bool:
        return all(map(hasattr, repeat(instance), _members(cls)))


@cache
def _members(protocol: type) -> list[str]:
    return [name for base in protocol.__mro__ for name in vars(base) if name[0] != "_"]


@runtime_checkable
class Frame(Protocol, metaclass=Structural):
    """A table with named columns, such as a DataFrame of pandas or Polars."""

    @property
    def columns(self) -> Sequence[Hashable]: ...
    def __getitem__(self, columns: Any, /) -> Any: ...
    def __len__(self) -> int: ...
    def __array__(self) -> np.ndarray: ...


@runtime_checkable
class Indexed(Frame, Protocol):
    """A table whose rows have labels too, as in pandas."""

    @property
    def index(self) -> Sequence[Hashable]: ...


@runtime_checkable
class NumpyLike(Protocol, metaclass=Structural):
    """A NumPy array, or a pandas Series or Index."""

    def tolist(self) -> list[Any]: ...


@runtime_checkable
class Shaped(Protocol, metaclass=Structural):
    """Any array, series or table."""

    @property
    def shape(self) -> tuple[int, ...]: ...


@runtime_checkable
class Nullable(Protocol, metaclass=Structural):
    """A pandas object, which marks missing values in its own way."""

    def isna(self) -> np.ndarray: ...


def column_names(table: object) -> Sequence[Hashable] | None:
    """The names of a data frame's columns, or None for anything else."""
    return table.columns if isinstance(table, Frame) else None
