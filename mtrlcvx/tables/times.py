"""The order of a table's rows in time."""

from collections.abc import Hashable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..data import Array
from ..errors import InputError, unknown
from .cells import cell_error
from .frames import as_table
from .inference import ColumnProfile
from .values import Notation, as_floats


def row_times(X: Any, column: Hashable, notation: Notation) -> Array:
    """A number for each row that grows with time. Without a column, it is the row's position."""
    table, _ = as_table(X)
    if column is None:
        return np.arange(table.shape[0], dtype=float)
    values = _values(table, column)
    if getattr(values.dtype, "ordered", False):
        times = values.cat.codes.where(values.notna()).to_numpy(float)
    else:
        (profile := ColumnProfile(column, notation)).add(values, np.ones(len(values)))
        if (kind := profile.kind()) == "category":
            raise InputError(f"Column {column!r} must hold numbers or dates to put rows in order.")
        times = as_floats(values, kind or "number", notation)
    if (missing := np.isnan(times)).any():
        raise cell_error(values, missing, "is missing, so the row has no place in time.")
    return times


def _values(table: Any, column: Hashable) -> pd.Series:
    if sparse.issparse(table):
        return pd.Series(table[:, [column]].toarray().ravel(), name=column)
    if column in table.columns:
        return table[column]
    if column in table.index.names:
        return table.index.get_level_values(column).to_series()
    if isinstance(column, Integral) and -table.shape[1] <= int(column) < table.shape[1]:
        return table.iloc[:, column]
    raise unknown("time column", column, table.columns)
