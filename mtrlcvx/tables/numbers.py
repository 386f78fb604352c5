"""Parsing numbers as people write them: 1234.5, 1.234,5, 1 234, or yes and no."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from ..data import Array
from .cells import MISSING, matches

# The cells searched for the decimal mark. More find it more surely, and slow down every run.
SAMPLE_CELLS = 100_000

_BOOLEANS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_DIGITS = r"(\d+([.,'’\s]\d{3}|,\d\d)*([.,]\d*)?|[.,]\d+)"
# This matches more than can be parsed, so that a column of "$5" or "1.5 kg" is refused with an
# error, and does not become categorical.
_NUMBER_LIKE = re.compile(
    rf"true|false|[-−+(]?[$€£¥]?\s?[-−+]?{_DIGITS}(e[-−+]?\d+)?(\s?[-%€$£)])?"
    r"|-?\d+[.,．]\d+( \D+)?",
    re.IGNORECASE,
)
_AMBIGUOUS_MARK = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
# For each decimal mark, a number with thousands separators.
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other} ']\d{{3}})+([{mark}]\d*)?")
    for mark, other in (".,", ",.")
}
# Unicode's own compatibility folding would also turn 10² into 102.
_TO_ASCII = str.maketrans("０１２３４５６７８９．−’\u00a0\u202f", "0123456789.-'  ")


def parse_numbers(cells: pd.Series, text: list[str], decimal: str | None) -> tuple[Array, Array]:
    """The cells as numbers or NaN, and a mask of those that look like numbers.

    A comma or a point groups thousands only when the decimal mark is known. Yes and true are 1,
    but only in a column that holds no numbers.
    """
    alike, values = matches(_NUMBER_LIKE, text), np.full(len(text), np.nan)
    if all(cell.lower() in _BOOLEANS or cell in MISSING for cell in text):
        return np.array([_BOOLEANS.get(cell.lower(), np.nan) for cell in text]), alike
    # The decimal mark applies only to text. A cell stored as a number prints with a point.
    values[alike] = [
        _number(text[at], decimal if isinstance(cell, str) else None)
        for at, cell in zip(np.flatnonzero(alike), cells[alike].tolist(), strict=True)
    ]
    return values, alike


def has_words(cells: Array) -> bool:
    """Whether any cell is text that neither looks like a number nor spells a missing value."""
    written = (cell.strip() for cell in cells if isinstance(cell, str))
    return any(cell not in MISSING and not _NUMBER_LIKE.fullmatch(cell) for cell in written)


def decimal_mark(table: pd.DataFrame) -> str | None:
    """The decimal mark that the text in the first rows proves, or None for neither or both.

    "1,5" and "1.234,5" prove a comma. "1,234" proves nothing, as its comma may separate thousands.
    """
    written = table.select_dtypes(exclude=["number", "bool", "category", "datetime"])
    sample = written.iloc[: SAMPLE_CELLS // max(table.shape[1], 1) + 20].to_numpy(object).ravel()
    marked = (cell for cell in sample if isinstance(cell, str) and ("." in cell or "," in cell))
    cells = Counter(_as_ascii(cell).strip(" +-") for cell in marked)
    either = set(filter(_AMBIGUOUS_MARK.fullmatch, cells))
    proven = []
    for mark, other in (".,", ",."):
        proof = re.compile(rf"(\d{{1,3}}([{other} ']\d{{3}})+|\d*)[{mark}]\d+([eE][-+]?\d+)?")
        n_proofs = sum(cells[cell] for cell in filter(proof.fullmatch, cells.keys() - either))
        # A slip or two must not turn a whole table of "1.234" into thousands.
        if 10 * n_proofs > sum(cells[cell] for cell in either if other in cell):
            proven.append(mark)
    return proven[0] if len(proven) == 1 else None


def _as_ascii(text: str) -> str:
    return text if text.isascii() else text.translate(_TO_ASCII)


def _number(text: str, decimal: str | None) -> float:
    """One cell as a float, or NaN if it is no number with this decimal mark."""
    text = _as_ascii(text)
    mark = decimal or "."
    if (decimal or "," not in text) and _GROUPED[mark].fullmatch(text):
        text = re.sub(rf"[^-+\d{mark}]", "", text)
    if decimal == "," and "." in text:
        return np.nan
    try:
        return float(text.replace(mark, "."))
    except ValueError:
        return np.nan
