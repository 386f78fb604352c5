"""Joining features, task labels and targets into `TaskData`, with the tasks in a steady order.

Ω is the covariance matrix of the K tasks.
"""

import datetime
from collections.abc import Hashable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..data import Array, Frame, Matrix, Names, TaskData, column_names
from ..data.arrays import as_vector
from ..errors import InputError, listing, tell
from ..models import AnyModel, FusedSparseGroupLasso, TemporalGroupLasso
from ..models.mixed import Attributes
from ..tables.labels import TaskLabels
from ..tables.schema import Schema
from ..tables.task_names import NO_VALUE
from ..terms import Constraint


def task_rows(
    features: Matrix,
    labels: TaskLabels | None,
    targets: Array,
    y: Any,
    weights: Array,
    names: Names,
) -> TaskData:
    """The encoded rows as `TaskData`, without the tasks that have no weight.

    `targets` is y as numbers, and `y` as it was given, whose columns may name the tasks. `names`
    are those of the features.
    """
    if labels is None and targets.ndim == 2:
        columns = column_names(y)
        return TaskData.from_matrix(
            features, targets, columns, feature_names=names, weights=weights
        )
    if targets.ndim == 2 and targets.shape[1] > 1:
        raise InputError(
            f"y has {targets.shape[1]} columns, one for each task, so task_column must be None."
        )
    labels = labels or TaskLabels([0], np.zeros(len(weights), dtype=np.intp))
    tasks = np.fromiter(labels.names, dtype=object)
    has_weight = np.bincount(labels.codes, weights) > 0
    if len(targets) == len(weights):  # A rate is 0 / 0 where there was no exposure.
        targets = np.where(np.isnan(targets.T) & (weights == 0), 0, targets.T).T
    targets, rows = as_vector(targets, "y", len(weights)), np.flatnonzero(has_weight[labels.codes])
    data = TaskData.from_rows(
        features if has_weight.all() else features[rows],
        targets[rows],
        tasks[labels.codes[rows]],
        names=fixed_order(tasks[has_weight].tolist(), labels.declared) or tasks[has_weight],
        feature_names=names,
        weights=weights[rows],
    )
    return replace(data, origin=rows[data.origin])


def fixed_order(names: Sequence[Any], declared: Sequence[Hashable]) -> list[Hashable] | None:
    """The tasks as a `category` declares them, or by number or date. Other text has no order."""
    present = set(names)
    if present <= set(declared):
        return [name for name in declared if name in present]
    if any(all(isinstance(name, kind) for name in names) for kind in (Real, datetime.date)):
        return sorted(names)
    if all(isinstance(name, str) and name.isdecimal() for name in names):
        return sorted(names, key=lambda name: (int(name), name))
    return None


def doubts_about_order(model: AnyModel, data: TaskData, X: Any, encoder: Schema) -> list[str]:
    """Warn if the tasks' order matters, and rests on which came first among shuffled rows."""
    if encoder.task is None or not _goes_by_position(model) or (np.diff(data.origin) > 0).all():
        return []
    if fixed_order(data.names, Schema.task_labels(X, encoder.task).declared):
        return []
    message = (
        f"The model refers to tasks by position, and they are in the order of their first rows: "
        f"{listing(data.names)}. To fix the order, make the task column a pandas Categorical."
    )
    return [tell(message)]


def doubts_about_attributes(data: TaskData, encoder: Schema, wanted: Attributes) -> list[str]:
    """Warn of a column that would be a task attribute but for its missing values.

    If the user named it as one, it is refused. Gaps are not filled, since a gap may mean something,
    such as a visit without the task's dose.
    """
    if not wanted or data.shared_design:
        return []
    messages, named = [], not isinstance(wanted, str)
    for column in encoder.columns:
        if not column.had_missing or (named and column.name not in wanted):
            continue
        cells = data.X[:, encoder.spans[column.name]]
        marks = np.array([name == f"{column.name}={NO_VALUE}" for name in column.feature_names])
        # Each level counts as its position, and a number as itself.
        values, gaps = cells @ np.arange(1.0, len(marks) + 1), cells @ marks > 0
        found = pd.Series(np.where(gaps, np.nan, values)).groupby(data.task)
        partial = (found.count() > 0) & (found.count() < found.size())
        if partial.any() and found.nunique().max() == 1 and found.first().nunique() > 1:
            message = (
                f"Column {column.name!r} has one value in each task, but gaps in some of its rows, "
                "so it is not a task attribute. To make it one, fill them with the task's value."
            )
            if named:
                raise InputError(message)
            messages.append(tell(message))
    return messages


def _goes_by_position(model: AnyModel) -> bool:
    """Whether the tasks' order matters: in time, in an unlabelled matrix, or to a function of Ω."""
    parameters = model.get_params()
    matrices = [parameters.get(name) for name in ("omega", "graph")]
    constraints = parameters.get("constraints", ())
    return (
        isinstance(model, TemporalGroupLasso | FusedSparseGroupLasso)
        or any(matrix is not None and not isinstance(matrix, Frame) for matrix in matrices)
        or any(not isinstance(each, Constraint) for each in constraints)
    )
