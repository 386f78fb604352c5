"""The general engine's certificate, against the exact route and against known optima."""

import cvxpy as cp
import numpy as np
import pytest

import mtrlcvx as mx
from mtrlcvx.compiler.affine import Affine
from mtrlcvx.fast.general.slater_point import Interior
from mtrlcvx.fast.written_terms import WrittenTerm
from mtrlcvx.terms.penalty import FunctionOfW


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    Xs = [random.normal(size=(12, 4)) for _ in range(5)]
    ys = [X @ random.normal(1, 0.7, 4) + random.normal(size=12) for X in Xs]
    return mx.TaskData.from_arrays(Xs, ys)


@pytest.mark.parametrize(
    "model",
    [
        mx.MTFL(0.1, 0.1, epsilon=0.01),
        mx.KMTRL(0.1, 0.1, epsilon=0.01, nonnegative=True),
        mx.KMTRL(0.1, 0.1, [mx.Order((0, 1), (0, 2))], epsilon=0.01, nonnegative=True),
    ],
)
def test_the_term_in_epsilon_needs_no_constraint(data, model):
    fast, exact = (mx.solve(model, data, method) for method in ("fast", "exact"))
    assert fast.proved
    assert fast.objective == pytest.approx(exact.objective, rel=1e-5)


def identities(seed):
    """Models whose one constraint always holds, each with the model that lacks it."""
    random = np.random.default_rng(seed)
    A, scale = random.normal(size=(2, 5)), 10.0 ** random.integers(-4, 7)
    Q = np.linalg.qr(random.normal(size=(5, 5)))[0]
    on_omega = [
        lambda omega: [scale * (A[0] @ omega @ A[1] - A[1] @ omega @ A[0]) == 0],
        lambda omega: [scale * (cp.trace(Q @ omega @ Q.T) - cp.trace(omega)) >= 0],
        lambda omega: [Q @ omega @ Q.T == (Q @ omega @ Q.T).T],
        lambda omega: [cp.lambda_max(A @ omega @ A.T) <= 1000],
    ]
    on_w = [
        lambda W: [scale * (W @ Q @ Q.T - W) == 0],
        lambda W: [cp.sum(W - cp.mean(W, axis=1, keepdims=True), axis=1) >= 0],
    ]
    return [(mx.KMTRL(0.1, 0.1, [term]), mx.MTRL(0.1, 0.1)) for term in on_omega] + [
        (mx.Ridge(0.1, penalties=[term]), mx.Ridge(0.1)) for term in on_w
    ]


@pytest.mark.parametrize("seed", range(3))
def test_an_identity_changes_nothing_and_is_proved(data, seed):
    for model, free in identities(seed):
        found, best = mx.solve(model, data, "fast"), mx.solve(free, data, tol=1e-9)
        assert found.converged
        assert found.proved
        assert found.lower_bound <= best.objective
        assert found.objective == pytest.approx(best.objective, rel=2e-6)


@pytest.mark.filterwarnings("ignore::mtrlcvx.errors.ConvergenceWarning")
@pytest.mark.parametrize("at", range(6))
@pytest.mark.parametrize("seed", range(2))
def test_a_row_of_rounding_that_is_kept_does_not_raise_the_bound(data, monkeypatch, seed, at):
    monkeypatch.setattr(Affine, "without_rounding", lambda self: self)
    model, free = identities(seed)[at]
    found = mx.solve(model, data, "fast", max_iter=100)
    assert found.lower_bound <= mx.solve(free, data, tol=1e-9).objective


@pytest.mark.filterwarnings("ignore::mtrlcvx.errors.ConvergenceWarning")
@pytest.mark.parametrize("first_year", [500, 2000, 3000])
def test_what_is_left_of_the_gradient_in_own_variables_is_paid_for(data, first_year):
    def near_a_line(start):
        basis = np.vander(start + np.arange(5.0), 2).T
        return mx.Ridge(0.1, penalties=[lambda W: [cp.abs(W - cp.Variable((4, 2)) @ basis) <= 0.1]])

    best = mx.solve(near_a_line(-2), data, "fast", tol=1e-10)
    found = mx.solve(near_a_line(first_year), data, "fast", max_iter=200)
    assert found.lower_bound <= best.objective


@pytest.mark.parametrize(("rise", "is_empty"), [(0.03, True), (2 / 99, False), (0.0201, False)])
def test_a_long_chain_of_inequalities_is_proved_empty_only_if_it_is(rise, is_empty):
    term = FunctionOfW(lambda W: [cp.diff(W, axis=1) >= rise, cp.abs(W) <= 1])
    program = WrittenTerm(term, (2, 100)).plain()
    start = np.random.default_rng(0).normal(size=200)
    assert Interior(program, start).is_empty == is_empty
