"""The likelihoods that are not Gaussian, as expectation propagation needs them.

For each row it needs the tilted distribution: the likelihood of the row's score times a normal
density, the cavity. A log-concave likelihood can only narrow the cavity.

A row's *score* is its linear predictor. Its *site* is the Gaussian observation, with a precision,
that stands in for its likelihood. The *cavity* is the score's posterior without that site.
"""

import functools
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import erfcx, expit, gammaln, log_ndtr, ndtr, ndtri

from ..data import Array, Indices, TaskData
from ..terms import Huber, Loss, PoissonLoss, Quantile
from ..terms.protocols import SmoothLoss, is_likelihood
from .hyperprior import Normal
from .posterior import Noise

OVERDISPERSION = Normal(np.log(0.01), 4.0)
"""The prior of log α. It is so wide that α falls until it no longer matters for Poisson counts."""
NOISE = Normal(0.0, 4.0)
"""The prior of log σ, for targets that were scaled to vary by about 1 within tasks."""
LEAST_SCALE = 1e-3
"""The floor on that σ, which keeps an exact fit well posed."""
THRESHOLD = 1.345
"""Huber's threshold over σ. A lower one resists more outliers, and is less efficient without."""
GROSS_ERRORS, GROSS_SCALE = 1e-3, 10.0
"""The prior chance of a gross error, and the scale of one. A residual of about 8σ then counts as
one. A larger chance would discard the tails of clean data too."""
LOG_ROOT_2PI = np.log(2 * np.pi) / 2


class Tilted(NamedTuple):
    """For each row, the log of the tilted distribution's integral, and its mean and variance."""

    log_mass: Array
    mean: Array
    variance: Array


@dataclass
class Likelihood(ABC):
    """The likelihood of targets with weights. It may have one parameter, which is a logarithm."""

    y: Array
    weights: Array
    parameter: float = 0.0
    prior: Normal | None = None
    least_parameter: float = field(default=-25.0, kw_only=True)

    @abstractmethod
    def first_sites(self, task: Indices) -> tuple[Array, Array]:
        """Gaussian observations and precisions to start from."""

    @abstractmethod
    def tilted(self, mean: Array, variance: Array, near: Array | None = None) -> Tilted:
        """The tilted distributions for these cavities. `near` is a guess of their modes."""

    def least_precision(self) -> Array | float:
        """A floor on the precision of a row's site, which keeps its observation finite."""
        return 1e-8

    def deviance(self) -> float:
        """−2 log of the parameter's prior."""
        return ((self.parameter - self.prior.mean) / self.prior.sd) ** 2 if self.prior else 0.0

    def improved(self, mean: Array, variance: Array, here: Tilted) -> tuple[Self, float]:
        """A Newton step in the parameter, with the cavities fixed, and about what it gains.

        The objective is −2 log of the tilted integrals and of the prior. At a fixed point of
        expectation propagation, its gradient is that of −2 log marginal posterior density.
        """
        if self.prior is None:
            return self, 0.0
        width = 0.02
        below, above = (
            other.deviance() - 2 * other.tilted(mean, variance, here.mean).log_mass.sum()
            for other in (replace(self, parameter=self.parameter + d) for d in (-width, width))
        )
        middle = self.deviance() - 2 * here.log_mass.sum()
        slope, curvature = (above - below) / (2 * width), (above - 2 * middle + below) / width**2
        step = -slope / max(curvature, abs(slope) / 1.5, 1e-9)
        parameter = float(np.clip(self.parameter + step, self.least_parameter, 10))
        return replace(self, parameter=parameter), abs(slope * (parameter - self.parameter)) / 2


