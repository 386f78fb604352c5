"""Each row's time, for splits that hold out the latest rows."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from ..data import Array
from ..errors import InputError
from .cells import cell_error
from .frames import as_table
from .inference import ColumnProfile
from .layout import Layout
from .values import Notation, as_floats


def row_times(X: object, column: Hashable, notation: Notation) -> Array:
    """A number for each row that grows with time.

    The column may hold numbers, dates, durations or ordered categories. Without a column, the
    number is the row's position.
    """
    table, named = as_table(X)
    if column is None:
        return np.arange(table.shape[0], dtype=float)
    # The time column is looked up as a task column would be: by name, position or index level.
    layout = Layout.of(table, named, column, "time")
    (values,) = layout.task_cells(layout.aligned(table, named))
    if isinstance(values.dtype, pd.CategoricalDtype) and values.dtype.ordered:
        times = values.cat.codes.where(values.notna()).to_numpy(float)
    else:
        (profile := ColumnProfile(column, notation)).add(values, np.ones(len(values)))
        if (kind := profile.kind()) == "category":
            raise InputError(f"Column {column!r} must hold numbers or dates to put rows in order.")
        times = as_floats(values, kind, notation)
    if (missing := np.isnan(times)).any():
        raise cell_error(values, missing, "is missing, so the row has no place in time.")
    return times
