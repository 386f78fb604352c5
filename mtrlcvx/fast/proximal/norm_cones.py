"""A sum of norms Σ weightᵢ ‖vᵢ‖ as cones, for a primal–dual interior-point method.

Each row v of a matrix V has a variable t ≥ ‖v‖. That is a *slack* s in a cone, with a multiplier z
in the same cone, and the norm's subgradient u is linear in z. Newton's method for s ∘ z = μ gives

    z + Δz = q − H Δs,    q = μ s⁻¹,

for a scaling matrix H. Stationarity in t then eliminates Δt, which leaves, for each row,

    u + Δu = u₀ + (diag(h) − eeᵀ) Δv.

So in a Newton step the whole sum acts as a quadratic in V, with a diagonal Hessian less rank one.

References
----------
Mehrotra (1992), On the implementation of a primal-dual interior point method.
Nesterov and Todd (1997), Self-scaled barriers and interior-point methods for convex programming.
Alizadeh and Goldfarb (2003), Second-order cone programming.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ...data import Array


class Direction(NamedTuple):
    """Δs and Δz."""

    slacks: Array
    multipliers: Array


@dataclass(frozen=True)
class NormCones(ABC):
    """A strictly interior s and z for every row.

    Attributes
    ----------
    weights, sizes : columns
        Each row's factor in the sum, and the typical size of its norm. μ is in that unit.
    """

    weights: Array
    sizes: Array
    slacks: Array
    multipliers: Array

    @classmethod
    @abstractmethod
    def around(cls, V: Array, weights: Array, sizes: Array) -> Self:
        """A well-centred start at V, with the subgradient 0."""

    @property
    @abstractmethod
    def subgradient(self) -> Array:
        """u, without the weights."""

    @property
    @abstractmethod
    def hessian(self) -> tuple[Array, Array | None]:
        """h and e, with the weights. e is None if it is 0."""

    @abstractmethod
    def aim(self, mu: float, predictor: Direction | None) -> Array:
        """q, with any second-order correction for the step that μ = 0 gave."""

    @abstractmethod
    def gradient(self, aim: Array) -> Array:
        """u₀, with the weights."""

    @abstractmethod
    def direction(self, aim: Array, change: Array) -> Direction:
        """The step that goes with this ΔV."""

    @abstractmethod
    def crowding(self, x: Array, change: Array) -> float:
        """1 over the longest step from x along `change` that stays in the cones."""

    @property
    def gap(self) -> float:
        """Σ weight · ⟨s, z⟩, which is this sum's part of the duality gap."""
        return float(np.sum(self.weights * self.slacks * self.multipliers))

    def moved(self, direction: Direction, primal: float, dual: float) -> Self:
        return replace(
            self,
            slacks=self.slacks + primal * direction.slacks,
            multipliers=self.multipliers + dual * direction.multipliers,
        )


class MaximumNorms(NormCones):
    """‖v‖ = max |vⱼ|, which for a single column is |v|. s stacks t − v and t + v, and H is z/s."""

    @classmethod
    def around(cls, V: Array, weights: Array, sizes: Array) -> Self:
        t = np.abs(V).max(axis=1, keepdims=True) + sizes
        slacks = np.array([t - V, t + V])
        return cls(weights, sizes, slacks, np.full(slacks.shape, 0.5 / V.shape[1]))

    @property
    def subgradient(self) -> Array:
        return self.multipliers[0] - self.multipliers[1]

    @property
    def hessian(self) -> tuple[Array, Array | None]:
        (above, below), skew, total = self._scaling
        if above.shape[1] == 1:  # h − e², without cancellation.
            return 4 * self.weights * above * below / total, None
        return self.weights * (above + below), skew * np.sqrt(self.weights / total)

    def aim(self, mu: float, predictor: Direction | None) -> Array:
        product = 0.0 if predictor is None else predictor.slacks * predictor.multipliers
        return (mu / (2 * self.slacks.shape[2]) * self.sizes - product) / self.slacks

    def gradient(self, aim: Array) -> Array:
        _, skew, total = self._scaling
        return self.weights * (aim[0] - aim[1] - skew * (_totals(aim[0] + aim[1]) - 1) / total)

    def direction(self, aim: Array, change: Array) -> Direction:
        ratios, skew, total = self._scaling
        rise = (_totals(aim[0] + aim[1] + skew * change) - 1) / total
        slacks = np.array([rise - change, rise + change])
        return Direction(slacks, aim - self.multipliers - ratios * slacks)

    def crowding(self, x: Array, change: Array) -> float:
        return -float((change / x).min(initial=0))

    @cached_property
    def _scaling(self) -> tuple[Array, Array, Array]:
        """z/s, the difference of its two halves, and its total in each row."""
        ratios = self.multipliers / self.slacks
        return ratios, ratios[0] - ratios[1], _totals(ratios[0] + ratios[1])


