"""A feature in huge units has a tiny coefficient, so it is fitted as if it had no penalty."""

import numpy as np
import pytest

import mtrlcvx as mx
from tests.solving import oracle


def partialled_out(X, y):
    """The residuals of the other features and of y, after regression on 1 and the first feature."""
    free, rest = np.c_[np.ones(len(X)), X[:, 0]], np.c_[X[:, 1:], y]
    residuals = rest - free @ np.linalg.lstsq(free, rest)[0]
    return residuals[:, :-1], residuals[:, -1]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("unit", [1e7, 1e10])
@pytest.mark.parametrize(
    "model",
    [mx.L21(0.2), mx.TraceNorm(0.3), mx.KMTRL(0.1, 0.1, [mx.Order((0, 1), (0, 2), margin=0.01)])],
)
def test_the_optimum_is_that_with_the_feature_partialled_out(model, unit, seed):
    Xs, ys = oracle.synthetic(seed, 5, [30, 40, 25])
    reduced = mx.TaskData.from_arrays(*zip(*map(partialled_out, Xs, ys), strict=True))
    expected = oracle.optimum(mx.to_cvxpy(model, reduced).problem)
    data = mx.TaskData.from_arrays([X * [unit, 1, 1, 1, 1] for X in Xs], ys)
    solution = mx.solve(model, data, "fast", max_iter=500)
    assert solution.objective == pytest.approx(expected, rel=1e-5)