@dataclass
class Linked(Likelihood):
    """exp(−weight · loss) for a smooth loss with a link. A label's weight is its number of trials.

    The integrals are by Gauss–Hermite quadrature about the mode (Liu and Pierce, 1994).
    """

    loss: Loss = PoissonLoss()  # noqa: RUF009  It is frozen.

    def values(self, scores: Array) -> Array:
        """−log of each row's likelihood, less `constants`."""
        assert isinstance(self.loss, SmoothLoss)
        return self.weights * self.loss.value(scores, self.y)

    def constants(self) -> Array | float:
        return 0.0

    def derivatives(self, scores: Array) -> tuple[Array, Array]:
        assert isinstance(self.loss, SmoothLoss)
        first, second = self.loss.derivatives(scores, self.y)
        return self.weights * first, self.weights * second

    def pooled_mean(self) -> float:
        """The mean target, moved by half an observation from where the link is infinite."""
        values = (self.y > 0) if self.loss.binary else self.y
        return float((self.weights @ values + 0.5) / (self.weights.sum() + self.loss.binary))

    def first_sites(self, task: Indices) -> tuple[Array, Array]:
        values, mean = (self.y > 0) if self.loss.binary else self.y, self.pooled_mean()
        share = 0.5 if self.loss.binary else 1 / (1 + 2 * self.weights * mean)
        scores = self.loss.link(values + share * (mean - values))
        first, second = self.derivatives(scores)
        second = np.maximum(second, self.least_precision())
        return scores - first / second, second

    def tilted(self, mean: Array, variance: Array, near: Array | None = None) -> Tilted:
        mode, limit = mean if near is None else near, np.full(len(mean), 4.0)
        step = np.zeros(len(mean))
        for _ in range(60):
            first, second = self.derivatives(mode)
            precision = second + 1 / variance
            newton = -(first + (mode - mean) / variance) / precision
            # A step that turns back is halved, so that Newton's method cannot cycle.
            limit = np.where(newton * step < 0, np.abs(step) / 2, limit)
            mode = mode + (step := newton.clip(-limit, limit))
            if np.max(newton**2 * precision) < 0.01:
                break
        sd = precision**-0.5
        # The wider the distribution is against the likelihood's own curve, the more nodes it takes.
        nodes, log_weights = _hermite(int(np.clip(5 + 7 * np.sqrt(variance.max()), 5, 40)))
        scores = mode + sd * nodes[:, None]
        logs = log_weights[:, None] - (scores - mean) ** 2 / (2 * variance)
        logs -= np.array([self.values(row) for row in scores])
        largest = logs.max(axis=0)
        mass, first, second = nodes ** np.arange(3)[:, None] @ np.exp(logs - largest)
        shift = first / mass
        log_mass = largest + np.log(mass * sd / np.sqrt(variance)) - self.constants()
        return Tilted(log_mass, mode + sd * shift, (second / mass - shift**2) / precision)


@dataclass
class NegativeBinomial(Linked):
    """Counts with the variance μ + αμ². The parameter is log α.

    A row's count is its target times its weight, and μ is its weight times exp(score).
    """

    def values(self, scores: Array) -> Array:
        # With d = log(μ / count) no large numbers cancel, however large the count or 1/α is.
        count, size = self.y * self.weights, np.exp(-self.parameter)
        d = np.minimum(scores - self._log_rates, 300)
        share = np.where(count > 0, count / (count + size), self.weights / size)
        growth = np.where(count > 0, np.expm1(d), np.exp(d))
        return (count + size) * np.log1p(share * growth) - count * d

    def constants(self) -> Array:
        """−log of the probability of each count at μ = count, less that under Poisson's law."""
        count, size = self.y * self.weights, np.exp(-self.parameter)
        return np.log1p(count / size) / 2 + _stirling(size) - _stirling(count + size)

    def derivatives(self, scores: Array) -> tuple[Array, Array]:
        count, size = self.y * self.weights, np.exp(-self.parameter)
        log_odds = scores + np.log(self.weights) + self.parameter
        share, rest = expit(log_odds), expit(-log_odds)
        return size * share - count * rest, (count + size) * share * rest

    @functools.cached_property
    def _log_rates(self) -> Array:
        return np.log(self.y + (self.y == 0))


@dataclass
class Residual(Likelihood):
    """A density of the residual y − score, with the scale σ. The parameter is log σ."""

    @property
    def sd(self) -> float:
        return float(np.exp(self.parameter))

    def first_sites(self, task: Indices) -> tuple[Array, Array]:
        # An outlier must not bend the first fit, by which all rows are first judged.
        medians = task_medians(self.y, task)
        return medians + (self.y - medians).clip(-3, 3), self.weights

    def least_precision(self) -> Array:
        return 1e-5 * self.weights / self.sd**2