class EuclideanNorms(NormCones):
    """s = (t, v) and z = (1, −u) lie in second-order cones, and H is Nesterov and Todd's scaling.

    That is H = κ(2ppᵀ − J), with J = diag(1, −1, …, −1) and pᵀJp = 1.
    """

    @classmethod
    def around(cls, V: Array, weights: Array, sizes: Array) -> Self:
        t = np.linalg.norm(V, axis=1, keepdims=True) + sizes
        return cls(weights, sizes, np.hstack([t, V]), np.hstack([np.ones_like(t), 0 * V]))

    @property
    def subgradient(self) -> Array:
        return -self.multipliers[:, 1:]

    @property
    def hessian(self) -> tuple[Array, Array]:
        kappa, p = self._scaling
        h = self.weights * kappa
        return h * np.ones_like(p[:, 1:]), p[:, 1:] * np.sqrt(2 * h / (2 * p[:, :1] ** 2 - 1))

    def aim(self, mu: float, predictor: Direction | None) -> Array:
        return mu * self.sizes * _reflected(self.slacks) / _lorentz(self.slacks, self.slacks)

    def gradient(self, aim: Array) -> Array:
        change = self.direction(aim, np.zeros_like(aim[:, 1:])).multipliers
        return -self.weights * (self.multipliers + change)[:, 1:]

    def direction(self, aim: Array, change: Array) -> Direction:
        kappa, p = self._scaling
        rise = (aim[:, :1] - 1) / kappa - 2 * p[:, :1] * _totals(p[:, 1:] * change)
        slacks = np.hstack([rise / (2 * p[:, :1] ** 2 - 1), change])
        scaled = kappa * (2 * p * _totals(p * slacks) - _reflected(slacks))
        return Direction(slacks, aim - self.multipliers - scaled)

    def crowding(self, x: Array, change: Array) -> float:
        # The larger root c of (cx + change)ᵀ J (cx + change) = 0.
        a, b, c = _lorentz(x, x), _lorentz(x, change), _lorentz(change, change)
        return float(((np.sqrt(np.maximum(b * b - a * c, 0)) - b) / a).max(initial=0))

    @cached_property
    def _scaling(self) -> tuple[Array, Array]:
        """κ and p."""
        of_s, of_z = (np.sqrt(_lorentz(x, x)) for x in (self.slacks, self.multipliers))
        s, z = self.slacks / of_s, self.multipliers / of_z
        return of_z / of_s, (z + _reflected(s)) / np.sqrt(2 + 2 * _totals(s * z))


def _totals(V: Array) -> Array:
    """The sum of each row, as a column."""
    return V if V.shape[1] == 1 else V.sum(axis=1, keepdims=True)


def _reflected(x: Array) -> Array:
    """Jx for each row."""
    return np.hstack([x[:, :1], -x[:, 1:]])


def _lorentz(x: Array, y: Array) -> Array:
    """xᵀJy for each row."""
    return _totals(x * _reflected(y))
