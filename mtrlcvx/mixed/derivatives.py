"""The gradient of the Gaussian model's −2 log marginal likelihood, and its average information.

With V the covariance of the observations y over σ², this *deviance* is log det V + yᵀV⁻¹y/σ². Its
derivative is tr(V⁻¹dV) − yᵀV⁻¹dV V⁻¹y/σ², which needs only the posterior's second moments. The
average of the observed and the expected information is FᵀV⁻¹F/σ², where F has the column dV V⁻¹y
for each hyperparameter (Gilmour, Thompson and Cullis, 1995). That takes one more solve.

The notation is that of `posterior` and `equations`.
"""

from typing import NamedTuple

import numpy as np

from ..data import Array, Indices
from .equations import Equations
from .hyperprior import Hyperprior, Setting


class Derivatives(NamedTuple):
    """The derivatives of −2 log marginal likelihood in the vector of hyperparameters.

    Attributes
    ----------
    in_shape, observed : arrays of q × q
        Half the gradient in E as L and B become L(I + E) and B(I + E), and the part of its negative
        that comes from the posterior means. A fixed-point step of the shape needs them.
    """

    gradient: Array
    information: Array
    in_shape: Array
    observed: Array


def deviance_derivatives(
    hyperprior: Hyperprior, setting: Setting, equations: Equations, noise: float, freedom: float
) -> Derivatives:
    """The gradient of −2 log marginal likelihood, and the average information, at one setting.

    σ² is `noise`. It is profiled out with `freedom` degrees of freedom, which is ∞ if it is known.
    """
    prior, mean, size = setting.prior, equations.mean, len(setting.vector)
    L, B, Phi, q = prior.own, prior.related, prior.factor, len(prior.varying)
    alpha, inverse, own_mean = equations.multipliers, equations.inverse_root, equations.own_mean

    # First, each hyperparameter that is the log standard deviation of some independent unknowns.
    owners = _owners(hyperprior, equations)
    scalar = np.flatnonzero(owners >= 0)
    surplus = 1 - equations.variances[scalar] - mean[scalar] ** 2 / noise
    gradient = 2 * np.bincount(owners[scalar], surplus, size).astype(float)
    directions = np.zeros((len(mean), size))
    directions[scalar, owners[scalar]] = 2 * mean[scalar]

    # Q is the gradient in each task's own covariance, and `moves` is dG α for the covariance G of
    # all tasks' intercepts and slopes.
    second = equations.own_covariances + own_mean[:, :, None] * own_mean[:, None] / noise
    inverse = inverse[:, :q, :q]
    Q = inverse.mT @ (np.eye(q) - second[:, :q, :q]) @ inverse
    flat, squares = Q.reshape(len(Q), -1), prior.own_scales**2
    moves = np.zeros((len(Q), q, size))
    factors = [(L, 2 * (squares @ flat).reshape(q, q) @ L, squares[:, None] * alpha)]
    if prior.own_scale is not None:
        by_power = squares * np.log(squares) * (1 - hyperprior.rho(setting.vector))
        gradient[hyperprior.power] = by_power @ flat @ (L @ L.T).ravel()
        moves[:, :, hyperprior.power[0]] = by_power[:, None] * (alpha @ L @ L.T)
    if omega := hyperprior.structure.omega:
        through = slice(len(equations.design.columns), None)
        cross = equations.grouped.own(equations.cross_covariance)[:, :q, through]
        cross = cross + own_mean[:, :q, None] * (equations.dense_mean[through] / noise)
        in_columns = -2 * (inverse.mT @ cross).reshape(len(Q), q, -1, q)
        in_B = np.vecmat(Phi[:, None], in_columns).sum(axis=0)
        in_B += 2 * (prior.unexplained @ flat).reshape(q, q) @ B
        factors.append((B, in_B, Phi @ (Phi.T @ alpha) + prior.unexplained[:, None] * alpha))
        if hyperprior.rates.size:
            in_Phi = np.matvec(in_columns, B).sum(axis=1)
            in_Phi -= 2 * Phi * (flat @ (B @ B.T).ravel())[:, None]
            dPhi = omega.derivatives(prior)
            gradient[hyperprior.rates] = dPhi.reshape(len(dPhi), -1) @ in_Phi.ravel()
            moved = dPhi @ (Phi.T @ alpha) + Phi @ (dPhi.mT @ alpha)
            moved -= 2 * np.vecdot(dPhi, Phi)[:, :, None] * alpha
            moves[:, :, hyperprior.rates] = (moved @ (B @ B.T)).transpose(1, 2, 0)

    in_shape, observed = np.zeros((2, q, q))
    changes = hyperprior.factor_changes(setting)
    for (at, dF), (F, in_F, mixed_alpha) in zip(changes, factors, strict=True):
        gradient[at] += dF.reshape(len(at), -1) @ in_F.ravel()
        half, change = dF @ F.T, np.zeros((q, q, size))
        change[:, :, at] = (half + half.mT).T
        moves += (mixed_alpha @ change.reshape(q, -1)).reshape(moves.shape)
        in_shape += F.T @ in_F / 2
        observed += (alpha @ F).T @ (mixed_alpha @ F) / noise
    equations.grouped.own(directions)[:, :q] = inverse @ moves

    with_noise = mean @ directions / noise
    information = equations.information(directions) / noise
    information -= np.outer(with_noise, with_noise) / freedom
    return Derivatives(gradient, information, (in_shape + in_shape.T) / 2, observed)


def _owners(hyperprior: Hyperprior, equations: Equations) -> Indices:
    """For each unknown, the position of its log standard deviation in the vector, or −1."""
    structure, design = hyperprior.structure, equations.design
    shared = np.append(hyperprior.shared, -1)[structure.shared]
    interaction = np.append(hyperprior.interactions, -1)[structure.interaction]
    parts = [np.tile(interaction[design.local], design.n_tasks)]
    for term in design.levels:
        if term.features is None:
            parts.append(hyperprior.row.repeat(term.size))
        else:
            parts.append((shared if term.tasks is None else interaction)[term.features])
    through_omega = np.full(len(equations.dense_mean) - len(design.columns), -1)
    return np.concatenate([*parts, shared[design.columns], through_omega])
