"""The Fenchel bound on ‖W − Y‖²/2 plus one term, whose optimum has a closed form."""

import cvxpy as cp
import numpy as np
import pytest

import mtrlcvx as mx
from mtrlcvx.fast.duality import Minorant, corrected_minorant, dual_bound
from mtrlcvx.fast.loss import Linearization, profile_loss
from mtrlcvx.models import Problem
from mtrlcvx.terms import L1Norm, SquaredNorm
from tests.solving import oracle

TERMS = {
    "norm": (L1Norm(0.5), lambda Y: Y - Y.clip(-0.5, 0.5), lambda W: 0.5 * np.sign(W)),
    "conjugate": (SquaredNorm(0.5), lambda Y: Y / 1.5, lambda W: 0.5 * W),
}
"""Each term, the minimiser for Y, and a subgradient."""


def distance(W, Y):
    value = np.sum((W - Y) ** 2) / 2
    return Linearization(value, value - np.sum((W - Y) * W), W - Y, np.zeros(3))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("name", TERMS)
def test_the_bound_holds_from_any_point_and_is_tight_at_the_optimum(name, seed):
    (term, minimiser, subgradient), random = TERMS[name], np.random.default_rng(seed)
    Y, noise = random.normal(size=(2, 4, 3))
    best = minimiser(Y)
    optimum = distance(best, Y).value + term.value(best)

    def proved(W):
        minorants = [[Minorant.at(term, W, subgradient(W))]]
        return dual_bound(distance(W, Y), minorants, W[None], 0.0, np.ones((4, 1))).proved

    assert proved(best) == pytest.approx(optimum, rel=1e-12)
    assert all(proved(best + size * noise) < optimum for size in (1e-3, 0.1, 10))


def test_a_residual_that_no_term_absorbs_proves_only_the_floor():
    W, Y = np.zeros((4, 3)), np.full((4, 3), 1e-3)
    bound = dual_bound(distance(W, Y), [[]], W[None], -1.0, np.ones((4, 1)))
    assert bound.proved == -1
    assert -1 < bound.assumed <= 0


@pytest.mark.parametrize("refine", [False, True])
def test_a_corrected_minorant_has_the_slope_and_lies_below_the_loss(refine):
    random = np.random.default_rng(0)
    X, Y = random.normal(size=(30, 4)), random.normal(size=(30, 3))
    loss = profile_loss(Problem.bind(mx.Ridge(0.1), mx.TaskData.from_matrix(X, Y)))
    start, slope = random.normal(size=(2, 4, 3))
    minorant, _ = corrected_minorant(loss, start, slope, np.full((4, 1), 1e-12), refine)
    assert minorant.gradient == pytest.approx(slope, abs=1e-9)
    X, Y = X - X.mean(axis=0), Y - Y.mean(axis=0)
    touching = np.linalg.solve(X.T @ X, X.T @ Y + len(X) / 2 * slope)
    least = np.sum((X @ touching - Y) ** 2) / len(X) - np.sum(slope * touching)
    assert minorant.offset == pytest.approx(least, abs=1e-8)


@pytest.mark.parametrize("seed", range(12))
def test_a_scaled_minorant_with_its_bulge_stays_below_the_loss(seed):
    random, name = np.random.default_rng(seed), ["squared", "huber", "logistic"][seed % 3]
    Xs, ys = oracle.synthetic(seed, 3, [25, 30], labels=name == "logistic")
    data = mx.TaskData.from_arrays(Xs, ys, weights=[random.integers(0, 3, len(y)) for y in ys])
    shared = mx.Shared(1.0, 0.3) if seed % 4 == 3 else None
    problem = Problem.bind(mx.Ridge(0.1, loss=name, shared=shared), data)
    loss, W = profile_loss(problem, few_passes=seed % 2 == 0), random.normal(0, 0.3, (3, 2))
    at, theta = loss.scaled_minorant(W, loss.linearize(W), random.random(2)), random.random()

    V, b = cp.Variable((3, 2)), cp.Variable(2)
    scores = cp.hstack([X @ V[:, k] + b[k] for k, X in enumerate(Xs)])
    value = problem.loss.cvxpy(scores, problem.data.y, problem.costs)
    value += problem.intercept_ridge / 2 * cp.sum_squares(b - cp.mean(b))
    tilted = cp.Minimize(value - theta * cp.sum(cp.multiply(at.gradient, V)))
    least, claimed = (
        oracle.optimum(cp.Problem(tilted)),
        theta * (at.offset + (1 - theta) * at.bulge),
    )
    assert theta * at.offset < claimed <= least + 1e-7
    if name == "squared" and shared is None and seed % 2:
        # The part of y that no W can fit is scaled too, and the rest is exact.
        unfitted = oracle.optimum(cp.Problem(cp.Minimize(value)))
        assert claimed == pytest.approx(least - (1 - theta) ** 2 * unfitted, abs=1e-7)
