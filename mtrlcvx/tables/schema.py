"""The schema: each column's type, learnt from training rows, and the encoding of a table by it."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from ..data import Array, ArrayLike, Matrix, as_matrix
from ..errors import InputError, tell
from ..records.schema import TableRecord
from .column import Column
from .frames import FeatureTable, as_table, as_weights
from .inference import ColumnProfile, add_chunk
from .labels import TaskLabels
from .layout import Layout, TaskColumn
from .markers import without_markers
from .numbers import decimal_mark
from .task_names import TaskNames, first_spellings, look_alikes
from .values import Notation, plain_numbers

NO_FEATURE = "X has no column to use as a feature. To fit intercepts alone, add a column of ones."
CONSTANT = "(constant)"  # The one feature of an X that holds only the task, as RFECV leaves it.


@dataclass
class Schema(Layout):
    """How to turn a table into features and task labels. An estimator keeps it as `encoder_`.

    Attributes
    ----------
    columns : list of Column
        The input columns that give features, each with its encoding.
    notes : list of str
        Sentences for the user on how each column was read, or why it was left out.
    tasks : list
        The tasks in the order of their first rows, each as it was first spelt.
    dayfirst : bool or None
        Whether the day precedes the month in a task that is named by a date, if that was stated.
    missing : list of str
        Values that stand for a gap in any feature, as a command's ``--missing`` gave them.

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
    missing: list[str] = field(default_factory=list)

    @classmethod
    def learn(
        cls,
        chunks: Iterable[tuple[object, ArrayLike | None]],
        task_column: TaskColumn,
        dayfirst: bool | None = None,
        decimal: str | None = None,
        warn: Callable[[str], str] = tell,
        categories: Sequence[Hashable] = (),
    ) -> Self:
        """Infer the schema in one pass over chunks, each a table and its row weights.

        `dayfirst` and `decimal` give the `Notation`, if it is known. `warn` is called with each
        warning, and returns the text to keep in `notes`. The columns `categories`, given by name or
        position, are categorical whatever they hold.
        """
        layout, total_weight = None, 0.0
        profiles: list[ColumnProfile] = []
        tasks: dict[Hashable, None] = {}
        for X, weights in chunks:
            table, named = as_table(X)
            layout = layout or Layout.of(table, named, task_column)
            table = layout.aligned(table, named)
            features = layout.needed[len(layout.task_columns) :]
            weights = as_weights(weights, table.shape[0])
            total_weight += weights.sum()
            if layout.task is not None:
                tasks |= dict.fromkeys(layout.labels(table, whole=True).names)
            if not profiles and not sparse.issparse(table):
                mark = decimal or decimal_mark(table.drop(columns=layout.task_columns))
                coded, notation = (
                    list(map(layout.column_name, categories)),
                    Notation(mark, dayfirst),
                )
                profiles = [ColumnProfile(name, notation, name in coded) for name in features]
            if profiles:
                add_chunk(profiles, table, weights)
        if layout is None or not total_weight:
            raise InputError("There are no rows, or every sample weight is zero.")
        found = [profile.conclude() for profile in profiles] or list(map(Column, features))
        notes = [note for each in profiles for note in (*each.notes, *map(warn, each.warnings))]
        if not (columns := list(filter(None, found))) and (features or layout.task is None):
            raise InputError(" ".join([NO_FEATURE, *notes]))
        names = first_spellings(list(tasks), dayfirst)
        for group in [names, *(list[Hashable](c.levels) for c in columns if c.levels)]:
            notes += map(warn, look_alikes(group))
        return cls(layout.inputs, layout.task, layout.named, columns, notes, names, dayfirst)

    @classmethod
    def from_state(cls, record: TableRecord) -> Self:
        """The inverse of `to_state`."""
        return cls(
            inputs=record["inputs"],
            named=record["by_name"],
            task=record["task_column"],
            tasks=record["tasks"],
            dayfirst=record["dayfirst"],
            missing=record["missing_values"],
            columns=list(map(Column.from_state, record["columns"])),
            notes=record["notes"],
        )

    def to_state(self) -> TableRecord:
        """The fields that a model file keeps."""
        return {
            "inputs": list(self.inputs),
            "by_name": self.named,
            "task_column": self.task,
            "tasks": list(self.tasks),
            "dayfirst": self.dayfirst,
            "missing_values": list(self.missing),
            "columns": [column.to_state() for column in self.columns],
            "notes": list(self.notes),
        }

    @property
    def needed(self) -> list[Hashable]:
        """The columns that new rows must have: the task's, and then those that give features."""
        return [*self.task_columns, *(column.name for column in self.columns)]

    @property
    def names(self) -> list[Hashable]:
        """The names of the features that `transform` returns."""
        return [name for column in self.columns for name in column.feature_names] or [CONSTANT]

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

    def encode(self, X: object) -> tuple[Matrix, TaskLabels | None]:
        """The features, and the task labels if there is a task column."""
        return self._encoded(self._with_gaps(self.aligned(*as_table(X))))

    def transform(self, X: object, owner: str = "the model") -> tuple[Matrix, TaskLabels | None]:
        """`encode` for new rows, with a warning about a column that is wholly missing.

        Missing values raise no warning of their own where training had some, so an empty column
        would otherwise pass unnoticed. `owner` names the estimator in errors.
        """
        table = self._with_gaps(self.aligned(*as_table(X), owner))
        if not sparse.issparse(table) and len(table) > 1:
            for column in self.columns:
                if column.had_missing and column.is_empty(table[column.name]):
                    tell(f"Column {column.name!r} is empty in all of these {len(table):,} rows.")
        return self._encoded(table)

    def _with_gaps(self, table: FeatureTable) -> FeatureTable:
        """An aligned table with gaps in place of the values in `missing`."""
        if not self.missing or sparse.issparse(table):
            return table
        decimal = next((column.decimal for column in self.columns if column.decimal), None)
        return without_markers(table, (c.name for c in self.columns), self.missing, decimal)

    def _encoded(self, table: FeatureTable) -> tuple[Matrix, TaskLabels | None]:
        """Encode an aligned table. A sparse one whose columns need no encoding stays sparse."""
        labels = (
            None if self.task is None else self.labels(table).with_known_names(self._known_tasks)
        )
        if not self.columns:
            return np.ones((table.shape[0], 1)), labels
        if sparse.issparse(table):
            is_feature = [name not in self.task_columns for name in self.inputs]
            if self.names == list(itertools.compress(self.inputs, is_feature)):
                return as_matrix(table, "X")[:, np.array(is_feature)], labels
            table = pd.DataFrame(table.toarray(), columns=self.inputs)
        if self.is_sparse:
            blocks = [sparse.csr_array(c.encode(table[c.name], dense=False)) for c in self.columns]
            return sparse.hstack(blocks, "csr"), labels
        return self._dense_features(table), labels

    def _dense_features(self, table: pd.DataFrame) -> Array:
        spans = self.spans
        features = np.empty((len(table), len(self.names)), order="F")
        names = [c.name for c in self.columns if c.kind == "number" and not c.flagged]
        places, numbers = plain_numbers(table, names)
        features[:, [spans.pop(names[at]).start for at in places.tolist()]] = numbers
        for column in self.columns:
            if column.name in spans:
                features[:, spans[column.name]] = column.encode(table[column.name], dense=True)
        return features

    @cached_property
    def _known_tasks(self) -> TaskNames:
        return TaskNames(self.tasks, self.dayfirst)
