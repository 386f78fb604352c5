"""The gradient of the marginal likelihood's deviance, and a stand-in for its Hessian.

With V the covariance of all targets and P its inverse, a change dV moves the deviance by
tr(P dV) − yᵀP dV Py / σ². The stand-in is the average information (Gilmour, Thompson and Cullis,
1995): the Gram matrix of the vectors dV Py in P. It is positive semidefinite, and costs about as
much as the gradient.
"""

import numpy as np

from ..data import Array
from .gaussian import Gaussian
from .hyperprior import Changes, Hyperprior, Setting


def deviance_derivatives(
    hyperprior: Hyperprior, setting: Setting, gaussian: Gaussian, noise: float, noise_is_free: bool
) -> tuple[Array, Array]:
    """Both, in the hyperparameters. A free σ² is at its own optimum, and moves with them."""
    prior, (shared, multipliers) = gaussian.prior, gaussian.mean
    changes, loadings = hyperprior.changes(setting), gaussian.loadings()
    flat = loadings.reshape(multipliers.size, -1)
    spread = (flat @ gaussian.uncertainty).reshape(loadings.shape)
    gradient = np.zeros(len(setting.vector))
    # For each hyperparameter, dV Py is Zₖ times these in task k.
    pushes = np.zeros((*multipliers.shape, len(gradient)))

    at, of_own = changes.own
    unexplained = (gaussian.information - spread @ loadings.mT).sum(axis=0)
    in_own = (unexplained - multipliers.T @ multipliers / noise) @ prior.own
    gradient[at], pushes[:, :, at] = (
        2 * _inner(of_own, in_own),
        _pushes(of_own, prior.own, multipliers),
    )
    if prior.factor.size:
        _add_related(gradient, pushes, changes, gaussian, spread, noise)

    weighted = (gaussian.information @ pushes).reshape(len(flat), -1)
    pushes = pushes.reshape(weighted.shape)
    through = flat.T @ pushes
    information = pushes.T @ weighted - through.T @ gaussian.uncertainty @ through
    if noise_is_free:
        along_noise = multipliers.ravel() @ pushes
        information -= np.outer(along_noise, along_noise) / gaussian.misfit

    # The common effects' variances are taken to be independent of the others.
    at, size = hyperprior.common, len(prior.common)
    common, among = shared[:size], gaussian.uncertainty[:size, :size]
    groups = hyperprior.ridges * common
    gradient[at] = 2 * hyperprior.ridges @ (1 - among.diagonal() - common**2 / noise)
    information[at[:, None], at] = 4 * groups @ (groups - groups @ among).T
    return gradient, information / noise


def _add_related(
    gradient: Array,
    pushes: Array,
    changes: Changes,
    gaussian: Gaussian,
    spread: Array,
    noise: float,
) -> None:
    """Add the parts that come through B and Φ, which make up the design of Γ."""
    prior, (shared, multipliers), size = gaussian.prior, gaussian.mean, len(gaussian.prior.common)
    in_design = spread[:, :, size:] - multipliers[:, :, None] * (shared[size:] / noise)
    in_design = in_design.reshape(*multipliers.shape, prior.factor.shape[1], -1)
    pooled = prior.factor.T @ multipliers

    at, of_related = changes.related
    gradient[at] += 2 * _inner(of_related, np.einsum("ka,kiaj->ij", prior.factor, in_design))
    pushes[:, :, at] += _pushes(of_related, prior.related, prior.factor @ pooled)

    at, of_factor = changes.factor
    gradient[at] = 2 * _inner(of_factor, np.einsum("ij,kiaj->ka", prior.related, in_design))
    moved = of_factor @ pooled + prior.factor @ (of_factor.mT @ multipliers)
    pushes[:, :, at] = (moved @ prior.related @ prior.related.T).transpose(1, 2, 0)


def _inner(stacked: Array, matrix: Array) -> Array:
    return stacked.reshape(len(stacked), -1) @ matrix.ravel()


def _pushes(changes: Array, factor: Array, vectors: Array) -> Array:
    """d(FFᵀ) times each task's vector, for each dF, as K × q × their number."""
    halves = changes @ factor.T
    stacked = (halves + halves.mT).transpose(2, 1, 0).reshape(len(factor), -1)
    return (vectors @ stacked).reshape(*vectors.shape, -1)
