"""The exact route finds its own scale, and names what it cannot solve."""

import ctypes
import os
import signal
import sys
import threading
import warnings
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import osqp
import pytest
import scs

import mtrlcvx as mx
from mtrlcvx.exact import feasibility
from mtrlcvx.exact.solvers import SolverRun
from mtrlcvx.knowledge.compiled import compile_knowledge
from mtrlcvx.knowledge.feasibility import FeasibilityProblem
from tests.random_formulations.trial import trial
from tests.solving import oracle

Xs, ys = oracle.synthetic(0, 4, [20] * 4)
DATA = mx.TaskData.from_arrays(Xs, ys)
ORDERS = [mx.Order((0, 1), (0, 2), margin=0.05)]
SINGULAR = np.kron(np.eye(2), np.ones((2, 2))) / 4


def in_units(c):
    """Models whose optimum follows y → c·y exactly."""
    return {
        "orders": mx.KMTRL(0.1, 0.1, ORDERS),
        "huber": mx.L21(0.1 * c, loss=mx.Huber(0.5 * c)),
        "ball": mx.SparseLowRank(0.1 * c, 0.5 * c),
        "function": mx.MTRL(0.1, 0.1, penalties=[lambda W: [cp.abs(W) <= 0.3 * c]]),
    }


@pytest.mark.parametrize("solver", ["Clarabel", "SCS"])
@pytest.mark.parametrize("c", [1e-4, 1e4])
@pytest.mark.parametrize("name", in_units(1))
def test_targets_in_any_units(name, c, solver):
    best = mx.to_cvxpy(in_units(1)[name], DATA).problem
    scaled = mx.TaskData.from_arrays(Xs, [c * y for y in ys])
    found = mx.solve(in_units(c)[name], scaled, solver=solver)
    assert found.objective / c**2 == pytest.approx(oracle.optimum(best), rel=1e-6)


@pytest.mark.parametrize("solver", ["Clarabel", "SCS"])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_column_of_timestamps_is_fitted_and_its_constraints_hold(solver, sign):
    """The penalty on so small a coefficient is nil, which the plain problem says by hand."""
    X = [np.column_stack([1.7e12 + sign * 1e10 * X[:, 0], X[:, 1:]]) for X in Xs]
    model = mx.EMTRL(0.1, 0, SINGULAR, nonnegative=True)
    found = mx.solve(model, mx.TaskData.from_arrays(X, ys), solver=solver)
    W, b = cp.Variable((4, 4), nonneg=True), cp.Variable(4)
    losses = [cp.sum_squares(Xs[k] * [sign, 1, 1, 1] @ W[:, k] + b[k] - ys[k]) for k in range(4)]
    plain = cp.Problem(cp.Minimize(sum(losses) / 20 + 0.05 * cp.sum_squares(W[1:])))
    assert found.objective == pytest.approx(oracle.optimum(plain), rel=1e-6)
    assert found.W[0] * 1e10 == pytest.approx(W.value[0], abs=1e-3)


@pytest.mark.parametrize("model", [mx.KMTRL(0.1, 0.1, ORDERS), mx.EMTRL(0.1, 0.1, SINGULAR)])
def test_unscaled_columns(model):
    data = mx.TaskData.from_arrays([(X + 3) * [1e-4, 1, 1e2, 1e5] for X in Xs], ys)
    found = mx.solve(model, data, "exact")
    assert found.objective == pytest.approx(mx.solve(model, data, solver="SCS").objective, rel=2e-6)


@pytest.mark.parametrize("model", [mx.MTRL(0.01, 0.01), mx.L21(0.1), mx.Ridge(0.1)])
def test_tasks_in_different_units(model):
    data = mx.TaskData.from_arrays(Xs, [c * y for c, y in zip([1e4, 1, 3, 1], ys, strict=True)])
    best, found = mx.solve(model, data, tol=1e-10).W, mx.solve(model, data, "exact").W
    assert (np.linalg.norm(found - best, axis=0) < 0.01 * np.linalg.norm(best, axis=0)).all()


def test_an_objective_may_be_negative():
    lowered = mx.solve(mx.Ridge(0.1, penalties=[lambda W: cp.Constant(-100.0)]), DATA, "exact")
    assert lowered.objective == pytest.approx(mx.solve(mx.Ridge(0.1), DATA).objective - 100)
    assert lowered.lower_bound <= lowered.objective


def test_the_covariance_may_be_over_the_features():
    """Without terms on it, either covariance gives the squared trace norm."""
    model = mx.Composite([mx.terms.SquaredNorm(0.1), mx.terms.FeatureCovariance(0.1)])
    data = mx.TaskData.from_arrays(Xs[:3], ys[:3])
    found = mx.solve(model, data, "exact")
    assert found.omega.shape == (4, 4)
    assert found.objective == pytest.approx(mx.solve(mx.MTRL(0.1, 0.1), data).objective, rel=2e-6)
    assert mx.verify(model, data, W=found.W, b=found.b, omega=found.omega).ok


def test_a_functions_variables_are_given_by_name():
    kernels = [np.eye(4), np.ones((4, 4))]

    def mixture(omega):
        shares = cp.Variable(2, nonneg=True, name="shares")
        return [omega == shares[0] * kernels[0] + shares[1] * kernels[1]]

    found = mx.solve(mx.KMTRL(0.1, 0.1, [mixture]), DATA, "exact")
    assert np.tensordot(found.variables["shares"], kernels, 1) == pytest.approx(
        found.omega, abs=1e-8
    )


