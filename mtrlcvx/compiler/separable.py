"""Separable functions Σ wᵢ φ(uᵢ), with their proxes and some of their conjugates.

The prox is found entry by entry: it is the root u of u + tφ′(u) = v, where t is the step times the
weight. Where the root has no closed form, Newton's method finds it from a start from which it
converges monotonically.

References
----------
Combettes and Pesquet (2011), Proximal splitting methods in signal processing, table 2.
"""

from abc import abstractmethod
from collections.abc import Hashable

import numpy as np
from scipy.special import entr, expit, huber, wrightomega

from ..data import Array
from ..terms.proxes import soft_threshold
from .cones import Orthant
from .functions import NEWTON_STEPS, DualDomain, Dualizable, Interval, Weighted


class Separable(Weighted):
    """Σ weightᵢ φ(uᵢ), with weights above 0. One number may stand for all of them."""

    def __init__(self, weights: Array | float) -> None:
        self.weights = np.asarray(weights)

    @property
    def form(self) -> Hashable:
        """The class, and the constants of φ."""
        return type(self), *(value for name, value in vars(self).items() if name != "weights")

    def value(self, u: Array) -> float:
        return float(self.summands(u).sum())

    def summands(self, u: Array) -> Array:
        return self.weights * self.each(u)

    def prox(self, v: Array, step: Array) -> Array:
        return self.each_prox(v, step * self.weights)

    @abstractmethod
    def each(self, u: Array) -> Array:
        """φ at each entry."""

    @abstractmethod
    def each_prox(self, v: Array, step: Array) -> Array:
        """The prox of step · φ at each entry."""


class Absolute(Separable, Dualizable):
    """φ(u) = |u|"""

    def radius(self, level: float) -> Array | float:
        return level / self.weights

    def each(self, u: Array) -> Array:
        return np.abs(u)

    def each_prox(self, v: Array, step: Array) -> Array:
        return soft_threshold(v, step)

    def dual_norm(self, y: Array) -> float:
        return float(np.max(np.abs(y) / self.weights))

    def conjugate(self, y: Array) -> float:
        return 0.0

    def dual_domain(self, size: int) -> DualDomain:
        return DualDomain(Interval(np.broadcast_to(self.weights, size)))


class Square(Separable, Dualizable):
    """φ(u) = u²"""

    def radius(self, level: float) -> Array | float:
        return np.sqrt(level / self.weights)

    def each(self, u: Array) -> Array:
        return u * u

    def each_prox(self, v: Array, step: Array) -> Array:
        return v / (1 + 2 * step)

    def conjugate(self, y: Array) -> float:
        return float(np.sum(y * y / self.weights)) / 4


class AbsolutePower(Separable, Dualizable):
    """φ(u) = |u|ᵖ, for p > 1"""

    def __init__(self, weights: Array, p: float) -> None:
        super().__init__(weights)
        self.p = p

    def radius(self, level: float) -> Array | float:
        return (level / self.weights) ** (1 / self.p)

    def each(self, u: Array) -> Array:
        return np.abs(u) ** self.p

    def each_prox(self, v: Array, step: Array) -> Array:
        # Newton's method on log(r + step·p·rᵖ⁻¹) = log|v|, which is convex in s = log r,
        # where r = |u|.
        power, factor = self.p - 1, np.log(step * self.p)
        target = np.log(np.maximum(np.abs(v), 1e-300))
        s = np.minimum(target, (target - factor) / power)
        for _ in range(NEWTON_STEPS):
            total = np.logaddexp(s, factor + power * s)
            change = (total - target) / (power + (1 - power) * np.exp(s - total))
            s = s - change
            if np.abs(change).max() <= 1e-7:
                break
        return np.sign(v) * np.exp(s)

    def conjugate(self, y: Array) -> float:
        slopes = np.abs(y) / (self.p * self.weights)
        return (self.p - 1) * float(np.sum(self.weights * slopes ** (self.p / (self.p - 1))))


class Ramp(Separable, Dualizable):
    """A separable function whose φ has all its slopes between 0 and 1."""

    def dual_domain(self, size: int) -> DualDomain:
        middle = np.broadcast_to(self.weights / 2, size)
        return DualDomain(Interval(middle), centre=middle)


class PositiveSide(Ramp):
    """φ(u) = max(u, 0)"""

    def each(self, u: Array) -> Array:
        return np.maximum(u, 0)

    def each_prox(self, v: Array, step: Array) -> Array:
        return v - np.minimum(np.maximum(v, 0), step)

    def conjugate(self, y: Array) -> float:
        return 0.0


class SquaredPositiveSide(Separable, Dualizable):
    """φ(u) = max(u, 0)²"""

    def each(self, u: Array) -> Array:
        return np.maximum(u, 0) ** 2

    def each_prox(self, v: Array, step: Array) -> Array:
        return np.minimum(v, v / (1 + 2 * step))

    def conjugate(self, y: Array) -> float:
        return float(np.sum(y * y / self.weights)) / 4

    def dual_domain(self, size: int) -> DualDomain:
        return DualDomain(Orthant())


