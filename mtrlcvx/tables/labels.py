"""Each row's task, from one column or several."""

from collections.abc import Hashable, Iterable, Sequence
from datetime import date, time, timedelta
from numbers import Number
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data import Indices
from ..data.tasks import as_names, plain
from .cells import as_text, cell_error, check_computed, distinct
from .task_names import JOINT, TaskNames

SAVED_AS_TEXT = (date, time, timedelta, Number, pd.Period, pd.Interval)
"""Names that keep their type in a fit. A model file holds their text, by which they are found."""


class TaskLabels(NamedTuple):
    """The distinct task names in order of appearance, and each row's position among them.

    `declared` is the categories of a column that has them.
    """

    names: list[Hashable]
    codes: Indices
    declared: Sequence[Hashable] = ()

    def positions(self, known: Iterable[Hashable]) -> Indices:
        """Each name's position among the known tasks, or −1 for a new one."""
        return TaskNames(known).positions(self.names)

    def respelt(self, known: TaskNames) -> "TaskLabels":
        """The same, with each known task under its known name."""
        names = known.respelt(self.names)
        position = {name: at for at, name in enumerate(dict.fromkeys(names))}
        codes = np.array([position[name] for name in names], dtype=np.intp)[self.codes]
        declared = known.respelt(list(self.declared))
        return TaskLabels(list(position), codes, list(dict.fromkeys(declared)))


def task_labels(columns: Sequence[pd.Series]) -> TaskLabels:
    """Several columns make a task of each combination, named like "north / tea"."""
    first, *others = map(_of_column, columns)
    for other in others:
        codes, pairs = pd.factorize(first.codes * len(other.names) + other.codes)
        places = zip(*np.divmod(pairs, len(other.names)), strict=True)
        names = [as_text(first.names[i]) + JOINT + as_text(other.names[j]) for i, j in places]
        first = TaskLabels(list(as_names(names, len(names), "task")), codes)
    return first


def _of_column(values: pd.Series) -> TaskLabels:
    codes, cells = distinct(values)
    if (empty := cells.isna().to_numpy()).any():
        hint = "To take the one above, use ffill() or, in a command, --fill-down."
        raise cell_error(cells, empty, f"is missing, so the row has no task. {hint}")
    check_computed(cells, list(map(str, cells)), also="#N/A")
    declared = plain(getattr(values.dtype, "categories", ()))
    return TaskLabels(list(map(_name, plain(list(cells)))), codes, list(map(_name, declared)))


def _name(cell: Hashable) -> Hashable:
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return cell if isinstance(cell, (str, tuple, *SAVED_AS_TEXT)) else as_text(cell)
