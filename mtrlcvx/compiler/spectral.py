"""Functions of a matrix's eigenvalues or singular values."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from ..data import Array
from ..terms.proxes import l1_ball_threshold
from ..terms.spectral import scale_singular_values, soft_threshold_factors
from .cones import Semidefinite
from .functions import Function
from .separable import Absolute, Separable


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


class Largest(Function):
    """weight times the largest of numbers that are at least 0 and come in falling order."""

    def __init__(self, weight: float) -> None:
        self.weight = weight

    def value(self, u: Array) -> float:
        return self.weight * float(u[0])

    def prox(self, v: Array, step: Array) -> Array:
        return np.minimum(v, l1_ball_threshold(v, self.weight * step[0]))


class OfSingularValues(Function):
    """A weighted norm of the singular values, of a matrix with this many columns."""

    entrywise = False

    def __init__(self, norm: type[Absolute | Largest], weight: float, n_columns: int) -> None:
        self.function, self.weight, self.n_columns = norm(weight), weight, n_columns

    def radius(self, budget: float) -> float:
        return budget / self.weight

    def value(self, u: Array) -> float:
        return self.function.value(np.linalg.svdvals(u.reshape(self.n_columns, -1)))

    def prox(self, v: Array, step: Array) -> Array:
        function, values, rebuild = self.diagonalised(v)
        return rebuild(function.prox(values, step[: len(values)]))

    def diagonalised(self, v: Array) -> tuple[Function, Array, Callable[[Array], Array]]:
        left, values, right = np.linalg.svd(v.reshape(self.n_columns, -1), full_matrices=False)
        return self.function, values, lambda u: (left * u @ right).ravel()


class SingularValueSum(OfSingularValues):
    """The nuclear norm, whose prox needs no whole decomposition."""

    def __init__(self, weight: float, n_columns: int) -> None:
        super().__init__(Absolute, weight, n_columns)

    def prox(self, v: Array, step: Array) -> Array:
        threshold, matrix = self.weight * float(step[0]), v.reshape(self.n_columns, -1)
        return scale_singular_values(matrix, lambda s: soft_threshold_factors(s, threshold)).ravel()
