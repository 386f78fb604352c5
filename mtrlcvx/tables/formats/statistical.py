"""Readers for the files of Weka (ARFF), Stata and SPSS."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from ...errors import InputError
from ..cells import texts
from .source import InMemory


def _arff(path: Path) -> pd.DataFrame:
    """Read an ARFF file. A nominal attribute becomes categorical, with "?" as missing."""
    from scipy.io import arff

    with path.open(encoding="utf-8-sig") as file:
        records, attributes = arff.loadarff(file)
    frame = pd.DataFrame(records)
    for name in attributes.names():
        kind, levels = attributes[name]
        if kind == "nominal":
            text = frame[name].str.decode("ascii")
            frame[name] = pd.Categorical(text.mask(text == "?"), levels)
    return frame


def _labelled(read: Callable[..., pd.DataFrame], path: Path) -> pd.DataFrame:
    """Read a Stata or SPSS file, whose numeric codes may have value labels.

    A column is categorical only if every value has a label. So a rating scale with labels only at
    its ends stays numeric.
    """
    frame, labels = (read(path, convert_categoricals=convert) for convert in (False, True))
    for name, column in labels.select_dtypes("category").items():
        if all(isinstance(level, str) for level in column.cat.categories):
            # Two codes with one label, such as two schools of one name, stay apart.
            shared = frame[name].groupby(column, observed=True).transform("nunique") > 1
            if shared.any():
                codes = " (" + texts(frame[name]) + ")"
                column = column.astype(object).mask(shared, texts(column) + codes)
            frame[name] = column.astype("category").cat.as_unordered()
    return frame


READERS: dict[str, tuple[str, Callable[[Path], pd.DataFrame]]] = {
    ".arff": ("an ARFF file of dense rows, without string attributes or accents", _arff),
    ".dta": ("a Stata file", partial(_labelled, pd.read_stata)),
    ".sav": ("an SPSS file", partial(_labelled, pd.read_spss)),
    ".zsav": ("an SPSS file", partial(_labelled, pd.read_spss)),
}


def read_statistical(path: Path) -> InMemory:
    """Read the whole file with the reader for its extension."""
    what, read = READERS[path.suffix.lower()]
    try:
        frame = read(path)
    except ImportError as error:
        raise InputError(
            f"{path} is {what}. To read it, pip install 'mtrlcvx[formats]'."
        ) from error
    except Exception as error:  # These libraries let out whatever their parsers stumble on.
        cause = str(error).strip().split("\n")[0]
        raise InputError(
            f"{path} is damaged, or is not {what} ({cause}). Export it as CSV."
        ) from error
    return InMemory(frame.columns, frame.set_axis(range(1, len(frame) + 1)))
