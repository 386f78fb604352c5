"""Pattern search on a lattice, for penalties that start near their best values."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from .path import Settings
from .penalty_grids import PenaltyGrid

Place = tuple[int, ...]

WORTHWHILE = 3e-4
"""A smaller share of the cost is not worth the fits that chasing it would take."""
QUICK_HELD_OUT = 22_000
"""With this many observations held out, further folds hardly change what is chosen."""
# For the default model's four penalties: the steps along their grids from the first value to a
# typical one, and the moves. The score is sharp in the departures' size, and flat in the others.
TYPICAL = {"lambda1": 3, "lambda2": 4, "shared__alpha": 0, "shared__intercept": 4}
MOVES = [(0, 0, -2, 0), (1, 1, 0, 0), (0, -1, 0, 0), (1, 0, 0, 0), (1, -1, 0, 0), (0, 0, 0, -3)]


def pattern_search(
    cost: Callable[[Place], float],
    start: Place,
    moves: Sequence[Place],
    allowed: Callable[[Place], bool],
) -> Place:
    """Repeat each move, or else its opposite, while that pays. Go round until none does."""
    cost, best, idle, turn = cache(cost), start, 0, 0
    while idle < len(moves):
        before = best
        for sign in (1, -1):
            move = sign * np.array(moves[turn % len(moves)])
            while allowed(further := tuple((best + move).tolist())):
                if cost(best) - WORTHWHILE * abs(cost(best)) <= cost(further):
                    break
                best = further
            if best != before:
                break
        idle, turn = (idle + 1 if best == before else 1), turn + 1
    return best


def search_default(grids: dict[str, PenaltyGrid], cost: Callable[[Settings], float]) -> Settings:
    """The penalties of `default_model`, where the hierarchy cannot take the data."""

    def settings(place: Place) -> Settings:
        return {name: grids[name].values[at] for name, at in zip(TYPICAL, place, strict=True)}

    def allowed(place: Place) -> bool:
        return all(
            0 <= at < len(grids[name].values) for name, at in zip(TYPICAL, place, strict=True)
        )

    start = tuple(grids[name].first + steps for name, steps in TYPICAL.items())
    return settings(pattern_search(lambda place: cost(settings(place)), start, MOVES, allowed))
