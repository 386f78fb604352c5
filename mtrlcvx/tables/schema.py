"""The schema: what each column of a table is, and the features that the table gives."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ..data import Matrix, as_matrix
from ..data.tasks import as_names
from ..errors import InputError, listing, tell, unknown
from .cells import cell_error
from .column import Column
from .frames import as_table, as_weights
from .inference import ColumnProfile
from .labels import TaskLabels, task_labels
from .numbers import decimal_mark
from .task_names import NO_VALUE, TaskNames, first_spellings, look_alikes
from .values import Notation


@dataclass
class Schema:
    """What was learnt about a table. An estimator keeps it as `encoder_`.

    Attributes
    ----------
    inputs : list
        The names of all columns in training. For an array they are positions.
    task : name, list of names, or None
        The column or columns that hold the task.
    columns : list of Column
        Those that give features.
    named : bool
        Training was on a data frame, so a data frame's columns are found by name.
    notes : list of str
        What was decided about the columns.
    tasks : list
        The tasks in the order of their first rows, each as it was first spelt.
    dayfirst : bool or None
        The order of day and month in a task's name, if it was stated.

    Examples
    --------
    >>> X = pd.DataFrame({"shop": [7, 8], "day": ["2 Jan 1970", "5 Jan 1970"], "sky": ["a", "b"]})
    >>> schema = Schema.learn([(X, None)], "shop")
    >>> features, labels = schema.transform(X.assign(shop=["008", "7.0"]))
    >>> schema.names, features.tolist(), labels.names
    (['day', 'sky=b'], [[1.0, 0.0], [4.0, 1.0]], [8, 7])
    """

    inputs: list[Hashable]
    task: Any
    columns: list[Column]
    named: bool
    notes: list[str] = field(default_factory=list)
    tasks: list[Hashable] = field(default_factory=list)
    dayfirst: bool | None = None

    @classmethod
    def learn(
        cls,
        chunks: Iterable[tuple[Any, Any]],
        task_column: Any,
        dayfirst: bool | None = None,
        decimal: str | None = None,
        warn: Callable[[str], str] = tell,
    ) -> Self:
        """Infer the schema from pairs of a table and its row weights."""
        schema, mass = None, 0.0
        profiles: list[ColumnProfile] = []
        tasks: dict[Hashable, None] = {}
        for X, weights in chunks:
            table, named = as_table(X)
            schema = schema or cls.outline(table, named, task_column)
            table = schema._aligned(table, named)
            weights = as_weights(weights, table.shape[0])
            mass += weights.sum()
            if schema.task is not None:
                tasks |= dict.fromkeys(schema._labels(table, whole=True).names)
            if sparse.issparse(table):
                continue
            if not profiles:
                mark = decimal or decimal_mark(table.drop(columns=schema.task_columns))
                profiles = [ColumnProfile(c.name, Notation(mark, dayfirst)) for c in schema.columns]
            for profile in profiles:
                profile.add(table[profile.name], weights)
        if schema is None or not mass:
            raise InputError("There are no rows, or every sample weight is zero.")
        found = [profile.conclude() for profile in profiles] or schema.columns
        for profile in profiles:
            schema.notes += [*profile.notes, *map(warn, profile.doubts)]
        if not (columns := list(filter(None, found))):
            raise InputError(" ".join(["X has no column to use as a feature.", *schema.notes]))
        names = first_spellings(list(tasks), dayfirst)
        for group in [names, *(list[Hashable](c.levels) for c in columns if c.levels)]:
            schema.notes += map(warn, look_alikes(group))
        return replace(schema, columns=columns, tasks=names, dayfirst=dayfirst)

    @classmethod
    def outline(cls, table: Any, named: bool, task_column: Any) -> Self:
        """Find the task's columns, and take the others for numbers."""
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
                raise unknown("task column", task, inputs)
            else:
                raise InputError(
                    f"X has {width} columns without names, so task_column must be a position "
                    f"among them, not {task!r}. In a Pipeline, use set_output(transform='pandas'). "
                    "RFE always drops the names."
                )
        columns = [Column(name) for name in inputs if name not in tasks]
        return cls(inputs, tasks if len(tasks) > 1 else next(iter(tasks), None), columns, named)

    @classmethod
    def task_labels(cls, X: Any, task_column: Any) -> TaskLabels:
        """Read only the task."""
        if task_column is None:
            raise InputError("task_column must name the column that holds the tasks.")
        table, named = as_table(X)
        schema = cls.outline(table, named, task_column)
        return schema._labels(schema._aligned(table, named), whole=True)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return replace(cls(**state), columns=[Column(**column) for column in state["columns"]])

    def to_state(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def task_columns(self) -> list[Hashable]:
        return self.task if isinstance(self.task, list) else [self.task] * (self.task is not None)

    @property
    def needed(self) -> list[Hashable]:
        """The columns that new rows must have, the task's first."""
        return [*self.task_columns, *(column.name for column in self.columns)]

    @property
    def names(self) -> list[Hashable]:
        """The names of the features that `transform` returns."""
        return [name for column in self.columns for name in column.feature_names]

    @property
    def spans(self) -> dict[Hashable, slice]:
        """Where each column's features lie among `names`."""
        ends = itertools.accumulate((len(c.feature_names) for c in self.columns), initial=0)
        spans = itertools.starmap(slice, itertools.pairwise(ends))
        return dict(zip((column.name for column in self.columns), spans, strict=True))

    @property
    def is_sparse(self) -> bool:
        return any(column.is_sparse for column in self.columns)

    @property
    def cells_per_row(self) -> int:
        """The memory of an encoded row, in floats. A sparse entry also holds its position."""
        return 2 * len(self.columns) if self.is_sparse else len(self.names)

    def encode(self, X: Any, owner: str = "the model") -> tuple[Matrix, TaskLabels | None]:
        """The features, and the task labels if there is a task column."""
        table = self._aligned(*as_table(X), owner)
        labels = None if self.task is None else self._labels(table).respelt(self._known_tasks)
        if sparse.issparse(table):
            is_feature = [name not in self.task_columns for name in self.inputs]
            if self.names == list(itertools.compress(self.inputs, is_feature)):
                return as_matrix(table, "X")[:, np.array(is_feature)], labels
            table = pd.DataFrame(table.toarray(), columns=self.inputs)
        if self.is_sparse:
            blocks = [sparse.csr_array(c.encode(table[c.name], dense=False)) for c in self.columns]
            return sparse.hstack(blocks, "csr"), labels
        features = np.empty((len(table), len(self.names)), order="F")
        for column, span in zip(self.columns, self.spans.values(), strict=True):
            features[:, span] = column.encode(table[column.name], dense=True)
        return features, labels

    def transform(self, X: Any, owner: str = "the model") -> tuple[Matrix, TaskLabels | None]:
        """`encode` for new rows. A few gaps are as in training, but a column of gaps is not."""
        features, labels = self.encode(X, owner)
        if (n_rows := features.shape[0]) > 1:
            position = {name: at for at, name in enumerate(self.names)}
            for column in self.columns:
                at = position.get(f"{column.name}={NO_VALUE}")
                if at is not None and features[:, [at]].min() == 1:
                    tell(f"Column {column.name!r} is empty in all of these {n_rows:,} rows.")
        return features, labels

    @cached_property
    def _known_tasks(self) -> TaskNames:
        return TaskNames(self.tasks, self.dayfirst)

    def _aligned(self, table: Any, named: bool, owner: str = "the model") -> Any:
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

    def _labels(self, table: Any, whole: bool = False) -> TaskLabels:
        columns: Sequence[pd.Series] = [
            pd.Series(table[:, [self.inputs.index(name)]].toarray().ravel(), name=name)
            if sparse.issparse(table)
            else table[name]
            for name in self.task_columns
        ]
        labels = task_labels(columns)
        if whole and (parted := [isinstance(name, float) for name in labels.names]).count(True):
            problem = (
                "is not a name or a whole number. Is this the task column, and did it pass any "
                "scaler unchanged?"
            )
            raise cell_error(columns[0], np.array(parted)[labels.codes], problem)
        return labels
