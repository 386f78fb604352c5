"""Algorithms 1 and 2: that they do what the paper says, and that they claim no more."""

import numpy as np
import pytest
from scipy import linalg, sparse

import mtrlcvx as mx
from examples.papers import datasets
from formulations import emtrl, kmtrl, losses, mtrl, omega_projection, options
from mtrlcvx.paper import paper_orders, project_paper
from mtrlcvx.paper.w_step import DualSystem, PrimalSystem, make_system
from tests.solving import oracle

TALL, WIDE = (4, (25, 12, 30, 18)), (11, (6, 8, 5, 7))
ORDERS = oracle.feasible_orders(0, 4, 5, 0.01)
STATEMENTS = oracle.as_statements(ORDERS, 0.01)
ROOT = np.random.default_rng(0).normal(size=(4, 2))
every_step = pytest.mark.parametrize("algorithm", [None, "linear", "fista", "cvxpy"])
both_shapes = pytest.mark.parametrize("shape", [TALL, WIDE], ids=["tall", "wide"])


def project(matrix, orders, margin, **settings):
    statements = oracle.as_statements(orders, margin)
    return project_paper(matrix, paper_orders(statements, range(len(matrix))), **settings)


def euclidean(matrix, orders, margin):
    page = omega_projection.formulate(matrix, orders, margin)
    page.solve("SCS", eps=1e-10)
    return page.var_dict["omega"].value


def stopped_short(model, data, match="The paper's algorithm ended", **settings):
    with pytest.warns(mx.ConvergenceWarning, match=match):
        solution = mx.solve(model, data, "paper", **settings)
    assert (solution.method, solution.converged) == ("paper", False)
    return solution


INSIDE = np.array([[0.4, 0.05, 0.1], [0.05, 0.35, 0.0], [0.1, 0.0, 0.25]])


@pytest.mark.parametrize("order", [(0, 1, 0, 2), (1, 2, 2, 0), (2, 2, 1, 1)])
def test_one_reversed_order_is_projected_exactly(order):
    assert project(INSIDE, [order], 0.02) == pytest.approx(
        euclidean(INSIDE, [order], 0.02), abs=1e-8
    )


def test_an_entry_on_the_diagonal_takes_two_thirds_of_the_correction():
    matrix = np.array([[0.1, 0.16, 0], [0.16, 0.9, 0], [0, 0, 0.5]])
    moved = np.array([[0.16, 0.13, 0], [0.13, 0.9, 0], [0, 0, 0.5]])
    assert project(matrix, [(0, 0, 0, 1)], 0.03) == pytest.approx(moved / 1.56)


def test_an_order_that_holds_is_left_without_its_margin():
    assert project(INSIDE, [(0, 2, 0, 1)], 0.2) == pytest.approx(INSIDE)


def test_algorithm_2_ends_on_a_covariance_but_not_the_nearest():
    root = np.random.default_rng(1).normal(size=(6, 2))
    matrix, orders = root @ root.T / np.sum(root**2), oracle.feasible_orders(1, 6, 12, 0.01)
    omega, nearest = project(matrix, orders, 0.01), euclidean(matrix, orders, 0.01)
    assert np.trace(omega) == pytest.approx(1)
    assert np.linalg.eigvalsh(omega)[0] > -1e-15
    assert all(omega[i, j] >= omega[k, m] for i, j, k, m in orders)
    assert np.linalg.norm(omega - nearest) > 0.05 * np.linalg.norm(matrix - nearest)


@every_step
@both_shapes
def test_each_w_step_solves_emtrl_with_a_singular_omega(shape, algorithm):
    Xs, ys = oracle.synthetic(0, *shape)
    best = oracle.optimum(emtrl.formulate(Xs, ys, 0.02, 0.3, ROOT @ ROOT.T))
    model, data = mx.EMTRL(0.02, 0.3, ROOT @ ROOT.T), mx.TaskData.from_arrays(Xs, ys)
    oracle.assert_reaches(mx.solve(model, data, "paper", algorithm=algorithm), best)


@both_shapes
def test_the_linear_system_takes_weights_and_sparse_rows_in_its_smaller_form(shape):
    Xs, ys = oracle.synthetic(0, *shape)
    model = mx.EMTRL(0, 0.3, ROOT @ ROOT.T + np.eye(4), weighting="rows")
    weights = [1 + np.arange(len(y)) % 3 for y in ys]
    data = mx.TaskData.from_arrays([sparse.csr_array(X) for X in Xs], ys, weights=weights)
    form = make_system(mx.models.Problem.bind(model, data))
    assert isinstance(form, DualSystem if shape is WIDE else PrimalSystem)
    Xs, ys = ([a.repeat(w, axis=0) for a, w in zip(z, weights, strict=True)] for z in (Xs, ys))
    page = emtrl.formulate(Xs, ys, 0, 0.3, model.omega, options.weigh_rows(emtrl.squared, ys))
    oracle.assert_reaches(mx.solve(model, data, "paper", algorithm="linear"), oracle.optimum(page))


