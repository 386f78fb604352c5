"""The duals agree with those of the plain CVXPY problem, which shares no code with them."""

import warnings
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

import mtrlcvx as mx
from formulations import kmtrl
from tests.solving import oracle

K, D = 5, 3  # With more tasks than features Ω is singular, so that Z is not 0.
Xs, ys = oracle.synthetic(1, D, [12] * K)
DATA = mx.TaskData.from_arrays(Xs, ys)
ORDERS = oracle.feasible_orders(0, K, 3, 0.02)
STATEMENTS = oracle.as_statements(ORDERS, 0.02)


def plain(on_w=lambda W: (0, [])):
    W, b = cp.Variable((D, K)), cp.Variable(K)
    omega, T = cp.Variable((K, K), symmetric=True), cp.Variable((D, D), symmetric=True)
    loss = sum(cp.sum_squares(Xs[k] @ W[:, k] + b[k] - ys[k]) / 12 for k in range(K))
    cost, further = on_w(W)
    cone, trace = cp.bmat([[omega, W.T], [W, T]]) >> 0, cp.trace(omega) == 1
    orders = [omega[i, j] >= omega[k, m] + 0.02 for i, j, k, m in ORDERS]
    objective = loss + 0.05 * cp.sum_squares(W) + 0.1 * cp.trace(T) + cost
    cp.Problem(cp.Minimize(objective), [cone, trace, *orders, *further]).solve("SCS", eps=1e-10)
    S = cone.dual_value
    Z = S[:K, :K] - S[:K, K:] @ np.linalg.solve(S[K:, K:], S[K:, :K])
    return trace.dual_value, Z, [order.dual_value for order in orders], further


@pytest.mark.parametrize("method", ["fast", "exact"])
def test_the_duals_of_kmtrl(method):
    model = mx.KMTRL(0.1, 0.2, STATEMENTS)
    found = mx.optimality(model, DATA, mx.solve(model, DATA, method, tol=1e-9))
    trace, Z, multipliers, _ = plain()
    assert found.source == method
    assert min(np.linalg.norm(Z), max(multipliers)) > 0.05
    assert found.duals["trace"] == pytest.approx(trace, rel=1e-3)
    assert found.duals["psd"] == pytest.approx(Z, abs=1e-3)
    assert np.ravel([found.duals[str(s)] for s in STATEMENTS]) == pytest.approx(
        multipliers, abs=1e-3
    )
    assert max(found.residuals.values()) < 1e-3


def test_the_duals_with_a_constraint_on_W():
    def floor(W):
        return [W >= -0.1]

    model = mx.KMTRL(0.1, 0.2, STATEMENTS, penalties=[floor])
    found = mx.optimality(model, DATA, mx.solve(model, DATA, tol=1e-8))
    trace, Z, _, (constraint,) = plain(lambda W: (0, floor(W)))
    assert constraint.dual_value.max() > 0.05
    assert found.duals["floor"] == pytest.approx(-constraint.dual_value, abs=2e-3)
    assert found.duals["trace"] == pytest.approx(trace, rel=2e-3)
    assert found.duals["psd"] == pytest.approx(Z, abs=2e-3)


@pytest.mark.parametrize(
    "model",
    [
        mx.Dirty(0.2, 0.1, loss="huber"),
        mx.Ridge(0.1, nonnegative=True, fit_intercept=False),
        mx.KMTRL(0.1, 0.2, [mx.Sign((0, 1), -1, confidence=1)], 0.01, shared=mx.Shared(0.1, 0.2)),
    ],
)
def test_both_sources_agree(model):
    fast, exact = (
        mx.optimality(model, DATA, mx.solve(model, DATA, method, tol=1e-9))
        for method in ("fast", "exact")
    )
    assert (fast.source, exact.source) == ("fast", "exact")
    assert max(*fast.residuals.values(), *exact.residuals.values()) < 1e-3
    for name, dual in exact.duals.items():
        if np.size(dual):  # A soft statement is a penalty to CVXPY, and has no multiplier.
            assert fast.duals[name] == pytest.approx(dual, abs=2e-3), name


@pytest.mark.parametrize("options", [{"max_iter": 2}, {"method": "paper"}])
def test_a_point_that_is_not_optimal_has_residuals(options):
    model = mx.KMTRL(0.1, 0.2, STATEMENTS)
    with warnings.catch_warnings(action="ignore"):
        solution = mx.solve(model, DATA, **options)
    assert max(mx.optimality(model, DATA, solution).residuals.values()) > 5e-3


def test_another_models_solution_is_refused():
    with pytest.raises(mx.InputError, match="not a fit of this model"):
        mx.optimality(mx.KMTRL(0.1, 0.2, STATEMENTS), DATA, mx.solve(mx.Ridge(0.1), DATA))


@pytest.mark.parametrize("method", ["auto", "exact"])
def test_each_constraint_of_a_function_has_its_own_multiplier(method):
    """A multiplier is the slope of the optimum in its limit, here by a page of plain CVXPY."""
    Xs, ys = oracle.synthetic(3, 3, [12, 15, 9, 14])
    data = mx.TaskData.from_arrays(Xs, ys)

    def on_w(W):
        return [W <= 0.2, 0.05 * cp.norm1(W), cp.norm(W[0]) <= 0.1, W[1, 0] == W[1, 1]]

    def on_omega(omega):
        return [omega[0, 1] >= 0.1, omega << 0.6 * np.eye(4)]

    def on_scores(W, b):
        return [Xs[0][:2] @ W[:, 0] + b[0] <= ys[0].min()]

    page = kmtrl.formulate(Xs, ys, 0.1, 0.1)
    W, b, omega = (page.var_dict[name] for name in ("W", "b", "omega"))
    items = {"on_w": on_w(W), "on_omega": on_omega(omega), "on_scores": on_scores(W, b)}
    cost = cp.Minimize(items["on_w"].pop(1))
    oracle.optimum(page + cp.Problem(cost, [item for own in items.values() for item in own]))

    model = mx.KMTRL(0.1, 0.1, [on_omega], penalties=[on_w, on_scores])
    found = mx.optimality(model, data, mx.solve(model, data, method)).multipliers
    assert found.keys() == items.keys()
    for name, own in items.items():
        assert max(np.abs(item.dual_value).max() for item in own) > 0.01
        for multiplier, item in zip(found[name], own, strict=True):
            assert multiplier == pytest.approx(item.dual_value, abs=1e-3)


def test_intercepts_that_a_loss_leaves_free_are_no_residual():
    from formulations.extensions.task_cvar import data, model

    solution = mx.solve(model, data, tol=1e-9)
    assert mx.optimality(model, data, solution).residuals["stationarity"] < 1e-4
    shifted = replace(solution, b=solution.b + 0.3)
    assert mx.optimality(model, data, shifted).residuals["stationarity"] > 0.05
