"""Where a table's columns are: by name, by position or in the index, and which hold the task."""

from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..data.tasks import as_names
from ..errors import InputError, listing, unknown
from .cells import cell_error
from .frames import as_table
from .labels import TaskLabels, task_labels


@dataclass
class Layout:
    """The part of a schema that needs no look at the cells.

    Attributes
    ----------
    inputs : list
        The names of all columns in training. For an array they are positions.
    task : name, list of names, or None
        The column or columns that hold the task.
    named : bool
        Training was on a data frame, so a data frame's columns are found by name.
    """

    inputs: list[Hashable]
    task: Any
    named: bool

    @staticmethod
    def of(table: Any, named: bool, task_column: Any, part: str = "task") -> "Layout":
        width = table.shape[1]
        inputs = list(as_names(getattr(table, "columns", None), width, "column"))
        several = isinstance(task_column, list | tuple) and task_column not in inputs
        tasks = []
        for task in task_column if several else [task_column] * (task_column is not None):
            if task in inputs:
                tasks.append(inputs[inputs.index(task)])
            elif named and task in table.index.names:
                tasks.append(task)
            elif isinstance(task, Integral) and -width <= int(task) < width:
                tasks.append(inputs[int(task)])
            elif named:
                raise unknown(f"{part} column", task, inputs)
            else:
                raise InputError(
                    f"X has {width} columns without names, so {part}_column must be a position "
                    f"among them, not {task!r}. In a Pipeline, use set_output(transform='pandas'). "
                    "RFE always drops the names."
                )
        return Layout(inputs, tasks if len(tasks) > 1 else next(iter(tasks), None), named)

    @staticmethod
    def task_labels(X: Any, task_column: Any) -> TaskLabels:
        """Read only the task."""
        if task_column is None:
            raise InputError("task_column must name the column that holds the tasks.")
        table, named = as_table(X)
        layout = Layout.of(table, named, task_column)
        return layout.labels(layout.aligned(table, named), whole=True)

    @property
    def task_columns(self) -> list[Hashable]:
        return self.task if isinstance(self.task, list) else [self.task] * (self.task is not None)

    @property
    def needed(self) -> list[Hashable]:
        """The columns that new rows must have, the task's first."""
        return list(dict.fromkeys(self.task_columns + self.inputs))

    def aligned(self, table: Any, named: bool, owner: str = "the model") -> Any:
        """The table, with its columns under their training names."""
        if not (named and self.named):
            if table.shape[1] != len(self.inputs):
                raise InputError(
                    f"X has {table.shape[1]} features, but {owner} is expecting "
                    f"{len(self.inputs)} features as input."
                )
            table = table if sparse.issparse(table) else table.set_axis(self.inputs, axis=1)
        if sparse.issparse(table):
            return table
        present = set(as_names(table.columns, table.shape[1], "column"))
        absent = [name for name in self.needed if name not in present]
        if missing := [name for name in absent if name not in table.index.names]:
            raise InputError(
                f"X lacks the column {listing(missing)}. It has {listing(table.columns)}."
            )
        return table.reset_index(absent) if absent else table

    def task_cells(self, table: Any) -> list[pd.Series]:
        """The task's columns of an aligned table."""
        return [
            pd.Series(table[:, [self.inputs.index(name)]].toarray().ravel(), name=name)
            if sparse.issparse(table)
            else table[name]
            for name in self.task_columns
        ]

    def labels(self, table: Any, whole: bool = False) -> TaskLabels:
        """The tasks of an aligned table. With `whole`, a number must be a whole one."""
        labels = task_labels(columns := self.task_cells(table))
        if whole and (parted := [isinstance(name, float) for name in labels.names]).count(True):
            problem = (
                "is not a name or a whole number. Is this the task column, and did it pass any "
                "scaler unchanged?"
            )
            raise cell_error(columns[0], np.array(parted)[labels.codes], problem)
        return labels
