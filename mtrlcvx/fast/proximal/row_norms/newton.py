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
from scipy.linalg import blas, lapack
from scipy.sparse.linalg import LinearOperator, cg

from ....data import Array
from ....terms.proxes import row_norms
from ....tolerances import UNRESOLVED
from .design import Restricted

MAX_STEPS, MAX_HALVINGS, MAX_PRODUCTS = 25, 4, 30
"""Limits on Newton's steps, and in each on the line search and on conjugate gradients. A problem
that needs more is nearly singular in η, and is better left to a splitting."""
FORCING = 0.1
"""Conjugate gradients reduce their residual by at least this factor. Less saves factorisations."""


class _Ridge(NamedTuple):
    """η, φ(η), M's Cholesky factor, and the residuals."""

    eta: Array
    value: float
    factor: Array
    residuals: Array


def newton_steps(small: Restricted, W: Array, excess: float, limit: int) -> tuple[Array, int, bool]:
    """Go from W until the duality gap seems to be within `excess`.

    The result is the new W, the number of steps, which is 1 to `limit`, and whether they sufficed.
    """
    at, count, alpha = _ridge(small, row_norms(W) / small.alpha), 0, small.alpha
    while at.value < np.inf:
        G = small.Zt @ (R := at.residuals)
        norms, loss, W = row_norms(G).clip(1e-300), np.vdot(R, R) / 2, G * at.eta[:, None]
        scale, objective = 1 / max((norms / alpha).max(), 1.0), loss + alpha @ (at.eta * norms)
        gap = float(objective - scale * np.vdot(R, small.Y) + scale**2 * loss)
        if gap <= excess or count == min(limit, MAX_STEPS):
            return W, max(count, 1), gap <= excess
        change = _direction(small, at, G, norms, gap / objective, excess / objective)
        count += 1
        for halvings in range(MAX_HALVINGS):
            new = _ridge(small, np.maximum(at.eta + change / 2**halvings, 0))
            if new.value <= at.value * (1 + UNRESOLVED):
                break
        else:
            break
        at = new
    return W, max(count, 1), False


def _ridge(small: Restricted, eta: Array) -> _Ridge:
    scaled = small.Zt[eta > 0]
    scaled *= np.sqrt(eta[eta > 0, None])
    M = scaled.T @ scaled
    M.flat[:: len(M) + 1] += 1
    factor, failed = lapack.dpotrf(M.T, lower=1, overwrite_a=1)
    R = lapack.dpotrs(factor, small.Y, lower=1)[0]
    value = (np.vdot(R, small.Y) + small.alpha**2 @ eta) / 2
    return _Ridge(eta, np.inf if failed else float(value), factor, R)


def _direction(
    small: Restricted, at: _Ridge, G: Array, norms: Array, gap: float, tol: float
) -> Array:
    """Δη. A feature that its own Newton step would take below 0 is sent to 0."""
    change, moves = np.zeros(len(G)), (at.eta > 0) | (norms > small.alpha)
    if not moves.any():
        return change
    eta, norms = at.eta[moves], norms[moves]
    root = lapack.strtri(at.factor.astype(np.float32), lower=1)[0]
    Q = blas.strmm(1.0, root, small.single[moves].T, lower=1, overwrite_b=1)  # QᵀQ = ZᵀM⁻¹Z.
    U = (G[moves] / norms[:, None]).astype(np.float32)
    diagonal = row_norms(Q.T).astype(float).clip(1e-30) ** 2
    excess = norms / small.alpha[moves] - 1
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
