"""Handing a slow splitting to a conic solver, and refusing a problem that has no optimum."""

import math

import cvxpy as cp
import numpy as np
import pytest

import mtrlcvx as mx
from formulations.extensions.worst_task import WorstTask
from mtrlcvx.fast.general.clarabel_finish import ClarabelFinish
from mtrlcvx.solving import conic_fallback
from mtrlcvx.solving.work import remaining_iterations
from tests.problems.synthetic import related_tasks
from tests.solving import oracle

Xs, ys, _ = related_tasks(5, 4, 12)
DATA = mx.TaskData.from_arrays(Xs, ys)
LABELS = mx.TaskData.from_arrays(Xs, [y > np.median(y) for y in ys])


def with_own_variable(W):
    part = cp.Variable(W.shape, name="part")
    return [0.1 * cp.normNuc(part), 0.1 * cp.sum(cp.abs(W - part)), cp.sum(W[0]) == 1]


TERMS = {
    "second-order cones": lambda W: [
        0.2 * cp.pnorm(W[0], 1.5),
        cp.quad_over_lin(W[1], W[2, 0]) <= 0.1,
    ],
    "exponential cones": lambda W: [0.3 * cp.log_sum_exp(5 * W), cp.sum(cp.exp(W), axis=0) <= 3],
    "a semidefinite cone": with_own_variable,
}


@pytest.fixture
def hasty(monkeypatch):
    """A splitting that seems hopeless from its first certificate."""
    monkeypatch.setattr(conic_fallback, "PATIENCE", 0)
    monkeypatch.setattr(conic_fallback, "remaining_iterations", lambda *_: math.inf)


@pytest.mark.parametrize(("loss", "data"), [("squared", DATA), ("logistic", LABELS)])
@pytest.mark.parametrize("name", TERMS)
def test_an_interior_point_answer_has_our_own_proof(hasty, name, loss, data):
    model, steps = mx.ElasticNet(0.01, 0.1, loss=loss, penalties=[TERMS[name]]), []
    solution = mx.solve(model, data, tol=1e-7, progress=lambda step, _: steps.append(step))
    assert (solution.method, solution.converged, solution.proved) == ("exact", True, True)
    optimum = mx.to_cvxpy(model, data)[0].solve("CLARABEL")
    assert solution.lower_bound - 1e-7 <= optimum <= solution.objective + 1e-7
    assert set(solution.variables) <= {"part"}
    assert np.diff(steps).max() <= 10
    assert len(steps) > 5


def random_model(seed):
    """Any of a loss, a covariance, a shared component and a term that sees b, with one on W."""
    rng = np.random.default_rng(seed)
    a, b, c = 10 ** rng.uniform(-2, -1, 3)
    options = {
        "loss": ["squared", "huber", mx.Quantile(0.3), WorstTask()][seed % 4],
        "shared": mx.Shared(0.2, 0.5) if rng.random() < 0.4 else None,
        "penalties": [lambda W: [c * cp.norm(W[0] - W[1], 3), W[2] >= -0.1]],
    }
    if rng.random() < 0.4:
        options["penalties"].append(lambda W, b: cp.norm(b + W[3]) <= 0.2)
    on_omega = [mx.Order((0, 1), (0, 2), margin=0.05), lambda omega: c * cp.sum(cp.abs(omega))]
    return [
        mx.ElasticNet(a, b, **options),
        mx.KMTRL(a, b, on_omega, **options),
        mx.MTFL(a, b, on_omega, **options),
    ][seed % 3]


@pytest.mark.parametrize("seed", range(12))
def test_the_proof_extends_to_omega_components_and_nonsmooth_losses(hasty, seed):
    model = random_model(seed)
    solution = mx.solve(model, DATA)
    assert (solution.method, solution.proved) == ("exact", True)
    oracle.assert_reaches(solution, oracle.optimum(mx.to_cvxpy(model, DATA).problem))
    if solution.account:
        expected = mx.solve(model, DATA, "exact", tol=1e-8).account[0].multiplier
        assert solution.account[0].multiplier == pytest.approx(expected, rel=0.01, abs=1e-4)


