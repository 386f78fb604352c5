"""How alike two tasks are, as far as the evidence supports it."""

import numpy as np
from scipy.special import expit

from ..data import Array, Indices
from .gaussian import Unknowns
from .moments import ScaledRows
from .posterior import Posterior

CONVINCING, STEEPNESS = 2.5, 3.0
"""The z-score at which it counts as even odds that the tasks differ, and how fast those rise."""


def relatedness(posterior: Posterior, tasks: Indices) -> Array:
    """The cosine between two tasks' departures from the average task, shrunk by their doubt.

    Departures are measured by what they add to a typical row's score. The numerator has their
    posterior means, and the denominator their expected lengths, so it is 0 without evidence.
    """
    prior, sums = posterior.prior, posterior.moments.tasks
    varying, coefficients = prior.varying, posterior.gaussian.mean.coefficients(prior)
    departures = coefficients[:, varying]
    departures[:, 0] += posterior.constant_values() @ coefficients[0, posterior.roles.constant]
    values, vectors = np.linalg.eigh(sums[:, :, varying].sum(axis=0) / sums[:, 0, 0].sum())
    root = vectors * np.sqrt(values.clip(0))
    rows = np.zeros((len(varying), len(prior.common)))
    rows[:, varying] = root.T
    doubts = posterior.crossed_variances(rows, tasks, own_attributes=True).sum(axis=0)
    points = (departures - departures.mean(axis=0))[tasks] @ root
    points /= np.sqrt(np.vecdot(points, points) + doubts).clip(1e-300)[:, None]
    result = posterior.tasks_differ * points @ points.T
    np.fill_diagonal(result, 1)
    return result


def chance_that_tasks_differ(
    posterior: Posterior, design: ScaledRows, point: Unknowns, targets: Array, weights: Array
) -> float:
    """From whether different rows of one task pull a pooled fit in the same direction.

    The likelihood would take outliers, and noise that grows with a feature, for slopes that vary.
    This test needs no model of the noise (Chen and Qin, 2010).
    """
    data, prior, Z = design.data, posterior.prior, design.varying_columns
    rows = data.origin if data.shared_design else slice(None)
    common = prior.common * point.shared[: len(prior.common)] * ~posterior.roles.constant
    residuals = targets - (data.X @ common)[rows]
    gram = posterior.moments.tasks[:, :, prior.varying].sum(axis=0)
    cross = design.task_products(weights * residuals)[:, prior.varying].sum(axis=0)
    pulls = weights * (residuals - (Z @ np.linalg.lstsq(gram, cross)[0])[rows])
    alone = pulls**2 * np.vecdot(Z, Z)[rows]
    agreement = np.sum(design.task_products(pulls)[:, prior.varying] ** 2) - alone.sum()
    squares = design.moments(pulls, pulls**2).tasks[:, :, prior.varying]
    variance = 2 * (np.sum(squares**2) - alone @ alone)
    if variance <= 1e-9 * (alone @ alone):
        return 1.0  # No task has two rows to compare.
    return float(expit(STEEPNESS * (agreement / np.sqrt(variance) - CONVINCING)))
