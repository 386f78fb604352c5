"""The coefficients with their errors, from the posterior."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data import Array
from .posterior import Posterior

WIDE = 3.0
"""An attribute's prior in a summary, in standard deviations of the tasks' intercepts."""
MODEL_FREEDOM = 1.0
"""The model's own variance counts as this many tasks, which steadies the errors among very few."""


class Effects(NamedTuple):
    """For the intercept and then each feature, per unit of the feature and of the scaled target.

    `freedom` is that of Student's t, and `spread` the standard deviation across tasks.
    """

    estimate: Array
    std_error: Array
    freedom: Array
    spread: Array


def common_effects(posterior: Posterior) -> Effects:
    """The coefficients of the average task.

    The effect of a task's attribute rests on few tasks, so prediction shrinks it well towards 0.
    Here that is undone, or its interval would often miss.
    """
    prior, roles, scaling = posterior.prior, posterior.roles, posterior.scaling
    if (widened := roles.constant & roles.has_few_levels).any():
        least = WIDE * np.sqrt(1 + np.sum(prior.own[0] ** 2) + np.sum(prior.related[0] ** 2))
        prior = replace(prior, common=np.maximum(prior.common, least * widened))
        posterior = replace(posterior, prior=prior)
    rows = _contrasts(posterior)
    centre = prior.factor.mean(axis=0)
    loadings = posterior.loadings(rows, np.tile(centre, (len(rows), 1)))
    if scaling.attributes is not None:
        loadings += posterior.attribute_loadings(
            rows - rows[:, :1] * scaling.attributes.mean(axis=0)
        )
    estimate = loadings @ posterior.gaussian.mean.shared
    estimate[0] += scaling.level + scaling.offset
    variance = posterior.variances(loadings)

    Z = rows[:, prior.varying]
    own, together = (np.sum((Z @ factor) ** 2, axis=1) for factor in (prior.own, prior.related))
    spread = own + together * prior.factor.var(axis=0).sum()
    ratio, freedom = _sandwich(posterior, loadings)
    by_tasks = roles.constant.copy()
    by_tasks[prior.varying] = posterior.n_tasks > 1
    variance = posterior.noise * variance.clip(0) * np.where(by_tasks, ratio, 1)
    freedom = np.where(by_tasks, freedom, max(posterior.n_rows - 1, 1))
    return Effects(estimate, np.sqrt(variance), freedom, np.sqrt(posterior.noise * spread))


def _sandwich(posterior: Posterior, loadings: Array) -> tuple[Array, Array]:
    """For linear functions of c, a factor on the variance, and its degrees of freedom.

    The hyperprior draws the slopes' variances together, which predicts well but would understate
    the error of the one that varies most. So each variance is scaled by how much the tasks do pull
    the estimate about, over how much the model expects (Bell and McCaffrey, 2002).
    """
    gaussian, prior, size = posterior.gaussian, posterior.prior, len(posterior.prior.common)
    constant = posterior.roles.constant
    weights = loadings @ gaussian.uncertainty
    on_common = weights[:, :size] * prior.common
    on_related = weights[:, size:].reshape(
        len(weights), *prior.factor.shape[1:], -1 if prior.factor.size else 0
    )
    # Task k moves the estimates by these times its multipliers.
    pulls = (
        on_common[:, prior.varying]
        + np.einsum("ka,faj->kfj", prior.factor, on_related) @ prior.related.T
    )
    pulls[:, :, 0] += posterior.constant_values() @ on_common[:, constant].T
    falls = gaussian.loadings()
    covariances = gaussian.information - falls @ gaussian.uncertainty @ falls.mT
    expected = posterior.noise * np.vecdot(pulls @ covariances, pulls).clip(1e-100)
    observed = np.matvec(pulls, gaussian.mean.multipliers) ** 2
    used = expected.sum(axis=0) / (
        posterior.noise * np.vecdot(pulls @ gaussian.information, pulls).sum(axis=0)
    ).clip(1e-99)
    freedom = used * expected.sum(axis=0) ** 2 / np.sum(expected**2, axis=0)
    ratio = observed.sum(axis=0) / expected.sum(axis=0)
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