def test_the_splitting_goes_on_where_the_solvers_fail(hasty, monkeypatch):
    def fail(*_, **__):
        raise mx.InputError("The exact route found no solution.")

    model = mx.Ridge(0.1, penalties=[with_own_variable])
    alone = mx.solve(model, DATA, "fast")
    monkeypatch.setattr(ClarabelFinish, "_solve", lambda _: False)
    monkeypatch.setattr(conic_fallback, "solve_confirmed", fail)
    solution = mx.solve(model, DATA)
    assert (solution.method, solution.n_iter) == ("fast", alone.n_iter)


def test_an_error_in_progress_stops_the_interior_point_method(hasty):
    def progress(step, _):
        if step == 23:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        mx.solve(mx.Ridge(0.1, penalties=[with_own_variable]), DATA, tol=1e-9, progress=progress)


def test_the_remaining_iterations_follow_the_recent_rate():
    gaps = [(10, 1.0), (100, 1e-2), (150, 5e-3), (200, 1e-3)]
    assert remaining_iterations(gaps, 1e-6) == pytest.approx(300)
    assert remaining_iterations([*gaps, (400, 1e-3)], 1e-6) == math.inf


def random_conflict(seed, excess):
    """Constraints that an `excess` above 0 makes infeasible, and one below 0 leaves feasible."""
    rng = np.random.default_rng(seed)
    a, unit = rng.normal(size=(4, 5)), 10.0 ** rng.integers(-4, 5)
    limits = [
        (lambda W: [W <= 1, W >= -1], np.abs(a).sum()),
        (lambda W: [cp.norm(W, "fro") <= 1], np.linalg.norm(a)),
        (lambda W: [cp.norm(W, 2, axis=0) <= 1], np.linalg.norm(a, axis=0).sum()),
        (lambda W: [cp.sigma_max(W) <= 1], np.linalg.norm(a, "nuc")),
        (lambda W: [cp.sum(cp.multiply(a, W)) == 1], 1.0),
    ]
    within, most = limits[seed % len(limits)]

    def conflict(W):
        return [*within(W), unit * cp.sum(cp.multiply(a, W)) >= unit * most * (1 + excess)]

    return mx.Ridge(0.1, penalties=[conflict])


@pytest.mark.parametrize("seed", range(10))
def test_infeasible_terms_are_refused_at_the_first_check(seed):
    with pytest.raises(mx.InfeasibleError):
        mx.solve(random_conflict(seed, 0.1), DATA, "fast", max_iter=20)


@pytest.mark.filterwarnings("ignore::mtrlcvx.ConvergenceWarning")
@pytest.mark.parametrize("excess", [0, -1e-6])
@pytest.mark.parametrize("seed", range(5))
def test_barely_feasible_terms_are_not_refused(seed, excess):
    assert mx.solve(random_conflict(seed, excess), DATA, "fast", max_iter=20).n_iter <= 20


@pytest.mark.filterwarnings("ignore::mtrlcvx.ConvergenceWarning")
def test_a_feasible_set_that_is_far_away_is_not_refused():
    def far(W):
        return [W[0] >= 1, 1e-9 * W[1] >= W[0], W[0] - W[2] + 1e-8 * W[3] >= 1, W[2] >= W[0]]

    assert mx.solve(mx.Ridge(0.1, penalties=[far]), DATA, "fast", max_iter=20).n_iter <= 20


def test_equations_that_conflict_are_refused_at_the_first_check():
    model = mx.Ridge(0.1, penalties=[lambda W: [cp.sum(W, axis=0) == 1, cp.sum(W, axis=1) == 1]])
    with pytest.raises(mx.InfeasibleError):
        mx.solve(model, DATA, "fast", max_iter=20)


def test_a_term_that_falls_without_end_is_refused_at_the_first_check():
    def falling(W):
        t = cp.Variable(5)
        return [cp.norm(t) - cp.sum(t), t >= W[0]]

    with pytest.raises(mx.InputError, match="no lower limit"):
        mx.solve(mx.Ridge(0.1, penalties=[falling]), DATA, "fast", max_iter=20)
