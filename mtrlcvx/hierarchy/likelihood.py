"""Each loss as Gaussian pseudo-observations: targets and weights that agree with it near a fit.

A loss with a link gives those of iteratively reweighted least squares. A robust loss gives the
pseudo-values of Huber (1981): the fit plus the clipped residual, which outliers cannot inflate.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..data import Array, TaskData
from ..terms import Loss
from .gaussian import Gaussian
from .moments import Design, Moments

LEAST_NOISE = 1e-9
"""Of a standardised target. It keeps an exact fit well posed."""
LONGEST_MOVE = 3.0
"""Of a score in one round. A quadratic model of an exponential overshoots from below."""
THRESHOLD = 1.5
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
    """

    is_exact = True

    def __init__(self, loss: Any, design: Design, n_rows: float) -> None:
        self.loss, self.design, self.freedom, self.unit = loss, design, max(n_rows - 1, 1), 2.0
        self.y, self.weights = design.data.y, design.data.weights

    def first_moments(self) -> Moments:
        """The moments before anything is fitted."""
        return self.design.moments(self.y, self.weights)

    def renewed(self, gaussian: Gaussian, noise: float) -> tuple[Moments, float]:
        """The moments at the posterior mean, and how far the scores have moved."""
        raise NotImplementedError

    def noise(self, misfit: float) -> float:
        return max(misfit / self.freedom, LEAST_NOISE)

    def _scores(self, gaussian: Gaussian) -> Array:
        return self.design.scores(gaussian.mean.coefficients(gaussian.prior))


class Linked(Likelihood):
    """A loss whose curvature is the targets' variance. Counts may spread more than that."""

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
        return 1.0 if self.loss.binary else max(misfit / self.freedom, 1.0)

    def _moments(self) -> Moments:
        data, gradient = self.design.data, self.loss.derivatives(self.scores, self.y)[0]
        return self.design.moments(*pseudo_observations(self.loss, 1, data, self.scores, gradient))


class Robust(Likelihood):
    """A loss of the residual that grows slowly past a `threshold`."""

    is_exact, adaptive = False, False

    def first_moments(self) -> Moments:
        self.scores = self.y.clip(-3, 3)
        self.moments = self.design.moments(self.scores, self.weights)
        return self.moments

    def renewed(self, gaussian: Gaussian, noise: float) -> tuple[Moments, float]:
        scores = self._scores(gaussian)
        if self.adaptive:
            self.loss = replace(self.loss, threshold=THRESHOLD * float(np.sqrt(noise)))
        gradient, curvature = self.loss.derivatives(scores, self.y)
        # While most residuals are past the threshold, the mean curvature would overstep.
        self.unit = max(float(np.average(curvature, weights=self.weights)), 1.0)
        targets = scores - gradient / self.unit
        moved, self.scores = np.sqrt(np.mean((targets - self.scores) ** 2) / noise), targets
        return self.design.retargeted(self.moments, targets, self.weights), float(moved)


class AdaptiveRobust(Robust):
    """The threshold follows the noise, as in Huber's proposal 2."""

    adaptive = True


def likelihood_for(loss: str | Loss, term: Loss) -> type[Likelihood] | None:
    """How the hierarchy takes a model's loss, given also as its term. None if it cannot.

    A quantile has no curvature, so its variances are those of the robust fit.
    """
    if term.quadratic:
        return Likelihood
    if hasattr(term, "threshold") or hasattr(term, "q"):
        return Robust if loss is term and hasattr(term, "threshold") else AdaptiveRobust
    has_link = type(term).link is not Loss.link
    return Linked if has_link and hasattr(term, "derivatives") else None


def pseudo_observations(
    loss: Any, unit: float, data: TaskData, scores: Array, gradient: Array
) -> tuple[Array, Array]:
    """Targets and weights whose half squared loss has the loss's `gradient` over `unit`."""
    if hasattr(loss, "q"):
        curvature = unit * _normal_density(loss.q) ** 2 / (loss.q * (1 - loss.q))
    elif loss.residual:
        curvature = unit
    else:
        curvature = loss.derivatives(scores, data.y)[1]
        curvature = np.maximum(curvature, 1e-10 * curvature.mean())
    return scores - gradient / curvature, data.weights * curvature / unit


def quantile_unit(q: float, noise: float) -> float:
    """The unit at which the pinball loss is as sure of a quantile as normal noise warrants."""
    return q * (1 - q) / (_normal_density(q) * float(np.sqrt(noise)))


def _normal_density(q: float) -> float:
    """At the normal's quantile q."""
    return float(np.exp(-(ndtri(q) ** 2) / 2) / np.sqrt(2 * np.pi))
