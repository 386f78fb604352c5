"""A sum of norms Σ weightᵢ ‖vᵢ‖ as cones, with their own variables out of the Newton system.

Each column v of a matrix V has a variable t ≥ ‖v‖. That is a slack s = ta + Bv in a cone, for a
fixed vector a and matrix B. Its multiplier z has aᵀz = 1, and u = −Bᵀz is the norm's subgradient.
A step of `numerics.predictor_corrector` has z + Δz = aim − T²Δs. So aᵀ(z + Δz) = 1 gives Δt, and

    u + Δu = u₀ + (diag(h) − eeᵀ) Δv.

In a Newton step the whole sum thus acts as a quadratic in V, with a diagonal Hessian less rank one
for each column.

References
----------
Andersen, Christiansen, Conn and Overton (2000), An efficient primal-dual interior-point method for
minimizing a sum of Euclidean norms.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ...data import Array
from ..numerics.cone_algebra import RunScaling


@dataclass(frozen=True)
class Epigraphs(ABC):
    """The cones of the norms of a `length` × `len(weights)` matrix's columns. They are one run.

    Attributes
    ----------
    weights, sizes : arrays
        Each column's factor in the sum, and the typical size of its norm. μ is in that unit.
    """

    length: int
    weights: Array
    sizes: Array

    @abstractmethod
    def run(self) -> tuple[tuple[int, int], Array, Array]:
        """The shape, weights and sizes that `Cones` takes."""

    @abstractmethod
    def around(self, V: Array) -> tuple[Array, Array]:
        """A well-centred s and z at V, with the subgradient 0."""

    @abstractmethod
    def slacks(self, t: Array, V: Array) -> Array:
        """ta + BV"""

    @abstractmethod
    def adjoint(self, z: Array) -> tuple[Array, Array]:
        """aᵀz and −Bᵀz."""

    @abstractmethod
    def hessian(self, diagonal: Array, total: Array, skew: Array) -> tuple[Array, Array | None]:
        """h and e, with the weights, from the scaling's diagonal and the `adjoint` of T²a.

        e is None if it is 0.
        """


class MaximumNorms(Epigraphs):
    """‖v‖ = max |vⱼ|, which for a single row is |v|. s stacks t − v and t + v."""

    def run(self) -> tuple[tuple[int, int], Array, Array]:
        n = 2 * self.length
        return (1, n * len(self.sizes)), np.tile(self.weights, n), np.tile(self.sizes / n, n)

    def around(self, V: Array) -> tuple[Array, Array]:
        s = self.slacks(np.abs(V).max(axis=0) + self.sizes, V)
        return s, np.full(s.shape, 0.5 / self.length)

    def slacks(self, t: Array, V: Array) -> Array:
        s = np.empty((2, *V.shape))
        np.subtract(t, V, out=s[0])
        np.add(t, V, out=s[1])
        return s.reshape(1, -1)

    def adjoint(self, z: Array) -> tuple[Array, Array]:
        above, below = z.reshape(2, self.length, -1)
        return _totals(above + below), above - below

    def hessian(self, diagonal: Array, total: Array, skew: Array) -> tuple[Array, Array | None]:
        above, below = diagonal.reshape(2, self.length, -1)
        if self.length == 1:  # h − e², without cancellation.
            return 4 * self.weights * above * below / total, None
        return self.weights * (above + below), skew * np.sqrt(self.weights / total)


class EuclideanNorms(Epigraphs):
    """s = (t, v) and z = (1, −u) lie in second-order cones."""

    def run(self) -> tuple[tuple[int, int], Array, Array]:
        return (self.length + 1, len(self.sizes)), self.weights, self.sizes

    def around(self, V: Array) -> tuple[Array, Array]:
        t = np.linalg.norm(V, axis=0) + self.sizes
        return self.slacks(t, V), self.slacks(np.ones_like(t), 0 * V)

    def slacks(self, t: Array, V: Array) -> Array:
        return np.vstack([t, V])

    def adjoint(self, z: Array) -> tuple[Array, Array]:
        return z[0], -z[1:]

    def hessian(self, diagonal: Array, total: Array, skew: Array) -> tuple[Array, Array]:
        h = self.weights * diagonal
        return np.broadcast_to(h, skew.shape), skew * np.sqrt(h / (total * (total + diagonal)))


class Quadratic:
    """What a sum of norms is in the Newton steps at one scaling. `h` and `e` are its Hessian's."""

    def __init__(self, norms: Epigraphs, scaling: RunScaling) -> None:
        self.norms = norms
        a = norms.slacks(np.ones_like(norms.sizes), np.zeros((norms.length, len(norms.sizes))))
        self._total, self._skew = norms.adjoint(scaling.squared(a))
        self.h, self.e = norms.hessian(scaling.diagonal, self._total, self._skew)

    def at_rest(self, aim: Array) -> tuple[Array, Array]:
        """Δt where ΔV = 0, and u₀ with the weights."""
        height, u = self.norms.adjoint(aim)
        rise = (height - 1) / self._total
        return rise, self.norms.weights * (u - self._skew * rise)

    def slacks(self, rise: Array, change: Array) -> Array:
        """Δs, given Δt where ΔV = 0, and this ΔV."""
        return self.norms.slacks(rise + _totals(self._skew * change) / self._total, change)


def _totals(V: Array) -> Array:
    """The sum of each column."""
    return V[0] if len(V) == 1 else V.sum(axis=0)
