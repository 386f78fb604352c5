"""The general engine's certificate, against the exact route and against known optima."""

import numpy as np
import pytest

import mtrlcvx as mx


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    Xs = [random.normal(size=(12, 4)) for _ in range(5)]
    ys = [X @ random.normal(1, 0.7, 4) + random.normal(size=12) for X in Xs]
    return mx.TaskData.from_arrays(Xs, ys)


@pytest.mark.parametrize(
    "model",
    [
        mx.MTFL(0.1, 0.1, epsilon=0.01),
        mx.KMTRL(0.1, 0.1, epsilon=0.01, nonnegative=True),
        mx.KMTRL(0.1, 0.1, [mx.Order((0, 1), (0, 2))], epsilon=0.01, nonnegative=True),
    ],
)
def test_the_term_in_epsilon_needs_no_constraint(data, model):
    fast, exact = (mx.solve(model, data, method) for method in ("fast", "exact"))
    assert fast.proved
    assert fast.objective == pytest.approx(exact.objective, rel=1e-5)
