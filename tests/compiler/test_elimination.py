"""Variational penalties, however they are spelled, against Clarabel on the same spelling."""

import cvxpy as cp
import numpy as np
import pytest

import mtrlcvx as mx
from mtrlcvx.fast.written_terms import WrittenTerm
from mtrlcvx.terms.penalty import FunctionOfW


def random_term(seed):
    """A spelling of Σ c‖x‖²/θ + bθ, with limits and budgets on θ."""

    def term(W):
        rng, (d, K) = np.random.default_rng(seed), W.shape
        by_row, spelling, kind = seed % 2, seed // 2 % 4, rng.integers(4)
        theta = cp.Variable(d if by_row else d * K, name="theta", nonneg=rng.random() < 0.3)
        x = cp.diff(cp.hstack([W, W[:, :1]]), axis=1) if rng.random() < 0.25 else 3 * W
        under = 2 * theta + rng.choice([0, 0, 0.1])
        x = x.T if by_row else cp.reshape(x, (1, d * K), order="F")
        if spelling == 0 and by_row:  # A cone for each entry, of which a row's share their θ.
            x, under = cp.reshape(x, (1, d * K), order="F"), under[np.arange(d).repeat(K)]
        ratio = cp.Variable(under.size, nonneg=rng.random() < 0.3)
        each = [cp.quad_over_lin(x[:, i], under[i]) for i in range(under.size)]
        difference = cp.reshape(ratio - under, (1, under.size), order="F")
        items = [
            [cp.SOC(ratio + under, cp.vstack([2 * x, difference]))],
            [cp.SOC((under + ratio) / 2, cp.vstack([-difference / 2, x]))],
            [atom <= bound for atom, bound in zip(each, ratio, strict=True)],
            [],
        ][spelling]
        weights, a = rng.uniform(0.01, 0.1, under.size), rng.uniform(0.5, 2, theta.size)
        items += [weights @ (ratio if items else cp.hstack(each))]
        sums = cp.sum(cp.reshape(cp.multiply(a, theta), (d, -1), order="F"), axis=0)
        items += [[sums <= 2], [sums == 2], [sums >= 2], []][kind]
        items += [theta >= 0.05] * rng.integers(2) + [theta <= rng.uniform(1, 2)] * rng.integers(2)
        return items + [0.2 * cp.sum(sums)] * int(kind > 1 or rng.random() < 0.5)

    return term


def is_eliminated(term, shape):
    program = WrittenTerm(FunctionOfW(term), shape).plain()
    return program.width == program.n_given


def check(term, seed, shape):
    rng, (d, K) = np.random.default_rng(seed), shape
    X = rng.normal(size=(12, d)) * 2 ** rng.normal(size=d)
    Y = X @ (rng.normal(size=shape) * (rng.random((d, 1)) < 0.6)) + rng.normal(size=(12, K))
    model = mx.Ridge(0.1, penalties=[term], fit_intercept=False)
    solution = mx.solve(model, mx.TaskData.from_matrix(X, Y), "fast")

    def optimum(fixed):
        items = term(W := cp.Variable(shape))
        cost = cp.sum_squares(X @ W - Y) / 12 + cp.sum_squares(W) / 20
        cost += sum(item for item in items if not isinstance(item, cp.Constraint))
        limits = [item for item in items if isinstance(item, cp.Constraint)]
        theta = next(
            v for v in cp.Problem(cp.Minimize(cost), limits).variables() if v.name() == "theta"
        )
        limits += [W == solution.W, cp.abs(theta - solution.variables["theta"]) <= 1e-7] * fixed
        return cp.Problem(cp.Minimize(cost), limits).solve("CLARABEL")

    assert (solution.converged, solution.proved) == (True, True)
    assert solution.lower_bound <= (best := optimum(False)) * (1 + 1e-7)
    assert [solution.objective, optimum(True)] == pytest.approx([best, best], rel=3e-6)


@pytest.mark.parametrize("seed", range(16))
def test_random_spellings_are_eliminated_and_solved(seed):
    assert is_eliminated(random_term(seed), (4, 2))
    check(random_term(seed), seed, (4, 2))


@pytest.mark.parametrize(
    "further",
    [
        lambda W, theta, ratio: [cp.diff(theta) <= 0],
        lambda W, theta, ratio: [ratio <= 0.3],
        lambda W, theta, ratio: [ratio >= 0.3],
        lambda W, theta, ratio: [ratio[0] >= ratio[1] + theta[2]],
        lambda W, theta, ratio: [theta[0] <= W[1, 0]],
        lambda W, theta, ratio: [theta[0] - theta[1] >= 0.5],
        lambda W, theta, ratio: [cp.sum(theta) <= 1, theta[0]],
        lambda W, theta, ratio: [cp.sum_squares(theta)],
    ],
)
def test_other_uses_of_the_variables_keep_them(further):
    def term(W):
        theta, ratio = cp.Variable(3, name="theta"), cp.Variable(3)
        cones = [cp.quad_over_lin(W[j], theta[j]) <= ratio[j] for j in range(3)]
        return [cp.sum(ratio + theta) / 5, *cones, *further(W, theta, ratio)]

    assert not is_eliminated(term, (3, 2))
    check(term, 0, (3, 2))
