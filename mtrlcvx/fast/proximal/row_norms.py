"""Newton's method on the row norms, for the ℓ2,1 norm and least squares on one wide design.

    minimise  ‖ZW − Y‖²/2 + Σ αⱼ‖wⱼ‖,  for the n × d design Z and the rows wⱼ of W.

α‖w‖ is the least of (‖w‖²/η + α²η)/2 over η ≥ 0. For given η the problem is a ridge regression,
whose residuals R and coefficients come from one n × n system:

    MR = Y,    M = I + Z diag(η) Zᵀ,    gⱼ = Rᵀzⱼ,    wⱼ = ηⱼgⱼ.

What is left, φ(η) = (⟨R, Y⟩ + Σ αⱼ²ηⱼ)/2, is smooth and convex, with one unknown for each feature.
At its minimum ‖gⱼ‖ ≤ αⱼ, with equality where ηⱼ > 0. These are the dual's constraints, so the bound
converges as fast as the point. Newton's method is applied to 1/‖gⱼ‖ = 1/αⱼ, which is linear in ηⱼ:

    (ZᵀM⁻¹Z ∘ UUᵀ) x = ‖g‖ (‖g‖/α − 1),    Δη = x/‖g‖,    uⱼ = gⱼ/‖gⱼ‖.

Conjugate gradients solve that roughly, in single precision, on the features that stay above 0. A
projected line search on φ follows. The matrix is singular if more than nK features are in use, for
K tasks. So its diagonal is raised, as by Levenberg and Marquardt, by the relative duality gap.

References
----------
Bach, Jenatton, Mairal and Obozinski (2012), Optimization with sparsity-inducing penalties, ch. 5.
Bertsekas (1982), Projected Newton methods for optimization problems with simple constraints.
Moré and Sorensen (1983), Computing a trust region step: the reciprocal form of the equation.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack
from scipy.sparse.linalg import LinearOperator, cg

from ...data import Array
from ...models.problem import Problem
from ...terms import RowNorms
from ...terms.proxes import row_norms
from ...tolerances import UNRESOLVED
from ..driver import Engine
from ..loss import RowLoss
from ..monitor import Certificate, GapEstimate, Status
from .objective import CompositeObjective

MAX_STEPS, MAX_HALVINGS, MAX_PRODUCTS = 25, 4, 30
"""Limits on Newton's steps, and in each on the line search and on conjugate gradients. A problem
that needs more is nearly singular in η, and is better left to a splitting."""
FORCING = 0.1
"""Conjugate gradients reduce their residual by at least this factor. Less saves factorisations."""
ROWS_PER_TASK = 40
"""The n/K at which this method and a splitting take about the same time."""


def suits_row_norms(problem: Problem) -> bool:
    """Whether it is least squares with only the ℓ2,1 norm, on one dense design that is wide."""
    is_plain = len(problem.components) == 1 and list(map(type, problem.terms)) == [RowNorms]
    data = problem.data
    if not (is_plain and problem.loss.quadratic and data.has_rows and data.is_uniform):
        return False
    X = data.as_rows().X
    return not sparse.issparse(X) and X.shape[1] > X.shape[0] and not problem.intercept_ridge


def beats_splitting(problem: Problem) -> bool:
    """Whether it is likely to be the quicker, for n rows, d features and K tasks.

    It factorises in every step, at a cost of about n²d. A splitting does that once, but multiplies
    by the design more often, at a cost of ndK.
    """
    return problem.data.as_rows().X.shape[0] <= ROWS_PER_TASK * problem.data.n_tasks


class State(NamedTuple):
    """η, φ(η), M's Cholesky factor, the residuals, and the steps that are left."""

    eta: Array
    value: float
    factor: Array
    residuals: Array
    steps_left: int


class Iterate(NamedTuple):
    """A state, with its gⱼ as rows, and the objective and the bound that it gives."""

    state: State
    G: Array
    estimate: GapEstimate


