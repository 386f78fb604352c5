"""The default's coefficients are the optimum of the page in formulations/."""

from functools import partial

import numpy as np
import pytest

import mtrlcvx as mx
from formulations import hierarchical, losses
from tests.solving import oracle

PAGES = {
    "squared": hierarchical.squared,
    "logistic": losses.logistic,
    "poisson": losses.poisson,
    mx.Huber(1.0): losses.huber,
    mx.Quantile(0.8): partial(losses.quantile, q=0.8),
}


@pytest.mark.parametrize("loss", PAGES, ids=str)
def test_the_fit_both_routes_and_the_page_agree(make_table, loss):
    X, mean, rng = make_table(8, 10)
    noisy = mean + rng.normal(size=80)
    y = {"logistic": np.sign(noisy), "poisson": rng.poisson(np.exp(noisy))}.get(loss, noisy)
    data = mx.TaskData.from_rows(X.drop(columns="task"), y, X.task)
    choice = mx.choose(data, loss=loss)
    scaled, model = choice.scaling.apply(data), choice.model
    own = choice.solve_scaled(data)
    assert own.converged
    assert mx.verify(model, scaled, W=own.W, b=own.b).ok
    np.testing.assert_allclose(mx.solve(model, scaled, "exact").W, own.W, atol=1e-3)

    even = mx.TaskData.from_rows(scaled.X, y, scaled.task)
    model = model.replace(loss=loss, fit_intercept=True)
    factors = model.alpha, model.common, model.own, model.related, model.omega_factor
    page = hierarchical.formulate(
        np.split(even.X, 8), np.split(even.y, 8), *factors, PAGES[loss], model.own_scale
    )
    oracle.assert_reaches(mx.solve(model, even), oracle.optimum(page))


@pytest.mark.parametrize("seed", range(3))
def test_large_features_shrink_a_tasks_slopes_and_not_its_intercept(seed):
    rng, task = np.random.default_rng(seed), np.arange(20).repeat(6)
    size = np.append(30, rng.lognormal(size=19))[task]  # Synthetic firms, one of them very large.
    X = size[:, None] * rng.lognormal(0, 0.3, (120, 2))
    data = mx.TaskData.from_rows(X, X[:, 0] + size * rng.normal(0, 0.3, 120), task)
    choice = mx.choose(data)
    scaled, model = choice.scaling.apply(data), choice.model

    squares = 1 + np.sum(((X - X.mean(axis=0)) / X.std(axis=0)) ** 2, axis=1)
    extents = np.sqrt(np.bincount(task, squares))
    m = np.maximum(1, extents / np.exp(np.log(extents).mean()) / 1.5) ** 1.5
    assert m[0] > 2
    np.testing.assert_allclose(model.own_scale[:, :1] / model.own_scale[:, 1:], np.c_[m, m])
    own = choice.solve_scaled(data)
    assert mx.verify(model, scaled, W=own.W, b=own.b).ok
    for method in "exact", "fast":
        np.testing.assert_allclose(mx.solve(model, scaled, method, tol=1e-9).W, own.W, atol=1e-3)
