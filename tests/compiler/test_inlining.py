"""Epigraph variables that are replaced by norms, and those that must stay, against Clarabel."""

import cvxpy as cp
import numpy as np
import pytest

from mtrlcvx.fast.written_terms import WrittenTerm
from mtrlcvx.terms.penalty import FunctionOfW
from tests.problems.ridge_oracle import assert_brackets_clarabel

D, K = 4, 5
WEIGHTS = np.arange(1, D + 1) / 5


def with_t(make, shape=D, **attributes):
    return lambda W: make(W, cp.Variable(shape, name="t", **attributes))


REPLACED = [
    with_t(lambda W, t: [WEIGHTS @ t, cp.SOC(t, W, axis=1)]),
    with_t(lambda W, t: [WEIGHTS @ t, *(cp.abs(W[j]) <= t[j - 1] for j in range(D))], nonneg=True),
    with_t(lambda W, t: [cp.sum_squares(t), cp.abs(W) <= t], (1, K)),
    with_t(lambda W, t: [cp.sum(t) <= 1, cp.norm(W, 2, axis=1) <= t]),
    with_t(lambda W, t: [t, *(t >= cp.norm(W[:, k] - 0.1) for k in range(K))], ()),
    with_t(lambda W, t: [cp.sum(t), cp.SOC(t, W[:, :2].T), cp.norm(W[:, 3:], 2, axis=1) <= t]),
    with_t(lambda W, t: [cp.norm1(W) + 0 * cp.sum(t), cp.SOC(t, W, axis=1)]),
    lambda W: [cp.sum(cp.maximum(cp.abs(W[1:]), 2 * cp.abs(W[:-1]), cp.abs(W[1:] - 1))) / 5],
    lambda W: [WEIGHTS @ cp.maximum(WEIGHTS, cp.norm(W, 2, axis=1))],
]
KEPT = [
    with_t(lambda W, t: [cp.sum(t), cp.abs(W) <= t[:, None], cp.diff(t) <= 0]),
    with_t(lambda W, t: [cp.sum_squares(t - 2), cp.SOC(t, W, axis=1)]),
    with_t(lambda W, t: [cp.sum(t), cp.SOC(t, W, axis=1), cp.sum(t[:2]) == 9]),
    with_t(lambda W, t: [cp.sum(t), cp.SOC(t, W, axis=1)], bounds=[3, 9]),
    with_t(lambda W, t: [cp.sum(t), cp.abs(W[:3]) <= t[:3, None]], nonneg=True),
    with_t(lambda W, t: [cp.sum(t), cp.abs(W[:, 0] + t) <= t]),
    with_t(lambda W, t: [cp.norm1(W) + 0 * t[0], cp.abs(W - cp.Variable((D, 1))) <= t[:, None]]),
]


@pytest.mark.parametrize(("seed", "term"), list(enumerate(REPLACED + KEPT)))
def test_the_optimum_is_clarabels(seed, term):
    program = WrittenTerm(FunctionOfW(term), (D, K)).plain()
    assert (program.width == D * K) == (term in REPLACED)
    assert_brackets_clarabel(term, D, K, seed)


def test_a_replaced_variable_is_reported():
    solution = assert_brackets_clarabel(REPLACED[1], D, K, 0)
    assert np.roll(solution.variables["t"], 1) == pytest.approx(np.abs(solution.W).max(axis=1))
