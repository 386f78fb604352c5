"""The coefficients with their errors, from the posterior."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data import Array
from .posterior import Posterior

WIDE = 3.0
"""An attribute's prior in a summary, in standard deviations of the tasks' intercepts."""
MODEL_FREEDOM = 0.5
"""The model's own variance counts as this many tasks, which steadies the errors among very few."""


class Effects(NamedTuple):
    """For the intercept and then each feature, per unit of the feature and of the scaled target.

    `freedom` is that of Student's t, and `spread` the standard deviation across tasks.
    """

    estimate: Array
    std_error: Array
    freedom: Array
    spread: Array


def common_effects(fitted: Posterior) -> Effects:
    """The coefficients of the average task."""
    prior, roles, scaling, rows = fitted.prior, fitted.roles, fitted.scaling, _contrasts(fitted)
    by_tasks = roles.constant & roles.has_few_levels
    posterior = _unshrunk(fitted, by_tasks) if by_tasks.any() else fitted
    loadings = posterior.loadings(rows, np.tile(prior.factor.mean(axis=0), (len(rows), 1)))
    if scaling.attributes is not None:
        typical = scaling.attributes.mean(axis=0)
        loadings += posterior.attribute_loadings(rows - rows[:, :1] * typical)
    estimate = loadings @ posterior.gaussian.mean.shared
    estimate[0] += scaling.level + scaling.offset

    variance = fitted.noise * posterior.variances(loadings).clip(0)
    freedom = np.full(len(rows), max(fitted.n_rows - 1, 1))
    if fitted.n_tasks > 1:
        by_tasks[prior.varying] = True
        ratio, freedom[by_tasks] = _sandwich(posterior, loadings[by_tasks])
        variance[by_tasks] *= ratio
    # The data says nothing of a feature that never varied.
    variance[1:][scaling.transform == 0] = np.nan
    Z = rows[:, prior.varying]
    own, together = (np.sum((Z @ factor) ** 2, axis=1) for factor in (prior.own, prior.related))
    spread = fitted.noise * (own + together * prior.factor.var(axis=0).sum())
    return Effects(estimate, np.sqrt(variance), freedom, np.sqrt(spread))


def _unshrunk(posterior: Posterior, features: Array) -> Posterior:
    """The effect of a task's attribute rests on few tasks, so prediction shrinks it towards 0, and
    borrows from the slopes through their correlations. Either would make its interval miss."""
    prior = posterior.prior
    own, related = (np.diag(np.linalg.norm(F, axis=1)) for F in (prior.own, prior.related))
    least = WIDE * np.sqrt(1 + own[0, 0] ** 2 + related[0, 0] ** 2)
    common, related = (
        np.maximum(prior.common, least * features),
        related[:, : prior.related.shape[1]],
    )
    return replace(posterior, prior=replace(prior, common=common, own=own, related=related))


def _sandwich(posterior: Posterior, loadings: Array) -> tuple[Array, Array]:
    """For linear functions of c, a factor on the variance, and its degrees of freedom.

    The hyperprior draws the slopes' variances together, which predicts well but would understate
    the error of the one that varies most. So each variance is scaled by how much the tasks do pull
    the estimate about, over how much the model expects (Bell and McCaffrey, 2002).
    """
    gaussian, prior, size = posterior.gaussian, posterior.prior, len(posterior.prior.common)
    weights, falls = loadings @ gaussian.uncertainty, gaussian.loadings()
    on_common = weights[:, :size] * prior.common
    on_related = weights[:, size:].reshape(
        len(weights), prior.factor.shape[1], prior.related.shape[1]
    )
    # Task k moves the estimates by these times its multipliers.
    pulls = np.einsum("ka,faj->kfj", prior.factor, on_related) @ prior.related.T
    pulls += on_common[:, prior.varying]
    pulls[:, :, 0] += posterior.constant_values() @ on_common[:, posterior.roles.constant].T
    before = gaussian.information
    after = before - falls @ gaussian.uncertainty @ falls.mT
    unfitted, expected = (np.vecdot(pulls @ each, pulls).clip(1e-100) for each in (before, after))
    total = expected.sum(axis=0)
    freedom = total / unfitted.sum(axis=0) * total**2 / np.sum(expected**2, axis=0)
    ratio = (
        np.sum(np.matvec(pulls, gaussian.mean.multipliers) ** 2, axis=0) / total / posterior.noise
    )
    return (freedom * ratio + MODEL_FREEDOM) / (freedom + MODEL_FREEDOM), freedom + MODEL_FREEDOM


def task_errors(posterior: Posterior, common: Effects) -> Array:
    """The standard error of each task's intercept and coefficients, as K × (d + 1)."""
    varying, n_tasks = posterior.prior.varying, posterior.n_tasks
    rows = _contrasts(posterior)[varying]
    errors = np.tile(common.std_error, (n_tasks, 1))
    errors[:, varying] = np.sqrt(posterior.crossed_variances(rows, np.arange(n_tasks)).T)
    return errors


def centred(posterior: Posterior, coefficients: Array) -> Array:
    """Rows of an intercept and coefficients, with each category's levels made to sum to 0.

    The levels' indicators sum to the constant, so only their differences are known.
    """
    roles, coefficients = posterior.roles, coefficients.copy()
    for source in np.unique(roles.source[roles.levels]):
        levels = roles.source == source
        mean = coefficients[:, levels].mean(axis=1)
        coefficients[:, levels] -= mean[:, None]
        coefficients[:, 0] += mean
    return coefficients


def _contrasts(posterior: Posterior) -> Array:
    """The scaled row at which all features are 0, and then one unit of each feature."""
    scaling = posterior.scaling
    rows = np.diag(np.append(1, scaling.transform))
    rows[0, 1:] = -scaling.centre * scaling.transform
    return centred(posterior, rows.T).T
