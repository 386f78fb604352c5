"""The schema: what each column of a table is, and the features that the table gives."""

import itertools
from collections.abc import Callable, Hashable, Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ..data import Matrix, as_matrix
from ..errors import InputError, tell
from .column import Column
from .frames import as_table, as_weights
from .inference import ColumnProfile
from .labels import TaskLabels
from .layout import Layout
from .numbers import decimal_mark
from .task_names import TaskNames, first_spellings, look_alikes
from .values import Notation

NO_FEATURE = "X has no column to use as a feature. To fit intercepts alone, add a column of ones."


@dataclass
class Schema(Layout):
    """What was learnt about a table. An estimator keeps it as `encoder_`.

    Attributes
    ----------
    columns : list of Column
        Those that give features.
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

    columns: list[Column]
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
        layout, mass = None, 0.0
        profiles: list[ColumnProfile] = []
        tasks: dict[Hashable, None] = {}
        for X, weights in chunks:
            table, named = as_table(X)
            layout = layout or Layout.of(table, named, task_column)
            table = layout.aligned(table, named)
            features = layout.needed[len(layout.task_columns) :]
            weights = as_weights(weights, table.shape[0])
            mass += weights.sum()
            if layout.task is not None:
                tasks |= dict.fromkeys(layout.labels(table, whole=True).names)
            if not profiles and not sparse.issparse(table):
                mark = decimal or decimal_mark(table.drop(columns=layout.task_columns))
                profiles = [ColumnProfile(name, Notation(mark, dayfirst)) for name in features]
            for profile in profiles:
                profile.add(table[profile.name], weights)
        if layout is None or not mass:
            raise InputError("There are no rows, or every sample weight is zero.")
        found = [profile.conclude() for profile in profiles] or list(map(Column, features))
        notes = [note for each in profiles for note in (*each.notes, *map(warn, each.doubts))]
        if not (columns := list(filter(None, found))):
            raise InputError(" ".join([NO_FEATURE, *notes]))
        names = first_spellings(list(tasks), dayfirst)
        for group in [names, *(list[Hashable](c.levels) for c in columns if c.levels)]:
            notes += map(warn, look_alikes(group))
        return cls(layout.inputs, layout.task, layout.named, columns, notes, names, dayfirst)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return replace(cls(**state), columns=[Column(**column) for column in state["columns"]])

    def to_state(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def needed(self) -> list[Hashable]:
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

    def encode(self, X: Any) -> tuple[Matrix, TaskLabels | None]:
        """The features, and the task labels if there is a task column."""
        return self._encoded(self.aligned(*as_table(X)))

    def transform(self, X: Any, owner: str = "the model") -> tuple[Matrix, TaskLabels | None]:
        """`encode` for new rows. A few gaps are as in training, but a column of gaps is not."""
        table = self.aligned(*as_table(X), owner)
        if not sparse.issparse(table) and len(table) > 1:
            for column in self.columns:
                if column.had_gaps and column.is_empty(table[column.name]):
                    tell(f"Column {column.name!r} is empty in all of these {len(table):,} rows.")
        return self._encoded(table)

    def _encoded(self, table: Any) -> tuple[Matrix, TaskLabels | None]:
        labels = None if self.task is None else self.labels(table).respelt(self._known_tasks)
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

    @cached_property
    def _known_tasks(self) -> TaskNames:
        return TaskNames(self.tasks, self.dayfirst)
