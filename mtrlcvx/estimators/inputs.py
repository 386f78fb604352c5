"""Checks on what is passed to `fit` and `predict`."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array, check_random_state

from ..data import Array, Indices
from ..data.arrays import as_vector
from ..data.tasks import plain
from ..errors import InputError
from .columns import place, tell

MANY_ROWS = 20  # A mean weight above this is more likely a population than a count of repeats.


class Labels(NamedTuple):
    """The distinct task names in order of appearance, and each row's position among them.

    `declared` is the categories of a column that has them.
    """

    names: list[Hashable]
    codes: Indices
    declared: Sequence[Hashable] = ()


@contextmanager
def as_input_error() -> Iterator[None]:
    """Keep the wording of scikit-learn's checks, which its users and its own tests know."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None


def as_table(X: Any) -> Any:
    """A DataFrame or a sparse matrix, with at least one row."""
    if isinstance(X, pd.DataFrame):
        if X.empty:
            raise InputError(f"X has {X.shape[0]} rows and {X.shape[1]} columns.")
        return X
    with as_input_error():
        if not sparse.issparse(X) and np.asarray(X).dtype.kind in "OUS":
            X = np.asarray(X, dtype=object)  # Numbers stay numbers beside text.
        if isinstance(X, np.ma.MaskedArray):
            X = np.ma.filled(X.astype(float), np.nan)
        X = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
    return X if sparse.issparse(X) else pd.DataFrame(X, copy=False)


def as_weights(weights: Any, n_rows: int) -> Array:
    if weights is None:
        return np.ones(n_rows)
    if np.ndim(np.asarray(weights)) == 0:
        weights = np.full(n_rows, weights)
    weights = as_vector(weights, "sample_weight", n_rows)
    if (weights < 0).any():
        raise InputError(f"Row {weights.argmin()} has a negative sample_weight.")
    return weights


def doubts_about(weights: Array) -> list[str]:
    """Warn of weights that the default model may be wrong to take as counts."""
    if (weights % 1).any() or weights.mean() <= MANY_ROWS:
        return []
    message = (
        "The weights are whole numbers, so each counts as that many rows. If they are not counts, "
        "divide them by their mean, or the tasks will share too little."
    )
    return [tell(message)]


def as_seed(random_state: Any) -> int:
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    with as_input_error():
        return check_random_state(random_state).randint(2**31)


def as_labels(values: pd.Series) -> Labels:
    codes, distinct = pd.factorize(values)
    if (codes < 0).any():
        raise InputError(f"{place(values, codes < 0)}, so it has no task.")
    names = plain(list(distinct))
    for position, name in enumerate(names):
        if isinstance(name, float):
            if not name.is_integer():
                raise InputError(
                    f"{place(values, codes == position)}, but a task is a name or a whole number. "
                    "Is this the task column, and did it pass any scaler unchanged?"
                )
            names[position] = int(name)
    return Labels(names, codes, plain(getattr(values.dtype, "categories", ())))
