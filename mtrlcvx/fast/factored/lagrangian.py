"""kMTRL as a smooth function of factors: Ω = RRᵀ/‖R‖², V = URᵀ/‖R‖, and W = V + w₀.

Then tr(VΩ⁻¹Vᵀ) = ‖U‖², nothing is inverted, Ω is a covariance by construction, and the work
follows the rank. The function is not convex, but the certificate shows any direction it misses.
"""

from typing import NamedTuple

import numpy as np

from ...data import Array
from ...models.problem import SHARED, Problem
from ...terms import EqualColumns, SquaredNorm
from ..loss.profiled import ProfiledLoss
from .augmented import Multipliers


class Factors(NamedTuple):
    """U is d × r, R is K × r, and w₀ is empty in a model without a shared component."""

    U: Array
    R: Array
    shared: Array

    def flatten(self) -> Array:
        return np.concatenate([self.U.ravel(), self.R.ravel(), self.shared])

    def like(self, x: Array) -> "Factors":
        """Read a flat vector in the shapes of these factors."""
        a, b = self.U.size, self.U.size + self.R.size
        return Factors(x[:a].reshape(self.U.shape), x[a:b].reshape(self.R.shape), x[b:])

    def aligned(self) -> "Factors":
        """The same point with ‖R‖ = 1 and orthogonal columns in R, the longest first."""
        basis, lengths, rotation = np.linalg.svd(self.R, full_matrices=False)
        return Factors(
            self.U @ rotation.T, basis * (lengths / np.linalg.norm(lengths)), self.shared
        )


class Lagrangian:
    """The objective with the constraints' penalty.

    Attributes
    ----------
    slope : array of d × K
        G, the gradient in V of the loss and the ridge, at the point that was evaluated last.
    level : float
        The multiplier t of tr Ω = 1 there. At the optimum it is the top eigenvalue in `dual`.
    """

    def __init__(self, problem: Problem, fit: ProfiledLoss, multipliers: Multipliers) -> None:
        assert problem.omega is not None
        self.spread, self.fit, self.multipliers = problem.spread, fit, multipliers
        self.lambda2 = problem.omega.weight
        self.barrier = self.lambda2 * problem.omega.epsilon / 2
        self.level = 0.0
        self.lambda1 = ridge_on_related(problem)
        common = problem.components.get(SHARED, [])
        self.common = next((term for term in common if isinstance(term, EqualColumns)), None)

    def coefficients(self, factors: Factors) -> tuple[Array, Array]:
        """V and W, for factors with ‖R‖ = 1."""
        V = (factors.R @ factors.U.T).T
        return V, V if self.common is None else V + factors.shared[:, None]

    def penalty(self, factors: Factors, V: Array) -> float:
        """The objective without the loss and the constraints."""
        U, R, shared = factors
        value = (self.lambda1 * np.vdot(V.T, V.T) + self.lambda2 * np.vdot(U, U)) / 2
        if self.common is not None:
            value += self.common.value(shared[:, None])
        if self.barrier:
            self._inverse = np.linalg.inv(R)
            value += self.barrier * np.vdot(self._inverse, self._inverse)
        return float(value)

    def evaluate(self, factors: Factors) -> tuple[float, Array]:
        """The value and the flat gradient."""
        U, R, shared = factors
        length = np.sqrt(np.vdot(R, R))
        R = R / length
        factors = Factors(U, R, shared)
        V, W = self.coefficients(factors)
        loss, gradient = self.fit.evaluate(W)
        constraints, pull = self.multipliers.evaluate(R)
        value = loss + constraints + self.penalty(factors, V)
        self.slope = slope = gradient + self.lambda1 * V
        in_R = slope.T @ U - 2 * pull
        if self.barrier:
            in_R -= 2 * self.barrier * self._inverse.T @ (self._inverse @ self._inverse.T)
        self.level = -float(np.vdot(in_R, R)) / 2
        if self.common is not None:
            shared = gradient.sum(axis=1) + self.common.weight * shared
        in_R = (in_R + 2 * self.level * R) / length
        return value, Factors(slope @ R + self.lambda2 * U, in_R, shared).flatten()


def ridge_on_related(problem: Problem) -> float:
    """λ₁: the weight of the ridge on the component whose covariance is learnt."""
    assert problem.omega is not None
    related = problem.components[problem.omega.component]
    return sum(term.weight for term in related if isinstance(term, SquaredNorm))
