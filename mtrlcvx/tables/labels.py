"""Each row's task, read from one column or from the combination of several."""

from collections.abc import Hashable, Iterable, Sequence
from datetime import date, time, timedelta
from numbers import Number
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data import Indices
from ..data.tasks import as_names, plain
from .cells import as_text, cell_error, distinct, refuse_formula_errors
from .task_names import JOINT, TaskNames

SAVED_AS_TEXT = (date, time, timedelta, Number, pd.Period, pd.Interval)
"""Types that a task's name keeps in memory. A model file stores such a name as its text."""


class TaskLabels(NamedTuple):
    """The rows' tasks, factorised.

    Attributes
    ----------
    names : list
        The distinct task names, in order of first appearance.
    codes : array of int
        Each row's position in `names`.
    declared : list
        The categories of a categorical column, in their order. Some may have no rows.
    """

    names: list[Hashable]
    codes: Indices
    declared: Sequence[Hashable] = ()

    def positions(self, known: Iterable[Hashable]) -> Indices:
        """Each name's position among the known tasks, or −1 for a new one."""
        return TaskNames(known).positions(self.names)

    def with_known_names(self, known: TaskNames) -> "TaskLabels":
        """The same labels, with each known task spelt as in `known`. Spellings of one merge."""
        names = known.with_known_names(self.names)
        position = {name: at for at, name in enumerate(dict.fromkeys(names))}
        codes = np.array([position[name] for name in names], dtype=np.intp)[self.codes]
        declared = known.with_known_names(list(self.declared))
        return TaskLabels(list(position), codes, list(dict.fromkeys(declared)))


def task_labels(columns: Sequence[pd.Series]) -> TaskLabels:
    """Factorise the task columns. With several, a task is a combination, like "north / tea"."""
    first, *others = map(_of_column, columns)
    for other in others:
        codes, pairs = pd.factorize(first.codes * len(other.names) + other.codes)
        places = zip(*np.divmod(pairs, len(other.names)), strict=True)
        names = [as_text(first.names[i]) + JOINT + as_text(other.names[j]) for i, j in places]
        first = TaskLabels(list(as_names(names, len(names), "task")), codes)
    return first


def _of_column(values: pd.Series) -> TaskLabels:
    """Factorise one task column, in which no cell may be missing."""
    codes, cells = distinct(values)
    if (empty := cells.isna().to_numpy()).any():
        hint = "To take the one above, use ffill() or, in a command, --fill-down."
        raise cell_error(cells, empty, f"is missing, so the row has no task. {hint}")
    refuse_formula_errors(cells, list(map(str, cells)), also="#N/A")
    declared = plain(values.cat.categories if isinstance(values.dtype, pd.CategoricalDtype) else ())
    return TaskLabels(list(map(_name, plain(list(cells)))), codes, list(map(_name, declared)))


def _name(cell: Hashable) -> Hashable:
    """A cell as a task's name: 7.0 becomes 7, and a type that cannot be saved becomes text."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return cell if isinstance(cell, (str, tuple, *SAVED_AS_TEXT)) else as_text(cell)
