"""The marginal likelihood of a hierarchical linear model, from per-task statistics.

Task k has the intercept and slopes θ + δₖ. The slopes in θ have the variance σ²/ridge. With a
precision pₖ for each task, the noise has the variance σ²/pₖ and δₖ the covariance σ²Σ/√pₖ: a
noisy task also tends to stray further, but not in proportion. The deviance is −2 log of the
targets' density, with θ and every δₖ integrated out.
"""

from typing import Any, NamedTuple

import numpy as np

from ..data import Array, TaskStatistics


class Gradient(NamedTuple):
    """The deviance's derivatives in Σ, in log ridge, and in each log pₖ."""

    covariance: Array
    log_ridge: float
    log_precisions: Array


class Evidence:
    """The deviance of standardised statistics.

    Parameters
    ----------
    statistics : TaskStatistics
    counts : array of K
        The number of rows that each task's statistics stand for.
    known_noise : bool
        σ² is 1. Otherwise it is estimated.
    """

    def __init__(self, statistics: TaskStatistics, counts: Array, known_noise: bool) -> None:
        self.rows = _square_roots(statistics)
        self.counts, self.known_noise = counts, known_noise
        self.n_tasks, self.n_features = statistics.n_tasks, statistics.n_features
        self.freedom = max(counts.sum() - 1, 1.0)
        # This keeps an exact fit well posed.
        self.least_noise = 1e-9 * statistics.y_scatter.sum() / self.freedom + 1e-14

    def gradient(self, covariance: Array, ridge: float, precisions: Array) -> Gradient:
        root = np.sqrt(precisions)
        grams = self._grams(covariance, root) * root[:, None, None]
        uncertainty, common = _common_effects(grams.sum(axis=0), ridge)
        residual = np.append(-common, 1)
        products = grams @ residual
        errors, pulls, gram = products @ residual, products[:, :-1], grams[:, :-1, :-1]
        shrunk = ridge * common[1:] @ common[1:]
        noise = 1.0 if self.known_noise else self._noise(errors.sum() + shrunk)
        leverage = gram @ uncertainty
        by_task = gram - leverage @ gram - pulls[:, :, None] * (pulls[:, None, :] / noise)
        by_task = by_task.reshape(self.n_tasks, -1)
        unexplained = errors / noise + np.einsum("kii->k", leverage) - self.counts
        return Gradient(
            (1 / root @ by_task).reshape(covariance.shape),
            ridge * np.trace(uncertainty[1:, 1:]) + shrunk / noise - self.n_features,
            unexplained + by_task @ covariance.ravel() / (2 * root),
        )

    def ridge_deviances(self, covariance: Array, ridges: Array) -> Array:
        """The deviance at each ridge, up to a constant, when every pₖ is 1."""
        total = self._grams(covariance, np.ones(self.n_tasks)).sum(axis=0)
        centred = total[1:, 1:] - np.outer(total[0, 1:], total[0, 1:]) / total[0, 0]
        values, vectors = np.linalg.eigh(centred[:-1, :-1])
        shifted = values.clip(0) + ridges[:, None]
        errors = centred[-1, -1] - (1 / shifted) @ (centred[-1, :-1] @ vectors) ** 2
        misfit = errors if self.known_noise else self.freedom * np.log(self._noise(errors))
        return np.log(shifted / ridges[:, None]).sum(axis=1) + misfit

    def deviations(self, covariance: Array, ridge: float) -> Array:
        """The posterior mean of each task's δₖ, when every pₖ is 1."""
        grams = self._grams(covariance, np.ones(self.n_tasks))
        _, common = _common_effects(grams.sum(axis=0), ridge)
        return grams[:, :-1] @ np.append(-common, 1) @ covariance

    def _grams(self, covariance: Array, weights: Array) -> Array:
        """Each task's Gram matrix of (1, x, y) with these weights, once δₖ is integrated out."""
        design = self.rows[:, :, :-1]
        variance = design @ covariance @ design.mT
        np.einsum("kii->ki", variance)[:] += 1 / weights[:, None]
        return self.rows.mT @ np.linalg.solve(variance, self.rows)

    def _noise(self, errors: Array) -> Array:
        return np.maximum(errors, 0) / self.freedom + self.least_noise


def _common_effects(gram: Array, ridge: float) -> tuple[Array, Array]:
    """The posterior covariance of θ, over σ², and its mean."""
    prior = np.full(len(gram) - 1, ridge)
    prior[0] = 0
    uncertainty: Any = np.linalg.inv(gram[:-1, :-1] + np.diag(prior))
    return uncertainty, uncertainty @ gram[:-1, -1]


def _square_roots(statistics: TaskStatistics) -> Array:
    """For each task, as few rows of (1, x, y) as have the same Gram matrix as its own rows."""
    n_tasks, size = statistics.n_tasks, statistics.n_features + 1
    joint = np.empty((n_tasks, size, size))
    joint[:, :-1, :-1], joint[:, -1] = (
        statistics.scatter,
        np.column_stack([statistics.cross, statistics.y_scatter]),
    )
    values, vectors = np.linalg.eigh(joint, UPLO="L")
    rank = int((values > 1e-13 * values[:, -1:]).sum(axis=1).max())
    rows = np.zeros((n_tasks, 1 + rank, 1 + size))
    means = np.column_stack([np.ones(n_tasks), statistics.x_mean, statistics.y_mean])
    rows[:, 0] = np.sqrt(statistics.mass)[:, None] * means
    rows[:, 1:, 1:] = (np.sqrt(values.clip(0))[:, :, None] * vectors.mT)[:, size - rank :]
    return rows
