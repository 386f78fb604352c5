"""Checks on the lists, frames and labels that `TaskData` is built from."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from ..errors import InputError, listing
from .arrays import Array, as_vector


def by_position(parts: Any, what: str) -> list[Any]:
    """A list of the tasks' parts. A pandas Series would otherwise be indexed by its labels."""
    if isinstance(parts, Mapping) or not isinstance(parts, Iterable):
        kind = type(parts).__name__
        raise InputError(f"{what} must be a list with an item for each task, not a {kind}.")
    return list(parts)


def as_weights(weights: Any, n_rows: int) -> Array:
    return np.ones(n_rows) if weights is None else as_vector(weights, "weights", n_rows)


def aligned(X: Any, columns: Any, name: Hashable) -> Any:
    """Put a task's DataFrame in the first task's column order."""
    if columns is None or not hasattr(X, "columns") or X.columns.equals(columns):
        return X
    if differing := set(X.columns) ^ set(columns):
        raise InputError(f"Task {name!r} and the first task differ in {listing(differing)}.")
    return X[columns]


def is_missing(label: Any) -> bool:
    # NaN and NaT differ from themselves, and pandas' NA is neither equal nor unequal.
    return label is None or (label == label) is not True


def first_row(labels: list[Any], name: Any) -> int:
    return next(row for row, label in enumerate(labels) if label is name)
