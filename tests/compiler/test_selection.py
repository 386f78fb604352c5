"""Terms that only select entries of W: their proxes and fits against CVXPY's."""

import cvxpy as cp
import numpy as np
import pytest

import mtrlcvx as mx
from mtrlcvx.fast.written_terms import with_proxes
from mtrlcvx.models import Problem
from mtrlcvx.terms.cvxpy_form import Form
from mtrlcvx.terms.protocols import HasConjugate, Norm, Proximable

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(9, 3)) * [0.1, 1, 10], RNG.normal(size=(9, 4))
POINT, WEIGHTS = RNG.normal(size=(3, 4)), RNG.uniform(0.1, 1, (3, 4))
DATA = mx.TaskData.from_matrix(X, Y)

ONE_PROX = [
    lambda W: [cp.norm1(-0.2 * W)],
    lambda W: [cp.sum(cp.norm(W / 4, 2, axis=1))],
    lambda W: [cp.sum(cp.norm(W, 2, axis=0)) / 4],
    lambda W: [cp.sum(cp.abs(cp.multiply(WEIGHTS, W)))],
    lambda W: [cp.norm(W[:1], "fro") / 3 + cp.sum_largest(cp.abs(2 * W[1:]), 3) / 9],
    lambda W: [cp.sum_squares(cp.norm1(2 * W - POINT, axis=1)) / 9],
    lambda W: [cp.abs(cp.multiply(WEIGHTS, W) - 0.1) <= 0.05],
    lambda W: [W[0] >= 0.1, *(cp.norm(row) <= 0.05 for row in W[1:])],
    lambda W: [cp.log_sum_exp(W[:, ::2])],
    lambda W: [W >= -WEIGHTS / 9, 2 * W[1:] <= 0.1, W[0, 0] == 0.2],
    lambda W: [W >= 0, cp.sum(W, axis=0) == 1],
    lambda W: [W[:2] <= 0.1, cp.sum(cp.multiply(POINT, W)[1:], axis=1) <= -0.1],
]
SEVERAL = [
    lambda W: [cp.sum(cp.norm(W, 2, axis=axis)) / 9 for axis in (0, 1)],
    lambda W: [cp.abs(W) <= 0.1, cp.normNuc(W) / 9],
]
NEED_A_GRAPH = [
    lambda W: [cp.sum(W, axis=0) == 0, cp.sum(W[0]) >= 0.1],
    lambda W: [W >= 0.01, cp.norm(W, 2, axis=0) <= 0.2],
    lambda W: [cp.sum(cp.norm(cp.multiply(WEIGHTS, W), 2, axis=0))],
    lambda W: [cp.norm(W[:, :2], "fro") + cp.norm(W[:, 1:3], "fro")],
]


def penalties_of(term):
    problem = Problem.bind(mx.Ridge(0.1, penalties=[term]), DATA)
    return with_proxes(problem, problem.terms)[1:]


@pytest.mark.parametrize("term", ONE_PROX)
def test_the_prox_is_cvxpys_and_its_subgradient_meets_the_dual(term):
    (penalty,) = penalties_of(term)
    by_row = WEIGHTS[:, :1] if penalty.rowwise or penalty.row_steps else 0.4
    steps = WEIGHTS if penalty.entrywise or penalty.entry_steps else by_row
    found, W = penalty.prox(POINT, steps), cp.Variable((3, 4))
    form = Form.of(term(W), [])
    distance = cp.sum_squares(cp.multiply(steps**-0.5, W - POINT)) / 2
    cp.Problem(cp.Minimize(distance + form.cost), form.constraints).solve("SCS", eps=1e-10)
    assert found == pytest.approx(W.value, abs=1e-6)
    assert penalty.value(found) == pytest.approx(form.cost.value, abs=1e-5)
    G = (POINT - found) / steps
    if isinstance(penalty, Norm):
        assert penalty.dual_norm(G) == pytest.approx(1)
    if isinstance(penalty, HasConjugate):
        assert penalty.conjugate(G) == pytest.approx(np.sum(G * found) - penalty.value(found))


@pytest.mark.parametrize("term", ONE_PROX + SEVERAL + NEED_A_GRAPH)
def test_the_fit_is_cvxpys(term):
    has_proxes = all(isinstance(penalty, Proximable) for penalty in penalties_of(term))
    assert has_proxes == (term not in NEED_A_GRAPH)
    found = mx.solve(mx.Ridge(0.1, penalties=[term], fit_intercept=False), DATA, "fast")
    form = Form.of(term(W := cp.Variable((3, 4))), [])
    cost = cp.sum_squares(X @ W - Y) / 9 + 0.05 * cp.sum_squares(W) + form.cost
    best = cp.Problem(cp.Minimize(cost), form.constraints).solve("CLARABEL")
    assert found.converged
    assert found.lower_bound <= best * (1 + 1e-7)
    assert found.objective == pytest.approx(best, rel=2e-6)


@pytest.mark.parametrize("total", [0.3, 0.4])
def test_sums_that_the_limits_leave_no_room_are_not_projected(total):
    (penalty,) = penalties_of(lambda W: [W <= 0.1, cp.sum(W, axis=0) == total])
    assert not isinstance(penalty, Proximable)


@pytest.mark.parametrize("seed", range(10))
def test_a_projection_meets_its_sums_at_any_scale(seed):
    rng = np.random.default_rng(seed)
    a, V = rng.normal(size=(2, 3, 4)) * 10 ** rng.uniform(-3, 3, (2, 3, 4))
    inside = rng.uniform(-1, 1, (3, 4))
    total = np.sum(a * inside, axis=0)
    (penalty,) = penalties_of(lambda W: [W >= -1, W <= 1, cp.sum(cp.multiply(a, W), 0) == total])
    for steps in (10 ** rng.uniform(-2, 2, (3, 4)), 1e-30, 1e12):
        penalty.prox(penalty.prox(V, steps), steps)  # Its roots, near 0, are the next start.
        W = penalty.prox(V, steps)
        assert np.abs(W).max() <= 1
        assert (np.abs(np.sum(a * W, axis=0) - total) <= 1e-9 * np.abs(a).sum(axis=0)).all()


def test_the_zeros_of_every_prox_are_exact():
    def on_rows_and_columns(W):
        return [9 * cp.norm(W[0]) + cp.norm(W[1:], "fro") / 9, 99 * cp.norm(W[:, 0])]

    W = mx.solve(mx.Ridge(0.1, penalties=[on_rows_and_columns]), DATA, "fast").W
    assert np.count_nonzero(W) == np.count_nonzero(W[1:, 1:]) == 6
