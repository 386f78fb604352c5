"""Checks on the parameters of terms and models."""

import math
from numbers import Integral, Real

import numpy as np

from ..data import Array, as_numbers
from ..errors import InputError

SYMMETRY_TOL, EIGENVALUE_TOL = 1e-6, 1e-7
"""The asymmetry and the negative eigenvalue that count as rounding, relative to the matrix's size.

Larger ones admit matrices that were saved with fewer digits, and hide more mistakes.
"""


def check_number(value: object, name: str, positive: bool = False, signed: bool = False) -> None:
    """Require a finite number, by default one that is not negative."""
    if not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    if not signed and value < 0:
        raise InputError(f"{name} must not be negative, but it is {value}.")
    if positive and value == 0:
        raise InputError(f"{name} must be above 0.")


def check_count(value: object, name: str, most: int, of: str) -> None:
    """Require a whole number from 1 to `most`, the number of `of`."""
    if not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(
            f"{name} must be a whole number from 1 to {most}, the number of {of}, not {value!r}."
        )


def as_symmetric(matrix: object, what: str) -> Array:
    """Require a matrix that is symmetric up to rounding, and return its symmetric part."""
    array = as_numbers(matrix, what)
    size = len(np.atleast_1d(array))
    if array.shape != (size, size):
        raise InputError(
            f"{what} must be {size} × {size}, a row and a column for each task, "
            f"but it has shape {array.shape}."
        )
    asymmetry = np.abs(array - array.T)
    if asymmetry.max() > SYMMETRY_TOL * np.abs(array).max():
        i, j = np.unravel_index(asymmetry.argmax(), array.shape)
        raise InputError(f"{what} is not symmetric: entries ({i}, {j}) and ({j}, {i}) differ.")
    return (array + array.T) / 2


def as_covariance(matrix: object, what: str) -> Array:
    """Require a matrix that is symmetric and, up to rounding, positive semidefinite."""
    array = as_symmetric(matrix, what)
    values = np.linalg.eigvalsh(array)
    if values[0] < -EIGENVALUE_TOL * np.abs(values).max():
        raise InputError(
            f"{what} is not positive semidefinite: it has the eigenvalue {values[0]:.6g}."
        )
    return array
