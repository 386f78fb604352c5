"""Limits on each task or feature, and divergences, against Clarabel on the terms as written."""

import cvxpy as cp
import numpy as np
import pytest

import mtrlcvx as mx
from mtrlcvx.compiler.sublevel import Sublevel
from mtrlcvx.fast.written_terms import WrittenTerm
from mtrlcvx.terms.penalty import FunctionOfW
from tests.problems.ridge_oracle import assert_brackets_clarabel

D, K = 4, 6
LIMITS = np.random.default_rng(0).uniform(1, 2, K)
PRIOR = np.random.default_rng(1).uniform(1, 2, (D, K))
SETS = [
    lambda W: [(1 + k) * cp.log_sum_exp(2 * W[:, k]) <= (1 + k) * 1.3 for k in range(K)],
    lambda W: [cp.log_sum_exp(W, axis=0) <= LIMITS + W[0] / 2],
    lambda W: [cp.sum(cp.entr(W + 0.5), axis=1) >= 1.8],
    lambda W: [LIMITS @ cp.kl_div(W.T + 1, 0.8) <= 0.4],
    lambda W: [cp.sum(cp.log1p(W), axis=0) >= LIMITS - 1],
    lambda W: [cp.sum(cp.neg(W[:, k])) <= LIMITS[k] / 9 for k in range(K)],
    lambda W: [cp.sum_largest(W[j], 2) <= 1 - W[j - 1, 0] for j in range(D)],
    lambda W: [cp.norm2(W[:, k]) <= cp.sum(W[:, k]) / 2 + LIMITS[k] / 5 for k in range(K)],
    lambda W: [cp.sum(cp.inv_pos(W[:, k] + 1)) <= 3 * LIMITS[k] for k in range(K)],
]


def blocks_of(term):
    return WrittenTerm(FunctionOfW(term), (D, K)).plain().blocks


@pytest.mark.parametrize(("seed", "term"), list(enumerate(SETS)))
def test_like_limits_are_one_set(seed, term):
    (block,) = blocks_of(term)
    assert isinstance(block.function, Sublevel)
    assert_brackets_clarabel(term, D, K, seed)


def with_own_variances(W):
    s = cp.Variable(K)
    ratios = sum(cp.quad_over_lin(W[:, k], s[k]) for k in range(K))
    return [ratios / 9 - cp.sum(cp.log(s)) / 5 - cp.sum(cp.entr(s))]


@pytest.mark.parametrize(
    ("seed", "term"),
    list(
        enumerate(
            [
                lambda W: [cp.sum(cp.kl_div(W + 1, PRIOR))],
                lambda W: [cp.sum(cp.kl_div(0.7, W + 1))],
                lambda W: [cp.sum(cp.rel_entr(PRIOR, cp.sqrt(W + 2)))],
                lambda W: [cp.sum(cp.rel_entr(W + 1, 3))],
                with_own_variances,
            ]
        )
    ),
)
def test_logarithms_and_divergences(seed, term):
    assert_brackets_clarabel(term, D, K, seed)


def test_one_empty_set_among_many_is_refused():
    data = mx.TaskData.from_matrix(*np.split(np.random.default_rng(0).normal(size=(9, 10)), [D], 1))
    model = mx.Ridge(0.1, penalties=[lambda W: [cp.sum(cp.entr(W), axis=0) >= LIMITS]])
    with pytest.raises(mx.InfeasibleError):
        mx.solve(model, data)  # The most entropy is 4/e.
