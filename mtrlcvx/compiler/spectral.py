"""Functions of a symmetric matrix's eigenvalues. Those of singular values are among the `norms`.

For a function g of a vector that ignores the order of its entries, the prox of X ↦ g(λ(X)) at
U diag(λ) Uᵀ is U diag(prox of g at λ) Uᵀ.

References
----------
Lewis (1996), Convex analysis on the Hermitian matrices.
Parikh and Boyd (2014), Proximal algorithms, section 6.7.
"""

import numpy as np
from scipy.linalg import lapack

from ..data import Array
from .cones import Semidefinite
from .functions import Diagonalised, DualDomain, Dualizable, Function
from .separable import NegativeLog


class OfEigenvalues(Function):
    """A function of the eigenvalues λ of a symmetric matrix, which is a vector (see `packing`).

    It is finite either for all λ, or only within λ ≥ 0.
    """

    entrywise = False

    def __init__(self, function: Function, size: int) -> None:
        self.function, self._cone = function, Semidefinite(size)
        self.packing = self._cone.packing

    @property
    def domain(self) -> Semidefinite | None:
        return self._cone if self.function.domain else None

    def value(self, u: Array) -> float:
        values = np.linalg.eigvalsh(self.packing.unpack(u))
        return self.function.value(values.clip(1e-300) if self.domain else values)

    def prox(self, v: Array, step: Array) -> Array:
        function, values, rebuild = self.diagonalised(v)
        return rebuild(function.prox(values, step[: len(values)]))

    def diagonalised(self, v: Array) -> Diagonalised:
        values, vectors, _ = lapack.dsyevd(self.packing.unpack(v))
        return Diagonalised(
            self.function, values, lambda u: self.packing.pack(vectors * u @ vectors.T)
        )


class NegativeLogDet(OfEigenvalues, Dualizable):
    """−weight · log det X. Its conjugate is that of −log, on the eigenvalues of a Y ≺ 0."""

    function: NegativeLog

    def conjugate(self, y: Array) -> float:
        return self.function.conjugate(np.linalg.eigvalsh(self.packing.unpack(y)))

    def dual_domain(self, size: int) -> DualDomain:
        return self._cone.dual_domain(size)
