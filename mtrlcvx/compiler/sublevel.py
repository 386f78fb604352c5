"""Project onto a sublevel set of a function with a prox, such as an ℓ1 ball.

The set is {(u, t): f(u) + slope · t + constant ≤ 0}. By the optimality conditions, the projection
of a point (v, s) outside it is

    u = prox of λf at v,    t = s − λ · slope,

for the multiplier λ > 0 at which the constraint holds with equality. Its left side falls as λ
grows, so λ is bracketed from its last value and then found by Brent's method, on log λ.

References
----------
Beck (2017), First-order methods in optimization, section 6.4.2.
"""

import numpy as np

from ..data import Array
from .functions import ConvexSet, Function, Margin

MAX_LOG_MULTIPLIER = 200
"""The search ends at this |log λ|, long before exp overflows, as it must if the set is empty."""


class Sublevel(ConvexSet):
    """function(u) + slope · t + constant ≤ 0, for vectors that hold u and then t.

    Attributes
    ----------
    steepness : float
        About how fast the left side changes with u. A margin, which shrinks the set so that its
        points are strictly inside, raises the constant by this multiple.
    """

    entrywise = False

    def __init__(self, function: Function, slope: float, constant: float, steepness: float) -> None:
        self.function, self.slope, self.constant = function, slope, constant
        self.steepness, self._last_root, self._multiplier = steepness, 1.0, 0.0

    def prox(self, v: Array, step: Array) -> Array:
        nearest = self.project(v, 0.0)
        self._multiplier /= step[0]
        return nearest

    def multiplier(self, y: Array) -> float:
        """The multiplier of the scalar inequality, at the last prox."""
        return self._multiplier

    def radius(self, level: float) -> float:
        return np.inf if self.slope else float(np.max(self.function.radius(abs(self.constant))))

    def contains(self, u: Array, margin: Margin) -> bool:
        domain = self.function.domain
        if domain is not None and not domain.contains(u[:-1], 0.0):
            return False
        return self.function.value(u[:-1]) + self._affine_part(u[-1], margin) <= 0

    def project(self, v: Array, margin: Margin) -> Array:
        from scipy.optimize import brentq

        self._multiplier = 0.0
        if self.contains(v, margin):
            return v
        function, values, rebuild = self.function.diagonalised(v[:-1])
        ones = np.ones(len(values))

        def excess(log_multiplier: float) -> float:
            multiplier = np.exp(log_multiplier)
            value = function.value(function.prox(values, multiplier * ones))
            return value + self._affine_part(v[-1] - multiplier * self.slope, margin)

        near, width = np.log(self._last_root), 0.1
        direction = 1 if excess(near) > 0 else -1
        while abs(far := near + direction * width) < MAX_LOG_MULTIPLIER:
            if not direction * excess(far) > 0:
                near = brentq(excess, near, far, xtol=1e-13)
                self._last_root = np.exp(near)
                break
            near, width = far, 4 * width
        multiplier = self._multiplier = np.exp(near)
        u = rebuild(function.prox(values, multiplier * ones))
        return np.append(u, v[-1] - multiplier * self.slope)

    def _affine_part(self, t: float, margin: Margin) -> float:
        return float(self.slope * t + self.constant + self.steepness * np.max(margin))
