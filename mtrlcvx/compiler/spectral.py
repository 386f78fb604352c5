"""Functions of a matrix's eigenvalues or singular values.

For a symmetric function g of a vector, the prox of X ↦ g(σ(X)) at U diag(σ) Vᵀ is
U diag(prox of g at σ) Vᵀ. The same holds for the eigenvalues of a symmetric matrix.

References
----------
Lewis (1995), The convex analysis of unitarily invariant matrix functions.
Parikh and Boyd (2014), Proximal algorithms, section 6.7.
"""

import numpy as np
from scipy.linalg import lapack

from ..data import Array
from ..terms.proxes import l1_ball_threshold
from ..terms.spectral import scale_singular_values, soft_threshold_factors
from .cones import Semidefinite
from .functions import Diagonalised, Function
from .separable import Absolute, Separable


class Spectral(Function):
    """A function of a matrix, whose prox acts on the values of its `diagonalised` form."""

    entrywise = False

    def prox(self, v: Array, step: Array) -> Array:
        function, values, rebuild = self.diagonalised(v)
        return rebuild(function.prox(values, step[: len(values)]))


class OfEigenvalues(Spectral):
    """A function of positive numbers, summed over the eigenvalues of a packed symmetric matrix."""

    def __init__(self, function: Separable, size: int) -> None:
        self.function, self._cone = function, Semidefinite(size)
        self.packing = self._cone.packing

    @property
    def domain(self) -> Semidefinite:
        return self._cone

    def value(self, u: Array) -> float:
        return self.function.value(np.linalg.eigvalsh(self.packing.unpack(u)).clip(1e-300))

    def diagonalised(self, v: Array) -> Diagonalised:
        values, vectors, _ = lapack.dsyevd(self.packing.unpack(v))
        return Diagonalised(
            self.function, values, lambda u: self.packing.pack(vectors * u @ vectors.T)
        )


class OfSingularValues(Spectral):
    """A norm of the singular values, of a matrix that is given column after column."""

    def __init__(self, norm: Function, n_columns: int) -> None:
        self.norm, self.n_columns = norm, n_columns

    def radius(self, level: float) -> Array | float:
        return self.norm.radius(level)  # No entry is above the largest singular value.

    def value(self, u: Array) -> float:
        return self.norm.value(np.linalg.svdvals(u.reshape(self.n_columns, -1)))

    def diagonalised(self, v: Array) -> Diagonalised:
        left, values, right = np.linalg.svd(v.reshape(self.n_columns, -1), full_matrices=False)
        return Diagonalised(self.norm, values, lambda u: (left * u @ right).ravel())


class NuclearNorm(OfSingularValues):
    """weight · Σ σᵢ. Its prox soft-thresholds the σᵢ, which needs no whole decomposition."""

    def __init__(self, weight: float, n_columns: int) -> None:
        super().__init__(Absolute(weight), n_columns)
        self.weight = weight

    def prox(self, v: Array, step: Array) -> Array:
        threshold, matrix = self.weight * float(step[0]), v.reshape(self.n_columns, -1)
        return scale_singular_values(matrix, lambda s: soft_threshold_factors(s, threshold)).ravel()


class SpectralNorm(OfSingularValues):
    """weight · max σᵢ."""

    def __init__(self, weight: float, n_columns: int) -> None:
        super().__init__(_Largest(weight), n_columns)


class _Largest(Function):
    """weight · max uᵢ, for u ≥ 0. By Moreau's decomposition, its prox caps the largest entries."""

    def __init__(self, weight: float) -> None:
        self.weight = weight

    def radius(self, level: float) -> float:
        return level / self.weight

    def value(self, u: Array) -> float:
        return self.weight * float(u.max())

    def prox(self, v: Array, step: Array) -> Array:
        return np.minimum(v, l1_ball_threshold(v, self.weight * step[0]))
