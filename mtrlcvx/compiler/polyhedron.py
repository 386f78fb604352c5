"""Linear constraints with a cheap projection: limits on entries, and on sums of disjoint groups.

The set is {w: lower ≤ w ≤ upper, and least_g ≤ a_gᵀw ≤ most_g for each group g}. It covers boxes,
fixed entries, simplices and budgets. With a step tᵢ for each entry, the projection of v is

    wᵢ = clip(vᵢ − μ_g tᵢ aᵢ),

for the multiplier μ_g of the entry's group. The sum a_gᵀw falls as μ_g grows, so μ_g is a root.
This is the continuous quadratic knapsack problem.

References
----------
Kiwiel (2008), Breakpoint searching algorithms for the continuous quadratic knapsack problem.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ..data import Array, Indices, Mask
from .affine import EPSILON, Affine
from .functions import Function
from .roots import FallingRoots

ROUNDINGS = 16
"""A sum that is within this many roundings of its limit has met it."""
ROOM = 1e-9
"""The limits on entries must let a group's sum pass its own limit by this share of its size. A
tighter set is left to the splitting, whose search for a feasible point can tell an empty set from
rounding."""


@dataclass
class Knapsacks(Function):
    """The set's indicator. Entries in no sum make a last group, with coefficients 0 and no limits.

    Attributes
    ----------
    group, coefficients : arrays
        For each entry, its group g and its coefficient in a_g.
    """

    lower: Array
    upper: Array
    group: Indices
    coefficients: Array
    least: Array
    most: Array
    _roots: FallingRoots = field(default_factory=FallingRoots)

    @classmethod
    def of(cls, rows: Affine, is_equation: Mask) -> tuple[Self, Indices] | None:
        """The set where rows(x) ≥ 0 or = 0, and the entries of x that it is on.

        It is None unless the rows have this module's form, and are feasible by more than `ROOM`.
        """
        matrix, counts = rows.matrix, np.diff(rows.matrix.indptr)
        if rows.magnitude is not None or not counts.all():
            return None
        entries, columns = np.unique(matrix.indices, return_inverse=True)
        single, at = counts == 1, matrix.indptr[:-1][counts == 1]
        limits, rises = -rows.constant[single] / matrix.data[at], matrix.data[at] > 0
        lower, upper = np.full(len(entries), -np.inf), np.full(len(entries), np.inf)
        below, above = rises | is_equation[single], ~rises | is_equation[single]
        np.maximum.at(lower, columns[at][below], limits[below])
        np.minimum.at(upper, columns[at][above], limits[above])

        in_sum, n_sums = np.repeat(~single, counts), int((~single).sum())
        if np.bincount(columns[in_sum]).max(initial=0) > 1 or (lower > upper).any():
            return None
        group, coefficients = np.full(len(entries), n_sums), np.zeros(len(entries))
        group[columns[in_sum]] = np.repeat(np.arange(n_sums), counts[~single])
        coefficients[columns[in_sum]] = matrix.data[in_sum]
        least = np.append(-rows.constant[~single], -np.inf)
        most = np.where(np.append(is_equation[~single], False), least, np.inf)
        found = cls(lower, upper, group, coefficients, least, most)
        return (found, entries) if found._has_room() else None

    def value(self, u: Array) -> float:
        return 0.0

    def prox(self, v: Array, step: Array) -> Array:
        nearest = self._clipped(v)
        sums = self._sums(nearest)
        wanted = np.clip(sums, self.least, self.most)
        rounding = ROUNDINGS * EPSILON * self._sums(np.copysign(nearest, self.coefficients))
        if not (signs := np.sign(sums - wanted) * (np.abs(sums - wanted) > rounding)).any():
            return nearest
        # Each group's multiplier is signs · size, in units that make its slope at most 1.
        slopes = self._sums(step * self.coefficients)
        moves = step * self.coefficients * (signs / np.where(slopes > 0, slopes, 1))[self.group]

        def excess(size: Array) -> Array:
            return signs * (self._sums(self._clipped(v - size[self.group] * moves)) - wanted)

        high = 4 * np.maximum(np.abs(sums - wanted), self._roots.last(len(sums))) * signs**2
        while (short := excess(high) > 0).any():
            high = np.where(short, 8 * high, high)
        return self._clipped(v - self._roots(excess, high, rounding)[self.group] * moves)

    def _clipped(self, v: Array) -> Array:
        return np.minimum(np.maximum(v, self.lower), self.upper)

    def _sums(self, w: Array) -> Array:
        return np.bincount(self.group, self.coefficients * w, len(self.least))

    def _has_room(self) -> bool:
        """Whether the limits on the entries let each sum pass its own limits, on both sides."""
        rises, falls = self.coefficients > 0, self.coefficients < 0
        highest = np.select([rises, falls], [self.upper, self.lower])
        lowest = np.select([rises, falls], [self.lower, self.upper])

        def room(ends: Array) -> Array:
            sizes = np.abs(np.where(np.isfinite(ends), ends, 0)) * np.sign(self.coefficients)
            return ROOM * self._sums(sizes)

        reaches_up = self._sums(highest) - room(highest) > self.least
        return bool((reaches_up & (self._sums(lowest) + room(lowest) < self.most)).all())
