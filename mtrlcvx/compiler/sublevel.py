"""Project onto sublevel sets of functions with a prox, such as a limit on each task's entropy.

One set is {(u, t): f(u) + slope · t + constant ≤ 0}. By the optimality conditions, the projection
of a point (v, s) outside it is

    u = prox of λf at v,    t = s − λ · slope,

for the multiplier λ > 0 at which the constraint holds with equality. Its left side falls as λ
grows, so λ is a root that the secant method finds. Like sets on separate vectors share each
call of the prox.

References
----------
Beck (2017), First-order methods in optimization, section 6.4.2.
"""

import numpy as np
from scipy import sparse

from ..data import Array
from ..tolerances import FEASIBLE
from .affine import Affine, stacked
from .functions import ConvexSet, Function, Margin
from .maxima import LogSumExp
from .roots import FallingRoots
from .separable import Exp

LONGEST_SEARCH = 1e14
"""The search for λ ends at this multiple of its natural size, as it must if a set is empty."""


class Sublevel(ConvexSet):
    """fᵢ(uᵢ) + slopeᵢ · tᵢ + constantᵢ ≤ 0, for vectors that hold all the uᵢ and then the tᵢ.

    `function` is the sum of the fᵢ, which have equally many entries and `summands`.

    Attributes
    ----------
    steepness : array
        About how fast each left side changes with u. A margin, which shrinks the set so that its
        points are strictly inside, raises the constant by this multiple.
    """

    entrywise = False

    def __init__(
        self, function: Function, slopes: Array, constants: Array, steepness: Array
    ) -> None:
        self.function, self.slopes, self.constants = function, slopes, constants
        self.steepness, self.count = steepness, len(slopes)
        self._roots, self._multipliers = FallingRoots(), np.zeros(self.count)

    @classmethod
    def of(cls, function: Function, rows: Affine, rest: Affine) -> tuple["Sublevel", Affine]:
        """The set and the map of x for fᵢ(rows(x)ᵢ) + rest(x)ᵢ ≤ 0.

        Each slope makes the row of tᵢ as long as a typical row of uᵢ, since they share a step.
        """
        constants, length = rest.constant, len(rows.constant) // len(rest.constant)
        is_soft_maximum = isinstance(function, LogSumExp) and len(function.weights) == len(
            constants
        )
        if isinstance(function, LogSumExp) and is_soft_maximum and not rest.matrix.nnz:
            # w log Σ exp u + c ≤ 0 is w Σ exp(u + c/w) ≤ w, whose prox needs no search of its own.
            weights = function.weights
            rows = rows.shifted((constants / weights).repeat(length))
            function, constants = Exp(weights.repeat(length)), -weights
        squares = rows.matrix.power(2).sum(axis=1).reshape(-1, length).mean(axis=1)
        row_lengths = np.sqrt(np.where(squares > 0, squares, 1.0))
        slopes = np.sqrt(rest.matrix.power(2).sum(axis=1)) / row_lengths
        scales = sparse.diags_array(1 / np.where(slopes > 0, slopes, 1.0))
        last = rest._replace(constant=np.zeros(len(slopes))).then(scales)
        steepness = np.maximum(slopes, np.abs(constants) / row_lengths)
        steepness[steepness == 0] = 1.0
        return cls(function, slopes, constants, steepness), stacked([rows, last])

    def rescaled(self, rows: Affine) -> tuple["Sublevel", Affine]:
        """The same inequalities, with slopes that suit their map now that x has other units."""
        u, t = map(rows.take, np.split(np.arange(len(rows.constant)), [-self.count]))
        rest = t.then(sparse.diags_array(np.where(self.slopes > 0, self.slopes, 1.0)))
        return self.of(self.function, u, rest.shifted(self.constants))

    def pooled(self, values: Array) -> Array:
        length = len(values) // self.count - 1
        means = (self._sums(values[: -self.count]) + values[-self.count :]) / (length + 1)
        return np.append(means.repeat(length), means)

    def prox(self, v: Array, step: Array) -> Array:
        return self._nearest(v, 0.0, step[-self.count :])

    def project(self, v: Array, margin: Margin) -> Array:
        return self._nearest(v, margin, np.ones(self.count))

    def multiplier(self, y: Array) -> float:
        """The sum of the inequalities' multipliers, at the last prox."""
        return float(self._multipliers.sum())

    def radius(self, level: float) -> float:
        if self.slopes.any():
            return np.inf
        return float(np.max(self.function.radius(np.abs(self.constants).max())))

    def contains(self, u: Array, margin: Margin) -> bool:
        (u, t), domain = np.split(u, [-self.count]), self.function.domain
        if domain is not None and not domain.contains(u, 0.0):
            return False
        return bool((self._left_sides(self.function, u, t, margin) <= 0).all())

    def has_empty_set(self, v: Array, radius: float) -> bool:
        """Whether some inequality fails by far more than rounding, within this distance of v.

        Its projection u then ends at a huge λ, and the subgradient (v − u)/λ there is nearly 0.
        """
        nearest = self.project(v, 0.0)
        u, t = np.split(nearest, [-self.count])
        with np.errstate(all="ignore"):
            falls = self._sums(np.abs(v[: -self.count] - u)) / self._multipliers
            falls = (falls + np.abs(self.slopes)) * (radius + np.abs(v - nearest).max())
            sides = self._left_sides(self.function, u, t, 0.0)
        return bool((np.isfinite(sides) & (sides > falls + FEASIBLE * abs(self.constants))).any())

    def _nearest(self, v: Array, margin: Margin, steps: Array) -> Array:
        """The search is for λ over the steps, which is the same when they change."""
        self._multipliers = np.zeros(self.count)
        if self.contains(v, margin):
            return v
        function, values, rebuild = self.function.diagonalised(v[: -self.count])
        length, s = len(values) // self.count, v[-self.count :]
        allowed = function.domain.project(values, 0.0) if function.domain else values
        with np.errstate(all="ignore"):
            at_zero = self._left_sides(function, allowed, s, margin)
        binds = ~(at_zero <= 0)

        def point(multipliers: Array) -> tuple[Array, Array]:
            moves = multipliers * steps
            u = function.prox(values, np.where(moves > 0, moves, steps).repeat(length))
            return np.where((moves > 0).repeat(length), u, allowed), s - moves * self.slopes

        natural = binds / (steps * self.steepness)

        def excess(multipliers: Array) -> Array:
            sides = self._left_sides(function, *point(multipliers), margin)
            return np.where(multipliers > LONGEST_SEARCH * natural, np.minimum(sides, 0), sides)

        guess = natural * np.fmin(at_zero / self.steepness, 1).clip(0)
        self._multipliers = self._roots(excess, 1e3 * LONGEST_SEARCH * natural, 0.0, guess, at_zero)
        u, t = point(self._multipliers)
        return np.append(rebuild(u), t)

    def _left_sides(self, function: Function, u: Array, t: Array, margin: Margin) -> Array:
        margins = margin[-self.count :] if isinstance(margin, np.ndarray) else margin
        affine = self.slopes * t + self.constants + self.steepness * margins
        return self._sums(function.summands(u)) + affine

    def _sums(self, values: Array) -> Array:
        return values.reshape(self.count, -1).sum(axis=1)
