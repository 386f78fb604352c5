"""The interior-point method on random linear and second-order cone programs, against Clarabel."""

import numpy as np
import pytest

import mtrlcvx as mx
from mtrlcvx.fast.proximal import sum_of_norms
from tests.solving import oracle


def random_fit(seed):
    """Tall tasks in unequal units, with some rows of no weight, and one of the four models."""
    rng = np.random.default_rng(seed)
    n_tasks, n_features = rng.integers(1, 6), rng.integers(1, 7)
    loss = "hinge" if rng.random() < 0.5 else mx.Quantile(rng.uniform(0.05, 0.95))
    counts = rng.integers(15, 60, n_tasks)
    Xs, ys = oracle.synthetic(seed, n_features, counts, labels=loss == "hinge")
    units = 10 ** rng.uniform(-1.5, 1.5, n_features)
    Xs = [units * (X.round() if seed % 3 == 0 else X) for X in Xs]  # Ties make it degenerate.
    weights = [rng.integers(0, 4, count) for count in counts]
    a, b, c = 10 ** rng.uniform(-3, -0.5, 3)
    models = mx.Lasso(a), mx.ElasticNet(a, b), mx.Dirty(a, b), mx.FusedSparseGroupLasso(a, b, c)
    model = models[seed % 4].replace(loss=loss, fit_intercept=bool(rng.random() < 0.8))
    return model, mx.TaskData.from_arrays(Xs, ys, weights=weights)


@pytest.mark.parametrize("seed", range(24))
def test_it_reaches_the_optimum_in_a_few_steps(seed):
    model, data = random_fit(seed)
    best = oracle.optimum(mx.to_cvxpy(model, data).problem)
    solution = mx.solve(model, data, max_iter=30)
    oracle.assert_reaches(solution, best)
    assert solution.proved
    oracle.assert_brackets_when_stopped_early(model, data, best, limits=(1, 5))


def test_it_keeps_exact_zeros():
    data = mx.TaskData.from_arrays(*oracle.synthetic(0, 8, [40, 50, 60]))
    model = mx.Lasso(0.05, loss=mx.Quantile(0.7))
    zeros = mx.solve(model, data, algorithm="splitting", tol=1e-9).W == 0
    assert 0 < zeros.sum() < zeros.size
    np.testing.assert_array_equal(mx.solve(model, data).W == 0, zeros)


def test_a_splitting_finishes_what_it_leaves(monkeypatch):
    monkeypatch.setattr(sum_of_norms, "MAX_STEPS", 3)
    model, data = random_fit(2)
    oracle.assert_reaches(mx.solve(model, data), oracle.optimum(mx.to_cvxpy(model, data).problem))
