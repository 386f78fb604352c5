"""An approximate inverse Hessian of the augmented Lagrangian in `lagrangian`.

Its variables are U, R and w₀: the task covariance is Ω = RRᵀ, and the d × K coefficients are
W = URᵀ + w₀1ᵀ. U and R have r columns.
"""

import numpy as np
from scipy.linalg import lapack

from ...data import Array
from ...knowledge.rows import Rows
from ..constraints.jacobian import Jacobian
from ..numerics.linear import block_times, inverse
from .lagrangian import Evaluation, Factors, Lagrangian

MAX_ACTIVE_ROWS = 3000
MAX_GAUGE_ENTRIES = 3e7
"""Beyond these sizes, correcting for the active constraints costs more steps than it saves."""


class Preconditioner:
    """The sum of three easy inverses, corrected for the constraints that are active.

    1. R alone: one small linear system for each task.
    2. U alone, and w₀ alone: the tasks' Hessians pooled into one.
    3. The gauge U → U(I + M), R → R(I − M), for a symmetric M. To first order it leaves W alone, so
       its curvature comes from the penalties only, and the first two would far overestimate it.

    The factors must be `aligned`. The multiplier of tr Ω = 1 gives R the curvature 2·`scale`.
    """

    def __init__(
        self, lagrangian: Lagrangian, factors: Factors, at: Evaluation, scale: float
    ) -> None:
        self.factors = U, R, _ = factors
        lambda1, lambda2 = lagrangian.lambda1, lagrangian.lambda2
        curvature = lagrangian.loss.curvature(lagrangian.coefficients(factors)[1], damping=0.1)
        constraints = lagrangian.constraints
        self.least_curvature = 2 * scale

        # Beyond the row space of U, which matters when r > d, the loss has no curvature in R.
        self.basis = np.linalg.qr(U.T)[0] if U.shape[1] > U.shape[0] else None
        reduced = U if self.basis is None else U @ self.basis
        shift = lambda1 * reduced.T @ reduced + self.least_curvature * np.eye(reduced.shape[1])
        self.task_inverses = inverse(curvature.along(reduced) + shift)

        weights = np.vecdot(R.T, R.T)
        values, self.vectors = curvature.pooled(np.vecdot(R, R))
        self.feature_inverses = 1 / (np.outer(values + lambda1, weights) + lambda2)
        if lagrangian.common is not None:
            ridge = lagrangian.common.weight + 1e-12 * values.mean() + 1e-150
            self.shared_inverses = 1 / (len(R) * values + ridge)

        gauge = lambda2 * np.vecdot(U.T, U.T) + self.least_curvature * weights
        self.gauge_inverses = 1 / (np.add.outer(gauge, gauge) + 1e-150)
        self._add_constraints(constraints.rows, constraints.curvature(at.constraints))

    def __call__(self, gradient: Array) -> Array:
        step = self._unconstrained(self.factors.like(gradient))
        if self.jacobian is None:
            return step.flatten()
        multipliers = lapack.dpotrs(self.coupling, self.jacobian @ step.R.ravel())[0]
        normal = (self.transposed @ multipliers).reshape(step.R.shape)
        rotation = self._gauge(-self.factors.R.T @ normal)
        U, R = step.U - self.factors.U @ rotation, step.R + self.factors.R @ rotation
        return Factors(U, R - self._by_task(self.task_inverses, normal), step.shared).flatten()

    def _unconstrained(self, gradient: Factors) -> Factors:
        U, R, _ = self.factors
        rotation = self._gauge(U.T @ gradient.U - R.T @ gradient.R)
        shared = gradient.shared
        if shared.size:
            shared = self._by_feature(self.shared_inverses, shared)
        return Factors(
            self._by_feature(self.feature_inverses, gradient.U) + U @ rotation,
            self._by_task(self.task_inverses, gradient.R) - R @ rotation,
            shared,
        )

    def _gauge(self, gradient: Array) -> Array:
        return (gradient + gradient.T) * self.gauge_inverses / 2

    def _by_feature(self, inverses: Array, gradient: Array) -> Array:
        if self.vectors is None:
            return inverses * gradient
        return self.vectors @ (inverses * (self.vectors.T @ gradient))

    def _by_task(self, inverses: Array, rows: Array) -> Array:
        if self.basis is None:
            return block_times(inverses, rows.T).T
        inside = rows @ self.basis
        inside = block_times(inverses, inside.T).T - inside / self.least_curvature
        return rows / self.least_curvature + inside @ self.basis.T

    def _add_constraints(self, rows: Rows, sigma: Array) -> None:
        """Add Σ σᵢ JᵢJᵢᵀ by Woodbury's identity, for the gradients Jᵢ of the active constraints."""
        R = self.factors.R
        strength = sigma * rows.sizes**2 / (len(R) * self.least_curvature)
        active = strength > 0.05
        active[np.argsort(-strength)[MAX_ACTIVE_ROWS:]] = False
        self.jacobian = None
        if not active.any():
            return
        jacobian = Jacobian(rows.take(active), R)
        self.jacobian, self.transposed = jacobian.matrix, jacobian.matrix.T
        inverses = self.task_inverses
        inverses = inverses if len(inverses) == 1 else inverses[jacobian.task]
        solved = jacobian.with_vectors(self._by_task(inverses, jacobian.vectors))
        coupling = (solved @ self.transposed).toarray() + np.diag(1 / sigma[active])
        if jacobian.n_rows * R.shape[1] ** 2 <= MAX_GAUGE_ENTRIES:
            rotations = jacobian.along(R) * np.sqrt(self.gauge_inverses).ravel()
            coupling += rotations @ rotations.T
        else:
            self.gauge_inverses[...] = 0
        coupling[np.diag_indices(len(coupling))] *= 1 + 1e-10  # For rows that repeat each other.
        self.coupling = lapack.dpotrf(coupling.T, overwrite_a=1)[0]
