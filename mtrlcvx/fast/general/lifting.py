"""The cost that ties Ω to V, lifted to the cone Z = [[KΩ, Vᵀ], [V, T]] ⪰ 0.

By the Schur complement, (λ₂K/2) tr T is then at least (λ₂/2) tr(VΩ⁻¹Vᵀ). The projection onto the
cone is cheap in the norm ‖DZD‖ for any diagonal D, and the choice of D sets the splitting's steps.
"""

from typing import Self

import numpy as np

from ...compiler.packing import packing
from ...compiler.positive_part import PositivePart
from ...data import Array
from ...models.omega import Omega
from .nodes import Movement


class Lifting:
    """Ω and T are packed vectors here. V is a matrix, the right way round for W.

    Attributes
    ----------
    on_omega, on_rest : float
        The squares of D's entries, for the rows of Ω and for those of T.
    """

    def __init__(self, omega: Omega, n_rest: int, on_omega: float, on_rest: float) -> None:
        self.omega, self.size, self.on_omega, self.on_rest = omega, omega.size, on_omega, on_rest
        self.packed, self.rest = packing(self.size), packing(n_rest)
        self.positive_part = PositivePart()

    @classmethod
    def starting_at(cls, omega: Omega, V: Array) -> Self:
        """Z's eigenvalues are near K/rank, and its multiplier's near λ₂‖V‖_*²/2K."""
        scale = float(np.linalg.norm(V, "nuc")) / omega.size
        on_omega = float(np.sqrt(omega.weight * min(V.shape) / 2) * scale)
        return cls(omega, len(omega.oriented(V)), on_omega, on_omega / scale**2)

    def best_for(self, V: Array) -> tuple[Array, Array]:
        """The KΩ and the T that would be best for V without any terms on Ω."""
        left, values, right = np.linalg.svd(self.omega.oriented(V), full_matrices=False)
        scale = values.sum() / self.size
        omega, T = right.T * (values / scale) @ right, left * (values * scale) @ left.T
        return self.packed.pack(omega), self.rest.pack(T)

    @property
    def rhos(self) -> tuple[float, float, float]:
        """ρ for the entries of Ω, of V and of T. V stands in Z twice."""
        return self.on_omega**2, 2 * self.on_omega * self.on_rest, self.on_rest**2

    def project(self, omega: Array, V: Array, T: Array) -> tuple[Array, Array, Array]:
        size, ratio = self.size, self.on_rest / self.on_omega
        Z = np.empty((size + self.rest.size,) * 2)
        Z[:size, :size] = self.packed.unpack(omega)
        Z[size:, :size] = np.sqrt(ratio) * self.omega.oriented(V)
        Z[:size, size:] = Z[size:, :size].T
        Z[size:, size:] = ratio * self.rest.unpack(T)
        Z = self.positive_part(Z)
        V = self.omega.oriented(Z[size:, :size]) / np.sqrt(ratio)
        return self.packed.pack(Z[:size, :size]), V, self.rest.pack(Z[size:, size:]) / ratio

    def cost_prox(self, T: Array) -> Array:
        return T - self.omega.weight * self.size / 2 / self.on_rest**2 * self.rest.identity

    def adapted(self, omega: Movement, V: Movement, T: Movement) -> Self:
        """Each side of D follows the movement in its rows of Z."""
        half = Movement(V.primal.sum(keepdims=True) / 2, V.dual.sum(keepdims=True) / 2)
        on_omega, on_rest = (
            Movement(side.primal.sum() + half.primal, side.dual.sum() + half.dual).ratio()
            for side in (omega, T)
        )
        scales = self.on_omega * np.sqrt(on_omega), self.on_rest * np.sqrt(on_rest)
        return type(self)(self.omega, self.rest.size, *scales)
