"""Proximal Newton on singular, badly scaled and degenerate problems."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import mtrlcvx as mx
from tests.solving import oracle


def test_without_any_penalty_it_is_least_squares():
    Xs, ys = oracle.synthetic(0, 4, [20, 30])
    Xs = [np.c_[X * [1e-3, 1, 1e3, 1], X[:, 1]] for X in Xs]  # Unscaled, and one column twice.
    solution = mx.solve(mx.MTRL(0, 0), mx.TaskData.from_arrays(Xs, ys))
    for k, (X, y) in enumerate(zip(Xs, ys, strict=True)):
        expected = LinearRegression(tol=1e-12).fit(X, y).predict(X)
        np.testing.assert_allclose(solution.predict(X, k), expected, atol=1e-5)


def test_rare_large_features_do_not_throw_newton_off():
    rng = np.random.default_rng(2)
    X = rng.random(size=(900, 12)) < np.geomspace(0.005, 0.5, 12)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    data = mx.TaskData.from_rows(X, X.sum(axis=1) + rng.normal(size=900) > 0, np.arange(900) % 30)
    assert mx.solve(mx.L21(0.02, loss="logistic"), data, max_iter=500).converged


def test_two_components_do_not_drift_apart_along_a_path_to_tiny_penalties():
    data, solution = mx.TaskData.from_arrays(*oracle.synthetic(0, 3, [10] * 4)), None
    for alpha in np.geomspace(1, 1e-6, 10):
        for ratio in (0.1, 0.7, 1.8):
            solution = mx.solve(mx.Robust(alpha, ratio * alpha), data, start=solution)
            assert np.abs(solution.components["outliers"]).max() < 10


@pytest.mark.parametrize("seed", range(6))
def test_hubers_loss_with_most_rows_on_its_linear_part(seed):
    rng = np.random.default_rng(seed)
    Xs, ys = oracle.synthetic(seed, 8, rng.integers(6, 30, 12))
    data = mx.TaskData.from_arrays(Xs, [y + rng.standard_t(2, len(y)) for y in ys])
    model = [mx.Ridge, mx.Lasso, mx.L21][seed % 3](0.02, loss=mx.Huber(0.2))
    solution = mx.solve(model, data)
    oracle.assert_reaches(solution, oracle.optimum(mx.to_cvxpy(model, data).problem))
