"""Turn what users pass into finite float64 arrays, or say why that cannot be done."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from ..errors import InputError
from .duck_types import Nullable

Array: TypeAlias = NDArray[Any]  # Of float64, unless a docstring says that it is a mask.
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Any  # An Array or a SciPy CSR array. SciPy ships no types.
MatrixLike: TypeAlias = ArrayLike | sparse.sparray | sparse.spmatrix
"""What a user may pass as a matrix: nested lists, an array, a DataFrame or any sparse matrix."""


def as_numbers(values: object, what: str, allow_nan: bool = False) -> Array:
    """Convert to a dense float64 array; `what` names the input in an error."""
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan)
    try:
        array = np.asarray(values)
        if array.dtype == object and isinstance(values, Nullable):
            array = np.where(values.isna(), np.nan, array)  # pandas' NA does not convert.
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        array = array.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold real numbers in rows of one length: {error}") from None
    good = ~np.isinf(array) if allow_nan else np.isfinite(array)
    if not good.all():
        place = np.argwhere(~good)[0]
        raise _not_finite(what, array[tuple(place)], place)
    return array


def as_matrix(values: object, what: str) -> Matrix:
    """Convert to a finite matrix. Sparse input stays sparse."""
    if sparse.issparse(values):
        matrix = sparse.csr_array(values, dtype=float)
        if not np.isfinite(matrix.data).all():
            entries = matrix.tocoo()
            first = np.argmin(np.isfinite(entries.data))
            raise _not_finite(what, entries.data[first], [entries.row[first], entries.col[first]])
    else:
        matrix = as_numbers(values, what)
    if matrix.ndim != 2:
        raise InputError(
            f"{what} must be a matrix of rows by columns, not of shape {matrix.shape}."
        )
    return matrix


def as_vector(values: object, what: str, n_rows: int) -> Array:
    """Convert to one finite number for each row."""
    vector = as_numbers(values, what)
    if vector.shape not in {(n_rows,), (n_rows, 1)}:
        raise InputError(f"{what} has shape {vector.shape}, but X has {n_rows} rows.")
    return vector.ravel()


def varies(sd: Array | float, mean: Array | float) -> Mask:
    """Whether a standard deviation is more than the rounding error of the mean."""
    return sd > 1e-12 * np.abs(mean)


def _not_finite(what: str, value: float, place: Iterable[int]) -> InputError:
    where = ", ".join(f"{axis} {at}" for axis, at in zip(("row", "column"), place, strict=False))
    return InputError(f"{what} holds {'NaN' if np.isnan(value) else 'inf'} at {where}.")


def dense(matrix: Matrix) -> Array:
    """The matrix as a NumPy array."""
    return matrix.toarray() if sparse.issparse(matrix) else matrix
