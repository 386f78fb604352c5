"""Readers for the files of Weka (ARFF), Stata and SPSS."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import TypeVar

import pandas as pd
from pandas.errors import CategoricalConversionWarning

from ...errors import InputError
from ..cells import as_text
from .arff import read_arff
from .source import InMemory

SECONDS_IN_A_DAY = 86_400
Code = TypeVar("Code", bound=Hashable)


def _stata(path: Path) -> pd.DataFrame:
    """Read a Stata file. As for SPSS, a column is categorical only if every value has a label.

    So a rating scale with labels only at its ends stays numeric.
    """
    frame = pd.read_stata(path, convert_categoricals=False)
    with pd.read_stata(path, iterator=True) as reader:
        # pandas refuses a repeated label, so change the labels that it is about to apply.
        for labels in reader.value_labels().values():
            labels.update(_kept_apart(labels))
        with warnings.catch_warnings(action="ignore", category=CategoricalConversionWarning):
            labelled = reader.read(order_categoricals=False)
    for name, column in labelled.select_dtypes("category").items():
        if all(isinstance(level, str) for level in column.cat.categories):
            frame[name] = column.cat.remove_unused_categories()
    return frame


def _spss(path: Path) -> pd.DataFrame:
    """Read an SPSS file, with its value labels and its durations."""
    import pyreadstat

    frame, about = pyreadstat.read_sav(str(path))
    formats = about.original_variable_types
    if times := [name for name in frame if re.match("D?TIME", formats[name] or "")]:
        # pyreadstat makes each a time of day, which wraps a duration at 24 hours.
        stored = pyreadstat.read_sav(str(path), usecols=times, disable_datetime_conversion=True)[0]
        for name, seconds in stored.items():
            is_unconverted = frame[name].dtype.kind == "f"  # Older releases know fewer formats.
            if is_unconverted or (seconds.dropna() // SECONDS_IN_A_DAY).any():
                frame[name] = pd.to_timedelta(seconds, unit="s")
    for name, labels in about.variable_value_labels.items():
        if frame[name].dropna().isin(list(labels)).all():
            frame[name] = frame[name].map(_kept_apart(labels)).astype("category")
    return frame


def _kept_apart(labels: Mapping[Code, str]) -> dict[Code, str]:
    """Add its code to a label that several codes share, such as two schools of one name."""
    uses = Counter(labels.values())
    return {
        code: label if uses[label] == 1 else f"{label} ({as_text(code)})"
        for code, label in labels.items()
    }


READERS: dict[str, tuple[str, Callable[[Path], pd.DataFrame]]] = {
    ".arff": ("an ARFF file without string attributes", read_arff),
    ".dta": ("a Stata file", _stata),
    ".sav": ("an SPSS file", _spss),
    ".zsav": ("an SPSS file", _spss),
}


def read_statistical(path: Path) -> InMemory:
    """Read the whole file with the reader for its extension."""
    what, read = READERS[path.suffix.lower()]
    try:
        frame = read(path)
    except InputError:
        raise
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
