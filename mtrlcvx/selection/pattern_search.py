"""Pattern search: derivative-free minimisation over the points of an integer lattice.

From the best point x, try x + m, x + 2m, … for a direction m while the cost falls, or else −m.
Sweep over a fixed set of directions until none improves x. With the axes as directions, this is
coordinate search. Kolda, Lewis and Torczon (2003), "Optimization by direct search", survey the
family. Here an evaluation is a cross-validation, so no point is evaluated twice.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeAlias

Point: TypeAlias = tuple[int, ...]
Direction: TypeAlias = Sequence[int]

WORTHWHILE = 3e-4
"""A smaller relative gain is not worth the fits that chasing it would take."""


class PatternSearch:
    """A search in progress, whose best point so far is `best`.

    Parameters
    ----------
    cost : callable
        The function to minimise. It is inf at a point that turns out to be infeasible.
    start : tuple of int
        The first point.
    allowed : callable
        Whether a point is in the domain, which must be bounded.
    resolution : float
        A step is *flat* if its cost is within this share of the best cost.
    max_flat : int
        A line search gives up after this many flat steps. More than 1 can cross a plateau.
    """

    def __init__(
        self,
        cost: Callable[[Point], float],
        start: Point,
        allowed: Callable[[Point], bool],
        resolution: float = WORTHWHILE,
        max_flat: int = 1,
    ) -> None:
        self.cost, self.best, self.allowed = cache(cost), start, allowed
        self.resolution, self.max_flat = resolution, max_flat

    def descend(self, directions: Sequence[Direction], max_sweeps: int | None = None) -> None:
        """Search along each direction, or else its opposite, until a sweep improves nothing."""
        for _ in itertools.islice(itertools.count(), max_sweeps):
            before = self.best
            for direction in directions:
                if not self.line_search(direction):
                    self.line_search([-step for step in direction])
            if self.best == before:
                return

    def line_search(
        self, direction: Direction, max_rises: int = 1, max_flat_at_start: int = 0
    ) -> bool:
        """Step from `best` along a direction, and return whether a better point was found.

        It stops at the edge of the domain, or once `max_rises` steps since the last improvement
        were worse than the best or `max_flat` were flat. Until the first improvement,
        `max_flat_at_start` may allow more flat steps.
        """
        start = point = self.best
        rises, flat, max_flat = 0, 0, max(self.max_flat, max_flat_at_start)
        while rises < max_rises and flat < max_flat:
            point = tuple(at + step for at, step in zip(point, direction, strict=True))
            if not self.allowed(point):
                break
            lowest, cost = self.cost(self.best), self.cost(point)
            margin = self.resolution * abs(lowest) if math.isfinite(lowest) else 0.0
            if cost < lowest - margin:
                self.best, rises, flat, max_flat = point, 0, 0, self.max_flat
            elif cost > lowest + margin:
                rises += 1
            else:
                flat += 1
        return self.best != start


def pattern_search(
    cost: Callable[[Point], float],
    start: Point,
    directions: Sequence[Direction],
    allowed: Callable[[Point], bool],
) -> Point:
    """Descend from `start` to a point that no step along the directions improves.

    >>> def bowl(at): return 1 + (at[0] - 3) ** 2 + (at[1] + 2) ** 2
    >>> pattern_search(bowl, (0, 0), [(1, 0), (0, 1)], lambda at: max(map(abs, at)) < 9)
    (3, -2)
    """
    search = PatternSearch(cost, start, allowed)
    search.descend(directions)
    return search.best
