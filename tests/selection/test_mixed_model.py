from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

import mtrlcvx as mx
from examples.papers.datasets import school


def fitted(data, **options):
    return mx.choose(data, **options).solve(data)


def test_it_nearly_matches_the_predictor_that_knows_the_covariance():
    """Synthetic growth curves: one slope varies, in step with the intercept, and one does not."""
    rng = np.random.default_rng(0)
    factor = np.array([[2, 0], [1.9, 0.5], [0, 0]])
    effects = rng.normal(size=(80, 2)) @ factor.T
    Z = np.insert(rng.normal(size=(80, 3, 2)), 0, 1, axis=2)
    ys = np.matvec(Z, effects) + rng.normal(size=(80, 3))
    covariance = factor @ factor.T
    oracle = np.matvec(covariance @ Z.mT @ np.linalg.inv(Z @ covariance @ Z.mT + np.eye(3)), ys)
    data = mx.TaskData.from_arrays(Z[:, :, 1:], ys)

    def error(solution):
        return np.linalg.norm(np.column_stack([solution.b, solution.W.T]) - effects)

    assert error(fitted(data)) < 1.06 * np.linalg.norm(oracle - effects)
    assert error(fitted(data, standardize=False)) > 1.15 * np.linalg.norm(oracle - effects)


def test_many_alike_slopes_are_shrunk_as_well_as_by_cross_validation(make_tasks):
    data, W = make_tasks(n_tasks=12, n_features=20, n_rows=20, apart=0.15, noise=1)
    by_evidence, by_folds = (fitted(data, standardize=flag).W for flag in (True, False))
    assert np.linalg.norm(by_evidence - W) < 1.03 * np.linalg.norm(by_folds - W)


def test_identical_tasks_are_pooled_and_different_ones_are_not(make_tasks):
    same, different = (make_tasks(apart=apart, n_tasks=15) for apart in (0, 3))
    assert fitted(same[0]).W.std(axis=1).max() < 0.03
    np.testing.assert_allclose(fitted(different[0]).W, different[1], atol=0.5)


def test_school_beats_pooled_ridge(data_folder):
    train, test = mx.split_tasks(mx.TaskData.from_arrays(*school(data_folder)), 0.2)
    X, X_test = (np.insert(part.X, 0, 1, axis=1) for part in (train, test))
    best_pooled = min(
        np.std(X_test @ np.linalg.solve(X.T @ X + alpha * np.eye(28), X.T @ train.y) - test.y)
        for alpha in (0.01, 0.1, 1, 10)
    )
    assert mx.score(fitted(train), test) < 0.985 * best_pooled


def test_the_classifier_finds_the_size_of_the_slopes(make_tasks):
    data, W = make_tasks(n_tasks=10, n_rows=150, apart=1, noise=0)
    labels = np.random.default_rng(1).random(data.n_rows) < expit(data.y)
    solution = fitted(replace(data, y=labels.astype(float)), loss="logistic")
    assert np.linalg.norm(solution.W - W) < 0.25 * np.linalg.norm(W)
    assert np.vdot(solution.W, W) / np.vdot(W, W) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("unit", [1e6, 1e-6])
def test_units_and_offsets_do_not_matter(data, unit):
    sizes = np.array([1e5, 1, 1e-5])
    moved = replace(data, X=(data.X + 1000) * sizes, y=(data.y + 1000) * unit)
    np.testing.assert_allclose(fitted(moved).W * sizes[:, None] / unit, fitted(data).W, atol=1e-7)


def test_the_order_of_rows_and_columns_does_not_matter(data):
    rows = np.random.default_rng(0).permutation(data.n_rows)
    shuffled = mx.TaskData.from_rows(data.X[rows, ::-1], data.y[rows], data.task[rows])
    found = fitted(shuffled).predict(data.X[:, ::-1], data.task)
    np.testing.assert_allclose(found, fitted(data).predict(data.X, data.task), atol=1e-8)


def test_fractional_weights_only_compare_rows(data):
    tiny = replace(data, weights=data.weights / data.n_rows)
    np.testing.assert_allclose(fitted(tiny).W, fitted(data).W, atol=1e-8)


@pytest.mark.parametrize("slopes", [0, 1])
@pytest.mark.parametrize("intercepts", [0, 1])
def test_targets_without_noise_are_fitted_exactly(data, slopes, intercepts):
    exact = replace(data, y=5 + slopes * data.X[:, 0] + intercepts * data.task)
    assert mx.score(fitted(exact), exact) < 1e-5


def test_constant_and_repeated_features_are_harmless(data):
    X = np.column_stack([data.X, np.full(data.n_rows, 0.1), data.X[:, 0], data.task % 2])
    wider = mx.TaskData.from_rows(X, data.y, data.task)
    solution = fitted(wider)
    assert not solution.W[3].any()
    assert mx.score(solution, wider) == pytest.approx(mx.score(fitted(data), data), rel=0.02)


@pytest.mark.parametrize("common", [0.0, 1.0])
def test_noise_that_the_targets_share_is_not_fitted(common):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 30))
    Y = common * rng.normal(size=(40, 1)) + 0.1 * rng.normal(size=(40, 6))
    W = fitted(mx.TaskData.from_matrix(X, Y)).W
    assert np.linalg.norm(W, axis=0).max() < 0.3 * Y.std()  # The true W is 0.


def test_target_columns_in_different_units(data):
    Y = data.X @ np.eye(3) + 0.1 * np.random.default_rng(0).normal(size=data.X.shape)
    units = np.array([1e6, 1, 1e-6])
    solution = fitted(mx.TaskData.from_matrix(data.X, Y * units))
    np.testing.assert_allclose(solution.W / units, np.eye(3), atol=0.04)


def test_knowledge_is_met_and_the_choice_verifies(data):
    plain = fitted(data).omega
    first, second = sorted([(0, 1), (0, 2)], key=lambda pair: plain[pair])
    choice = mx.choose(data, knowledge=[mx.Order(first, second, margin=0.01)])
    omega = choice.solve(data).omega
    assert omega[first] >= omega[second] + 0.01 - 1e-8
    assert mx.verify(choice.model, choice.scaling.apply(data)).ok


@pytest.mark.parametrize("method", ["fast", "exact"])
def test_a_choice_solves_other_rows_at_the_same_variances(data, method):
    choice = mx.choose(data, knowledge=[mx.Order((0, 1), (0, 2))])
    whole, rows = choice.solve(data), data.subset(np.arange(data.n_rows) % 4 > 0)
    scaled = choice.solve_scaled(rows, method=method)
    assert mx.verify(choice.model, choice.scaling.apply(rows), W=scaled.W, b=scaled.b).ok
    np.testing.assert_allclose(scaled.omega, whole.omega)
    assert scaled.account == whole.account != []


@pytest.mark.parametrize("share", [0.03, 0.5])
def test_a_column_of_two_values_is_scaled_by_their_distance(data, share):
    flag = np.random.default_rng(0).permutation(data.n_rows) < share * data.n_rows
    X = np.column_stack([flag, 7 - 10 * flag, flag + (data.X[:, 0] > 0) * 2.0])
    rows = mx.TaskData.from_rows(X, data.y, data.task)
    assert mx.choose(rows).scaling.transform == pytest.approx([2, 0.2, 1 / X[:, 2].std()])
    assert mx.choose(mx.TaskStatistics.from_data(rows)).scaling.transform[0] == pytest.approx(2)
