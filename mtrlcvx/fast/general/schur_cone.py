"""The cost that ties Ω to V, lifted to the cone Z = [[KΩ, Vᵀ], [V, T]] ⪰ 0.

By the Schur complement, (λ₂K/2) tr T is then at least (λ₂/2) tr(VΩ⁻¹Vᵀ). The projection onto the
cone is cheap in the norm ‖DZD‖ for any diagonal D, and the choice of D sets the splitting's steps.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np

from ...compiler.packing import packing
from ...compiler.positive_part import PositivePart
from ...data import Array
from ...models.omega import Omega
from .nodes import Movement

OWN_SHARE, OWN_CHANGE = 0.18, 2.0
"""The power of its own ratio of movements that one row of Z follows, and the most at once."""
STEADY, HASTE = 3, 3
"""After this many changes the same way, a side's further ones grow, to at most this many times."""


class SchurCone:
    """Ω and T are packed vectors here. V is a matrix, the right way round for W.

    Attributes
    ----------
    scales : array
        The squares of D's entries: those for the rows of Ω, and then those for the rows of T.
    streaks : pair of numbers
        For each side, how often in a row its scales have risen, or minus how often fallen.
    """

    def __init__(self, omega: Omega, scales: Array, streaks: Sequence[float] = (0, 0)) -> None:
        self.omega, self.size, self.scales, self.streaks = omega, omega.size, scales, streaks
        self.packed, self.rest = packing(self.size), packing(len(scales) - self.size)
        self.weights, self.positive_part = np.sqrt(np.outer(scales, scales)), PositivePart()
        on_omega, on_rest = np.split(scales, [self.size])
        self.rhos = (
            on_omega[self.packed.first] * on_omega[self.packed.second],
            omega.oriented(2 * np.outer(on_rest, on_omega)).T.ravel(),  # V stands in Z twice.
            on_rest[self.rest.first] * on_rest[self.rest.second],
        )

    @classmethod
    def starting_at(cls, omega: Omega, V: Array) -> Self:
        """Z's eigenvalues are near K/rank, and its multiplier's near λ₂‖V‖_*²/2K."""
        scale = float(np.linalg.norm(V, "nuc")) / omega.size
        on_omega = float(np.sqrt(omega.weight * min(V.shape) / 2) * scale)
        return cls(omega, np.repeat([on_omega, on_omega / scale**2], omega.oriented(V).shape[::-1]))

    def best_for(self, V: Array) -> tuple[Array, Array]:
        """The KΩ and the T that would be best for V without any terms on Ω."""
        left, values, right = np.linalg.svd(self.omega.oriented(V), full_matrices=False)
        scale = values.sum() / self.size
        omega, T = right.T * (values / scale) @ right, left * (values * scale) @ left.T
        return self.packed.pack(omega), self.rest.pack(T)

    def project(self, omega: Array, V: Array, T: Array) -> tuple[Array, Array, Array]:
        size = self.size
        Z = self.positive_part(self._assembled(omega, V, T) * self.weights) / self.weights
        return (
            self.packed.pack(Z[:size, :size]),
            self.omega.oriented(Z[size:, :size]),
            self.rest.pack(Z[size:, size:]),
        )

    def cost_prox(self, T: Array) -> Array:
        return T - self.omega.weight * self.size / 2 * self.rest.identity / self.rhos[2]

    def adapted(self, omega: Movement, V: Movement, T: Movement, *, by_task: bool) -> Self:
        """Each entry of D follows the movement in its row of Z. The tasks' may have to agree."""
        shape = self.omega.oriented(np.empty((self.rest.size, self.size))).shape[::-1]
        primal, dual = (
            self._assembled(
                a / self.packed.weights, b.reshape(shape).T / 2, c / self.rest.weights
            ).sum(axis=1)
            for a, b, c in zip(omega, V, T, strict=True)
        )
        scales, streaks = self.scales.copy(), []
        sides = slice(self.size), slice(self.size, None)
        features = self.omega.over_features, not self.omega.over_features
        for side, are_features, streak in zip(sides, features, self.streaks, strict=True):
            movement = Movement(primal[side], dual[side])
            way = np.sign(movement.ratio() - 1)
            streaks.append(streak * (streak * way > 0) + way)
            scales[side] *= movement.ratio() ** (np.clip(abs(streaks[-1]) - STEADY, 1, HASTE) / 2)
            if by_task or are_features:
                scales[side] *= movement.contrasts(OWN_SHARE, OWN_CHANGE)
        return type(self)(self.omega, scales, streaks)

    def _assembled(self, omega: Array, V: Array, T: Array) -> Array:
        size = self.size
        Z = np.empty((len(self.scales),) * 2)
        Z[:size, :size], Z[size:, size:] = self.packed.unpack(omega), self.rest.unpack(T)
        Z[size:, :size] = self.omega.oriented(V)
        Z[:size, size:] = Z[size:, :size].T
        return Z
