"""Every kind of knowledge reaches the same optimum on both routes."""

import subprocess
import sys

import cvxpy as cp
import numpy as np
import pytest

import mtrlcvx as mx
from tests.solving.oracle import assert_reaches
from tests.solving.statements import KINDS, NAMES, Truthful, animals, consistent_orders, posed


def assert_routes_agree(model, data):
    fast, exact = (mx.solve(model, data, method) for method in ("fast", "exact"))
    assert_reaches(fast, exact.objective)
    assert [entry.margin for entry in fast.account] == [entry.margin for entry in exact.account]
    hard = [c for c in model.constraints if getattr(c, "confidence", None) is None]
    for item in posed(hard, cp.Constant(fast.omega), NAMES):
        assert np.max(item.violation()) <= 1e-10
    return fast


@pytest.mark.parametrize("confidence", [None, 2.0], ids=["hard", "soft"])
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_alone(kind, confidence):
    """The data is the first on which the statement costs something."""
    model = mx.KMTRL(0.05, 0.3, [Truthful(0).make(kind, confidence)])
    data = next(
        data
        for data in map(animals, range(30))
        if mx.solve(model, data).objective > 1.0001 * mx.solve(mx.MTRL(0.05, 0.3), data).objective
    )
    assert_routes_agree(model, data)


@pytest.mark.parametrize("seed", range(24))
def test_random_mixtures(seed):
    knowledge = Truthful(seed).mixture(3 + seed % 7, soft_share=[0, 0.4, 1][seed % 3])
    lambda2, epsilon = [0.01, 0.3, 5, 0][seed // 2 % 4], 1e-3 * (seed % 5 == 0)
    assert_routes_agree(
        mx.KMTRL(0.05, lambda2, knowledge, epsilon), animals(seed, 4 + seed % 2 * 8)
    )


def test_contradictory_soft_statements_are_weighed():
    pairs = NAMES[:2], NAMES[2:4]
    for sure, unsure in (pairs, pairs[::-1]):
        orders = [mx.Order(sure, unsure, confidence=100), mx.Order(unsure, sure, confidence=1)]
        impossible = mx.Bound(NAMES[4:], lower=2, confidence=0.1)
        solution = assert_routes_agree(mx.KMTRL(0.05, 0.3, [*orders, impossible]), animals(0))
        assert [entry.met for entry in solution.account] == [True, False, False]


def test_a_soft_order_costs_what_the_manual_says():
    data = animals(1)
    order = mx.Order(NAMES[:2], NAMES[2:4], margin=0.02, confidence=3)
    fit = mx.solve(mx.KMTRL(0.05, 0.3, [order]), data, tol=1e-9)
    rest = mx.solve(mx.EMTRL(0.05, 0.3, fit.omega), data, tol=1e-9).objective
    unit = sum(np.var(data.task_rows(k)[1]) for k in range(6)) / data.n_rows
    slack = fit.omega[0, 1] - fit.omega[2, 3] - 0.02
    assert fit.objective - rest == pytest.approx(3 * unit * np.log1p(np.exp(-20 * slack)), rel=1e-4)


def test_orders_as_a_function_give_the_optimum_of_the_statements():
    orders, data = consistent_orders(0, range(6), 12, margin=1e-3), animals(0)
    i, j, k, m = np.array([(*order.first, *order.second) for order in orders]).T
    named = consistent_orders(0, NAMES, 12, margin=1e-3)
    best = mx.solve(mx.KMTRL(0.05, 0.3, named), data, "exact").objective
    for function in (
        lambda omega: [omega[o.first] >= omega[o.second] + 1e-3 for o in orders],
        lambda omega: [omega[i, j] >= omega[k, m] + 1e-3],
    ):
        solution = mx.solve(mx.KMTRL(0.05, 0.3, [function]), data)
        assert solution.method == "fast"
        assert_reaches(solution, best)


class Capped(mx.Constraint):
    def __init__(self, confidence):
        self.confidence = confidence

    def cvxpy(self, omega, tasks):
        return [cp.norm(omega, "fro") <= 0.5]


class CappedWithProjection(Capped):
    def project(self, omega, tasks):
        return omega * min(1, 0.5 / np.linalg.norm(omega))


@pytest.mark.parametrize("confidence", [None, 2.0])
def test_a_projection_changes_the_engine_and_not_the_optimum(confidence):
    data, sign = animals(0), mx.Sign(NAMES[:2], -1, margin=0.01)
    without = mx.KMTRL(0.05, 0.3, [sign, Capped(confidence)])
    exact, compiled = mx.solve(without, data, "exact"), mx.solve(without, data)
    fast = mx.solve(without.replace(constraints=[sign, CappedWithProjection(confidence)]), data)
    assert compiled.method == fast.method == "fast"
    assert exact.account[1].binding
    assert_reaches(fast, exact.objective)
    assert compiled.account[1].binding
    assert_reaches(compiled, exact.objective)


def test_built_in_statements_do_not_load_cvxpy():
    script = """
import sys, numpy as np, mtrlcvx as mx
data = mx.TaskData.from_matrix(*np.random.default_rng(0).normal(size=(2, 9, 4)))
said = [mx.Clusters([[0, 1], [2, 3]]), mx.MustLink((0, 1), 0.01), mx.NearPrior(np.eye(4), 0.5)]
assert mx.solve(mx.KMTRL(0.1, 0.1, said), data).converged
assert "cvxpy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
