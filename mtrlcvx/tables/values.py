"""Converting a column of numbers, dates or durations to floats, or naming the faulty cell."""

import re
from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ..data import Array
from ..errors import InputError
from .cells import CellError, as_text, as_texts, cell_error, distinct, is_missing
from .dates import (
    day_is_first,
    days,
    has_short_year,
    is_ambiguous,
    names_zone,
    parse_dates,
    parse_durations,
)
from .numbers import decimal_mark, parse_numbers

Kind = Literal["number", "date", "duration", "category"]

AMBIGUOUS = (
    "may have its day or its month first. Say which: --dayfirst or --monthfirst in a command, "
    "and dayfirst=True or False for an estimator. A year that comes first needs four digits."
)


class Notation(NamedTuple):
    """How a file writes numbers and dates. None means that it is not known.

    Attributes
    ----------
    decimal : {".", ","} or None
        The decimal mark.
    dayfirst : bool or None
        Whether 01/02/2024 is in February.
    """

    decimal: str | None = None
    dayfirst: bool | None = None

    def otherwise(self, other: "Notation") -> "Notation":
        """This notation, with whatever it does not know taken from the other."""
        dayfirst = other.dayfirst if self.dayfirst is None else self.dayfirst
        return Notation(self.decimal or other.decimal, dayfirst)


UNKNOWN = Notation()


def stored_kind(values: pd.Series) -> Kind | None:
    """The kind that the column's dtype gives, or None if its cells must be parsed."""
    if values.dtype.kind == "c":
        raise InputError(f"Complex data not supported: column {values.name!r} is complex.")
    if values.dtype.kind in "biuf":
        return "number"
    if values.dtype.kind == "M" or isinstance(values.dtype, pd.PeriodDtype):
        return "date"
    return "duration" if values.dtype.kind == "m" else None


def plain_numbers(table: pd.DataFrame, names: Sequence[Hashable]) -> tuple[Array, Array]:
    """The places in `names` of columns that are stored as numbers and all finite, and their values.

    Such columns need no parsing and no imputing, so a wide table takes them in one step.
    """
    positions = table.columns.get_indexer(pd.Index(names, dtype=object, tupleize_cols=False))
    stored = np.array([dtype.kind in "biuf" for dtype in table.dtypes.tolist()], bool)
    places = np.flatnonzero(stored[positions])
    numbers = table.take(positions[places], axis=1).to_numpy(float, na_value=np.nan)
    finite = np.isfinite(numbers).all(axis=0)
    return places[finite], numbers if finite.all() else numbers[:, finite]


def parse(
    cells: pd.Series, text: list[str], kind: Kind, notation: Notation, near: float | None = None
) -> tuple[Array, Array]:
    """The cells as floats or NaN, and a mask of those that look like this kind."""
    if kind == "number":
        return parse_numbers(cells, text, notation.decimal)
    return parse_dates(text, notation.dayfirst, near) if kind == "date" else parse_durations(text)


def as_floats(
    values: pd.Series, kind: Kind = "number", usual: Notation = UNKNOWN, near: float | None = None
) -> Array:
    """Numbers as they are, and dates and durations as days, with NaN for a missing cell.

    The notation is the one that the cells show, or else the `usual` one. A two-digit year is put in
    the century nearest to the day `near`, if that is given.

    >>> as_floats(pd.Series(["1.234,5", "N/A"])), as_floats(pd.Series(["13/01/1970"]), "date")
    (array([1234.5,    nan]), array([12.]))
    """
    if (stored := stored_kind(values)) == kind == "number":
        numbers = values.to_numpy(float, na_value=np.nan)
        if (infinite := np.isinf(numbers)).any():
            raise cell_error(values, infinite, "is not finite.")
        return numbers
    if stored == kind:
        return days(values)
    codes, cells = distinct(values)
    text = as_texts(cells)
    decimal = decimal_mark(values.to_frame()) if kind == "number" else None
    notation = Notation(decimal, day_is_first(text)).otherwise(usual)
    numbers = parse(cells, text, kind, notation, near)[0]
    if (unread := ~np.isfinite(numbers) & ~is_missing(text)).any():
        raise unreadable(cells, unread, kind, notation)
    return numbers[codes]


def unreadable(cells: pd.Series, unread: Array, kind: Kind, notation: Notation) -> CellError:
    """The error for the first cell in the mask `unread`, with its likely cause and a remedy."""
    cell, problem = as_text(cells.iloc[unread.argmax()]), f"is not a {kind}"
    if kind == "date" and notation.dayfirst is None and is_ambiguous(cell):
        return cell_error(cells, unread, AMBIGUOUS)
    if (
        kind == "date"
        and has_short_year(cell)
        and np.isfinite(parse_dates([cell], notation.dayfirst)[0])
    ):
        problem = "may be of this century or the last"
    elif kind == "date" and names_zone(cell):
        problem = "names its time zone by letters, and not by an offset such as +01:00"
    elif kind == "date" and notation.dayfirst is not None:
        problem += f" with the {'day' if notation.dayfirst else 'month'} first"
    if kind == "number" and not notation.decimal and re.fullmatch(r"[-+]?[\d.,' ]+", cell):
        fix = "Write it plainly or, in a command, name the decimal mark with --decimal."
    else:
        example = {"number": "1234.5", "date": "2024-01-31", "duration": "12:30:00"}[kind]
        fix = f"Write it like {example}, or empty the cell if the value is unknown."
    return cell_error(cells, unread, f"{problem}. {fix}")
