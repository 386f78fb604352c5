"""What the cells of one column mean: text, numbers or dates."""

import re
import unicodedata
from datetime import datetime
from itertools import compress
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api import types

Kind = Literal["number", "date", "text"]

MISSING = ("", "NA", "N/A", "n/a", "na", "#N/A", "NaN", "nan", "NULL", "null", "None", ".")
"""How a number that is not known may be written."""

_TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
# Wider than what is parsed, so that a column of "$5" or "1.5 kg" is refused, not made categories.
_AMOUNT = r"[-+(]?[$€£¥]? ?[-+]?[.,]?\d[\d.,' ]*(e[-+]?\d+)?[-%€$£)]?|-?\d+[.,]\d+ [^\d\s]+"
_KINDS: dict[Kind, re.Pattern[str]] = {
    "number": re.compile(f"true|false|{_AMOUNT}", re.IGNORECASE),
    "date": re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?"),
}
_EITHER_MARK = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other} ']\d{{3}})+([{mark}]\d*)?")
    for mark, other in (".,", ",.")
}
# Unicode's own compatibility folding would also turn 10² into 102.
_TO_ASCII = str.maketrans("０１２３４５６７８９．−\u00a0\u202f", "0123456789.-  ")
_FORMULA_START = r"'*[=+\-@\t\r]"


def escaped(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula.

    >>> escaped("=1+1"), escaped("-1"), as_text(escaped("=1+1"))
    ("'=1+1", '-1', '=1+1')
    """
    runs = re.match(_FORMULA_START, text) and not re.fullmatch(r"-\d+(\.\d+)?", text)
    return f"'{text}" if runs else text


def as_text(cell: Any) -> str:
    """Give one cell as text, without surrounding spaces or the apostrophe of `escaped`."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    # Excel and Parquet hold as a midnight the date that a CSV file writes without a time.
    if isinstance(cell, datetime):
        cell = str(cell).removesuffix(" 00:00:00")
    text = unicodedata.normalize("NFC", "" if cell is None else str(cell)).strip()
    return re.sub(f"^'(?={_FORMULA_START})", "", text)


def texts(column: pd.Series) -> pd.Series:
    """Give a column as text, with "" for an empty cell."""
    codes, distinct = pd.factorize(column)
    # An empty cell has the code -1, which picks the last entry.
    cleaned = pd.array([*map(as_text, distinct), ""], dtype=str)
    return pd.Series(cleaned.take(codes), index=column.index)


def numbers(column: pd.Series, decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Parse a column as numbers. Return them, NaN where missing, and a mask of unreadable cells.

    Thousands separators are accepted only when the decimal mark is known. Yes and true are 1,
    but only in a column that holds no numbers.
    """
    if types.is_numeric_dtype(column):
        values = column.to_numpy(float, na_value=np.nan)
        return values, np.isinf(values)
    codes, distinct = pd.factorize(column)
    text = [*map(_plain, distinct), ""]
    filled = np.array([cell not in MISSING for cell in text])
    if all(cell.lower() in _TRUTH for cell in compress(text, filled)):
        values = np.array([_TRUTH.get(cell.lower(), np.nan) for cell in text])
    else:
        values = np.array([_number(cell, decimal) for cell in text])
    return values[codes], (filled & ~np.isfinite(values))[codes]


def dates(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Parse a column of ISO dates. Return them, and a mask of unreadable cells."""
    text = texts(column)
    filled = ~text.isin(MISSING).to_numpy()
    parsed = pd.to_datetime(text.where(filled), format="ISO8601", errors="coerce", utc=True)
    values = parsed.dt.tz_localize(None).to_numpy()
    return values, filled & np.isnat(values)


def kind_of(column: pd.Series) -> Kind:
    """Judge a column by most of its cells, so that a stray word cannot change its type."""
    if types.is_numeric_dtype(column):
        return "number"
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "text"
    filled = [cell for cell in _plain_cells(column) if cell not in MISSING]
    for kind, pattern in _KINDS.items():
        if 2 * sum(map(bool, map(pattern.fullmatch, filled))) >= len(filled):
            return kind
    return "text"


def decimal_mark(sample: pd.DataFrame) -> str | None:
    """Give the decimal mark that the cells prove, or None if they prove neither or both.

    "1,234" proves nothing, since its comma may as well separate thousands.
    """
    cells = [cell.lstrip("+-") for cell in _plain_cells(sample.select_dtypes(exclude="number"))]
    either = list(filter(_EITHER_MARK.fullmatch, cells))
    proven = []
    for mark, other in (".,", ",."):
        proof = re.compile(rf"(\d{{1,3}}([{other} ]\d{{3}})+|\d*)[{mark}]\d+")
        n_proofs = sum(not _EITHER_MARK.fullmatch(cell) for cell in filter(proof.fullmatch, cells))
        # A slip or two must not turn a whole table of "1.234" into thousands.
        if 10 * n_proofs > sum(other in cell for cell in either):
            proven.append(mark)
    return proven[0] if len(proven) == 1 else None


def _plain(cell: Any) -> str:
    text = str(cell).strip()
    return text if text.isascii() else text.translate(_TO_ASCII)


def _plain_cells(cells: pd.Series | pd.DataFrame) -> list[str]:
    return list(map(_plain, cells.to_numpy(object, na_value="").ravel()))


def _number(text: str, decimal: str | None) -> float:
    if decimal is not None and _GROUPED[decimal].fullmatch(text):
        text = re.sub(rf"[^-+\d{decimal}]", "", text)
    # float() would take 1_000, and a point that is left where the mark is a comma is no number.
    if "_" in text or (decimal == "," and "." in text):
        return np.nan
    try:
        return float(text.replace(decimal or ".", "."))
    except ValueError:
        return np.nan
