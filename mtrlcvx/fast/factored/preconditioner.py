"""An approximate inverse Hessian of the factored problem."""

import numpy as np
from scipy.linalg import lapack

from ...data import Array
from ...knowledge.rows import Rows
from ..constraints.jacobian import Jacobian
from ..numerics.linear import block_times, inverse
from .lagrangian import Evaluation, Factors, Lagrangian

MAX_STIFF_ROWS = 3000
MAX_GAUGE_ENTRIES = 3e7
"""Beyond these sizes, correcting for the active rows costs more than the steps that it saves."""


class Preconditioner:
    """The sum of three easy inverses, corrected for the constraints that are active.

    1. R alone: one small linear system for each task.
    2. U alone, and w₀ alone: the tasks' Hessians pooled into one.
    3. The gauge U → U(I + M), R → R(I − M). It leaves W alone, so only λ₂ curves it, and the
       first two would take it for very stiff.

    The factors must be aligned. `scale` is the curvature that the trace gives R, halved.
    """

    def __init__(
        self, lagrangian: Lagrangian, factors: Factors, at: Evaluation, scale: float
    ) -> None:
        self.factors = U, R, _ = factors
        lambda1, lambda2 = lagrangian.lambda1, lagrangian.lambda2
        curvature = lagrangian.loss.curvature(lagrangian.coefficients(factors)[1], damping=0.1)
        constraints = lagrangian.constraints
        self.softest = 2 * scale

        # Beyond the row space of U, which matters when r > d, the loss does not curve R.
        self.basis = np.linalg.qr(U.T)[0] if U.shape[1] > U.shape[0] else None
        reduced = U if self.basis is None else U @ self.basis
        shift = lambda1 * reduced.T @ reduced + self.softest * np.eye(reduced.shape[1])
        self.task_inverses = inverse(curvature.along(reduced) + shift)

        weights = np.vecdot(R.T, R.T)
        values, self.vectors = curvature.pooled(np.vecdot(R, R))
        self.feature_inverses = 1 / (np.outer(values + lambda1, weights) + lambda2)
        if lagrangian.common is not None:
            ridge = lagrangian.common.weight + 1e-12 * values.mean() + 1e-150
            self.shared_inverses = 1 / (len(R) * values + ridge)

        gauge = lambda2 * np.vecdot(U.T, U.T) + self.softest * weights
        self.gauge_inverses = 1 / (np.add.outer(gauge, gauge) + 1e-150)
        self._add_rows(constraints.rows, constraints.curvature(at.constraints))

    def __call__(self, gradient: Array) -> Array:
        step = self._unconstrained(self.factors.like(gradient))
        if self.jacobian is None:
            return step.flatten()
        multipliers = lapack.dpotrs(self.coupling, self.jacobian @ step.R.ravel())[0]
        push = (self.transposed @ multipliers).reshape(step.R.shape)
        rotation = self._gauge(-self.factors.R.T @ push)
        U, R = step.U - self.factors.U @ rotation, step.R + self.factors.R @ rotation
        return Factors(U, R - self._by_task(self.task_inverses, push), step.shared).flatten()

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
        inside = block_times(inverses, inside.T).T - inside / self.softest
        return rows / self.softest + inside @ self.basis.T

    def _add_rows(self, rows: Rows, stiffness: Array) -> None:
        """Add the rows' curvature Σ σᵢ JᵢJᵢᵀ by Woodbury's identity."""
        R = self.factors.R
        strength = stiffness * rows.sizes**2 / (len(R) * self.softest)
        stiff = strength > 0.05
        stiff[np.argsort(-strength)[MAX_STIFF_ROWS:]] = False
        self.jacobian = None
        if not stiff.any():
            return
        jacobian = Jacobian(rows.take(stiff), R)
        self.jacobian, self.transposed = jacobian.matrix, jacobian.matrix.T
        inverses = self.task_inverses
        inverses = inverses if len(inverses) == 1 else inverses[jacobian.task]
        yielded = jacobian.with_vectors(self._by_task(inverses, jacobian.vectors))
        coupling = (yielded @ self.transposed).toarray() + np.diag(1 / stiffness[stiff])
        if jacobian.n_rows * R.shape[1] ** 2 <= MAX_GAUGE_ENTRIES:
            rotations = jacobian.along(R) * np.sqrt(self.gauge_inverses).ravel()
            coupling += rotations @ rotations.T
        else:
            self.gauge_inverses[...] = 0
        coupling[np.diag_indices(len(coupling))] *= 1 + 1e-10  # For rows that repeat each other.
        self.coupling = lapack.dpotrf(coupling.T, overwrite_a=1)[0]
