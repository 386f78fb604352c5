"""What the cells of one column mean: text, numbers or dates."""

import re
import unicodedata
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api import types

Kind = Literal["number", "date", "text"]

MISSING = ("", "NA", "N/A", "n/a", "na", "#N/A", "NaN", "nan", "NULL", "null", "None", ".")
"""How a number that is not known may be written."""

_TRUTH = {"true": 1.0, "false": 0.0}
_ISO_DATE = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?"
# Wider than what is parsed, so that a column of "$5" or "12%" is refused, not made categories.
_NUMBER_LIKE = r"[-+(]?[$€£¥]? ?[-+]?[.,]?\d[\d.,' ]*([eE][-+]?\d+)? ?[-%€$£)]?"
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
    text = unicodedata.normalize("NFC", "" if cell is None else str(cell)).strip()
    return re.sub(f"^'(?={_FORMULA_START})", "", text)


def texts(column: pd.Series) -> pd.Series:
    """Give a column as text, with "" for an empty cell."""
    codes, distinct = pd.factorize(column)
    # An empty cell has the code -1, which picks the last entry.
    cleaned = pd.array([*map(as_text, distinct), ""], dtype=str)
    return pd.Series(cleaned.take(codes), index=column.index)


def numbers(column: pd.Series, decimal: str | None) -> tuple[pd.Series, pd.Series]:
    """Parse a column as numbers. Return them, NaN where missing, and a mask of unreadable cells.

    Thousands separators are accepted only when the decimal mark is known.
    """
    if types.is_numeric_dtype(column):
        values = column.astype(float)
        return values, np.isinf(values)
    text = _plain(column)
    filled = ~text.isin(MISSING)
    if text[filled].str.lower().isin(_TRUTH).all():
        return text.str.lower().map(_TRUTH).astype(float), filled & False
    if decimal is not None:
        text = _with_decimal_point(text, decimal)
    values = pd.to_numeric(text.where(filled), errors="coerce").astype(float)
    return values, filled & ~np.isfinite(values)


def dates(column: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Parse a column of ISO dates. Return them, and a mask of unreadable cells."""
    text = texts(column)
    filled = ~text.isin(MISSING)
    values = pd.to_datetime(text.where(filled), format="ISO8601", errors="coerce", utc=True)
    return values.dt.tz_localize(None), filled & values.isna()


def kind_of(column: pd.Series) -> Kind:
    """Judge a column by most of its cells, so that a stray word cannot change its type."""
    if types.is_numeric_dtype(column):
        return "number"
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "text"
    text = _plain(column)
    text = text[~text.isin(MISSING)]
    if text.str.lower().isin(_TRUTH).all() or text.str.fullmatch(_NUMBER_LIKE).mean() >= 0.5:
        return "number"
    return "date" if text.str.fullmatch(_ISO_DATE).mean() >= 0.5 else "text"


def decimal_mark(sample: pd.DataFrame) -> str | None:
    """Give the decimal mark that the cells prove, or None if they prove neither or both.

    "1,234" proves nothing, since its comma may as well separate thousands.
    """
    text = pd.Series(sample.select_dtypes(exclude="number").to_numpy().ravel(), dtype=str)
    text = text.dropna().str.strip().str.lstrip("+-")
    either = text.str.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}")
    proven = []
    for mark, other in (".,", ",."):
        proofs = text[~either].str.fullmatch(rf"(\d{{1,3}}([{other} ]\d{{3}})+|\d*)[{mark}]\d+")
        # A slip or two must not turn a whole table of "1.234" into thousands.
        if 10 * proofs.sum() > text[either].str.contains(other, regex=False).sum():
            proven.append(mark)
    return proven[0] if len(proven) == 1 else None


def _plain(column: pd.Series) -> pd.Series:
    """Give text with ASCII in place of no-break spaces, wide digits and the typographic minus."""
    text = column.astype(str).where(column.notna(), "")
    unusual = text.str.contains(r"[^ -~]")
    if unusual.any():
        # Full compatibility folding would also turn 10² into 102.
        text = text.str.translate(
            str.maketrans("０１２３４５６７８９．−\u00a0\u202f", "0123456789.-  ")
        )
    return text.str.strip()


def _with_decimal_point(text: pd.Series, decimal: str) -> pd.Series:
    separator = "[, ']" if decimal == "." else "[. ']"
    grouped = text.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}({separator}\d{{3}})+([{decimal}]\d*)?")
    text = text.mask(grouped, text[grouped].str.replace(separator, "", regex=True))
    if decimal == ".":
        return text
    # A point that is left separates no thousands, so its cell must not be read as a number.
    return text.str.replace(".", "?").str.replace(",", ".")
