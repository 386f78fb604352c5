"""A table's cells as text, and the error that names a faulty cell."""

import re
import unicodedata
from collections.abc import Hashable
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from ..data import Array, Indices
from ..errors import InputError

MISSING = frozenset(
    ("", "NA", "N/A", "n/a", "na", "#N/A", "NaN", "nan", "NaT", "<NA>", "NULL", "null", "None")
) | {".", "?"}
"""The spellings of a missing value."""

_SHEET_ERRORS = {"#DIV/0!", "#REF!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}
_FORMULA_START = r"'*[=+\-@\t\r]"


@dataclass(eq=False)
class CellError(InputError):
    """A cell that cannot be used. `problem` completes a sentence whose subject is its value."""

    row: Hashable
    column: Hashable
    value: object
    problem: str

    def __str__(self) -> str:
        return (
            f"Row {self.row!r} of column {self.column!r} holds {self.value!r}, which {self.problem}"
        )


def cell_error(values: pd.Series, at_fault: Array, problem: str) -> CellError:
    """The error for the first of the values that the mask `at_fault` marks."""
    ((row, value),) = values.iloc[[at_fault.argmax()]].to_dict().items()
    column = values.name.item() if isinstance(values.name, np.generic) else values.name
    return CellError(row, column, value, problem)


def refuse_formula_errors(cells: pd.Series, text: list[str], also: str | None = None) -> None:
    """Refuse a spreadsheet error such as #REF!, which would pass for a task or a category.

    `text` holds the cells as text, and `also` is one more spelling to refuse.
    """
    if found := (_SHEET_ERRORS | {also}).intersection(text):
        failed = np.array([cell in found for cell in text])
        raise cell_error(cells, failed, "is a formula's error. Mend it, or empty the cell.")


def escaped(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula.

    >>> escaped("=1+1"), escaped("-1"), as_text(escaped("=1+1"))
    ("'=1+1", '-1', '=1+1')
    """
    runs = re.match(_FORMULA_START, text) and not re.fullmatch(r"-\d+(\.\d+)?", text)
    return f"'{text}" if runs else text


def as_text(cell: object) -> str:
    """One cell as text that is the same whichever file format stored it.

    A missing value is "". Surrounding spaces and the apostrophe that `escaped` adds are removed.

    >>> as_text(7.0), as_text(" north "), as_text(None)
    ('7', 'north', '')
    """
    if isinstance(cell, int):
        return str(cell)
    if isinstance(cell, bytes):  # Older Parquet writers store text so.
        cell = cell.decode(errors="backslashreplace")
    elif not isinstance(cell, str):
        if pd.isna(cell) is True:
            return ""
        # One missing value turns a column of whole numbers into floats.
        if isinstance(cell, float | np.floating) and cell.is_integer():
            cell = int(cell)
        # Excel and Parquet hold as a midnight the date that a CSV file writes without a time.
        cell = str(cell).removesuffix(" 00:00:00" if isinstance(cell, datetime) else "")
    text = unicodedata.normalize("NFC", cell).rstrip("\0").strip()  # Fixed widths pad with NUL.
    return text[1:] if text[:1] == "'" and re.match(_FORMULA_START, text) else text


def distinct(values: pd.Series) -> tuple[Indices, pd.Series]:
    """Factorise a column, so that each distinct cell is parsed only once.

    Returns each row's position among the distinct cells, and those cells. Each keeps the row label
    of its first occurrence, so that an error can name that row.
    """
    try:
        codes = pd.factorize(values, use_na_sentinel=False)[0]
    except (TypeError, NotImplementedError) as error:
        raise InputError(f"Column {values.name!r} must hold numbers or text: {error}") from None
    # Codes are given in order of appearance, so a new cell is where their running maximum rises.
    return codes, values.iloc[np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))]


def as_texts(cells: pd.Series) -> list[str]:
    """`as_text` of each cell."""
    return list(map(as_text, cells.tolist()))


def texts(values: pd.Series) -> pd.Series:
    """A whole column as text, with its index, and with "" for an empty cell."""
    codes, cells = distinct(values)
    return pd.Series(as_texts(cells), name=values.name).take(codes).set_axis(values.index)


def matches(pattern: re.Pattern[str], text: list[str]) -> Array:
    """Mask the cells that match the pattern in full."""
    return np.fromiter(map(bool, map(pattern.fullmatch, text)), bool, len(text))


def is_missing(text: list[str]) -> Array:
    """Mask the cells that spell a missing value."""
    return np.fromiter(map(MISSING.__contains__, text), bool, len(text))


def name_key(name: object) -> str:
    """A column name in lower case and with single spaces, as names are compared."""
    return " ".join(as_text(name).casefold().split())
