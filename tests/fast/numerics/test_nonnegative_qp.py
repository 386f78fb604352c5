"""Block principal pivoting, against SciPy's bounded least squares."""

import numpy as np
import pytest
from scipy.optimize import lsq_linear

from mtrlcvx.fast.numerics.nonnegative_qp import solve_nonnegative_qp


@pytest.mark.parametrize("seed", range(10))
def test_it_finds_the_minimiser(seed):
    random = np.random.default_rng(seed)
    A, b, free = random.normal(size=(20, 8)), random.normal(size=20), random.random(8) < 0.3
    expected = lsq_linear(A, b, (np.where(free, -np.inf, 0), np.inf), method="bvls").x
    assert solve_nonnegative_qp(A.T @ A, A.T @ b, free) == pytest.approx(expected, abs=1e-10)
