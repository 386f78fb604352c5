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
