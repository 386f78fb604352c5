"""Converting an estimator's X, y and weights to the types of pandas, NumPy and SciPy."""

from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
import pandas as pd
from scipy import sparse

from ..data import Array, ArrayLike
from ..data.arrays import as_vector
from ..errors import InputError, tell

FeatureTable: TypeAlias = pd.DataFrame | sparse.csr_array
"""X after `as_table`. A dense array has become a DataFrame whose columns are positions."""
_Indexed: TypeAlias = pd.DataFrame | pd.Series


@runtime_checkable
class _ArrowStream(Protocol):
    """A table that offers Arrow's C stream interface, such as a reader of record batches."""

    schema: object

    def __arrow_c_stream__(self) -> object: ...


def as_pandas(values: Any) -> Any:
    """Convert another library's data frame or series. Anything else is returned as it is."""
    if values is None or isinstance(values, pd.DataFrame | pd.Series | np.ndarray | list | tuple):
        return values
    import narwhals

    found = narwhals.from_native(values, pass_through=True, allow_series=True)
    if found is values and isinstance(values, _ArrowStream):
        found = narwhals.from_arrow(values, backend="pyarrow")
    if isinstance(found, narwhals.LazyFrame):
        found = found.collect()
    return values if found is values else found.to_pandas()


def as_table(given: object) -> tuple[FeatureTable, bool]:
    """X as a DataFrame or a sparse matrix, and whether its columns came with names.

    It must have two dimensions, and at least one row and one column.
    """
    X = as_pandas(given)
    if not (named := isinstance(X, pd.DataFrame)):
        X = X if sparse.issparse(X) else _as_array(X)
    # The wording is scikit-learn's, which its users and its own checks know.
    if X.ndim != 2:
        raise InputError(
            f"Expected 2D array, got {X.ndim}D array instead. Reshape your data to rows by columns."
        )
    if 0 in X.shape:
        raise InputError(
            f"X has 0 {'feature' if X.shape[0] else 'sample'}(s) (shape={X.shape}) while a "
            "minimum of 1 is required."
        )
    if sparse.issparse(X):
        return sparse.csr_array(X), False
    return (X if named else pd.DataFrame(X, copy=False)), named


def as_weights(weights: ArrayLike | None, n_rows: int) -> Array:
    """A weight of 0 or more for each row. None means 1, and a number stands for all rows."""
    if weights is None:
        return np.ones(n_rows)
    if np.ndim(np.asarray(weights)) == 0:
        weights = np.full(n_rows, weights)
    weights = as_vector(weights, "sample_weight", n_rows)
    if (weights < 0).any():
        raise InputError(f"Row {weights.argmin()} has a negative sample_weight.")
    return weights


def check_paired(X: object, **others: object) -> None:
    """Check that pairing rows by position, as we do, agrees with any pandas indexes.

    The same labels in another order are an error, and different labels give a warning.
    """
    for name, other in others.items():
        if not (isinstance(X, _Indexed) and isinstance(other, _Indexed)):
            continue
        if len(X) != len(other) or X.index.equals(other.index):
            continue
        by_position = f"To pair them by position, pass {name}.to_numpy()."
        if set(X.index) == set(other.index):
            raise InputError(
                f"X and {name} have the same index in different orders. To pair their rows by "
                f"label, pass {name}.loc[X.index]. {by_position}"
            )
        tell(f"X and {name} have different indexes, which are ignored. {by_position}")


def _as_array(X: ArrayLike) -> Array:
    """X as an array, with NaN for masked entries."""
    if isinstance(X, np.ma.MaskedArray):
        return np.ma.filled(X.astype(float), np.nan)
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise InputError(f"The rows of X must have one length: {error}") from None
    # NumPy would turn the numbers in a list that also holds text into strings.
    return np.asarray(X, dtype=object) if array.dtype.kind in "OUS" else array