@dataclass
class HuberDensity(Residual):
    """Huber's least favourable density: normal within the threshold, and exponential beyond.

    A row of weight w has the scale σ/√w. Without a `threshold`, that is `THRESHOLD` times σ.

    A gross error would still inflate σ, and bias a task of few rows. So with a small chance a
    target comes from a wide Cauchy distribution, whatever its score, as in the clutter problem of
    Minka (2001). That mixture is not log-concave, and matching its moments oscillates. So a row has
    the site of Huber's density, times its chance of being no gross error.
    """

    threshold: float | None = None

    @property
    def width(self) -> float:
        return self.threshold or THRESHOLD * self.sd

    def tilted(self, mean: Array, variance: Array, near: Array | None = None) -> Tilted:
        clean = self.without_gross_errors(mean, variance)
        cauchy = 1 / (np.pi * GROSS_SCALE * (1 + (self.y / GROSS_SCALE) ** 2))
        of_clean = clean.log_mass + np.log1p(-GROSS_ERRORS)
        log_mass = np.logaddexp(of_clean, np.log(GROSS_ERRORS * cauchy))
        chance = np.exp(of_clean - log_mass)
        own, left = chance / clean.variance, (1 - chance) / variance
        return Tilted(log_mass, (own * clean.mean + left * mean) / (own + left), 1 / (own + left))

    def without_gross_errors(self, mean: Array, variance: Array) -> Tilted:
        """The tilted distributions under Huber's density alone, from its three pieces."""
        noise, c, centre = self.sd**2 / self.weights, self.width, mean - self.y
        rate, total = c / noise, variance + noise
        inner = _truncated(centre * noise / total, variance * noise / total, -c, c)
        inner_mass = inner.log_mass - centre**2 / (2 * total) + np.log(noise / total) / 2
        upper, lower = (_tail(sign * centre, variance, rate, c) for sign in (1, -1))
        found = _mixture(
            inner._replace(log_mass=inner_mass),
            upper._replace(log_mass=upper.log_mass - rate * c / 2),
            Tilted(lower.log_mass - rate * c / 2, -lower.mean, lower.variance),
        )
        k = c / np.sqrt(noise)
        integral = np.sqrt(noise) * (
            np.sqrt(2 * np.pi) * (2 * ndtr(k) - 1) + 2 / k * np.exp(-(k**2) / 2)
        )
        return Tilted(found.log_mass - np.log(integral), self.y + found.mean, found.variance)


@dataclass
class AsymmetricLaplace(Residual):
    """exp(−pinball loss / s), the working likelihood of the quantile q (Yu and Moyeed, 2001).

    It is no model of the noise, and the likeliest s would make the posterior too narrow. So s is
    q(1 − q)/f for the noise's density f at the quantile, at which the posterior has the variance
    of the sample quantile (Yang, Wang and He, 2016). f is that of normal noise of the scale σ.
    """

    q: float = 0.5

    @property
    def _density(self) -> float:
        return float(np.exp(-(ndtri(self.q) ** 2) / 2 - LOG_ROOT_2PI))

    def first_sites(self, task: Indices) -> tuple[Array, Array]:
        y, precisions = super().first_sites(task)
        return y + ndtri(self.q) * self.sd, precisions * self._density**2 / (self.q * (1 - self.q))

    def tilted(self, mean: Array, variance: Array, near: Array | None = None) -> Tilted:
        q, centre = self.q, mean - self.y
        rate = self.weights * self._density / (q * (1 - q) * self.sd)
        upper, lower = _tail(centre, variance, (1 - q) * rate), _tail(-centre, variance, q * rate)
        found = _mixture(upper, lower._replace(mean=-lower.mean))
        log_mass = found.log_mass + np.log(q * (1 - q) * rate)
        return Tilted(log_mass, self.y + found.mean, found.variance)

    def with_variance(self, variance: float) -> Self:
        """The likelihood whose q(1 − q)/f² is this."""
        ratio = self._density**2 / (self.q * (1 - self.q))
        return replace(self, parameter=float(np.log(variance * ratio) / 2))


def has_likelihood(loss: Loss) -> bool:
    """Whether the mixed model can take this loss."""
    return loss.quadratic or isinstance(loss, Huber | Quantile) or is_likelihood(loss)


def first_likelihood(loss: Loss, rows: TaskData, threshold: float | None) -> Likelihood:
    """The likelihood of a loss other than the squared one, with its parameter yet to be found."""
    y, weights = rows.y, rows.weights
    if isinstance(loss, Huber):
        least = float(np.log(least_scale(rows)))
        return HuberDensity(y, weights, 0.0, NOISE, threshold, least_parameter=least)
    if isinstance(loss, Quantile):
        return AsymmetricLaplace(y, weights, q=loss.q)
    if isinstance(loss, PoissonLoss):
        return NegativeBinomial(y, weights, np.log(0.1), OVERDISPERSION)
    return Linked(y, weights, loss=loss)


