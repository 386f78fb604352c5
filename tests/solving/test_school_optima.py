"""Optima on the public data that other solvers found."""

import numpy as np
import pytest

import mtrlcvx as mx
from examples.papers import datasets


@pytest.fixture(scope="module")
def school(data_folder):
    Xs, ys, orders = datasets.school_reference(data_folder)
    return mx.TaskData.from_arrays(Xs, ys), orders


def assert_certified(solution, orders):
    omega = solution.omega
    assert solution.method == "fast"
    assert solution.converged
    assert solution.objective - solution.lower_bound <= 1e-6 * solution.objective
    assert np.trace(omega) == pytest.approx(1, abs=1e-12)
    assert min(omega[order.first] - omega[order.second] for order in orders) >= 1e-4 - 1e-12


@pytest.mark.parametrize("point", range(18))
def test_kmtrl_optima(school, data_folder, point):
    data, orders = school
    lambda1, lambda2, best = datasets.reference_table(data_folder, "school_kmtrl_optima.csv")[point]
    solution = mx.solve(mx.KMTRL(lambda1, lambda2, orders), data)
    assert_certified(solution, orders)
    assert solution.objective == pytest.approx(best, rel=2e-6)
    assert solution.lower_bound <= best + 5e-7  # The table has six decimals.


@pytest.mark.parametrize("lambda1", [1e-3, 1e-2, 1e-1])
def test_kmtrl_is_certified_where_w_is_nearly_zero(school, lambda1):
    data, orders = school
    solution = mx.solve(mx.KMTRL(lambda1, 1000, orders), data)
    assert_certified(solution, orders)
    without_orders = mx.solve(mx.MTRL(lambda1, 1000), data).lower_bound
    at_zero = sum(np.var(data.task_rows(k)[1]) for k in range(data.n_tasks))
    assert without_orders < solution.objective < at_zero


@pytest.mark.parametrize(
    ("model", "best"),
    [
        (mx.TraceNorm(alpha=1), 63.4966343),
        (mx.L21(alpha=1), 67.0408161),
        (mx.CASO(alpha=0.05, beta=0.5, rank=3), 50.8506727),
        (mx.Robust(alpha=2, beta=0.5), 72.8387240),
        (mx.SparseLowRank(gamma=0.2, tau=5), 61.1263487),
    ],
    ids=lambda item: type(item).__name__,
)
def test_the_other_models_optima(school, model, best):
    solution = mx.solve(model, school[0], "fast")
    assert solution.objective == pytest.approx(best, rel=1e-6)
    assert solution.lower_bound <= best + 5e-8  # These have seven decimals.


@pytest.mark.parametrize("method", ["fast", "exact"])
def test_mtrl_on_the_authors_synthetic_set(data_folder, method):
    solution = mx.solve(mx.MTRL(0.01, 0.1), datasets.imtrl_synthetic(data_folder)[0], method)
    assert solution.objective == pytest.approx(1.7444126, rel=1e-6)
