"""Functions of a matrix's eigenvalues or singular values."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from ..data import Array
from ..terms.spectral import scale_singular_values, singular_values, soft_threshold_factors
from .cones import Semidefinite
from .functions import Absolute, Function, Separable


class OfEigenvalues(Function):
    """A function of positive numbers, summed over the eigenvalues of a packed matrix."""

    entrywise = False

    def __init__(self, function: Separable, size: int) -> None:
        self.function = function
        self.domain = cone = Semidefinite(size)
        self.packing = cone.packing

    def value(self, u: Array) -> float:
        return self.function.value(np.linalg.eigvalsh(self.packing.unpack(u)).clip(1e-300))

    def prox(self, v: Array, step: Array) -> Array:
        function, values, rebuild = self.diagonalised(v)
        return rebuild(function.prox(values, step[: len(values)]))

    def diagonalised(self, v: Array) -> tuple[Function, Array, Callable[[Array], Array]]:
        values, vectors, _ = lapack.dsyevd(self.packing.unpack(v))
        return self.function, values, lambda u: self.packing.pack(vectors * u @ vectors.T)


class SingularValueSum(Function):
    """weight times the sum of the singular values, of a matrix with this many columns."""

    entrywise = False

    def __init__(self, weight: float, n_columns: int) -> None:
        self.weight, self.n_columns = weight, n_columns

    def radius(self, budget: float) -> float:
        return budget / self.weight

    def value(self, u: Array) -> float:
        return self.weight * float(singular_values(u.reshape(self.n_columns, -1)).sum())

    def prox(self, v: Array, step: Array) -> Array:
        threshold, matrix = self.weight * float(step[0]), v.reshape(self.n_columns, -1)
        return scale_singular_values(matrix, lambda s: soft_threshold_factors(s, threshold)).ravel()

    def diagonalised(self, v: Array) -> tuple[Function, Array, Callable[[Array], Array]]:
        left, values, right = np.linalg.svd(v.reshape(self.n_columns, -1), full_matrices=False)
        return Absolute(self.weight), values, lambda u: (left * u @ right).ravel()
