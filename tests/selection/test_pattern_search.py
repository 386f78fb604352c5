import numpy as np
import pytest

from mtrlcvx.selection.pattern_search import WORTHWHILE, pattern_search
from mtrlcvx.selection.penalty_search import PenaltyGrid, search_from_strong


def test_the_search_follows_a_valley_past_a_plateau():
    grids = dict.fromkeys("ab", PenaltyGrid(list(range(30)), first=2))

    def cost(at):
        return 1 + min((at["a"] - 13) ** 2 + (at["b"] - 6) ** 2, 80)

    assert search_from_strong(grids, cost) == {"a": 13, "b": 6}


@pytest.mark.parametrize("seed", range(20))
def test_it_ends_at_a_local_minimum_and_tries_no_point_twice(seed):
    rng = np.random.default_rng(seed)
    table, tried = rng.uniform(1, 2, size=(7, 7, 7)), []
    directions = rng.integers(-2, 3, size=(4, 3))

    def cost(point):
        tried.append(point)
        return table[point]

    def inside(point):
        return all(0 <= at < 7 for at in point)

    best = pattern_search(cost, (3, 3, 3), directions.tolist(), inside)
    assert len(tried) == len(set(tried))
    assert all(map(inside, tried))
    neighbours = filter(inside, map(tuple, best + np.vstack([directions, -directions])))
    assert all(table[point] >= table[best] * (1 - WORTHWHILE) for point in neighbours)
