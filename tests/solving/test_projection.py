"""`project_omega` against its page in formulations/."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import mtrlcvx as mx
from formulations import omega_projection
from mtrlcvx.solving import projection
from tests.solving.oracle import as_statements, feasible_orders
from tests.solving.statements import NAMES, Truthful, consistent_orders, posed


def symmetric(seed, size, scale=0.1):
    noise = np.random.default_rng(seed).normal(0, scale, size=(size, size))
    return noise + noise.T


def by_the_page(matrix, orders, margin):
    page = omega_projection.formulate(matrix, orders, margin)
    page.solve("SCS", eps=1e-11)
    return page.var_dict["omega"].value


def assert_is_covariance(omega, constraints, names):
    assert np.linalg.eigvalsh(omega)[0] >= -1e-14
    assert np.trace(omega) == pytest.approx(1, abs=1e-13)
    hard = [c for c in constraints if getattr(c, "confidence", None) is None]
    assert all(np.max(c.violation()) <= 1e-10 for c in posed(hard, cp.Constant(omega), names))


@pytest.mark.parametrize("method", ["fast", "exact"])
@pytest.mark.parametrize(
    ("size", "count", "scale"), [(1, 0, 1), (5, 0, 1), (5, 8, 0), (8, 30, 0.05), (8, 30, 3)]
)
def test_orders(size, count, scale, method):
    matrix, orders = symmetric(0, size, scale), feasible_orders(0, size, count, 1e-3, diagonal=True)
    statements = as_statements(orders + orders[:2], 1e-3)
    omega = mx.project_omega(matrix, statements, method)
    assert omega == pytest.approx(by_the_page(matrix, orders, 1e-3), abs=1e-7)
    assert_is_covariance(omega, statements, range(size))


@pytest.mark.parametrize(("size", "count"), [(139, 80), (20, 600)])
def test_many_tasks_or_many_orders(size, count):
    matrix = symmetric(0, size, 0.5 / size)
    statements = consistent_orders(0, range(size), count, 1e-4)
    orders = [(*order.first, *order.second) for order in statements]
    omega = mx.project_omega(matrix, statements, "fast")
    assert omega == pytest.approx(by_the_page(matrix, orders, 1e-4), abs=1e-7)
    assert_is_covariance(omega, statements, range(size))


@pytest.mark.parametrize("seed", range(20))
def test_mixtures_of_every_kind(seed):
    statements = Truthful(seed).mixture(3 + seed % 8, soft_share=[0, 0.5][seed // 2 % 2])
    matrix = symmetric(seed, 6, [0.05, 1][seed % 2])
    fast, exact = (mx.project_omega(matrix, statements, way, NAMES) for way in ("fast", "exact"))
    assert fast == pytest.approx(exact, abs=1e-7)
    assert_is_covariance(fast, statements, NAMES)


def test_a_covariance_that_meets_the_knowledge_stays_where_it_is():
    frame = pd.DataFrame([[0.5, 0.2], [0.2, 0.5]], ["a", "b"], ["a", "b"])
    assert mx.project_omega(frame, [mx.Sign(("a", "b"))]) == pytest.approx(frame.to_numpy())


def test_the_papers_algorithm_is_not_the_projection():
    matrix = np.eye(8) / 8 + symmetric(0, 8, 0.05)
    statements = consistent_orders(0, range(8), 15, 1e-4)
    nearest, paper = (mx.project_omega(matrix, statements, way) for way in ("fast", "paper"))
    assert_is_covariance(paper, [order.with_margin(0) for order in statements], range(8))
    assert np.linalg.norm(paper - matrix) > 1.01 * np.linalg.norm(nearest - matrix)


@pytest.mark.parametrize("method", ["fast", "exact"])
def test_a_function_needs_no_projection_and_may_add_a_penalty(method):
    def capped_and_sparse(omega):
        return [cp.lambda_max(omega) <= 0.4, 0.02 * cp.sum(cp.abs(omega))]

    root = np.random.default_rng(0).normal(size=(5, 2))
    matrix, omega = root @ root.T / 5, cp.Variable((5, 5), PSD=True)
    cap, penalty = capped_and_sparse(omega)
    nearest = cp.Minimize(cp.sum_squares(omega - matrix) / 2 + penalty)
    cp.Problem(nearest, [cp.trace(omega) == 1, cap]).solve("SCS", eps=1e-10)
    found = mx.project_omega(matrix, [capped_and_sparse], method)
    assert found == pytest.approx(omega.value, abs=1e-7)


@pytest.mark.parametrize("method", ["fast", "exact", "paper"])
def test_stopping_early_warns(method):
    statements = consistent_orders(0, range(8), 30, 1e-3)
    with pytest.warns(mx.ConvergenceWarning, match=f"The {method} projection"):
        mx.project_omega(symmetric(0, 8, 1), statements, method, max_iter=3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones((2, 3)),), "must be 2 × 2"),
        (([[1, 2], [0, 1]],), "not symmetric"),
        (([[1, 2], [0]],), "rows of one length"),
        (([[np.nan]],), "NaN"),
        ((np.empty((0, 0)),), "from 1 to 2,000 tasks"),
        ((np.broadcast_to(0.0, (2001, 2001)),), "from 1 to 2,000 tasks"),
        ((np.eye(2), [mx.Sign(("a", "b"))]), "Unknown task 'a'.*pass names="),
        ((np.eye(2), [], "dijkstra"), "Unknown method"),
        ((np.eye(2), [], "fast", ["a"]), "2 tasks but 1 task names"),
        ((np.eye(2), [mx.Sign((0, 1)), mx.Independent((0, 1))]), "contradict"),
        ((np.eye(2), [mx.Sign((0, 1))], "paper"), "only hard orders"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(mx.InputError, match=message):
        mx.project_omega(*arguments)


def test_a_cap_on_the_eigenvalues_shares_out_the_excess():
    matrix, cap = np.diag([1.0, 0, 0]), [lambda omega: [cp.lambda_max(omega) <= 0.5]]
    assert mx.project_omega(matrix, cap) == pytest.approx(np.diag([0.5, 0.25, 0.25]), abs=1e-7)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("names", [list("abcd"), [3, 1, 0, 2]])
def test_a_labelled_matrix_is_read_by_its_labels(seed, names):
    matrix, random = symmetric(seed, 4) + np.eye(4) / 4, np.random.default_rng(seed)
    said = [mx.Independent(tuple(names[:2]))]
    expected = pd.DataFrame(mx.project_omega(matrix, said, names=names), names, names)
    rows, columns = random.permutation(4), random.permutation(4)
    shuffled = pd.DataFrame(matrix, names, names).iloc[rows, columns]
    assert mx.project_omega(shuffled, said, names=names) == pytest.approx(expected.to_numpy())
    by_columns = expected.iloc[columns, columns].to_numpy()
    assert mx.project_omega(shuffled, said) == pytest.approx(by_columns)


def test_a_labelled_prior_is_read_by_its_labels():
    prior = pd.DataFrame(np.diag([0.5, 0.3, 0.2]), list("abc"), list("abc"))
    near = mx.NearPrior(prior.iloc[[1, 2, 0], [2, 0, 1]], 1e-6, tasks=list("bac"))
    found = mx.project_omega(np.eye(3), [near], names=list("abc"))
    assert found == pytest.approx(prior.to_numpy(), abs=2e-6)


def test_an_axis_without_labels_follows_the_other():
    matrix = np.diag([0.7, 0.3])
    polars = pytest.importorskip("polars").DataFrame(matrix, ["b", "a"])
    for frame in polars, pd.DataFrame(matrix, columns=["b", "a"]), pd.DataFrame(matrix, ["b", "a"]):
        assert np.diag(mx.project_omega(frame, names=["a", "b"])) == pytest.approx([0.3, 0.7])
    assert mx.project_omega(pd.DataFrame(matrix), names=["a", "b"]) == pytest.approx(matrix)


@pytest.mark.parametrize(("index", "names"), [("ax", None), ("ab", ["a", "c"]), ("aa", None)])
def test_labels_that_are_not_the_tasks_are_refused(index, names):
    with pytest.raises(mx.InputError, match="has no row labelled"):
        mx.project_omega(pd.DataFrame(np.eye(2), list(index), ["a", "b"]), names=names)


def test_a_binding_constraint_that_nearly_cancels_warns():
    def at_most(limit):
        return [lambda omega: [1e12 * omega[0, 1] + omega[0, 1] - 1e12 * omega[1, 0] <= limit]]

    matrix = np.array([[0.5, 0.3], [0.3, 0.5]])
    assert mx.project_omega(matrix, at_most(0.4)) == pytest.approx(matrix)
    with pytest.warns(mx.ConvergenceWarning, match=r"constraints\[0\] cancel"):
        mx.project_omega(matrix, at_most(0.1))


def test_a_splitting_that_does_not_finish_is_followed_by_the_exact_projection(monkeypatch):
    monkeypatch.setitem(projection.MAX_ITER, "fast", 2)
    matrix, cap = np.diag([1.0, 0, 0]), [lambda omega: [cp.lambda_max(omega) <= 0.5]]
    assert mx.project_omega(matrix, cap) == pytest.approx(np.diag([0.5, 0.25, 0.25]), abs=1e-7)
