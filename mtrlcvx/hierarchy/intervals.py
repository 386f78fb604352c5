"""What a new observation may be: its mean, its standard deviation, and an interval for it."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import nbdtrik, stdtrit

from ..data import Array, Indices, Matrix
from . import quantile
from .posterior import Posterior


class Predictive(NamedTuple):
    """New observations, in the user's units.

    Attributes
    ----------
    scores, variances : arrays
        The posterior of each one's score.
    noise : array
        The variance about the score or, for counts, that variance over the mean.
    exposure : array
    tasks : array
        The position of each one's task, or −1 for a new one.
    """

    posterior: Posterior
    scores: Array
    variances: Array
    noise: Array
    exposure: Array
    tasks: Indices

    @property
    def std(self) -> Array:
        if self.posterior.loss.residual:
            return np.sqrt(self.noise + self.variances)
        mean = self.posterior.loss.inverse_link(self.scores)
        # A new task's rate is log-normal. Counts cut the upper tail of a seen one's to a gamma's.
        doubt = np.where(self.tasks < 0, np.exp(self.variances.clip(max=50)), 1 + self.variances)
        excess = (1 + self.posterior.overdispersion) * doubt - 1
        return np.sqrt(self.noise * mean + excess * mean**2)

    def quantile(self, share: float) -> Array:
        """Student's t or, for counts, the negative binomial with the same mean and variance."""
        loss, std = self.posterior.loss, self.std
        if loss.residual:
            centre = self.scores - quantile.deviations(loss) * std
            return centre + self._student(share) * std
        mean = self.exposure * loss.inverse_link(self.scores).clip(1e-12)
        chance = (mean / (self.exposure * std).clip(1e-12) ** 2).clip(1e-12, 1 - 1e-6)
        counts = nbdtrik(share, mean * chance / (1 - chance), chance)
        return np.ceil(np.nan_to_num(counts).round(9)).clip(0) / self.exposure

    def _student(self, share: float) -> Array:
        """The quantile in standard deviations, with Satterthwaite's degrees of freedom.

        The spread of new tasks is known from only as many as were seen. The doubt about a task's
        noise is already in its variance, so that only makes the tails heavier.
        """
        posterior, by_noise = self.posterior, self.noise / self.std**2
        of_noise = by_noise**2 / posterior.task_noise.freedoms[self.tasks]
        of_tasks = (self.tasks < 0) * (1 - by_noise) ** 2 / max(posterior.n_tasks - 1, 2)
        return stdtrit(1 / (of_noise + of_tasks), share) * np.sqrt(1 - 2 * of_noise)


def predictive(
    posterior: Posterior, features: Matrix, tasks: Indices | None, scores: Array, weights: Any
) -> Predictive:
    """A task at position −1 is new. Without `tasks`, the scores have a column for every task."""
    scaling, rows = posterior.scaling, posterior.scaling.rows(features)
    weights = np.full(len(scores), posterior.mean_weight) if weights is None else weights
    if tasks is None:
        tasks, weights = np.arange(posterior.n_tasks), weights[:, None]
        variances = np.column_stack(
            [posterior.seen_variances(rows, np.full(len(scores), k)) for k in tasks]
        )
    else:
        variances, seen = np.empty(len(scores)), tasks >= 0
        variances[seen] = posterior.seen_variances(rows[seen], tasks[seen])
        variances[~seen] = posterior.unseen(rows[~seen]).variance
    squares = scaling.target_scale[tasks] ** 2
    noise = posterior.noise * posterior.task_noise.ratios[tasks] * posterior.unit_weight / weights
    return Predictive(posterior, scores, variances * squares, noise * squares, weights, tasks)
