"""kMTRL as a smooth function of factors: Ω = RRᵀ/‖R‖², V = URᵀ/‖R‖, and W = V + w₀.

Then tr(VΩ⁻¹Vᵀ) = ‖U‖², nothing is inverted, Ω is a covariance by construction, and the work
follows the rank. The function is not convex, but the certificate shows any direction it misses.
"""

from typing import NamedTuple

import numpy as np

from ...data import Array
from ...models.problem import SHARED, Problem
from ...terms import EqualColumns, SquaredNorm
from ..loss import ProfiledLoss
from ..numerics.spectrum import Spectrum
from .augmented import ConstraintPenalty, Penalized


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

    def plus(self, E: Array) -> "Factors":
        """Factors of V + E. E gets columns of its own, with the share of Ω that costs least."""
        if not E.any():
            return self
        left, values, right = np.linalg.svd(E, full_matrices=False)
        kept, size = values > 0, np.linalg.norm(self.U)
        roots, total = np.sqrt(values[kept]), np.sqrt(size + values.sum())
        old = np.sqrt(size) / total or 1e-8
        U = np.hstack([self.U / old, left[:, kept] * roots * total])
        return Factors(
            U, np.hstack([self.R * old, right[kept].T * roots / total]), self.shared
        ).aligned()


class Evaluation(NamedTuple):
    """The Lagrangian at one point.

    Attributes
    ----------
    gradient : array
        In the flattened factors.
    G : array of d × K
        The gradient in V of the loss and the ridge.
    level : float
        The multiplier of tr Ω = 1. At the optimum it is the top eigenvalue of `spectrum`.
    """

    value: float
    gradient: Array
    G: Array
    level: float
    constraints: Penalized


class Lagrangian:
    """The objective with the constraints' penalty."""

    def __init__(
        self, problem: Problem, loss: ProfiledLoss, constraints: ConstraintPenalty
    ) -> None:
        assert problem.omega is not None
        self.loss, self.constraints, self.component = loss, constraints, problem.omega.component
        self.lambda2 = problem.omega.weight
        self.barrier = self.lambda2 * problem.omega.epsilon / 2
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
            value += self.barrier * np.sum(np.linalg.inv(R) ** 2)
        return float(value)

    def evaluate(self, factors: Factors) -> Evaluation:
        U, R, shared = factors
        length = np.sqrt(np.vdot(R, R))
        R = R / length
        factors = Factors(U, R, shared)
        V, W = self.coefficients(factors)
        loss, gradient = self.loss.evaluate(W)
        constraints = self.constraints.evaluate(R)
        G = gradient + self.lambda1 * V
        in_R = G.T @ U - 2 * (self.constraints.matrix(constraints) @ R)
        if self.barrier:
            inverse = np.linalg.inv(R)
            in_R -= 2 * self.barrier * inverse.T @ (inverse @ inverse.T)
        level = -float(np.vdot(in_R, R)) / 2
        if self.common is not None:
            shared = gradient.sum(axis=1) + self.common.weight * shared
        flat = Factors(G @ R + self.lambda2 * U, (in_R + 2 * level * R) / length, shared).flatten()
        value = loss + constraints.value + self.penalty(factors, V)
        return Evaluation(value, flat, G, level, constraints)

    def spectrum(self, at: Evaluation) -> Spectrum:
        """GᵀG/(2λ₂) + M, which is minus the gradient in Ω once V is at its best."""
        return Spectrum(at.G / np.sqrt(2 * self.lambda2), self.constraints.matrix(at.constraints))

    def scale(self, factors: Factors) -> float:
        """The size of the eigenvalues that compete for Ω's trace, and so of all multipliers."""
        scale = self.lambda2 * np.vdot(factors.U, factors.U) / 2
        if self.barrier:
            scale += self.barrier * np.sum(1 / np.vecdot(factors.R.T, factors.R.T))
        return float(scale)


def ridge_on_related(problem: Problem) -> float:
    """λ₁: the weight of the ridge on the component whose covariance is learnt."""
    assert problem.omega is not None
    related = problem.components[problem.omega.component]
    return sum(term.weight for term in related if isinstance(term, SquaredNorm))
