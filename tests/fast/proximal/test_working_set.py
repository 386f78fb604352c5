"""Working sets, on data with many more features than matter."""

import numpy as np
import pytest
from sklearn.linear_model import MultiTaskLasso

import mtrlcvx as mx
from tests.solving import oracle


@pytest.mark.parametrize("share", [1.1, 0.3, 0.02])
def test_working_sets_give_scikit_learns_answer_and_zeros(share):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 700))
    Y = X[:, :5] @ rng.normal(size=(5, 4)) + rng.normal(size=(60, 4))
    alpha = share * np.linalg.norm(2 * X.T @ (Y - Y.mean(axis=0)) / 60, axis=1).max()
    solution = mx.solve(mx.L21(alpha), mx.TaskData.from_matrix(X, Y), tol=1e-9)
    expected = MultiTaskLasso(alpha / 2, tol=1e-12, max_iter=10**5).fit(X, Y).coef_.T
    np.testing.assert_allclose(solution.W, expected, atol=1e-5)
    assert solution.selected_features == np.flatnonzero(expected.any(axis=1)).tolist()


def test_a_warm_start_that_breaks_a_constraint_is_not_taken_for_the_answer():
    data = mx.TaskData.from_arrays(*oracle.synthetic(0, 300, [10, 12]))
    model = mx.L21(0.3, nonnegative=True)
    warm = mx.solve(model, data, start=mx.solve(mx.L21(0.3), data))
    assert warm.W.min() == 0
    assert warm.objective == pytest.approx(mx.solve(model, data).objective, rel=1e-6)


def test_a_fine_path_gives_the_cold_optima_in_fewer_iterations_than_plain_warm_starts():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 400))
    data = mx.TaskData.from_matrix(X, X[:, :5] @ rng.normal(size=(5, 6)) + rng.normal(size=(40, 6)))
    grid = {"alpha": np.geomspace(1, 0.3, 25)}
    path = [found for _, found in mx.solve_path(mx.L21(), data, grid, algorithm="splitting")]
    last, iterations = None, 0
    for alpha, found in zip(np.geomspace(1, 0.3, 25), path, strict=True):
        last = mx.solve(mx.L21(alpha), data, start=last, algorithm="splitting")
        iterations += last.n_iter
        assert found.objective == pytest.approx(last.objective, rel=1e-6)
    assert sum(found.n_iter for found in path) < 0.9 * iterations
