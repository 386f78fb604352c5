"""kMTRL's augmented Lagrangian, as a smooth function of low-rank factors (Burer and Monteiro).

The d × K coefficients W are a vector w₀ that all tasks share, plus a part V whose columns have the
K × K task covariance Ω. λ₁, λ₂ and ε are the parameters of `KMTRL`. A *row* is one linear
constraint on Ω.

Write Ω = RRᵀ/‖R‖², V = URᵀ/‖R‖ and W = V + w₀1ᵀ. Then tr(VΩ⁻¹Vᵀ) = ‖U‖², Ω is a covariance by
construction, and the work follows the rank. With the slack sᵢ(Ω) of each linear constraint
sᵢ ≥ 0, estimates μ of the multipliers, and penalty parameters σ, the function is

    loss(W) + (λ₁/2)‖V‖² + (λ₂/2)‖U‖² + (λ₂ε/2) tr Ω⁻¹ + Σ (max(μᵢ − σᵢsᵢ, 0)² − μᵢ²)/(2σᵢ),

plus the ridge on w₀. An equation has no max, and a soft statement has its own penalty instead. The
function is not convex, but `Lagrangian.spectrum` shows any direction that the factors miss.

References
----------
Burer and Monteiro (2003), A nonlinear programming algorithm for solving semidefinite programs via
low-rank factorization.
Rockafellar (1973), The multiplier method of Hestenes and Powell applied to convex programming.
"""

from typing import NamedTuple

import numpy as np

from ...data import Array, Matrix
from ...knowledge.compiled import Knowledge
from ...models.problem import SHARED, Problem
from ...terms import EqualColumns, SquaredNorm
from ...terms.soft import SoftPenalty
from ..loss import ProfiledLoss
from ..numerics.spectrum import Spectrum

MIN_STRENGTH, MAX_STRENGTH = 5.0, 1e7
"""The range of σ relative to the objective's curvature. More means fewer, harder rounds."""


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
        """Factors of V + E. E gets columns of its own, with the share of Ω that costs least.

        The new ‖U‖ is the old one plus the sum of E's singular values. Those summands also give the
        proportions in which the old and the new columns divide tr Ω.
        """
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


class Penalized(NamedTuple):
    """The constraints' part of the augmented Lagrangian, at one Ω.

    Attributes
    ----------
    slack, multipliers : arrays
        For each row. A multiplier is minus the penalty's derivative in the slack.
    """

    value: float
    slack: Array
    multipliers: Array


class ConstraintPenalty:
    """The constraints' terms of the augmented Lagrangian, at the current μ (`estimates`) and σ."""

    def __init__(self, problem: Problem, estimates: Array) -> None:
        knowledge, soft_unit = problem.knowledge, problem.soft_unit
        self.rows, size = knowledge.rows, knowledge.rows.n_tasks
        self.is_soft = np.flatnonzero(self.rows.confidence)
        self.soft = SoftPenalty(soft_unit * self.rows.confidence[self.is_soft], size)
        self.least = np.where(self.rows.equality, -np.inf, 0.0)
        self.estimates = estimates
        self.strength, self.last_residual = MIN_STRENGTH, np.inf

    def set_scale(self, R: Array, scale: float) -> None:
        """Set σ so that each constraint's curvature in R is `strength` times 2·scale."""
        rows, variances = self.rows, np.vecdot(R, R)
        terms = rows.coefficient**2 * (variances[rows.first] + variances[rows.second])
        # About the squared norm of each slack's gradient in R. The second term keeps σ moderate
        # for a row whose tasks have almost no variance yet.
        gradients = np.bincount(rows.row, terms, len(rows)) + 0.2 * rows.sizes**2 / len(R)
        self.sigma = 2 * scale * self.strength / np.maximum(gradients, 1e-100)

    def evaluate(self, R: Array) -> Penalized:
        """The penalty at Ω = RRᵀ."""
        slack = self.rows.slack_at_factor(R)
        multipliers = np.maximum(self.estimates - self.sigma * slack, self.least)
        values = (multipliers - self.estimates) * (multipliers + self.estimates) / (2 * self.sigma)
        if self.is_soft.size:
            values[self.is_soft] = self.soft.values(slack[self.is_soft])
            multipliers[self.is_soft] = self.soft.multipliers(slack[self.is_soft])
        return Penalized(float(values.sum()), slack, multipliers)

    def matrix(self, at: Penalized) -> Matrix:
        """M, which is minus this penalty's gradient in Ω. It is overwritten by the next call."""
        return self.rows.combination(at.multipliers)

    def curvature(self, at: Penalized) -> Array:
        """The second derivative in each row's slack."""
        second = np.where(at.multipliers > self.least, self.sigma, 0.0)
        second[self.is_soft] = self.soft.curvature(at.multipliers[self.is_soft])
        return second

    def residual(self, at: Penalized) -> float:
        """Σ (Δμᵢ)²/σᵢ for the next update of μ. It is 0 at a feasible, complementary point."""
        changes = (at.multipliers - self.estimates) ** 2 / self.sigma
        changes[self.is_soft] = 0
        return float(changes.sum())

    def update(self, at: Penalized, solved: bool) -> None:
        """Take the new μ. Raise σ if the residual falls slowly, and lower it if not `solved`."""
        residual = self.residual(at)
        if solved and residual > 0.1 * self.last_residual:
            self.strength = min(3 * self.strength, MAX_STRENGTH)
        elif not solved:
            self.strength = max(self.strength / 2, MIN_STRENGTH)
        self.estimates, self.last_residual = at.multipliers, residual

    def dual_offset(self, at: Penalized) -> float:
        """The constant c for which the constraints' true cost is at least c − ⟨M, Ω⟩."""
        offset = at.multipliers @ self.rows.bound + self.soft.offset(at.multipliers[self.is_soft])
        return float(offset)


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
    """The augmented Lagrangian.

    Attributes
    ----------
    barrier : float
        λ₂ε/2, the weight of tr Ω⁻¹. Unless it is 0, R is square.
    common : EqualColumns or None
        The term on the shared component w₀1ᵀ, if there is one.
    """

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
        """The usual size of the top eigenvalues of `spectrum`, and so of all multipliers."""
        scale = self.lambda2 * np.vdot(factors.U, factors.U) / 2
        if self.barrier:
            scale += self.barrier * np.sum(1 / np.vecdot(factors.R.T, factors.R.T))
        return float(scale)


def ridge_on_related(problem: Problem) -> float:
    """λ₁: the weight of the ridge on the component whose covariance is learnt."""
    assert problem.omega is not None
    related = problem.components[problem.omega.component]
    return sum(term.weight for term in related if isinstance(term, SquaredNorm))


def soft_cost(knowledge: Knowledge, soft_unit: float, R: Array) -> float:
    """What the soft statements add to the objective at Ω = RRᵀ."""
    soft, cost = SoftPenalty(knowledge.rows.confidence, len(R)), 0.0
    if soft.weights.any():
        cost += float(soft.values(knowledge.rows.slack_at_factor(R)).sum())
    for region in knowledge.regions:
        if region.confidence:
            distance = np.linalg.norm(R @ R.T - region.project(R @ R.T))
            cost += region.confidence / 2 * float(distance / soft.width) ** 2
    return soft_unit * cost
