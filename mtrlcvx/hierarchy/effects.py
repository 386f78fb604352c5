"""The coefficients with their errors, and how the tasks are related, from the posterior."""

from typing import NamedTuple

import numpy as np

from ..data import Array, Indices
from .posterior import Posterior


class Effects(NamedTuple):
    """For the intercept and then each feature, per unit of the feature and of the scaled target.

    `freedom` is that of Student's t, and `spread` the standard deviation across tasks.
    """

    estimate: Array
    std_error: Array
    freedom: Array
    spread: Array


def common_effects(posterior: Posterior) -> Effects:
    """The coefficients of the average task."""
    prior, roles, scaling = posterior.prior, posterior.roles, posterior.scaling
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
    # Satterthwaite's rule. The part of an error that comes from how tasks differ rests on K tasks.
    by_tasks = np.minimum(own / posterior.n_tasks / variance.clip(1e-300), 1)
    between = roles.constant
    by_tasks[between] = posterior.n_tasks > 1
    few = max(posterior.n_tasks - 1 - between.sum(), min(posterior.n_tasks, 3))
    freedom = 1 / (by_tasks**2 / few + (1 - by_tasks) ** 2 / max(posterior.n_rows - 1, 1))
    noise = np.sqrt(posterior.noise)
    return Effects(estimate, noise * np.sqrt(variance.clip(0)), freedom, noise * np.sqrt(spread))


def task_errors(posterior: Posterior, common: Effects) -> Array:
    """The standard error of each task's intercept and coefficients, as K × (d + 1)."""
    varying, n_tasks = posterior.prior.varying, posterior.n_tasks
    rows = _contrasts(posterior)[varying]
    errors = np.tile(common.std_error, (n_tasks, 1))
    errors[:, varying] = np.sqrt(posterior.crossed_variances(rows, np.arange(n_tasks)).T)
    return errors


def relatedness(posterior: Posterior, tasks: Indices) -> Array:
    """The cosine between two tasks' departures from the average task, shrunk by their doubt.

    Departures are measured by what they add to a typical row's score. The numerator has their
    posterior means, and the denominator their expected lengths, so it is 0 without evidence.
    """
    gaussian, prior, sums = posterior.gaussian, posterior.prior, posterior.moments.tasks
    varying, coefficients = prior.varying, gaussian.mean.coefficients(prior)
    departures, constant = coefficients[:, varying], np.flatnonzero(posterior.roles.constant)
    departures[:, 0] += sums[:, 0, constant] @ coefficients[0, constant] / sums[:, 0, 0]
    departures -= departures.mean(axis=0)
    values, vectors = np.linalg.eigh(sums[:, :, varying].sum(axis=0) / sums[:, 0, 0].sum())
    root = vectors * np.sqrt(values.clip(0))
    rows = np.zeros((len(varying), len(prior.common)))
    rows[:, varying] = root.T
    doubts = posterior.crossed_variances(rows, tasks, own_attributes=True).T
    points = departures[tasks] @ root
    points /= np.sqrt(np.vecdot(points, points) + DOUBT * doubts.sum(axis=1)).clip(1e-300)[:, None]
    result = points @ points.T
    np.fill_diagonal(result, 1)
    return result


DOUBT = 1.0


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
