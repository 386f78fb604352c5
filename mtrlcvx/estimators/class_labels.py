"""A classifier's targets as numbers."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from ..data import Array, TaskData, as_numbers
from ..errors import InputError, listing
from ..tables.table_dataset import MAX_CLASSES


def class_numbers(y: Any, known: list[Any] | None = None) -> tuple[Array, list[Any]]:
    """y as numbers, and the labels that those stand for, which may be `known` already.

    Two classes are −1 and +1, with shares of successes in between. More are 0, 1, 2 and so on.
    """
    y = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if y.ndim == 2 and y.shape[1] > 1:
        return _matrix_signs(y)
    if y.ndim != 1:
        from sklearn.utils import column_or_1d

        y = column_or_1d(y, warn=True)
    if (missing := pd.isna(y)).any():
        raise InputError(f"y holds NaN at row {missing.argmax()}.")
    y = np.array(y.tolist()) if y.dtype == object else y
    if is_continuous(y):
        if not ((y >= 0) & (y <= 1)).all():
            raise InputError(
                "Unknown label type: continuous. y must hold classes, or shares of successes from "
                "0 to 1 with the trials as sample_weight."
            )
        if known and len(known) > 2:
            raise InputError(f"y holds shares of successes, but the classes are {listing(known)}.")
        return 2 * y.astype(float) - 1, [0, 1]
    labels = known or np.unique(y).tolist()
    if len(labels) > MAX_CLASSES:
        raise InputError(f"y holds {len(labels):,} classes, and the limit is {MAX_CLASSES}.")
    position = {label: at for at, label in enumerate(labels)}
    codes, found = pd.factorize(y)
    if others := [label for label in found.tolist() if label not in position]:
        raise InputError(f"y holds {listing(others)}, but the classes are {listing(labels)}.")
    numbers = np.array([position[label] for label in found.tolist()], float)[codes]
    return (2 * numbers - 1 if len(labels) == 2 else numbers), labels


def is_continuous(y: NDArray[Any]) -> bool:
    """Whether an array holds numbers that cannot be labels."""
    return y.dtype.kind in "fc" and not (np.isfinite(y).all() and (y.real % 1 == 0).all())


def with_both_outcomes(data: TaskData) -> TaskData:
    """Make a row with a share of successes into a success and a failure, weighted accordingly."""
    if np.isin(data.y, (-1, 1)).all():
        return data
    rows = data.take(np.arange(data.n_rows).repeat(2))
    signs = np.tile([-1.0, 1.0], data.n_rows)
    return replace(rows, y=signs, weights=rows.weights * (1 + signs * rows.y) / 2)


def _matrix_signs(Y: NDArray[Any]) -> tuple[Array, list[Any]]:
    """A multi-label matrix as −1, +1 and NaN, and the two labels that it was written with."""
    numbers = as_numbers(np.where(pd.isna(Y), np.nan, Y), "y", allow_nan=True)
    found = set(np.unique(numbers[~np.isnan(numbers)]).tolist())
    if not (found <= {0, 1} or found <= {-1, 1}):
        raise InputError(
            f"A matrix y must hold 0 and 1, or -1 and 1, not {listing(sorted(found))}."
        )
    labels = np.array([-1 if -1 in found else 0, 1]).astype(Y.dtype)
    return np.sign(numbers - 0.5), labels.tolist()
