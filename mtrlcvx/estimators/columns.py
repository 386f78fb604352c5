"""One column of a table, and how it becomes features."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from ..data import Array, Indices, Matrix
from ..data.tasks import plain
from ..errors import InputError, listing

MISSING = "(missing)"
MAX_DENSE_LEVELS = 50


class DataWarning(UserWarning):
    """Something was left out, filled in or guessed, and the result depends on it."""


def tell(message: str) -> str:
    warnings.warn(message, DataWarning, stacklevel=4)
    return message


@dataclass
class Column:
    """What was learnt about one input column, as plain data.

    Attributes
    ----------
    mean : float
        For numbers and dates: it stands in for a missing value.
    flagged : bool
        Training had missing values, so a second feature marks them.
    levels, shares : lists
        For categories: their names, and their shares of the training rows. Each is a feature,
        except that two levels need only one.
    """

    name: Hashable
    kind: Literal["number", "date", "category"] = "number"
    mean: float = 0.0
    flagged: bool = False
    levels: list[str] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)

    @property
    def feature_names(self) -> list[Hashable]:
        if self.kind == "category":
            return [f"{self.name}={level}" for level in self.levels[self._first_level :]]
        return [self.name, f"{self.name}={MISSING}"] if self.flagged else [self.name]

    def encode(self, values: pd.Series) -> Matrix:
        """The features, with a row for each value."""
        if self.kind == "category":
            return self._indicators(values)
        numbers = as_days(values) if self.kind == "date" else as_floats(values)
        missing = np.isnan(numbers)
        if not self.flagged and not missing.any():
            return numbers[:, None]
        if not self.flagged:
            tell(
                f"Column {self.name!r} lacks {count(missing.sum(), 'value')}, and had none missing "
                "in training. Its training mean is used."
            )
        filled = np.where(missing, self.mean, numbers)
        return np.column_stack([filled, missing]) if self.flagged else filled[:, None]

    @property
    def _first_level(self) -> int:
        return int(len(self.levels) == 2)

    def _indicators(self, values: pd.Series) -> Matrix:
        codes, found = as_levels(values)
        position = pd.Index(self.levels).get_indexer(found)
        table = sparse.vstack([sparse.eye_array(len(self.levels)), [self.shares]], format="csr")
        if unseen := [found[at] for at in np.flatnonzero(position < 0)]:
            tell(
                f"Column {self.name!r} holds {listing(unseen)}, which training did not see. "
                "Such rows get the average of the known categories."
            )
        table = table[position][:, self._first_level :]
        return (table if len(self.levels) > MAX_DENSE_LEVELS else table.toarray())[codes]


def as_levels(values: pd.Series) -> tuple[Indices, list[str]]:
    """Each value's position among the distinct ones, and those as text."""
    try:
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
    except TypeError as error:
        raise InputError(f"Column {values.name!r} must hold numbers or text: {error}") from None
    return codes, [_as_text(value) for value in distinct]


def parse_numbers(values: pd.Series) -> tuple[Array, Array]:
    """The values as floats, with NaN for the others, and a mask of the words among those."""
    if values.dtype.kind == "c":
        raise InputError(f"Column {values.name!r} holds complex numbers.")
    if values.dtype.kind in "biuf":
        numbers, words = values.to_numpy(float, na_value=np.nan), np.zeros(len(values), dtype=bool)
    else:
        codes, texts = as_levels(values)
        distinct = pd.Series(texts, dtype=object).replace({"True": "1", "False": "0"})
        parsed = pd.to_numeric(distinct, errors="coerce").to_numpy(float)
        numbers, words = parsed[codes], (np.isnan(parsed) & (distinct != MISSING).to_numpy())[codes]
    if np.isinf(numbers).any():
        raise InputError(f"{place(values, np.isinf(numbers))}, which is not finite.")
    return numbers, words


def as_floats(values: pd.Series) -> Array:
    numbers, words = parse_numbers(values)
    if words.any():
        raise InputError(f"{place(values, words)}, which is not a number.")
    return numbers


def as_days(values: pd.Series) -> Array:
    """Dates as days since 1970, and durations as days."""
    if values.dtype.kind != "m":
        dates = pd.to_datetime(values, errors="coerce", utc=True, format="ISO8601")
        if (unread := (dates.isna() & values.notna()).to_numpy()).any():
            raise InputError(f"{place(values, unread)}, which is not a date.")
        values = dates - pd.Timestamp(0, unit="s", tz="UTC")
    return values.dt.total_seconds().to_numpy(float, na_value=np.nan) / 86400


def place(values: pd.Series, at_fault: Array) -> str:
    """Name the first cell of a mask."""
    (row, value), *_ = values.iloc[[at_fault.argmax()]].to_dict().items()
    return f"Row {row!r} of column {plain([values.name])[0]!r} holds {value!r}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * int(number != 1)}"


def _as_text(value: Any) -> str:
    if pd.isna(value):
        return MISSING
    # One missing value turns a column of integer codes into floats.
    whole = isinstance(value, float | np.floating) and value.is_integer()
    return str(int(value) if whole else value).strip() or MISSING
