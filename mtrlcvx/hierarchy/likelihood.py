"""Each loss as Gaussian pseudo-observations: targets and weights that agree with it near a fit.

They are those of iteratively reweighted least squares.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ..data import Array, TaskData
from ..data.arrays import Mask
from ..terms import Huber, Loss, Quantile
from ..terms.protocols import is_likelihood
from . import quantile
from .gaussian import Gaussian, Prior
from .mode import find_mode, is_rough
from .moments import Moments, ScaledRows

LEAST_NOISE = 1e-9
"""Of a standardised target. It keeps an exact fit well posed."""
LONGEST_MOVE = 3.0
"""Of a score in one round. A quadratic model of an exponential overshoots from below."""
GROSS = 4.0
"""The residual, in thresholds, at which an outlier has lost half its say in the variances."""
COUNT_PRIOR = 0.3, 30.0
"""A typical overdispersion, and the number of rows that it counts as. Among few rows a task, the
evidence cannot tell it from slopes that vary, which would then be extrapolated."""
THRESHOLD = 1.345
"""Huber's, in standard deviations of the noise. A lower one resists more outliers, and loses more
on data that has none."""


class Likelihood:
    """The squared loss, which is its own Gaussian.

    Attributes
    ----------
    unit : float
        The loss over this is the negative log-likelihood, times the noise variance.
    freedom : float
        The number of observations, less one for the constant.
    is_exact, rescales : bool
        The Gaussian never needs renewing. Renewing it takes σ² into the weights.
    overdispersion, prior_misfit : float
        For counts: α, and the sum of squares that its prior adds.
    """

    is_exact, rescales, overdispersion, prior_misfit = True, False, 0.0, 0.0

    def __init__(self, loss: Any, design: ScaledRows, n_rows: float) -> None:
        self.loss, self.design, self.freedom, self.unit = loss, design, max(n_rows - 1, 1), 2.0
        self.y, self.weights = design.data.y, design.data.weights

    def first_moments(self) -> Moments:
        """The moments before anything is fitted."""
        return self.design.moments(self.y, self.weights)

    def renewed(self, gaussian: Gaussian, noise: float) -> tuple[Moments, float]:
        """The moments at the posterior mean, and how far the scores have moved."""
        return gaussian.moments, 0.0

    def noise(self, misfit: float) -> float:
        return max(misfit / self.freedom, LEAST_NOISE)

    def _scores(self, gaussian: Gaussian) -> Array:
        return self.design.scores(gaussian.mean.coefficients(gaussian.prior))


class Linked(Likelihood):
    """A loss whose curvature is the variance of the targets, as for labels."""

    is_exact = False

    def first_moments(self) -> Moments:
        values = (self.y > 0) if self.loss.binary else self.y
        mean = (self.weights @ values + 0.5) / (self.weights.sum() + 1)
        self.scores, self.unit = self.loss.link((values + mean) / 2), 1.0
        return self._moments()

    def renewed(self, gaussian: Gaussian, noise: float) -> tuple[Moments, float]:
        move = (self._scores(gaussian) - self.scores).clip(-LONGEST_MOVE, LONGEST_MOVE)
        self.scores = self.scores + move
        return self._moments(), float(np.sqrt(np.mean(move**2)))

    def noise(self, misfit: float) -> float:
        return 1.0

    def _moments(self) -> Moments:
        return self.design.moments(*self._observed())

    def _observed(self) -> tuple[Array, Array]:
        gradient = self.loss.derivatives(self.scores, self.y)[0]
        return pseudo_observations(self.loss, 1, self.design.data, self.scores, gradient)


class Counts(Linked):
    """Counts whose variance is the mean times 1 + αm, where m is the mean count in their task.

    That is the negative binomial's, with one weight for each task, so that the loss stays
    Poisson's. σ² is left free within a step, and then passed on to α.
    """

    rescales = True

    def __init__(self, loss: Any, design: ScaledRows, n_rows: float) -> None:
        super().__init__(loss, design, n_rows)
        self.overdispersion, self.freedom = COUNT_PRIOR[0], self.freedom + COUNT_PRIOR[1]

    def renewed(self, gaussian: Gaussian, noise: float) -> tuple[Moments, float]:
        wanted = np.log(noise) + self._mean_log_excess(self.overdispersion)
        grid = np.append(0, np.geomspace(1e-7, 1e3, 101))
        self.overdispersion = float(np.interp(wanted, self._mean_log_excess(grid), grid))
        moments, moved = super().renewed(gaussian, noise)
        return moments, max(moved, abs(np.log(noise)))

    def noise(self, misfit: float) -> float:
        least = np.exp(-self._mean_log_excess(self.overdispersion))
        return float(np.clip((misfit + self.prior_misfit) / self.freedom, least, 1e3))

    def _observed(self) -> tuple[Array, Array]:
        data, (targets, weights) = self.design.data, super()._observed()
        self.means = mean_counts(self.loss, data, self.scores)
        typical, own = self._mean_log_excess([COUNT_PRIOR[0], self.overdispersion])
        # The cap lets large counts show that they are Poisson's.
        self.prior_misfit = COUNT_PRIOR[1] * min(np.exp(typical - own), 3)
        return targets, weights / (1 + self.overdispersion * self.means)[data.task]

    def _mean_log_excess(self, overdispersion: Any) -> Any:
        counts = self.design.data.counts
        return np.log1p(np.multiply.outer(overdispersion, self.means)) @ counts / counts.sum()


class Resistant(Likelihood):
    """A loss of the residual that grows slowly past a `threshold`.

    An outlier's pull is bounded, but it would still inflate the variances, which would let it pull
    further. So here the weight of a gross one fades to nothing.
    """

    is_exact, adaptive = False, False

    def first_moments(self) -> Moments:
        data = self.design.data
        middle = np.lexsort([self.y, data.task])[data.starts + (data.counts - 1) // 2]
        residuals = self.y - self.y[middle][data.task]
        sizes = np.abs(residuals[residuals != 0])
        return self._moments(residuals, 2 * np.quantile(sizes, 0.75) if sizes.size else 1.0)

    def renewed(self, gaussian: Gaussian, noise: float) -> tuple[Moments, float]:
        if self.adaptive:
            self.loss = replace(self.loss, threshold=THRESHOLD * float(np.sqrt(noise)))
        before = self.shares
        moments = self._moments(self.y - self._scores(gaussian), self.loss.threshold)
        return moments, float(np.sqrt(np.mean((self.shares - before) ** 2)))

    def _moments(self, residuals: Array, threshold: float) -> Moments:
        sizes = np.abs(residuals) / threshold
        self.shares = 1 / np.maximum(sizes, 1) / (1 + (sizes / GROSS) ** 4)
        return self.design.moments(self.y, self.weights * self.shares)


def gross_outliers(loss: Any, design: ScaledRows, prior: Prior) -> Mask:
    """The rows that lie very far from a robust fit.

    Their bounded pull still bends a task with too few other rows to outvote them.
    """
    data = design.data
    scores = find_mode(loss, design, data.weights / 2, prior, None, is_rough).scores
    return np.abs(scores - data.y) > 2 * GROSS * loss.threshold


class AdaptiveResistant(Resistant):
    """The threshold follows the noise, as in Huber's proposal 2."""

    adaptive = True


