"""The cost that ties Ω to V, lifted to the cone Z = [[KΩ, Vᵀ], [V, T]] ⪰ 0.

By the Schur complement, (λ₂K/2) tr T is then at least (λ₂/2) tr(VΩ⁻¹Vᵀ). The projection onto the
cone is cheap in the norm ‖DZD‖ for any diagonal D, and the choice of D sets the splitting's ρ:
that of entry (i, j) is Dᵢ²Dⱼ².

W holds the coefficients, of d features by K tasks, and Ω is the K × K covariance of the tasks.
V is the component of W whose covariance is Ω, T is an auxiliary matrix, and λ₂ the cost's weight.
ρ is ADMM's penalty parameter. A `Movement` says how far entries and their multipliers have changed.

References
----------
Boyd and Vandenberghe (2004), Convex Optimization, sections 3.1.7 and A.5.5.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Self

import numpy as np

from ...compiler.packing import packing
from ...compiler.positive_part import PositivePart
from ...data import Array, Indices
from ...models.omega import Omega
from ..douglas_rachford import Movement

ROW_DAMPING, ROW_LIMIT = 0.36, 2.0
"""How closely one entry of D follows the movement in its row of Z, and the largest factor at once.
More adapts sooner to Ω's variances, and oscillates."""
STREAK, MAX_SPEEDUP = 3, 3
"""After `STREAK` changes in one direction, the changes to a block of D begin to grow, up to the
power `MAX_SPEEDUP` of the usual factor. A larger power corrects a poor start sooner, and may
overshoot."""


class SchurCone:
    """The cone in the metric of one D. Ω and T are packed vectors, and V is W's columns in turn.

    Attributes
    ----------
    scales : array
        The squares of D's entries: those for the rows of Ω, and then those for the rows of T.
    null : array
        Columns N for which the constraints imply ΩN = 0, and so VN = 0. Z is kept on that `face`.
    streaks : pair of numbers
        For each block of D, how often in a row it has risen, or minus how often it has fallen.
    """

    def __init__(
        self, omega: Omega, null: Array, scales: Array, streaks: Sequence[float] = (0, 0)
    ) -> None:
        self.omega, self.size, self.scales, self.streaks = omega, omega.size, scales, streaks
        self.packed, self.rest = packing(self.size), packing(len(scales) - self.size)
        self.positive_part = PositivePart()
        on_omega, on_rest = np.split(scales, [self.size])
        self.null, self._scaled_null = null, np.linalg.qr(null / np.sqrt(on_omega)[:, None])[0]
        self.rhos = (
            on_omega[self.packed.first] * on_omega[self.packed.second],
            omega.oriented(2 * np.outer(on_rest, on_omega)).T.ravel(),  # V stands in Z twice.
            on_rest[self.rest.first] * on_rest[self.rest.second],
        )
        self._places, self._entries = _layout(self.size, self.rest.size, omega.over_features)
        # The factor from each entry of the three vectors to its entry of DZD.
        twice = self.packed.weights**2, 2, self.rest.weights**2
        self._factors = np.concatenate(
            [np.sqrt(rho / n) for rho, n in zip(self.rhos, twice, strict=True)]
        )

    @classmethod
    def starting_at(cls, omega: Omega, null: Array, V: Array) -> Self:
        """With a D that matches Z's eigenvalues, near K/rank, to its multiplier's, λ₂‖V‖_*²/2K."""
        scale = float(np.linalg.norm(V, "nuc")) / omega.size
        on_omega = float(np.sqrt(omega.weight * min(V.shape) / 2) * scale)
        scales = np.repeat([on_omega, on_omega / scale**2], omega.oriented(V).shape[::-1])
        return cls(omega, null, scales)

    def best_for(self, V: Array) -> tuple[Array, Array]:
        """The KΩ and the T that would be best for V without any terms on Ω."""
        left, values, right = np.linalg.svd(self.omega.oriented(V), full_matrices=False)
        scale = values.sum() / self.size
        omega, T = right.T * (values / scale) @ right, left * (values * scale) @ left.T
        return self.packed.pack(omega), self.rest.pack(T)

    def project(self, omega: Array, V: Array, T: Array) -> list[Array]:
        """Onto the cone: D⁻¹(DZD)₊D⁻¹, where (·)₊ sets negative eigenvalues to 0."""
        Z = (np.concatenate([omega, V, T]) * self._factors).take(self._places)
        if (Q := self._scaled_null).size:
            Z[: self.size] -= Q @ (Q.T @ Z[: self.size])
            Z[:, : self.size] -= (Z[:, : self.size] @ Q) @ Q.T
        projected = self.positive_part(Z).take(self._entries) / self._factors
        return np.split(projected, [len(omega), len(omega) + len(V)])

    def scaled(self, factor: float) -> Self:
        """The cone with every ρ multiplied by a factor."""
        return type(self)(self.omega, self.null, self.scales * np.sqrt(factor), self.streaks)

    def cost(self, T: Array) -> float:
        """(λ₂K/2) tr T."""
        return self.omega.weight * self.size / 2 * float(self.rest.identity @ T)

    def cost_prox(self, T: Array) -> Array:
        """The prox of (λ₂K/2) tr T."""
        return T - self.omega.weight * self.size / 2 * self.rest.identity / self.rhos[2]

    def balanced(self, omega: Movement, V: Movement, T: Movement, *, by_task: bool) -> Self:
        """The cone with each entry of D changed to balance the movement in its row of Z.

        Unless `by_task`, the entries that belong to tasks stay equal.
        """
        primal, dual = (
            np.concatenate([a / self.packed.weights**2, b / 2, c / self.rest.weights**2])
            .take(self._places)
            .sum(axis=1)
            for a, b, c in zip(omega, V, T, strict=True)
        )
        scales, streaks = self.scales.copy(), []
        sides = slice(self.size), slice(self.size, None)
        features = self.omega.over_features, not self.omega.over_features
        for side, are_features, streak in zip(sides, features, self.streaks, strict=True):
            movement = Movement(primal[side], dual[side])
            direction = np.sign(movement.ratio() - 1)
            streaks.append(streak * (streak * direction > 0) + direction)
            scales[side] *= movement.ratio() ** (
                np.clip(abs(streaks[-1]) - STREAK, 1, MAX_SPEEDUP) / 2
            )
            if by_task or are_features:
                scales[side] *= movement.relative_ratios(ROW_DAMPING, ROW_LIMIT)
        return type(self)(self.omega, self.null, scales, streaks)


@lru_cache(maxsize=2)
def _layout(size: int, rest: int, over_features: bool) -> tuple[Indices, Indices]:
    """Where each entry of Z lies in the vectors of Ω, V and T in turn, and the reverse."""
    first, last = packing(size), packing(rest)
    V = first.length + np.arange(size * rest).reshape(
        rest, size, order="C" if over_features else "F"
    )
    places = np.block([[first.place, V.T], [V, first.length + V.size + last.place]])
    entries = np.empty(first.length + V.size + last.length, dtype=np.intp)
    entries[places.ravel()] = np.arange(places.size)
    return places, entries
