"""A route that solves another problem than the user's is never converged."""

import subprocess
import sys
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

import mtrlcvx as mx
from mtrlcvx.compiler import compile as compiling
from mtrlcvx.compiler import reuse
from mtrlcvx.exact import formulation
from mtrlcvx.terms.cvxpy_form import Form

from .oracle import synthetic

DATA = mx.TaskData.from_arrays(*synthetic(0, 3, [12] * 4))
LIMITED = mx.Ridge(0.1, penalties=[lambda W: [0.05 * cp.norm1(W), 1e-9 * W <= 1e-11]])
ON_OMEGA = mx.KMTRL(0.1, 0.1, [lambda omega: [cp.diag(omega) == 0.25]])
MISREADINGS = {
    "a lost constraint": lambda form: Form(form.penalties, [], form.variables),
    "too low a penalty": lambda form: form._replace(penalties=[x / 2 for x in form.penalties]),
    "too high a penalty": lambda form: form._replace(penalties=[2 * x for x in form.penalties]),
}


def break_the_compiler(monkeypatch, misread):
    monkeypatch.setattr(reuse, "_STORE", reuse._Store())  # A kept program was read rightly.
    read = compiling.Decomposition
    monkeypatch.setattr(compiling, "Decomposition", lambda form, *rest: read(misread(form), *rest))


@pytest.mark.parametrize(
    ("model", "name"),
    [*((LIMITED, name) for name in MISREADINGS), (ON_OMEGA, "a lost constraint")],
)
def test_a_misread_term_sends_auto_to_the_exact_route(monkeypatch, model, name):
    right = mx.solve(model, DATA)
    break_the_compiler(monkeypatch, MISREADINGS[name])
    with pytest.warns(mx.ConvergenceWarning, match="terms as written disagree"):
        fast = mx.solve(model, DATA, "fast")
    assert not fast.converged
    assert not fast.proved
    rescued = mx.solve(model, DATA)
    assert rescued.method == "exact"
    assert rescued.objective == pytest.approx(right.objective, rel=3e-6)


@pytest.mark.parametrize("name", MISREADINGS)
def test_the_exact_route_is_judged_too(monkeypatch, name):
    pose = formulation.form_in_units

    def misposed(term, W, unit):
        factor, form = pose(term, W, unit)
        return factor, MISREADINGS[name](form) if term.degree is None else form

    monkeypatch.setattr(formulation, "form_in_units", misposed)
    with pytest.warns(mx.ConvergenceWarning, match="terms as written disagree"):
        assert not mx.solve(LIMITED, DATA, "exact").converged


def test_verify_names_a_feasible_objective_below_the_bound(monkeypatch):
    right = mx.solve(LIMITED, DATA)
    break_the_compiler(monkeypatch, MISREADINGS["too high a penalty"])
    report = mx.verify(LIMITED, DATA, W=right.W, b=right.b)
    assert "objective below the proved bound" in report.verdict


def test_verify_holds_a_candidate_to_the_domain():
    model = mx.Ridge(0.1, penalties=[lambda W: [1e-9 * cp.sum(cp.inv_pos(W))]])
    free = mx.solve(mx.Ridge(0.1), DATA)
    assert free.W.min() < 0
    assert "constraint violation" in mx.verify(model, DATA, W=free.W).verdict


def test_no_bound_is_no_proof():
    solution = mx.solve(mx.Ridge(0.1), DATA)
    assert solution.proved
    assert not replace(solution, lower_bound=-np.inf).proved


def test_built_in_terms_are_solved_without_cvxpy():
    program = """
import sys, numpy as np, mtrlcvx as mx
X = np.random.default_rng(0).normal(size=(9, 3))
data = mx.TaskData.from_matrix(X, X)
mx.solve(mx.KMTRL(0.1, 0.1, [mx.Order((0, 1), (0, 2))]), data)
mx.solve(mx.KMTRL(0.1, 0.1, [mx.NearPrior(np.eye(3) / 3, 0.1)], nonnegative=True), data)
sys.exit("cvxpy" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize(
    "term",
    [
        lambda W: [cp.sum(cp.power(W, np.e))],
        lambda W: [cp.geo_mean(cp.hstack([W[0, :2], W[1, 0] - 10]), [np.pi, 1, 1e-4]) >= 0.1],
    ],
)
def test_exponents_that_cvxpy_rounds_cause_no_dispute(term):
    assert mx.solve(mx.Ridge(0.1, penalties=[term]), DATA, "exact").converged
