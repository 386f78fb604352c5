"""A sample of the random formulations; `benchmarks.random_formulations` runs thousands."""

import pytest

from .trial import FAULTS, trial


@pytest.mark.parametrize("first", range(0, 48, 8))
def test_random_formulations_agree_with_clarabel(first):
    results = {seed: trial(seed) for seed in range(first, first + 8)}
    assert not {seed: result for seed, result in results.items() if result[0] in FAULTS}
    assert sum(outcome == "proved" for outcome, _ in results.values()) >= 4