class HuberFunction(Separable, Dualizable):
    """φ(u) = u² for |u| up to a threshold, and linear beyond it."""

    def __init__(self, weights: Array, threshold: float) -> None:
        super().__init__(weights)
        self.threshold = threshold

    def each(self, u: Array) -> Array:
        return 2 * huber(self.threshold, u)

    def each_prox(self, v: Array, step: Array) -> Array:
        return v - 2 * step * np.clip(v / (1 + 2 * step), -self.threshold, self.threshold)

    def conjugate(self, y: Array) -> float:
        return float(np.sum(y * y / self.weights)) / 4

    def dual_domain(self, size: int) -> DualDomain:
        return DualDomain(Interval(np.broadcast_to(2 * self.threshold * self.weights, size)))


class Exp(Separable, Dualizable):
    """φ(u) = exp(u)"""

    def each(self, u: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(u)

    def each_prox(self, v: Array, step: Array) -> Array:
        # The move v − u is step · exp(u), and so Wright's ω. A long one would cancel against v.
        move = wrightomega(v + np.log(step))
        return np.where(move > 1, np.log(np.maximum(move, 1) / step), v - move)

    def conjugate(self, y: Array) -> float:
        slopes = np.maximum(y / self.weights, 0)
        return -float(np.sum(self.weights * (entr(slopes) + slopes)))

    def dual_domain(self, size: int) -> DualDomain:
        return DualDomain(Orthant())


class Softplus(Ramp):
    """φ(u) = log(1 + exp(u))"""

    def each(self, u: Array) -> Array:
        return np.logaddexp(0, u)

    def each_prox(self, v: Array, step: Array) -> Array:
        # u + step·expit(u) is convex below 0 and concave above, so Newton's steps from 0 are safe.
        u = np.clip(0.0, v - step, v)
        for _ in range(NEWTON_STEPS):
            share = expit(u)
            change = (u + step * share - v) / (1 + step * share * (1 - share))
            u = u - change
            if np.abs(change).max() <= 1e-9:
                break
        return u

    def conjugate(self, y: Array) -> float:
        slopes = np.clip(y / self.weights, 0, 1)
        return -float(np.sum(self.weights * (entr(slopes) + entr(1 - slopes))))


class OnPositives(Separable):
    """A function that is finite only for u > 0, or u ≥ 0."""

    @property
    def domain(self) -> Orthant:
        return Orthant()


class NegativeLog(OnPositives, Dualizable):
    """φ(u) = −log u"""

    def each(self, u: Array) -> Array:
        return -np.log(u)

    def each_prox(self, v: Array, step: Array) -> Array:
        # The positive root of u² − vu = step, written so that nothing cancels for v < 0.
        larger = (np.abs(v) + np.sqrt(v * v + 4 * step)) / 2
        return np.where(v > 0, larger, step / larger)

    def conjugate(self, y: Array) -> float:
        if not (y < 0).all():
            return np.inf
        return -float(np.sum(self.weights * (1 + np.log(-y / self.weights))))

    def dual_domain(self, size: int) -> DualDomain:
        return Orthant().dual_domain(size)


class NegativeEntropy(OnPositives, Dualizable):
    """φ(u) = u log u"""

    def each(self, u: Array) -> Array:
        return -entr(u)

    def each_prox(self, v: Array, step: Array) -> Array:
        # Wright's ω(z) is the root of ω + log ω = z.
        return step * wrightomega(v / step - 1 - np.log(step))

    def conjugate(self, y: Array) -> float:
        with np.errstate(over="ignore"):
            return float(np.sum(self.weights * np.exp(y / self.weights - 1)))


class PositivePower(OnPositives):
    """φ(u) = uᵖ, or −uᵖ for 0 < p < 1, where that is the convex one."""

    def __init__(self, weights: Array, p: float) -> None:
        super().__init__(weights)
        self.p = p

    def each(self, u: Array) -> Array:
        powers = np.maximum(u, 0) ** self.p
        return -powers if 0 < self.p < 1 else powers

    def each_prox(self, v: Array, step: Array) -> Array:
        if self.p > 1:
            return AbsolutePower(self.weights, self.p).each_prox(np.maximum(v, 0), step)
        # u − c/uᵉ = v rises and is concave, so Newton's steps from a lower bound are safe. Where
        # u ≤ max(v, 0) + root, the equation gives one.
        c, e = step * abs(self.p), 1 - self.p
        root = c ** (1 / (1 + e))
        u = np.maximum(v, (c / (root + np.maximum(-v, 0))) ** (1 / e)).clip(1e-150)
        for _ in range(NEWTON_STEPS):
            pull = c / u**e
            u, before = np.maximum(u + u * (v + pull - u) / (u + e * pull), u), u
            if (u - before <= 1e-8 * u).all():
                break
        return u


class Reciprocal(OnPositives):
    """φ(u) = 1/u"""

    def each(self, u: Array) -> Array:
        return 1 / u

    def each_prox(self, v: Array, step: Array) -> Array:
        # Newton's method on u²(u − v) = step, which is convex from this upper bound to the root.
        root = np.cbrt(step)
        u = np.where(v < -root, np.sqrt(step / np.maximum(-v, root)), np.maximum(v, 0) + root)
        for _ in range(NEWTON_STEPS):
            change = (u * u * (u - v) - step) / (u * (3 * u - 2 * v))
            u = u - change
            if (np.abs(change) <= 1e-9 * u).all():
                break
        return u