@pytest.mark.parametrize("solver", ["Clarabel", "SCS"])
@pytest.mark.parametrize(
    "form",
    [
        lambda omega, limits: cp.abs(omega) <= limits,
        lambda omega, limits: cp.abs(omega) - limits <= 0,
        lambda omega, limits: -limits <= -cp.abs(omega),
    ],
)
def test_an_infinite_limit_is_no_limit(form, solver):
    limits = np.full((4, 4), np.inf)
    limits[0, 1] = limits[1, 0] = 0.01
    found = mx.solve(mx.KMTRL(0.1, 0.1, [lambda omega: form(omega, limits)]), DATA, solver=solver)
    best = mx.solve(mx.KMTRL(0.1, 0.1, [mx.Bound((0, 1), -0.01, 0.01)]), DATA)
    assert found.objective == pytest.approx(best.objective, rel=2e-6)


def test_what_has_no_optimum_is_refused_by_name():
    def reward(W):
        return -10 * cp.sum(W)

    def apart(W):
        return [W[0, 0] >= 1, W[0, 0] <= 0]

    with pytest.raises(mx.InputError, match="no lower limit: reward falls"):
        mx.solve(mx.Lasso(0.1, loss=mx.Quantile(), penalties=[reward]), DATA, "exact")
    with pytest.raises(mx.InfeasibleError, match="No point meets all of these: apart"):
        mx.solve(mx.Lasso(0.1, penalties=[apart]), DATA, "exact")


def test_ctrl_c_inside_osqp_is_passed_on(monkeypatch):
    """OSQP catches the signal, and returns this status."""
    stopped = SimpleNamespace(info=SimpleNamespace(status="interrupted"))
    monkeypatch.setattr(osqp.OSQP, "solve", lambda *given, **options: stopped)
    with pytest.raises(KeyboardInterrupt):
        mx.solve(mx.Lasso(0.1), DATA, solver="OSQP")


def test_a_solver_that_is_cut_short_gives_one_warning_and_sets_no_filter(monkeypatch):
    with pytest.warns(mx.ConvergenceWarning) as seen:  # noqa: PT031
        monkeypatch.setattr(warnings, "catch_warnings", None)
        stopped = mx.solve(mx.MTRL(0.1, 0.1), DATA, solver="SCS", max_iter=5)
        monkeypatch.undo()
    assert len(seen) == 1
    assert not stopped.converged


def test_another_of_cvxpys_solvers_is_taken_at_its_word():
    model = mx.Lasso(0.1, loss=mx.Quantile(0.3))
    found = mx.solve(model, DATA, solver="SCIPY")
    assert found.objective == pytest.approx(mx.solve(model, DATA).objective, rel=2e-6)


@pytest.mark.parametrize(
    "ended",
    [
        SolverRun("SCS", cp.INFEASIBLE_INACCURATE),
        SolverRun("SCS", cp.OPTIMAL_INACCURATE, 9, objective=1.0, lower_bound=0.5, violation=1e-2),
        SolverRun("SCS", cp.OPTIMAL, 9, objective=np.nan, lower_bound=np.nan, violation=np.nan),
    ],
)
def test_an_inaccurate_run_proves_no_conflict(ended, monkeypatch):
    monkeypatch.setattr(feasibility, "run", lambda *given: ended)
    hard = FeasibilityProblem.of(
        compile_knowledge([*ORDERS, lambda o: [cp.norm(o) <= 0.9]], range(4))
    )
    finding = feasibility.search_exact(hard, 0.01)
    assert (finding.met, finding.ceiling) == (False, np.inf)


@pytest.mark.parametrize("cost", [cp.sum_squares, cp.norm1])
def test_own_variables_may_be_nearly_dependent(cost):
    def near_a_trend(years):
        basis = np.vander(years, 3).T
        return mx.Ridge(0.1, penalties=[lambda W: [cost(W - cp.Variable((3, 3)) @ basis)]])

    data = mx.TaskData.from_arrays(*oracle.synthetic(0, 3, [9] * 6))
    raw, centred = (mx.solve(near_a_trend(np.arange(6) + t), data, "exact") for t in (2010, -2.5))
    assert raw.objective == pytest.approx(centred.objective, rel=1e-6)


@pytest.mark.skipif(sys.platform == "win32", reason="It sends a POSIX signal.")
def test_ctrl_c_while_scs_factorises_is_passed_on(monkeypatch):
    class Forgetful:
        """Like SCS's set-up, it swallows the signal through a handler that Python did not set."""

        def __init__(self, *given, **settings):
            ctypes.CDLL(None).signal(signal.SIGINT, ctypes.c_void_p(int(signal.SIG_IGN)))
            for _ in range(5):
                if stopped.wait(0.05):
                    break
                os.kill(os.getpid(), signal.SIGINT)
                stopped.wait(0.5)

    stopped, handler = threading.Event(), signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(scs, "SCS", Forgetful)
    try:
        with pytest.raises(KeyboardInterrupt):
            mx.solve(mx.Lasso(0.1), DATA, solver="SCS")
    finally:
        stopped.set()
        signal.signal(signal.SIGINT, handler)


def test_a_coefficient_that_is_rounding_does_not_set_the_scale_of_omega():
    assert trial(637, "exact")[0] == "converged without a proof"
