"""Coordinate search over grids of penalties. Its steps are short, so that warm starts work."""

from collections.abc import Callable, Iterable

from .path import Settings
from .penalty_grids import PenaltyGrid

# Differences below this share of the cost are within what trial fits can resolve.
RESOLUTION = 1e-4
MAX_SWEEPS = 3


class CoordinateSearch:
    """Minimise `cost(settings)`, which is called once for each point that is tried."""

    def __init__(self, grids: dict[str, PenaltyGrid], cost: Callable[[Settings], float]) -> None:
        self.grids, self.cost = grids, cost
        self.best = {name: grid.first for name, grid in grids.items()}
        self.costs: dict[tuple[int, ...], float] = {}

    def run(self) -> Settings:
        """Weaken all penalties together, then move each by long strides, and then by short ones."""
        self._walk([name for name, grid in self.grids.items() if grid.joint], 2, patience=2)
        for stride in (2, 1):
            for _ in range(MAX_SWEEPS):
                before = self.best
                for name in self.grids:
                    if not self._walk([name], stride):
                        self._walk([name], -stride)
                if self.best == before:
                    break
        return self._settings(self.best)

    def _walk(self, names: Iterable[str], stride: int, patience: int = 1) -> bool:
        """Step on until the cost has risen `patience` times, or stayed level for a few steps."""
        origin = point = self.best
        rises = level = 0
        # Strong penalties all give W = 0, so level ground at the start is no sign of a minimum.
        while rises < patience and level < (3 * patience - 1 if self.best == origin else 2):
            point = point | {name: point[name] + stride for name in names}
            if any(not 0 <= point[name] < len(self.grids[name].values) for name in point):
                break
            lowest = self._cost_at(self.best)
            change = self._cost_at(point) - lowest
            if change < -RESOLUTION * lowest:
                self.best, rises, level = point, 0, 0
            elif change > RESOLUTION * lowest:
                rises += 1
            else:
                level += 1
        return self.best != origin

    def _cost_at(self, point: dict[str, int]) -> float:
        key = tuple(point.values())
        if key not in self.costs:
            self.costs[key] = self.cost(self._settings(point))
        return self.costs[key]

    def _settings(self, point: dict[str, int]) -> Settings:
        return {name: self.grids[name].values[at] for name, at in point.items()}