def likelihood_of(noise: Noise, y: Array, weights: Array) -> Likelihood:
    """The likelihood of a fitted model, for scaled targets and weights."""
    loss = noise.loss
    if isinstance(loss, Huber):
        return HuberDensity(y, weights, np.log(noise.scale), None, loss.threshold)
    if isinstance(loss, Quantile):
        return AsymmetricLaplace(y, weights, np.log(noise.scale), None, loss.q)
    if noise.overdispersion:
        return NegativeBinomial(y, weights, np.log(noise.overdispersion))
    return Linked(y, weights, loss=loss)


def least_scale(rows: TaskData) -> float:
    """The floor on a robust loss's scale: by how much the share of tied targets exceeds 1/2.

    Past that share a robust scale implodes, as all other rows can count as outliers from an exact
    fit (Rousseeuw and Leroy, 1987). Ties are with the commonest target, or with the task's median.
    The targets' unit is the typical distance from that median, of the rows that have any.
    """
    n_untied = np.count_nonzero(rows.y != task_medians(rows.y, rows.task))
    within_tasks = 1 - n_untied / (rows.n_rows - rows.n_tasks) if n_untied else 0
    overall = np.unique(rows.y, return_counts=True)[1].max() / rows.n_rows
    return float(max(within_tasks - 0.5, (overall < 1) * overall - 0.5, LEAST_SCALE))


def task_medians(y: Array, task: Indices) -> Array:
    """For each row, the lower median of its task's targets."""
    counts = np.bincount(task)
    return y[np.lexsort([y, task])[counts.cumsum() - counts + (counts - 1) // 2]][task]


@functools.cache
def _hermite(n_nodes: int) -> tuple[Array, Array]:
    """Nodes, and log weights for integrating any function, over √(2π)."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(n_nodes)
    return nodes, np.log(weights) + nodes**2 / 2 - LOG_ROOT_2PI


def _stirling(x: Array | float) -> Array:
    """log Γ(x) less Stirling's approximation, by its series where the difference would cancel."""
    small = np.minimum(x, 1e3)
    exact = gammaln(small) - (small - 0.5) * np.log(small) + small - LOG_ROOT_2PI
    return np.where(np.less(x, 1e3), exact, 1 / (12 * np.asarray(x)))


def _truncated(mean: Array, variance: Array, low: float, high: float) -> Tilted:
    """A normal density between two bounds."""
    sd, sign = np.sqrt(variance), np.where(mean > (low + high) / 2, 1, -1)
    # Mirrored so that both bounds are in the lower tail, where probabilities keep their digits.
    a, b = np.sort(sign * (np.array([[low], [high]]) - mean) / sd, axis=0)
    upper = log_ndtr(b)
    log_mass = upper + np.log(-np.expm1(np.minimum(log_ndtr(a) - upper, -1e-15)))
    at_a, at_b = (np.exp(np.minimum(-(z**2) / 2 - LOG_ROOT_2PI - log_mass, 50)) for z in (a, b))
    shift = at_a - at_b
    share = (1 + a * at_a - b * at_b - shift**2).clip(0, 1)
    return Tilted(log_mass, (mean + sign * sd * shift).clip(low, high), variance * share)


def _tail(mean: Array, variance: Array, rate: Array, start: float = 0.0) -> Tilted:
    """A normal density times exp(−rate · (x − start)), for x above `start`."""

    sd, gap = np.sqrt(variance), mean - start
    z = gap / sd - rate * sd
    mills = np.sqrt(2 / np.pi) / erfcx(-np.minimum(z, 25) / np.sqrt(2))
    beyond = -(gap**2) / (2 * variance) - LOG_ROOT_2PI - np.log(mills)
    log_mass = np.where(z < 0, beyond, log_ndtr(z) + rate * (rate * variance / 2 - gap))
    # Far in the tail the distribution is exponential, and the exact formulas cancel.
    far, inverse = z < -300, 1 / np.minimum(z, -1)
    shift = np.where(far, -inverse, z + mills)
    return Tilted(
        log_mass, start + sd * shift, variance * np.where(far, shift**2, 1 - mills * shift)
    )


def _mixture(*parts: Tilted) -> Tilted:
    """The log integral, the mean and the variance of the sum of these unnormalised densities."""
    log_masses, means, variances = map(np.array, zip(*parts, strict=True))
    largest = log_masses.max(axis=0)
    masses = np.exp(log_masses - largest)
    shares = masses / masses.sum(axis=0)
    mean = np.sum(shares * means, axis=0)
    variance = np.sum(shares * (variances + (means - mean) ** 2), axis=0)
    return Tilted(largest + np.log(masses.sum(axis=0)), mean, variance)
