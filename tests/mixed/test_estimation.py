"""Whole fits, against answers that do not come from the package."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import mtrlcvx as mx
from mtrlcvx.mixed import statements
from mtrlcvx.mixed.omega import Known
from mtrlcvx.models import Problem


def test_labels_in_tasks_of_two_rows_agree_with_the_likelihood_by_quadrature():
    rng, task = np.random.default_rng(0), np.arange(1000).repeat(2)
    x = rng.normal(size=2000)
    y = rng.random(2000) < expit(x + 2 * rng.normal(size=1000)[task])
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)

    def deviance(point):
        intercept, slope, sd = point
        chances = expit((2 * y - 1) * (intercept + slope * x + sd * nodes[:, None]))
        return -2 * np.log(weights @ chances.reshape(40, -1, 2).prod(axis=2)).sum()

    _, slope, sd = minimize(deviance, [0, 1, 2]).x
    model = mx.MixedModel(random_slopes=[])
    fitted = mx.MultiTaskClassifier(model, "task").fit(pd.DataFrame({"task": task, "x": x}), y)
    assert fitted.summary().estimate["x"] == pytest.approx(slope, rel=0.03)
    assert fitted.variances().sd["task", "intercept"] == pytest.approx(sd, rel=0.08)


@pytest.fixture
def families():
    """Synthetic families of four tasks, one of which has no rows, and their covariance."""
    rng, family = np.random.default_rng(0), np.arange(80) // 4
    kinship = pd.DataFrame(0.7 * np.equal.outer(family, family) + 0.3 * np.eye(80))
    kinship.index = kinship.columns = [f"t{k}" for k in range(80)]
    task = np.flatnonzero(np.arange(80) % 4).repeat(3)
    y = (2 * np.linalg.cholesky(kinship) @ rng.normal(size=80))[task] + rng.normal(size=180)
    return pd.DataFrame({"task": kinship.index[task], "x": rng.normal(size=180)}), y, kinship


def test_a_known_omega_predicts_tasks_without_rows_as_kriging_does(families):
    X, y, kinship = families
    fitted = mx.MultiTaskRegressor(mx.MixedModel(omega=5 * kinship[::-1]), "task").fit(X, y)
    new = kinship.index[::4]
    weights = np.linalg.solve(4 * kinship.loc[X.task, X.task] + np.eye(180), y)
    expected = 4 * kinship.loc[new, X.task].to_numpy() @ weights
    found = fitted.predict(pd.DataFrame({"task": new, "x": 0.0}))
    assert np.linalg.norm(found - expected) < 0.25 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda k: k.iloc[2:, 2:], "no row for task 't1'"),
        (lambda k: 1 - k, "not distances"),
        (lambda k: k + np.tri(80, k=-1) / 9, "symmetric"),
        (lambda k: 2 * np.eye(80) - k, "semidefinite"),
        (lambda k: k.to_numpy(), "each of 60 tasks"),
    ],
)
def test_an_omega_that_is_no_covariance_of_the_tasks_is_refused(families, spoil, message):
    X, y, kinship = families
    with pytest.raises(mx.InputError, match=message):
        mx.MultiTaskRegressor(mx.MixedModel(omega=spoil(kinship)), "task").fit(X, y)


@pytest.mark.filterwarnings("error::mtrlcvx.ConvergenceWarning")
@pytest.mark.parametrize("loss", [mx.Quantile(0.9), "huber"])
@pytest.mark.parametrize("seed", [2, 18])
def test_a_robust_loss_converges_on_tasks_of_very_different_sizes(loss, seed):
    """Synthetic firms. At the start, all rows of the largest are far in a linear tail."""
    rng, task = np.random.default_rng(seed), np.arange(10).repeat(10)
    size = np.exp(1.5 * rng.normal(size=10))[task]
    X = size[:, None] * rng.lognormal(0, 0.4, (100, 2))
    y = np.vecdot(X, rng.lognormal(0, 0.5, (10, 2))[task]) + 0.2 * size * rng.normal(size=100)
    data = mx.TaskData.from_rows(X, y, task)
    residuals = y - mx.choose(data, loss=loss).solve(data).predict(X, task)
    assert np.abs(residuals).mean() < 0.25 * y.std()


@pytest.mark.parametrize("seed", range(3))
def test_hard_statements_add_to_the_rank_only_for_the_tasks_that_they_move(seed):
    rng, size = np.random.default_rng(seed), 60
    factor = rng.normal(size=(size, 3))
    factor *= 0.5 / np.linalg.norm(factor, axis=1, keepdims=True)
    expected = factor @ factor.T + 0.75 * np.eye(size)
    orders = []
    for a, b, c in rng.permutation(size)[:9].reshape(3, 3).tolist():
        b, c = sorted([b, c], key=expected[a].__getitem__)
        orders.append(mx.Order((a, b), (a, c), margin=0))
        # The nearest matrix has the mean of the two entries in place of both.
        expected[a, [b, c]] = expected[[b, c], a] = expected[a, [b, c]].mean()
    data = mx.TaskData.from_rows(np.ones((size, 1)), np.ones(size), np.arange(size))
    problem = Problem.bind(mx.KMTRL(1, 1, constraints=orders), data)
    found = statements.obeying(problem, Known(factor, np.full(size, 0.75)))
    assert found.factor.shape[1] <= 3 + 9
    Omega = found.factor @ found.factor.T + np.diag(found.unexplained)
    np.testing.assert_allclose(Omega, expected, atol=1e-4)
