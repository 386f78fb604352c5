"""The built-in losses. The least value of each is 0."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, kl_div, logit, xlogy

from ..data import Array
from ..errors import InputError
from .loss import Loss
from .parameters import check_number

MAX_EXPONENT = 300
"""Exponents are cut off here, so that the square of the result is still finite."""


@dataclass(frozen=True)
class SquaredLoss(Loss):
    """(p − y)²"""

    quadratic, residual, degree, least = True, True, 2, 0.0
    formula = r"(p - y)^2"

    def cvxpy(self, p: Any, y: Array, costs: Array) -> Any:
        import cvxpy as cp

        return cp.sum_squares(cp.multiply(np.sqrt(costs), p - y))

    def value(self, p: Array, y: Array) -> Array:
        return (p - y) ** 2

    def derivatives(self, p: Array, y: Array) -> tuple[Array, Array]:
        return 2 * (p - y), np.full(len(y), 2.0)


@dataclass(frozen=True)
class LogisticLoss(Loss):
    """log(1 + exp(−yp)). The prediction is the probability of the label +1."""

    binary, least = True, 0.0
    formula = r"\log(1 + \exp(-y p))"
    score_name = "the log-odds"

    def cvxpy(self, p: Any, y: Array, costs: Array) -> Any:
        import cvxpy as cp

        return costs @ cp.logistic(-cp.multiply(y, p))

    def value(self, p: Array, y: Array) -> Array:
        # np.logaddexp gives the same numbers, but it does not use vector instructions.
        return np.log1p(np.exp(-np.abs(p))) - np.minimum(y * p, 0)

    def derivatives(self, p: Array, y: Array) -> tuple[Array, Array]:
        odds = np.exp(np.clip(y * p, -MAX_EXPONENT, MAX_EXPONENT))
        wrong = 1 / (1 + odds)
        return -y * wrong, odds * wrong * wrong

    def link(self, mean: Array) -> Array:
        return logit(mean)

    def inverse_link(self, p: Array) -> Array:
        return expit(p)

    def recession(self, y: Array) -> Array:
        return y


@dataclass(frozen=True)
class HingeLoss(Loss):
    """max(0, 1 − yp)"""

    binary, least, metric = True, 0.0, "hinge"
    formula = r"\max(0, 1 - y p)"

    def cvxpy(self, p: Any, y: Array, costs: Array) -> Any:
        import cvxpy as cp

        return costs @ cp.pos(1 - cp.multiply(y, p))

    def value(self, p: Array, y: Array) -> Array:
        return np.maximum(0, 1 - y * p)

    def prox(self, v: Array, y: Array, step: Array) -> Array:
        return v + y * np.minimum(np.maximum(1 - y * v, 0), step)


@dataclass(frozen=True)
class PoissonLoss(Loss):
    """exp(p) − yp + y log y − y, which is half the deviance. The prediction is exp(p)."""

    least, metric = 0.0, "deviance"
    formula = r"\exp(p) - y p + y \log y - y"
    score_name = "the log of the rate"

    def cvxpy(self, p: Any, y: Array, costs: Array) -> Any:
        import cvxpy as cp

        return costs @ (cp.exp(p) - cp.multiply(y, p) + xlogy(y, y) - y)

    def value(self, p: Array, y: Array) -> Array:
        # In the log of the ratio to y, nothing large cancels where counts are large.
        counts = y + (y == 0)
        apart = np.minimum(p - np.log(counts), MAX_EXPONENT)
        return counts * np.expm1(apart) - y * apart + (y == 0)

    def derivatives(self, p: Array, y: Array) -> tuple[Array, Array]:
        mean = self.inverse_link(p)
        return mean - y, mean

    def link(self, mean: Array) -> Array:
        return np.log(mean)

    def inverse_link(self, p: Array) -> Array:
        return np.exp(np.minimum(p, MAX_EXPONENT))

    def targets(self, y: Array) -> Array:
        if (y < 0).any():
            raise InputError(f"The Poisson loss takes no negative count, but y holds {y.min():g}.")
        return y

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return rng.poisson(2.0, size).astype(float)

    def dispersion(self, mean: Array, y: Array) -> Array:
        return kl_div(y, mean + (mean == 0))

    def recession(self, y: Array) -> Array:
        return -1.0 * (y == 0)


@dataclass(frozen=True)
class Huber(Loss):
    """(p − y)² within `threshold` of y, and straight lines beyond, so that outliers pull less.

    Examples
    --------
    >>> Huber(2.0).value(np.array([1.0, 10.0]), np.zeros(2))
    array([ 1., 36.])
    """

    threshold: float = 1.0
    residual, least, metric = True, 0.0, "huber"
    formula = r"(p - y)^2 - \max(0, |p - y| - $threshold)^2"

    def __post_init__(self) -> None:
        check_number(self.threshold, "Huber's threshold", positive=True)

    def cvxpy(self, p: Any, y: Array, costs: Array) -> Any:
        import cvxpy as cp

        return costs @ cp.huber(p - y, self.threshold)

    def value(self, p: Array, y: Array) -> Array:
        clipped = np.clip(p - y, -self.threshold, self.threshold)
        return clipped * (2 * (p - y) - clipped)

    def derivatives(self, p: Array, y: Array) -> tuple[Array, Array]:
        clipped = np.clip(p - y, -self.threshold, self.threshold)
        return 2 * clipped, 2.0 * (clipped == p - y)

    def dispersion(self, mean: Array, y: Array) -> Array:
        return self.value(mean, y)


@dataclass(frozen=True)
class Quantile(Loss):
    """The pinball loss max(q(y − p), (1 − q)(p − y)). A share q of the targets lies below the fit.

    Examples
    --------
    >>> Quantile(0.9).value(np.array([-1.0, 1.0]), np.zeros(2))
    array([0.9, 0.1])
    """

    q: float = 0.5
    residual, degree, least, metric = True, 1, 0.0, "pinball"
    formula = r"\max($q (y - p), (1 - $q) (p - y))"

    def __post_init__(self) -> None:
        check_number(self.q, "The quantile", signed=True)
        if not 0 < self.q < 1:
            raise InputError(f"The quantile must lie strictly between 0 and 1, not at {self.q}.")

    def cvxpy(self, p: Any, y: Array, costs: Array) -> Any:
        import cvxpy as cp

        return costs @ (cp.abs(y - p) / 2 + (self.q - 0.5) * (y - p))

    def value(self, p: Array, y: Array) -> Array:
        return np.maximum(self.q * (y - p), (1 - self.q) * (p - y))

    def prox(self, v: Array, y: Array, step: Array) -> Array:
        return np.minimum(np.maximum(y, v - (1 - self.q) * step), v + self.q * step)

    def dispersion(self, mean: Array, y: Array) -> Array:
        return self.value(mean, y)


LOSSES: dict[str, Loss] = {
    "squared": SquaredLoss(),
    "logistic": LogisticLoss(),
    "hinge": HingeLoss(),
    "poisson": PoissonLoss(),
    "huber": Huber(),
}
