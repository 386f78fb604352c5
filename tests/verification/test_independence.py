"""A slip in a NumPy form never verifies itself, and no solver is held against itself."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest

import mtrlcvx as mx
from mtrlcvx.exact import route
from mtrlcvx.fast.monitor import Certificate, Monitor
from tests.solving import oracle

DATA = mx.TaskData.from_arrays(*oracle.synthetic(0, 4, [15] * 4))


@dataclass(frozen=True)
class SlippedHuber(mx.Loss):
    slip: float = 1.0

    def cvxpy(self, p, y, costs):
        return costs @ cp.huber(p - y, 0.3)

    def value(self, p, y):
        return mx.Huber(0.3 * self.slip).value(p, y)

    def derivatives(self, p, y):
        return mx.Huber(0.3 * self.slip).derivatives(p, y)


@dataclass(frozen=True)
class SlippedNorm(mx.Penalty):
    slip: float = 1.0

    def cvxpy(self, W):
        return 0.2 * cp.sum(cp.abs(W))

    def value(self, W):
        return 0.2 * self.slip * np.abs(W).sum()

    def prox(self, V, step):
        return V - V.clip(-0.2 * self.slip * step, 0.2 * self.slip * step)


@dataclass(frozen=True)
class SlippedBox(mx.Penalty):
    slip: float = 1.0

    def cvxpy(self, W):
        return [cp.abs(W) <= 0.3]

    def value(self, W):
        return 0.0

    def prox(self, V, step):
        return V.clip(-0.3 * self.slip, 0.3 * self.slip)


@dataclass(frozen=True)
class SlippedCap(mx.Constraint):
    slip: float = 1.0

    def cvxpy(self, omega, tasks):
        return [cp.lambda_max(omega) <= 0.35]

    def project(self, omega, tasks):
        values, vectors = np.linalg.eigh(omega)
        return (vectors * np.minimum(values, 0.35 * self.slip)) @ vectors.T


MUTANTS = {
    "loss": lambda slip: mx.Ridge(0.1, loss=SlippedHuber(slip)),
    "penalty": lambda slip: mx.Composite([SlippedNorm(slip)]),
    "constraint on W": lambda slip: mx.Ridge(0.1, penalties=[SlippedBox(slip)]),
    "constraint on Ω": lambda slip: mx.KMTRL(0.1, 0.1, [SlippedCap(slip)]),
}


@pytest.mark.parametrize("slip", [0.995, 1.005])
@pytest.mark.parametrize("kind", MUTANTS)
def test_a_slip_of_half_a_percent_fails(kind, slip):
    right, slipped = mx.verify(MUTANTS[kind](1.0), DATA), mx.verify(MUTANTS[kind](slip), DATA)
    assert right.ok
    assert right.compared
    assert abs(slipped.objective / right.objective - 1) > 1e-5
    assert not slipped.ok
    assert slipped.reference == pytest.approx(right.reference, rel=1e-9)
    assert "NumPy form" in slipped.hints[0]


@pytest.mark.parametrize("kind", ["loss", "penalty", "constraint on W", "constraint on Ω"])
def test_the_two_forms_are_compared_also_where_the_reference_stops_short(kind):
    report = mx.verify(MUTANTS[kind](1.005), DATA, solver="SCS", solver_options={"max_iter": 3})
    assert not report.compared
    assert not report.ok


@pytest.mark.parametrize("kind", MUTANTS)
@pytest.mark.parametrize("solver", ["SCS", "Clarabel"])
def test_the_exact_route_uses_no_numpy_form(kind, solver, monkeypatch):
    best = mx.solve(model := MUTANTS[kind](1.0), DATA, tol=1e-8).objective
    for term in (SlippedHuber, SlippedNorm, SlippedBox, mx.terms.SquaredNorm, mx.terms.SquaredLoss):
        for part in {"value", "prox", "derivatives", "gradient"} & set(vars(term)):
            monkeypatch.setattr(term, part, None)
    model = MUTANTS[kind](1.2) if kind == "constraint on Ω" else model
    exact = mx.solve(model, DATA, solver=solver)
    assert exact.objective == pytest.approx(best, rel=1e-6)
    assert not exact.proved
    assert solver.upper() in exact.assumption


@pytest.fixture
def solvers_used(monkeypatch):
    used, run = [], route.run
    monkeypatch.setattr(route, "run", lambda *given: used.append(given[1]) or run(*given))
    return used


@pytest.mark.parametrize(("named", "reference"), [(None, "SCS"), ("Clarabel", "CLARABEL")])
def test_the_exact_route_is_held_against_another_solver(solvers_used, named, reference):
    report = mx.verify(mx.MTRL(0.1, 0.1), DATA, method="exact", solver=named)
    assert report.ok
    assert report.solver == reference == solvers_used[-1] != solvers_used[0]


class OnlyCvxpy(mx.Loss):
    """|p − y| by a power cone, which the fast route cannot compile."""

    def cvxpy(self, p, y, costs):
        size = cp.Variable(len(y))
        return [costs @ size, cp.PowCone3D(size, size, p - y, 0.5)]


def test_a_model_without_a_fast_route_is_verified_by_two_solvers(solvers_used):
    model = mx.Ridge(0.1, loss=OnlyCvxpy())
    report = mx.verify(model, DATA)
    assert report.ok
    assert "Two different solvers" in str(report)
    assert set(solvers_used) == {"CLARABEL", "SCS"}
    assert not mx.verify(model, DATA, solver_options={"max_iter": 3}).ok
    twin = mx.solve(mx.Ridge(0.05, loss=mx.Quantile(0.5)), DATA, tol=1e-8)
    names = [check.name for check in mx.verify(model, DATA, W=twin.W, b=twin.b).checks if check.ok]
    assert {"difference from CLARABEL", "difference from SCS"} <= set(names)


def test_a_function_of_W_is_verified_with_its_own_variable():
    def near_a_common_vector(W):
        centre = cp.Variable((4, 1), name="centre")
        return [0.2 * cp.sum(cp.abs(W - centre)), cp.abs(centre) <= 0.2]

    model = mx.Ridge(0.1, penalties=[near_a_common_vector])
    report = mx.verify(model, DATA)
    assert report.ok
    best = report.solution
    assert np.abs(best.variables["centre"]).max() == pytest.approx(0.2)
    assert mx.verify(model, DATA, W=best.W, b=best.b).ok
    assert not mx.verify(model, DATA, W=1.05 * best.W, b=best.b).ok


@pytest.mark.parametrize("method", ["auto", "fast"])
def test_without_a_lower_bound_two_solvers_decide(method, monkeypatch):
    record = Monitor.record
    monkeypatch.setattr(Monitor, "record", lambda self, found: record(self, Certificate(found[0])))
    # Its domain is W ≥ 0, and the maximum keeps the cube from being taken by its prox.
    model = mx.Ridge(0.1, penalties=[lambda W: [1e-9 * cp.sum(cp.maximum(W**3, W))]])
    report = mx.verify(model, DATA, method=method)
    assert report.ok, report
    assert report.lower_bound is None
    assert all(solver in str(report) for solver in ("CLARABEL", "SCS"))
    nonnegative = mx.solve(mx.Ridge(0.1, penalties=[lambda W: [W >= 0]]), DATA)
    assert report.objective == pytest.approx(nonnegative.objective, rel=1e-5)
    assert not mx.verify(model, DATA, method=method, max_iter=1).ok
