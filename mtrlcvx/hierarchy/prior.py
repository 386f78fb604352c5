"""Estimate how the tasks differ, and find the coordinates in which plain ridges express that."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data import Array, Indices, TaskStatistics
from ..data.moments import pooled_covariance, take_tasks, varies
from ..solving.scaling import Scaling
from .evidence import Evidence
from .hyperprior import Hyperprior, likeliest_ridge
from .variational import fit_posterior

# Collinear features have slopes that offset each other, so the prior is placed on features that
# are partly decorrelated: by (correlation + DAMPING · I)^(−1/2).
DAMPING = 0.5
# `Evidence` implies 1/2, but a precision that is estimated from few rows is itself noisy.
PRECISION_POWER = 0.3
TEMPERATURES = (5, 15), (0.7, 1.0)  # At these numbers of features.
# A sample of the tasks says enough about the prior. The work for each grows as d³.
SAMPLED_TASKS, SAMPLED_WORK = (150, 2000), 1e7


class Prior(NamedTuple):
    """A scaling, and the precisions of w₀, V and u after it, relative to that of one row.

    `rank` is ‖V‖_*²/‖V‖²: how much more λ₂ penalises than an equal λ₁.
    """

    scaling: Scaling
    shared: float
    slopes: float
    intercepts: float
    rank: float


def estimate_prior(data: TaskStatistics, counts: Array, known_noise: bool, seed: int) -> Prior:
    """The arguments are those of `Evidence`, but in the user's units."""
    features = _ordered_features(data)
    varying = data.take_features(features)
    white, mean, whitener = _whitened(varying, known_noise)
    tasks = _sampled_tasks(white)
    sample = take_tasks(white, tasks)
    covariance, weights = _covariance(Evidence(sample, counts[tasks], known_noise), seed)

    shift, root, variances = _diagonalised(covariance)
    inner = Scaling(sample.names, -shift, root, weights, np.ones(len(tasks)))
    evidence = Evidence(inner.apply(sample), counts[tasks], known_noise)
    ridge = likeliest_ridge(evidence, np.diag(variances))
    rank = _effective_rank(evidence.deviations(np.diag(variances), ridge)[:, 1:])

    centre, transform = np.zeros(data.n_features), np.zeros((data.n_features, data.n_features))
    centre[features] = mean - np.linalg.solve(whitener.T, shift)
    transform[np.ix_(features, features)] = whitener @ root
    task_weights = np.ones(data.n_tasks)
    task_weights[tasks] = weights
    scaling = Scaling(data.names, centre, transform, task_weights, np.ones(data.n_tasks))
    return Prior(scaling, ridge, 1 / variances[1], 1 / variances[0], rank)


def _covariance(evidence: Evidence, seed: int) -> tuple[Array, Array]:
    """Σ, and a weight for each task's rows."""
    if evidence.n_tasks == 1:
        return 1e-9 * np.eye(evidence.n_features + 1), np.ones(1)
    prior = Hyperprior(evidence)
    # Mean-field Bayes prunes too much among few unknowns, and the mode overfits among many.
    temperature = float(np.interp(evidence.n_features, *TEMPERATURES))
    unknowns = prior.estimate(*fit_posterior(prior.gradient, prior.first_widths, temperature, seed))
    return unknowns.covariance, unknowns.precisions**PRECISION_POWER


def _diagonalised(covariance: Array) -> tuple[Array, Array, Array]:
    """On the features (x + shift) · root, Σ is diagonal and the same for all slopes."""
    slopes = covariance[1:, 1:]
    typical = np.trace(slopes) / len(slopes)
    slopes = slopes + 1e-8 * typical * np.eye(len(slopes))
    shift = np.linalg.solve(slopes, covariance[1:, 0])
    intercept = max(covariance[0, 0] - shift @ covariance[1:, 0], 1e-9 * covariance[0, 0])
    return shift, _power(slopes / typical, 0.5), np.append(intercept, np.full(len(slopes), typical))


def _whitened(data: TaskStatistics, known_noise: bool) -> tuple[TaskStatistics, Array, Array]:
    """The statistics of (x − mean) · whitener and of the standardised target."""
    mean, covariance = pooled_covariance(data)
    spread = np.sqrt(np.diag(covariance).clip(0))
    spread = np.where(varies(spread, mean), spread, 1 + np.abs(mean))
    damped = covariance / np.outer(spread, spread) + DAMPING * np.eye(len(mean))
    whitener = _power(damped / (1 + DAMPING), -0.5) / spread[:, None]
    level = np.average(data.y_mean, weights=data.mass)
    centred = replace(data, y_mean=data.y_mean - level)
    unit = np.sqrt((data.y_scatter.sum() + data.mass @ centred.y_mean**2) / data.mass.sum())
    if known_noise or not varies(unit, level):
        unit = 1.0
    tasks = np.ones(data.n_tasks)
    return Scaling(data.names, mean, whitener, tasks, unit * tasks).apply(centred), mean, whitener


def _ordered_features(data: TaskStatistics) -> Indices:
    """The features that vary, or else the first one.

    Here and in `_sampled_tasks` the order comes from the data, so that the random draws, and
    with them the answer, do not depend on the order of the user's rows and columns.
    """
    mean, covariance = pooled_covariance(data)
    spread = np.sqrt(np.diag(covariance).clip(0))
    varying = np.flatnonzero(varies(spread, mean))
    between = (data.mass * (data.y_mean - data.y_mean.mean())) @ (data.x_mean - mean)
    relevance = np.abs(data.cross.sum(axis=0) + between)[varying] / spread[varying]
    return varying[_order(relevance)] if len(varying) else np.zeros(1, dtype=np.intp)


def _sampled_tasks(data: TaskStatistics) -> Indices:
    size = min(
        data.n_tasks, int(np.clip(SAMPLED_WORK / (data.n_features + 1) ** 3, *SAMPLED_TASKS))
    )
    order = _order(data.y_mean, data.y_scatter, data.mass, *data.x_mean.T)
    return order[np.arange(size) * data.n_tasks // size]


def _order(*keys: Array) -> Indices:
    """Sort by the first key, then by the next, without letting rounding errors break ties."""
    return np.lexsort([(key / (np.abs(key).max() or 1)).round(8) for key in reversed(keys)])


def _effective_rank(V: Array) -> float:
    values = np.linalg.svd(V, compute_uv=False)
    return float(values.sum() ** 2 / (values @ values)) if values[0] > 1e-12 else 1.0


def _power(matrix: Array, exponent: float) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * values**exponent) @ vectors.T
