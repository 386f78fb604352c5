"""The formulas by which a fit from a model file of format 2 answers as its release did.

The symbols are those of `mtrlcvx.mixed.posterior`.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import nbdtrik, ndtri, stdtrit

from ..data import Array
from ..terms import Quantile
from .covariance import Covariance
from .posterior import Posterior
from .predictive import Predictive, known_task_variances


class ReleasedPredictive(NamedTuple):
    """New observations about the predicted `scores`, with the variances of `current`."""

    current: Predictive
    scores: Array

    @property
    def std(self) -> Array:
        current, noise = self.current, self.current.posterior.noise
        if noise.loss.residual:
            return np.sqrt(current.noise + current.variances)
        mean, variances = np.exp(self.scores), current.variances
        ratio = np.where(current.tasks < 0, np.exp(variances.clip(max=50)), 1 + variances)
        excess = (1 + noise.overdispersion) * ratio - 1
        return np.sqrt(current.noise / noise.mean_weight * mean + excess * mean**2)

    def quantile(self, share: float) -> Array:
        """Of Student's t or, for counts, of the negative binomial with this mean and variance.

        The latter can miss nearly all of a new task's counts, which therefore go by `current`.
        """
        current, std, loss = self.current, self.std, self.current.posterior.noise.loss
        if loss.residual:
            centre = self.scores - (ndtri(loss.q) if isinstance(loss, Quantile) else 0) * std
            return centre + self._student(share) * std
        mean = current.exposure * np.exp(self.scores).clip(1e-12)
        chance = (mean / (current.exposure * std).clip(1e-12) ** 2).clip(1e-12, 1 - 1e-6)
        counts = np.nan_to_num(nbdtrik(share, mean * chance / (1 - chance), chance))
        known = np.ceil(counts.round(9)).clip(0) / current.exposure
        return np.where(current.tasks < 0, current.quantile(share), known)

    def _student(self, share: float) -> Array:
        """The quantile in standard deviations, with Satterthwaite's degrees of freedom."""
        posterior, tasks = self.current.posterior, self.current.tasks
        by_noise = self.current.noise / self.std**2
        of_noise = by_noise**2 / posterior.noise.degrees_of_freedom[tasks]
        of_tasks = (tasks < 0) * (1 - by_noise) ** 2 / max(posterior.n_tasks - 1, 2)
        return stdtrit(1 / (of_noise + of_tasks), share) * np.sqrt(1 - 2 * of_noise)


def directions(posterior: Posterior, covariance: Covariance, own: Array) -> Array:
    """Each task's departure from the mean task, over its expected length, from the K × q δₖ.

    Both are measured by what they add to a typical row's score. The relatedness of two tasks is the
    inner product of these, times the chance that tasks differ at all.
    """
    prior, sums, tasks = posterior.prior, posterior.sums, np.arange(posterior.n_tasks)
    attributes = posterior.task_values.toarray()
    attributes[:, 0] = 0
    departures = own + prior.factor @ posterior.related_mean @ prior.related.T
    departures[:, 0] += attributes @ posterior.shared_mean
    values, vectors = np.linalg.eigh(sums.grams(prior.varying).sum(axis=0) / sums.mass.sum())
    root, doubts = vectors * np.sqrt(values.clip(0)), np.zeros(len(tasks))
    for axis in root.T:
        rows = axis[0] * attributes
        rows[:, prior.varying] = axis
        doubts += known_task_variances(posterior, covariance, rows, tasks)
    points = (departures - departures.mean(axis=0)) @ root
    return points / np.sqrt(np.vecdot(points, points) + doubts).clip(1e-300)[:, None]
