"""Values such as −200 or 999 that a table writes for a gap: removing them, and noticing them."""

import re
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import pandas as pd

from ..data import Array
from .cells import as_texts, distinct
from .numbers import has_words, parse_numbers

# A suspect fills this many cells, and lies this many standard deviations beyond all other values.
# Lower limits would notice more markers, and would also name more honest values.
LEAST_REPEATS, LEAST_DISTANCE = 3, 3.0
MOST_MARKERS = 3  # At one end of a column, as a survey's 97, 98 and 99 are.
NEIGHBOURS = 10  # The nearest distinct values, which show how often an honest value is repeated.


def without_markers(
    frame: pd.DataFrame, names: Iterable[Hashable], markers: Sequence[str], decimal: str | None
) -> pd.DataFrame:
    """The frame with a gap wherever one of the named columns holds a marker.

    A marker that is a number matches that number in any spelling. Other text matches exactly.

    >>> frame = pd.DataFrame({"x": ["1,5", "-200,0", "refused"]})
    >>> without_markers(frame, ["x"], ["-200", "refused"], ",")["x"].isna().tolist()
    [False, True, True]
    """
    if not markers:
        return frame
    numbers = pd.to_numeric(pd.Series(markers), errors="coerce").dropna().to_numpy(float)
    frame = frame.copy(deep=False)
    for name in names:
        values = frame[name]
        if values.dtype.kind in "iuf":
            stored = numbers.astype(np.float32) if values.dtype == np.float32 else numbers
            marked = np.isin(values.to_numpy(float, na_value=np.nan), stored)
        else:
            codes, cells = distinct(values)
            text = as_texts(cells)
            parsed, alike = parse_numbers(cells, text, decimal)
            marked = (np.isin(text, markers) | (alike & np.isin(parsed, numbers)))[codes]
        if marked.any():
            frame[name] = values.mask(marked)
    return frame


def suspected_markers(values: pd.Series, decimal: str | None) -> list[float]:
    """The repeated numbers at either end of a column that lie far outside all the others.

    Zero is never one, since amounts are often zero in earnest. Nor is the top dose of a few, or a
    large task's attribute: a suspect is spelt as markers are, or is far more frequent than its
    neighbours.

    >>> suspected_markers(pd.Series([1.2, -200, 0.7, -200, 3.1, -200]), None)
    [-200.0]
    """
    if values.dtype.kind in "iuf":
        numbers = values.to_numpy(float, na_value=np.nan)
    elif values.dtype.kind != "O" or has_words(values.iloc[:NEIGHBOURS].to_numpy()):
        return []
    else:
        codes, cells = distinct(values)
        numbers = parse_numbers(cells, as_texts(cells), decimal)[0][codes]
    numbers = numbers[np.isfinite(numbers)]
    ends = (numbers.min(), numbers.max()) if len(numbers) else ()
    if not any(end and (numbers == end).sum() >= LEAST_REPEATS for end in ends):
        return []  # Most columns end here, and are spared the sorting.
    levels, counts = np.unique(numbers, return_counts=True)
    return _outlying(levels, counts) + _outlying(levels[::-1], counts[::-1])


def _outlying(levels: Array, counts: Array) -> list[float]:
    """The suspects among the first of a column's distinct values, which are sorted either way."""
    for n in range(min(MOST_MARKERS, len(levels) - 2), 0, -1):
        first, rest = levels[:n], levels[n:]
        mean = np.average(rest, weights=counts[n:])
        spread = np.sqrt(np.average((rest - mean) ** 2, weights=counts[n:]))
        gap, is_only_negative = abs(first[-1] - rest[0]), first.max() < 0 <= rest.min()
        # Below amounts that vary widely, a negative value is far if it is far from the least.
        is_apart = is_only_negative and len(rest) > NEIGHBOURS and gap > rest[NEIGHBOURS] - rest[0]
        if not (is_apart or gap > LEAST_DISTANCE * spread) or not first.all():
            continue
        is_spelt_so = is_only_negative or all(
            re.fullmatch(r"-?9+[678]?(\.9+)?", f"{level:.7g}") for level in first
        )
        is_spike = len(rest) >= NEIGHBOURS and counts[:n].min() > 2 * counts[n:][:NEIGHBOURS].max()
        if counts[0] >= LEAST_REPEATS and (is_spelt_so or is_spike):
            return first.tolist()
    return []
