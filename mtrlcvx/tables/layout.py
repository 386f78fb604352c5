"""Finding a table's columns by name, by position or in its index, the task's among them."""

from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Integral
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from ..data.tasks import as_names
from ..errors import InputError, listing, unknown
from .cells import cell_error
from .frames import FeatureTable, as_table
from .labels import TaskLabels, task_labels

TaskColumn: TypeAlias = Hashable | list[Hashable]
"""The name or position of the column that holds the task, a list of several, or None."""


@dataclass
class Layout:
    """Which columns a table has and which hold the task: the part of a schema that ignores types.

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
    task: TaskColumn
    named: bool

    @staticmethod
    def of(
        table: FeatureTable, named: bool, task_column: TaskColumn, part: str = "task"
    ) -> "Layout":
        """The layout of a table from `as_table`. Errors call the sought column by `part`."""
        width = table.shape[1]
        inputs = list(as_names(None if sparse.issparse(table) else table.columns, width, "column"))
        # A tuple may also be the name of one column of a MultiIndex.
        if isinstance(task_column, list | tuple) and task_column not in inputs:
            wanted = list(task_column)
        else:
            wanted = [] if task_column is None else [task_column]
        tasks = []
        for task in wanted:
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
                    "Before scikit-learn 1.10, RFE drops the names."
                )
        return Layout(inputs, tasks if len(tasks) > 1 else next(iter(tasks), None), named)

    @staticmethod
    def task_labels(X: object, task_column: TaskColumn) -> TaskLabels:
        """Read each row's task from X, without looking at the other columns."""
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

    def column_name(self, column: Hashable) -> Hashable:
        """The name of a column that is given by name or by position."""
        if column not in self.inputs and isinstance(column, Integral):
            return dict(enumerate(self.inputs)).get(int(column), column)
        return column

    def aligned(self, table: FeatureTable, named: bool, owner: str = "the model") -> FeatureTable:
        """The table with every needed column under its training name, and none left in the index.

        Columns are matched by name if both tables have names, and otherwise by position.
        """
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

    def task_cells(self, table: FeatureTable) -> list[pd.Series]:
        """The task's columns of an aligned table."""
        return [
            pd.Series(table[:, [self.inputs.index(name)]].toarray().ravel(), name=name)
            if sparse.issparse(table)
            else table[name]
            for name in self.task_columns
        ]

    def labels(self, table: FeatureTable, whole: bool = False) -> TaskLabels:
        """The tasks of an aligned table. With `whole`, a fractional number is refused as a name."""
        labels = task_labels(columns := self.task_cells(table))
        if whole and (fractional := [isinstance(name, float) for name in labels.names]).count(True):
            problem = (
                "is not a name or a whole number. Is this the task column, and did it pass any "
                "scaler unchanged?"
            )
            raise cell_error(columns[0], np.array(fractional)[labels.codes], problem)
        return labels
