"""The built-in losses ℓ(p, y), for a target y and a score p = x·w + b. Each has the infimum 0."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, kl_div, logit, xlogy

from ..data import Array
from ..errors import InputError
from .cvxpy_types import Expression
from .loss import Loss
from .parameters import check_number
from .softmax import SoftmaxLoss

MAX_EXPONENT = 300
"""Exponents are cut off here, so that the square of the result is still finite."""


@dataclass(frozen=True)
class SquaredLoss(Loss):
    """(p − y)², the loss of least squares. Models call it "squared".

    Examples
    --------
    >>> import numpy as np
    >>> from mtrlcvx.terms import SquaredLoss
    >>> SquaredLoss().value(np.array([3.0]), np.array([1.0]))
    array([4.])
    """

    quadratic, residual, degree, least = True, True, 2, 0.0
    formula = r"(p - y)^2"

    def cvxpy(self, p: Expression, y: Array, costs: Array) -> Expression:
        import cvxpy as cp

        return cp.sum_squares(cp.multiply(np.sqrt(costs), p - y))

    def value(self, p: Array, y: Array) -> Array:
        return (p - y) ** 2

    def derivatives(self, p: Array, y: Array) -> tuple[Array, Array]:
        return 2 * (p - y), np.full(len(y), 2.0)


@dataclass(frozen=True)
class LogisticLoss(Loss):
    """log(1 + exp(−yp)) for labels y = ±1. Models call it "logistic".

    It is the negative log-likelihood of a Bernoulli variable with the logit link. The prediction is
    the probability of the label +1.

    Examples
    --------
    >>> import numpy as np
    >>> from mtrlcvx.terms import LogisticLoss
    >>> LogisticLoss().inverse_link(np.array([0.0]))
    array([0.5])
    """

    binary, least = True, 0.0
    formula = r"\log(1 + \exp(-y p))"
    score_name = "the log-odds"

    def cvxpy(self, p: Expression, y: Array, costs: Array) -> Expression:
        import cvxpy as cp

        return costs @ cp.logistic(-cp.multiply(y, p))

    def value(self, p: Array, y: Array) -> Array:
        # np.logaddexp gives the same numbers, but it does not use vector instructions.
        return np.log1p(np.exp(-np.abs(p))) - np.minimum(y * p, 0)

    def derivatives(self, p: Array, y: Array) -> tuple[Array, Array]:
        odds = np.exp(np.clip(y * p, -MAX_EXPONENT, MAX_EXPONENT))
        error_probability = 1 / (1 + odds)
        return -y * error_probability, odds * error_probability * error_probability

    def link(self, mean: Array) -> Array:
        return logit(mean)

    def inverse_link(self, p: Array) -> Array:
        return expit(p)

    def recession(self, y: Array) -> Array:
        return y


@dataclass(frozen=True)
class HingeLoss(Loss):
    """max(0, 1 − yp) for labels y = ±1, as in a support vector machine. Models call it "hinge".

    Examples
    --------
    >>> import numpy as np
    >>> from mtrlcvx.terms import HingeLoss
    >>> HingeLoss().value(np.array([2.0, 0.5]), np.array([1.0, -1.0]))
    array([0. , 1.5])
    """

    binary, least, metric = True, 0.0, "hinge"
    formula = r"\max(0, 1 - y p)"

    def cvxpy(self, p: Expression, y: Array, costs: Array) -> Expression:
        import cvxpy as cp

        return costs @ cp.pos(1 - cp.multiply(y, p))

    def value(self, p: Array, y: Array) -> Array:
        return np.maximum(0, 1 - y * p)

    def prox(self, v: Array, y: Array, step: Array) -> Array:
        return v + y * np.minimum(np.maximum(1 - y * v, 0), step)


@dataclass(frozen=True)
class PoissonLoss(Loss):
    """exp(p) − yp + y log y − y, for counts or rates y ≥ 0. Models call it "poisson".

    It is half the Poisson deviance with the log link, so the prediction is exp(p).

    Examples
    --------
    >>> import numpy as np
    >>> from mtrlcvx.terms import PoissonLoss
    >>> PoissonLoss().value(np.zeros(2), np.array([1.0, 0.0]))
    array([0., 1.])
    """

    least, metric = 0.0, "deviance"
    formula = r"\exp(p) - y p + y \log y - y"
    score_name = "the log of the rate"

    def cvxpy(self, p: Expression, y: Array, costs: Array) -> Expression:
        import cvxpy as cp

        return costs @ (cp.exp(p) - cp.multiply(y, p) + xlogy(y, y) - y)

    def value(self, p: Array, y: Array) -> Array:
        # With r = p − log y the loss is y(eʳ − 1 − r), in which no large numbers cancel.
        counts = y + (y == 0)
        log_ratio = np.minimum(p - np.log(counts), MAX_EXPONENT)
        return counts * np.expm1(log_ratio) - y * log_ratio + (y == 0)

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
    """Huber's loss: r² for a residual |r| ≤ threshold, and threshold · (2|r| − threshold) beyond.

    Its slope is bounded, which limits the influence of outliers (Huber, 1964).

    Parameters
    ----------
    threshold : float
        The residual at which the loss becomes linear, in the units of y. It is above 0.

    Examples
    --------
    >>> import numpy as np
    >>> from mtrlcvx.terms import Huber
    >>> Huber(2.0).value(np.array([1.0, 10.0]), np.zeros(2))
    array([ 1., 36.])
    """

    threshold: float = 1.0
    residual, least, metric = True, 0.0, "huber"
    formula = r"(p - y)^2 - \max(0, |p - y| - $threshold)^2"

    def __post_init__(self) -> None:
        check_number(self.threshold, "Huber's threshold", positive=True)

    def cvxpy(self, p: Expression, y: Array, costs: Array) -> Expression:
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
    """The pinball loss max(q(y − p), (1 − q)(p − y)) of quantile regression.

    A share q of the targets lies below the fit (Koenker and Bassett, 1978).

    Parameters
    ----------
    q : float
        The quantile, strictly between 0 and 1.

    Examples
    --------
    >>> import numpy as np
    >>> from mtrlcvx.terms import Quantile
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

    def cvxpy(self, p: Expression, y: Array, costs: Array) -> Expression:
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
    "softmax": SoftmaxLoss(),
}
