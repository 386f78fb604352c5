"""Problems that take the engines off their common paths."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression, LogisticRegression, MultiTaskLasso

import mtrlcvx as mx
from mtrlcvx.fast.numerics.spectrum import Spectrum
from mtrlcvx.terms import ColumnNorms, FusedTasks
from tests.problems.synthetic import related_tasks, true_orders
from tests.solving import oracle


def peak_bytes(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("lambdas", [(1e-3, 1e-3), (0, 1e-5)])
def test_rows_that_nearly_determine_W_need_few_iterations(lambdas):
    Xs, ys, W = related_tasks(8, 30, 5)
    model = mx.KMTRL(*lambdas, true_orders(W, 20, 1e-3))
    data = mx.TaskData.from_arrays(Xs, ys)
    assert mx.solve(model, data, max_iter=1000).converged
    assert mx.verify(model, data).ok


def test_orders_that_raise_the_rank_far_above_that_of_W_are_certified():
    Xs, ys, W = related_tasks(1500, 8, 6, seed=3)
    model = mx.KMTRL(0.1, 0.001, true_orders(W, 750, 0.1 / 1500, seed=3))
    data = mx.TaskData.from_arrays(Xs, ys)
    solution = mx.solve(model, data, max_iter=1000)
    assert solution.converged
    assert solution.omega_factor.shape[1] > 12
    with pytest.warns(mx.ConvergenceWarning):
        early = mx.solve(model, data, max_iter=200)
    assert (1 - 1e-4) * solution.objective < early.lower_bound <= solution.objective


def test_many_tasks_are_certified_without_a_square_matrix():
    Xs, ys, W = related_tasks(6000, 4, 6, rank=2)
    model, data = mx.KMTRL(0.1, 0.01, true_orders(W, 10, 1e-5)), mx.TaskData.from_arrays(Xs, ys)
    solution, peak = peak_bytes(lambda: mx.solve(model, data))
    assert peak < 8 * 6000**2 / 3
    R = solution.omega_factor
    assert (
        min(
            R[o.first[0]] @ R[o.first[1]] - R[o.second[0]] @ R[o.second[1]]
            for o in model.constraints
        )
        > 1e-5 - 1e-12
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_sparse_eigenvalue_proof_holds_even_from_a_bad_estimate(seed):
    rng = np.random.default_rng(seed)
    B, M = (
        rng.normal(size=(3, 300)) / 10**seed,
        sparse.random_array((300, 300), density=0.004, rng=rng),
    )
    M = sparse.csr_array(M + M.T)
    top = np.linalg.eigvalsh(B.T @ B + M.toarray())[-1]
    assert Spectrum(B, M).upper_bound(0.0, 1e-3) >= top
    assert top <= Spectrum(B, M).upper_bound(top * (1 - 1e-8), 1e-7 * top) <= top * (1 + 1e-6)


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


def test_wide_sparse_features_stay_sparse():
    rng = np.random.default_rng(0)
    X = sparse.random_array((3000, 20_000), density=1e-3, rng=rng, format="csr")
    y = X @ rng.normal(size=20_000) > 0
    data = mx.TaskData.from_rows(X, y, np.arange(3000) % 3)
    solution, peak = peak_bytes(lambda: mx.solve(mx.Ridge(1e-2, loss="logistic"), data, tol=1e-10))
    assert peak < 8 * 3000 * 20_000 / 5
    expected = LogisticRegression(C=1 / (1e-2 * 1000), tol=1e-10).fit(X[::3], y[::3])
    np.testing.assert_allclose(solution.W[:, 0], expected.coef_[0], atol=1e-5)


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


def test_proxes_that_do_not_compose_are_combined_exactly():
    data = mx.TaskData.from_arrays(*oracle.synthetic(0, 5, [10] * 4))
    assert mx.verify(mx.Composite([FusedTasks(0.3), ColumnNorms(0.3)]), data).ok


@pytest.mark.parametrize("algorithm", ["splitting", "apg"])
@pytest.mark.parametrize("loss", ["squared", "logistic", "hinge"])
def test_both_engines_agree_with_cvxpy_on_wide_sparse_rows_with_shrunk_intercepts(algorithm, loss):
    Xs, ys = oracle.synthetic(3, 300, [8, 11, 6], labels=loss != "squared")
    data = mx.TaskData.from_arrays([sparse.csr_array(X * (X > 1.5)) for X in Xs], ys)
    model = mx.ElasticNet(0.05, 0.1, loss=loss, shared=mx.Shared(1.0, 0.5))
    best = oracle.optimum(mx.to_cvxpy(model, data).problem)
    oracle.assert_reaches(mx.solve(model, data, algorithm=algorithm), best)


def test_a_warm_start_that_breaks_a_constraint_is_not_taken_for_the_answer():
    data = mx.TaskData.from_arrays(*oracle.synthetic(0, 300, [10, 12]))
    model = mx.L21(0.3, nonnegative=True)
    warm = mx.solve(model, data, start=mx.solve(mx.L21(0.3), data))
    assert warm.W.min() == 0
    assert warm.objective == pytest.approx(mx.solve(model, data).objective, rel=1e-6)


def test_two_components_do_not_drift_apart_along_a_path_to_tiny_penalties():
    data, solution = mx.TaskData.from_arrays(*oracle.synthetic(0, 3, [10] * 4)), None
    for alpha in np.geomspace(1, 1e-6, 10):
        for ratio in (0.1, 0.7, 1.8):
            solution = mx.solve(mx.Robust(alpha, ratio * alpha), data, start=solution)
            assert np.abs(solution.components["outliers"]).max() < 10


@pytest.mark.parametrize("model", [mx.Ridge(1e-6), mx.L21(1e-5)])
def test_the_hinge_loss_converges_where_the_classes_are_separated(model):
    data = mx.TaskData.from_arrays(*oracle.synthetic(0, 40, [6] * 4, labels=True))
    assert mx.solve(model.replace(loss="hinge"), data, max_iter=1000).converged


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("model", [mx.Dirty(0.2, 0.06), mx.SparseLowRank(0.1, 1.0)])
def test_degenerate_hinge_problems_on_wide_data_are_certified(model, seed):
    data = mx.TaskData.from_arrays(*oracle.synthetic(seed, 45, [9] * 4, labels=True))
    assert mx.solve(model.replace(loss="hinge"), data).converged


def test_knowledge_that_leaves_no_room_ends_soon_with_a_warning():
    data = mx.TaskData.from_arrays(*oracle.synthetic(0, 4, [10] * 3))
    with pytest.warns(mx.ConvergenceWarning):
        solution = mx.solve(mx.KMTRL(0.1, 0.1, [mx.Bound((0, 0), upper=0)]), data, tol=1e-9)
    assert solution.n_iter < 10_000


def test_multipliers_recover_after_they_have_driven_W_to_zero():
    """With one feature the rough start has rank 1, and is far from these constraints."""
    data = mx.TaskData.from_arrays(*oracle.synthetic(40, 1, [6, 6]))
    knowledge = [mx.Independent((0, 1)), mx.Bound((0, 0), 0.3, 0.4)]
    assert mx.verify(mx.KMTRL(0.1, 7.0, knowledge), data).ok


@pytest.mark.parametrize("seed", range(4))
def test_splitting_takes_over_from_gradient_steps_on_rare_features(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(1, size=(60, 320)) * (rng.random((60, 320)) < 0.02)
    Y = X[:, :5] @ rng.normal(size=(5, 7)) + rng.normal(size=(60, 7)) > 0
    model = mx.FusedSparseGroupLasso(0.02, 0.02, 0.02, loss="hinge", shared=mx.Shared(0.05, 0.5))
    assert mx.solve(model, mx.TaskData.from_matrix(sparse.csr_array(X), Y)).converged


def test_a_fine_path_gives_the_cold_optima_in_fewer_iterations_than_plain_warm_starts():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 400))
    data = mx.TaskData.from_matrix(X, X[:, :5] @ rng.normal(size=(5, 6)) + rng.normal(size=(40, 6)))
    path = [
        found for _, found in mx.solve_path(mx.L21(), data, {"alpha": np.geomspace(1, 0.3, 25)})
    ]
    last, iterations = None, 0
    for alpha, found in zip(np.geomspace(1, 0.3, 25), path, strict=True):
        last = mx.solve(mx.L21(alpha), data, start=last)
        iterations += last.n_iter
        assert found.objective == pytest.approx(last.objective, rel=1e-6)
    assert sum(found.n_iter for found in path) < 0.9 * iterations
