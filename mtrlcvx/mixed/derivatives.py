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
from .grouped import row_dots
from .hyperprior import Hyperprior, Setting
from .shape import Shape


class Derivatives(NamedTuple):
    """The derivatives of −2 log marginal likelihood in the vector of hyperparameters.

    Attributes
    ----------
    gradient, information : arrays
        In the vector, and then along each of `changes`.
    changes : array of 0 × q × q, or of 1 × q × q
        If the shape's entries are too many to be in the vector, the fixed-point step in its S.
    shape : Shape
        With its derivatives along that.
    """

    gradient: Array
    information: Array
    changes: Array
    shape: Shape


def deviance_derivatives(
    hyperprior: Hyperprior, setting: Setting, equations: Equations, noise: float, freedom: float
) -> Derivatives:
    """The gradient of −2 log marginal likelihood, and the average information, at one setting.

    σ² is `noise`. It is profiled out with `freedom` degrees of freedom, which is ∞ if it is known.
    """
    prior, mean, size = setting.prior, equations.mean, len(setting.vector)
    L, B, Phi, q = prior.own, prior.related, prior.factor, len(prior.varying)
    alpha, roots, r = equations.multipliers, equations.roots, equations.design.n_slopes
    in_turns = _span(hyperprior.shape) if hyperprior.shape.size else slice(size, size + 1)
    size = max(size, in_turns.stop)

    # First, each hyperparameter that is the log standard deviation of some independent unknowns.
    owners = _owners(hyperprior, equations)
    scalar = np.flatnonzero(owners >= 0)
    shares = 1 - equations.variances[scalar] - mean[scalar] ** 2 / noise
    gradient = 2 * np.bincount(owners[scalar], shares, size).astype(float)
    directions = np.zeros((len(mean), size))
    directions[scalar, owners[scalar]] = 2 * mean[scalar]

    # `surplus` is the gradient in the covariance of each task's unknowns. `moves` is dG α for the
    # covariance G of all tasks' intercepts and slopes, in terms of those unknowns.
    own_mean, moves = equations.own_mean[:, :r], equations.grouped.own(directions)[:, :r]
    surplus = equations.revealed - own_mean[:, :, None] * (own_mean[:, None] / noise)
    squares = prior.own_scales**2
    factors = [(L, 2 * roots.total(surplus, squares) @ L, squares[:, None] * alpha)]
    if prior.own_scale is not None:
        by_power = squares * np.log(squares) * (1 - hyperprior.rho(setting.vector))
        gradient[hyperprior.power] = by_power @ roots.traces(surplus, L)
        moved = by_power[:, None] * (alpha @ L @ L.T)
        moves[:, :, hyperprior.power] = roots.solve(moved[:, :, None])
    if omega := hyperprior.structure.omega:
        gamma = equations.related_mean / noise
        cross = equations.related_covariances() + own_mean[:, :, None] * (Phi @ gamma)[:, None]
        in_B = 2 * roots.total(surplus, prior.unexplained) @ B - 2 * roots.summed(cross)
        factors.append((B, in_B, Phi @ (Phi.T @ alpha) + prior.unexplained[:, None] * alpha))
        if hyperprior.rates.size:
            in_Phi = equations.related_traces(roots.solve(B)) + alpha @ B @ gamma.T
            in_Phi += Phi * roots.traces(surplus, B)[:, None]
            dPhi = omega.derivatives(prior)
            gradient[hyperprior.rates] = -2 * dPhi.reshape(len(dPhi), -1) @ in_Phi.ravel()
            moved = dPhi @ (Phi.T @ alpha) + Phi @ (dPhi.mT @ alpha)
            moved -= 2 * row_dots(dPhi, Phi)[:, :, None] * alpha
            moves[:, :, hyperprior.rates] = roots.solve((moved @ (B @ B.T)).transpose(1, 2, 0))

    shape, changes = setting.shape, np.zeros((0, q, q))
    if not hyperprior.shape.size:
        # Half the gradient in E as L and B become L(I + E) and B(I + E) is expected − observed.
        observed = np.sum([(alpha @ F).T @ (mixed @ F) for F, _, mixed in factors], axis=0) / noise
        half = np.sum([F.T @ in_F for F, in_F, _ in factors], axis=0) / 4
        improved = shape.improved(half + half.T + observed, observed, hyperprior.freedom)
        shape = shape.along(changes := (improved - shape.base)[None])
    by_factor = hyperprior.factor_changes(setting._replace(shape=shape))
    for (at, rows, turns), (F, in_F, mixed_alpha) in zip(by_factor, factors, strict=True):
        # A log standard deviation scales one row and one column of FFᵀ.
        G = F @ F.T
        gradient[at] += row_dots(in_F, F)[rows]
        moves[:, :, _span(at)] = roots.solve_diagonal(mixed_alpha @ G)[:, :, _span(rows)]
        moves[:, :, _span(at)] += roots.solve(G[:, rows]) * mixed_alpha[:, None, _span(rows)]
        gradient[in_turns] += turns.reshape(len(turns), -1) @ in_F.ravel()
        turned = turns @ F.T
        moved = mixed_alpha @ (turned + turned.mT).T.reshape(q, -1)
        moves[:, :, in_turns] += roots.solve(moved.reshape(len(alpha), q, -1))

    with_noise = mean @ directions / noise
    information = equations.information(directions) / noise
    information -= np.outer(with_noise, with_noise) / freedom
    return Derivatives(gradient, information, changes, shape)


def _span(positions: Indices) -> slice:
    """Consecutive positions as a slice, through which a large array is not copied."""
    return slice(positions[0], positions[-1] + 1)


def _owners(hyperprior: Hyperprior, equations: Equations) -> Indices:
    """For each unknown, the position of its log standard deviation in the vector, or −1."""
    structure, design = hyperprior.structure, equations.design
    shared = np.append(hyperprior.shared, -1)[structure.shared]
    interaction = np.append(hyperprior.interactions, -1)[structure.interaction]
    own = np.append(np.full(design.n_slopes, -1), interaction[design.cells])
    parts = [np.tile(own, design.n_tasks)]
    for term in design.levels:
        if term.features is None:
            parts.append(hyperprior.row.repeat(term.size))
        else:
            parts.append((shared if term.tasks is None else interaction)[term.features])
    through_omega = np.full(len(equations.dense_mean) - len(design.columns), -1)
    return np.concatenate([*parts, shared[design.columns], through_omega])