class RowNormNewton(Engine[Iterate, Iterate]):
    """An iteration is one Newton step. Z has columns of unit length, and α makes up for that."""

    def __init__(self, objective: CompositeObjective, parts: Array) -> None:
        problem, loss, (term,) = objective.problem, objective.loss, objective.problem.terms
        assert isinstance(loss, RowLoss)
        assert isinstance(term, RowNorms)
        X, _, weights = loss.design.data.task_rows(0)
        Y, shares = loss.y.reshape(-1, len(X)).T, problem.fit_intercept * weights / weights.sum()
        roots = np.sqrt(2 * loss.costs[: len(X), None])
        self.objective, self.Y, self.weight = objective, roots * (Y - shares @ Y), term.weight
        self.Zt = np.ascontiguousarray(X.T) - (shares @ X)[:, None]
        self.Zt *= roots.T
        lengths = row_norms(self.Zt)
        self.lengths = np.where(lengths > 0, lengths, 1.0)
        self.Zt /= self.lengths[:, None]
        self.single = self.Zt.astype(np.float32)
        self.alpha = term.weight / self.lengths
        self.start = row_norms(parts[0]) * self.lengths / self.alpha

    def init(self) -> Iterate:
        return self._measured(self._at(self.start, MAX_STEPS))

    def step(self, state: Iterate, status: Status) -> tuple[Iterate, int]:
        gap, old = self.objective.problem.gap(*state.estimate), state.state
        exhausted = state._replace(state=old._replace(steps_left=0))
        if gap <= status.tol / 3:  # If the certificate disagrees, no step here will change that.
            return exhausted, 1
        change = self._direction(state, gap, status.tol)
        for halvings in range(MAX_HALVINGS):
            new = self._at(np.maximum(old.eta + change / 2**halvings, 0), old.steps_left - 1)
            if new.value <= old.value * (1 + UNRESOLVED):
                return self._measured(new), 1
        return exhausted, 1

    def certify(self, iterate: Iterate, status: Status) -> Certificate:
        objective = self.objective
        if objective.problem.gap(*iterate.estimate) > status.tol and not status.is_last:
            return Certificate(None, estimate=iterate.estimate)
        # The prox that ends at W itself.
        W, steps = iterate.G * (iterate.state.eta / self.lengths)[:, None], 1 / objective.metric
        directions = W / row_norms(W).clip(1e-300)[:, None]
        return objective.certify(
            objective.prox(W + steps * self.weight * directions, steps)[1], status
        )

    def adapt(self, iterate: Iterate, status: Status) -> Iterate:
        return iterate

    def is_exhausted(self, iterate: Iterate) -> bool:
        return iterate.state.steps_left <= 0

    def _at(self, eta: Array, steps_left: int) -> State:
        scaled = self.Zt[eta > 0]
        scaled *= np.sqrt(eta[eta > 0, None])
        M = scaled.T @ scaled
        M.flat[:: len(M) + 1] += 1
        factor, failed = lapack.dpotrf(M.T, lower=1, overwrite_a=1)
        R = lapack.dpotrs(factor, self.Y, lower=1)[0]
        value = (np.vdot(R, self.Y) + self.alpha**2 @ eta) / 2
        return State(eta, np.inf if failed else float(value), factor, R, steps_left)

    def _measured(self, state: State) -> Iterate:
        G = self.Zt @ state.residuals
        R, norms = state.residuals, row_norms(G)
        squares, scale = float(np.vdot(R, R)), 1 / max((norms / self.alpha).max(), 1.0)
        objective = squares / 2 + self.alpha @ (state.eta * norms)
        bound = scale * np.vdot(R, self.Y) - scale**2 * squares / 2
        return Iterate(state, G, GapEstimate(float(objective), float(bound)))

    def _direction(self, iterate: Iterate, gap: float, tol: float) -> Array:
        """Δη. A feature that its own Newton step would take below 0 is sent to 0."""
        (eta, _, factor, *_), norms = iterate.state, row_norms(iterate.G).clip(1e-300)
        change, moves = np.zeros(len(eta)), (eta > 0) | (norms > self.alpha)
        if not moves.any():
            return change
        eta, norms = eta[moves], norms[moves]
        root = lapack.strtri(factor.astype(np.float32), lower=1)[0]
        Q = blas.strmm(1.0, root, self.single[moves].T, lower=1, overwrite_b=1)  # QᵀQ = ZᵀM⁻¹Z.
        U = (iterate.G[moves] / norms[:, None]).astype(np.float32)
        diagonal = row_norms(Q.T).astype(float).clip(1e-30) ** 2
        excess = norms / self.alpha[moves] - 1
        is_free, unit = eta + excess / diagonal > 0, norms.max()

        damping = min(gap, 1.0) * diagonal

        def times(x: Array) -> Array:
            product = Q @ (U * x.astype(np.float32)[:, None])
            return is_free * (np.einsum("ij,ij->i", Q.T @ product, U) + damping * x)

        leaving = np.where(is_free, 0.0, -eta * norms / unit)
        right = is_free * norms / unit * excess - (times(leaving) if leaving.any() else 0.0)
        # Scaled to a unit diagonal, which is Jacobi's preconditioner.
        scales = diagonal**-0.5
        system = LinearOperator((len(eta),) * 2, lambda x: scales * times(scales * x), dtype=float)
        reduction = max(min(FORCING, np.sqrt(gap)), 0.1 * tol / gap)
        x = scales * cg(system, scales * right, rtol=reduction, maxiter=MAX_PRODUCTS)[0]
        change[moves] = np.where(is_free, x * unit / norms, -eta)
        return change
