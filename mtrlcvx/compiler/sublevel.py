"""The set on which a function with a prox stays within a budget, such as an ℓ1 ball."""

from typing import Any

import numpy as np

from ..data import Array
from .functions import ConvexSet, Function

BRACKETS = 200
"""The multiplier is sought between e to the power of minus and plus this."""


class Sublevel(ConvexSet):
    """function(u) + slope · t + constant ≤ 0, for vectors (u, t).

    The projection is the function's prox, at the multiplier that uses up the budget exactly.

    Attributes
    ----------
    steepness : float
        About how fast the left side changes with u. It turns a margin into a smaller budget.
    """

    entrywise = False

    def __init__(self, function: Function, slope: float, constant: float, steepness: float) -> None:
        self.function, self.slope, self.constant = function, slope, constant
        self.steepness, self._guess, self._multiplier = steepness, 1.0, 0.0

    def prox(self, v: Array, step: Array) -> Array:
        nearest = self.project(v, 0.0)
        self._multiplier /= step[0]
        return nearest

    def multiplier(self, y: Array) -> float:
        return self._multiplier

    def radius(self, budget: float) -> float:
        return np.inf if self.slope else float(np.max(self.function.radius(abs(self.constant))))

    def contains(self, u: Array, margin: Any) -> bool:
        domain = self.function.domain
        if domain is not None and not domain.contains(u[:-1], 0.0):
            return False
        return self.function.value(u[:-1]) + self._rest(u[-1], margin) <= 0

    def project(self, v: Array, margin: Any) -> Array:
        from scipy.optimize import brentq

        self._multiplier = 0.0
        if self.contains(v, margin):
            return v
        function, values, rebuild = self.function.diagonalised(v[:-1])
        ones = np.ones(len(values))

        def excess(logarithm: float) -> float:
            step = np.exp(logarithm)
            value = function.value(function.prox(values, step * ones))
            return value + self._rest(v[-1] - step * self.slope, margin)

        near, width = np.log(self._guess), 0.1
        direction = 1 if excess(near) > 0 else -1
        while abs(far := near + direction * width) < BRACKETS and direction * excess(far) > 0:
            near, width = far, 4 * width
        if abs(far) < BRACKETS:
            near = brentq(excess, near, far, xtol=1e-13)
            self._guess = np.exp(near)
        step = self._multiplier = np.exp(near)
        return np.append(rebuild(function.prox(values, step * ones)), v[-1] - step * self.slope)

    def _rest(self, t: float, margin: Any) -> float:
        return float(self.slope * t + self.constant + self.steepness * np.max(margin))
