"""The thresholds of the elementary proxes, against the equations that define them."""

import numpy as np
import pytest

from mtrlcvx.terms.proxes import l1_ball_threshold, simplex_threshold


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("size", [1, 2, 9])
def test_thresholds_solve_their_equations(size, weighted):
    rng = np.random.default_rng(size)
    v = rng.normal(size=(200, size)).round(1)  # Rounding makes ties and zeros.
    total = 10 ** rng.uniform(-3, 2, (200, 1))
    given = 10 ** rng.uniform(-2, 2, v.shape) if weighted else None

    def mass(values, threshold):
        above = np.maximum(values - threshold, 0)
        return (above * given if weighted else above).sum(axis=1, keepdims=True)

    assert np.allclose(mass(v, simplex_threshold(v, total, given)), total)
    inside = np.minimum(total, mass(np.abs(v), 0))
    assert np.allclose(mass(np.abs(v), l1_ball_threshold(v, total, given)), inside)
