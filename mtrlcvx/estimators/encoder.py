"""From a user's table to numeric features and task labels."""

import itertools
from collections.abc import Hashable, Iterable
from dataclasses import asdict, dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ..data import Matrix, as_matrix
from ..data.tasks import as_names
from ..errors import InputError, listing, unknown
from .columns import Column
from .inputs import Labels, as_labels, as_table, as_weights
from .survey import Survey


@dataclass
class Encoder:
    """What was learnt about the input columns.

    Attributes
    ----------
    inputs : list
        The names of all columns in training. For an array they are positions.
    task : name or None
        The one that holds the task.
    columns : list of Column
        Those that give features.
    named : bool
        Training was on a DataFrame, so a DataFrame's columns are found by name.
    notes : list of str
        What was decided about the columns.
    """

    inputs: list[Hashable]
    task: Hashable | None
    columns: list[Column]
    named: bool
    notes: list[str]

    @classmethod
    def learn(cls, chunks: Iterable[tuple[Any, Any]], task_column: Hashable | None) -> Self:
        """Survey pairs of a table and its row weights."""
        encoder, surveys, mass = None, [], 0.0
        for X, weights in chunks:
            table = as_table(X)
            if encoder is None:
                encoder = cls._outline(table, task_column, isinstance(X, pd.DataFrame))
                surveys = [Survey(column.name) for column in encoder.columns]
            if sparse.issparse(table):
                return encoder
            table = encoder._aligned(table, isinstance(X, pd.DataFrame))
            weights = as_weights(weights, len(table))
            mass += weights.sum()
            for survey in surveys:
                survey.add(table[survey.name], weights)
        if encoder is None or not mass:
            raise InputError("There are no rows, or every sample weight is zero.")
        columns = (survey.conclude(encoder.notes) for survey in surveys)
        encoder.columns = [column for column in columns if column is not None]
        if not encoder.columns:
            raise InputError(" ".join(["X has no column to use as a feature.", *encoder.notes]))
        return encoder

    @classmethod
    def task_labels(cls, X: Any, task_column: Hashable) -> Labels:
        """Read only the task column."""
        if task_column is None:
            raise InputError("task_column must name the column that holds the tasks.")
        table = as_table(X)
        return cls._outline(table, task_column, isinstance(X, pd.DataFrame))._labels(table)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return replace(cls(**state), columns=[Column(**column) for column in state["columns"]])

    def to_state(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def names(self) -> list[Hashable]:
        """The names of the features that `transform` returns."""
        return [name for column in self.columns for name in column.feature_names]

    def transform(self, X: Any, owner: str = "the model") -> tuple[Matrix, Labels | None]:
        """The features, and the task labels if there is a task column."""
        table = self._aligned(as_table(X), isinstance(X, pd.DataFrame), owner)
        labels = None if self.task is None else self._labels(table)
        if sparse.issparse(table):
            is_feature = [name != self.task for name in self.inputs]
            if self.names == list(itertools.compress(self.inputs, is_feature)):
                return as_matrix(table, "X")[:, np.array(is_feature)], labels
            table = pd.DataFrame(table.toarray(), columns=self.inputs)
        blocks = [column.encode(table[column.name]) for column in self.columns]
        if any(map(sparse.issparse, blocks)):
            return sparse.hstack([sparse.csr_array(block) for block in blocks], "csr"), labels
        return np.vstack([block.T for block in blocks]).T, labels

    @classmethod
    def _outline(cls, table: Any, task: Hashable | None, named: bool) -> Self:
        width = table.shape[1]
        inputs = list(as_names(getattr(table, "columns", None), width, "column"))
        if task is not None and task not in inputs:
            if isinstance(task, Integral) and -width <= int(task) < width:
                task = inputs[int(task)]
            elif named:
                raise unknown("task column", task, inputs)
            else:
                raise InputError(
                    f"X has {width} columns without names, so task_column must be a position "
                    f"among them, not {task!r}. In a Pipeline, use set_output(transform='pandas')."
                )
        task = None if task is None else inputs[inputs.index(task)]
        return cls(inputs, task, [Column(name) for name in inputs if name != task], named, [])

    def _aligned(self, table: Any, named: bool, owner: str = "the model") -> Any:
        """The table, with its columns under their training names."""
        if named and self.named:
            present = set(as_names(table.columns, table.shape[1], "column"))
            needed = [self.task] * (self.task is not None) + [c.name for c in self.columns]
            if missing := [name for name in needed if name not in present]:
                raise InputError(
                    f"X lacks the column {listing(missing)}. It has {listing(table.columns)}."
                )
            return table
        if table.shape[1] != len(self.inputs):
            raise InputError(
                f"X has {table.shape[1]} features, but {owner} is expecting {len(self.inputs)} "
                "features as input."
            )
        return table if sparse.issparse(table) else table.set_axis(self.inputs, axis=1)

    def _labels(self, table: Any) -> Labels:
        if not sparse.issparse(table):
            return as_labels(table[self.task])
        column = table[:, [self.inputs.index(self.task)]]
        return as_labels(pd.Series(column.toarray().ravel(), name=self.task))