@every_step
def test_the_first_rounds_are_those_of_the_paper(algorithm):
    Xs, ys = oracle.synthetic(0, *TALL)
    omega = np.eye(4) / 4
    for _ in range(3):
        page, used = emtrl.formulate(Xs, ys, 0.05, 0.1, omega), omega
        oracle.optimum(page)
        W = page.var_dict["W"].value
        root = linalg.sqrtm(W.T @ W + 0.5 * np.eye(4))
        omega = project(root / np.trace(root), ORDERS, 0.01)
    model, data = mx.KMTRL(0.05, 0.1, STATEMENTS, epsilon=0.5), mx.TaskData.from_arrays(Xs, ys)
    solution = stopped_short(model, data, max_iter=3, algorithm=algorithm)
    assert np.allclose(solution.W, W, atol=1e-3)
    assert np.allclose(solution.omega, used, atol=1e-3)
    eq_8 = page.value + 0.1 / 2 * 0.5 * np.trace(np.linalg.inv(used))
    assert solution.objective == pytest.approx(eq_8, rel=1e-4)
    assert solution.history[:, 0].tolist() == [1, 2, 3]
    assert solution.history[-1, 1] == pytest.approx(solution.objective)


@pytest.mark.parametrize(
    ("name", "loss"), [("squared", mtrl.squared), ("logistic", losses.logistic)]
)
def test_it_is_called_converged_where_it_does_reach_the_optimum(name, loss):
    Xs, ys = oracle.synthetic(0, *TALL, labels=name == "logistic")
    best = oracle.optimum(kmtrl.formulate(Xs, ys, 0.05, 0.1, epsilon=0.01, loss=loss))
    model = mx.KMTRL(0.05, 0.1, epsilon=0.01, loss=name)
    oracle.assert_reaches(mx.solve(model, mx.TaskData.from_arrays(Xs, ys), "paper"), best)


@pytest.mark.parametrize("epsilon", [0, 1e-6])
def test_with_orders_it_says_how_far_from_the_optimum_it_ends(epsilon):
    Xs, ys = oracle.synthetic(0, *TALL)
    best = oracle.optimum(kmtrl.formulate(Xs, ys, 0.05, 0.1, ORDERS, 0.01, epsilon))
    model, data = mx.KMTRL(0.05, 0.1, STATEMENTS, epsilon), mx.TaskData.from_arrays(Xs, ys)
    s = stopped_short(model, data, match=r"% above the optimum, with \d of 5 constraints unmet")
    assert s.gap == pytest.approx(1 - best / s.objective, abs=1e-6)
    slack = [s.omega[i, j] - s.omega[k, m] - 0.01 for i, j, k, m in ORDERS]
    assert s.slack == pytest.approx(slack)
    assert [entry.met for entry in s.account] == [x >= -1e-9 for x in slack]
    assert not mx.verify(model, data, W=s.W, b=s.b, omega=s.omega).ok


def test_a_point_that_scores_below_the_optimum_by_missing_a_margin_is_not_converged():
    data = mx.TaskData.from_arrays(*oracle.synthetic(0, *TALL))
    larger, smaller = np.argsort(-np.diag(mx.solve(mx.MTRL(0.05, 0.1), data).omega))[:2].tolist()
    order = mx.Order((larger, larger), (smaller, smaller), margin=0.9)
    model = mx.KMTRL(0.05, 0.1, [order], epsilon=0.01)
    solution = stopped_short(model, data, match="below the optimum, with 1 of 1")
    assert solution.objective < solution.lower_bound
    assert solution.gap > 0.01


def test_on_school_it_ends_a_few_percent_high(data_folder):
    Xs, ys, orders = datasets.school_reference(data_folder)
    solution = stopped_short(mx.KMTRL(0.1, 0.1, orders), mx.TaskData.from_arrays(Xs, ys))
    assert 0.012 < solution.gap < 0.049
    assert 20 <= sum(not entry.met for entry in solution.account) <= 40


@pytest.mark.parametrize(
    ("model", "algorithm", "message"),
    [
        (mx.TraceNorm(1), None, "not for TraceNorm"),
        (
            mx.KMTRL(1, 1, [mx.Independent((0, 1))]),
            None,
            r"only hard orders.*\(0, 1\) is unrelated",
        ),
        (mx.KMTRL(1, 1, [mx.Order((0, 1), (0, 2), confidence=1)]), None, "only hard orders"),
        (mx.MTRL(1, 1), "fist", "Did you mean 'fista'"),
        (mx.MTRL(1, 1, loss="hinge"), "linear", "the loss is not the squared one"),
        (mx.MTRL(1, 1, shared=mx.Shared(1, 1)), "linear", "shared component"),
    ],
)
def test_what_does_not_apply_is_refused_by_name(model, algorithm, message):
    data = mx.TaskData.from_arrays(*oracle.synthetic(0, *TALL, labels=True))
    with pytest.raises(mx.InputError, match=message):
        mx.solve(model, data, "paper", algorithm=algorithm)