def likelihood_for(loss: str | Loss, term: Loss) -> type[Likelihood] | None:
    """How the hierarchy takes a model's loss, given also as its term. None if it cannot.

    A quantile has no curvature, so its variances are those of the robust fit.
    """
    if term.quadratic:
        return Likelihood
    if isinstance(term, Huber | Quantile):
        return Resistant if isinstance(loss, Huber) else AdaptiveResistant
    if not is_likelihood(term):
        return None
    return Linked if term.binary else Counts


def pseudo_observations(
    loss: Any, unit: float, data: TaskData, scores: Array, gradient: Array
) -> tuple[Array, Array]:
    """Targets and weights whose half squared loss has the loss's `gradient` over `unit`."""
    if isinstance(loss, Quantile):
        curvature = unit * quantile.efficiency(loss)
    elif loss.residual:
        curvature = unit
    else:
        curvature = loss.derivatives(scores, data.y)[1]
        curvature = np.maximum(curvature, 1e-10 * curvature.mean())
    return scores - gradient / curvature, data.weights * curvature / unit


def mean_counts(loss: Any, data: TaskData, scores: Array) -> Array:
    """Each task's mean prediction for a row, its exposure included."""
    return data.task_totals(loss.inverse_link(scores)) / data.counts


def count_weights(loss: Any, design: ScaledRows, prior: Prior, overdispersion: float) -> Array:
    """A factor on each task's rows, for its spread beyond Poisson's at the fit that results."""
    data, factors, point = design.data, np.ones(design.data.n_tasks), None
    for _ in range(2 * bool(overdispersion)):
        mode = find_mode(loss, design, data.weights * factors[data.task], prior, point, is_rough)
        factors, point = 1 / (1 + overdispersion * mean_counts(loss, data, mode.scores)), mode.point
    return factors
