"""The error bounds of affine maps against rational arithmetic, and what cancels against 0."""

from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import mtrlcvx as mx
from mtrlcvx.compiler.reading import Reader
from mtrlcvx.knowledge.compiled import compile_knowledge

RNG = np.random.default_rng(0)
Q, A = np.linalg.qr(RNG.normal(size=(4, 4)))[0], RNG.normal(size=(2, 4))
rational = np.vectorize(Fraction, otypes=[object])


def random_expression(rng, x, constant, depth=4):
    """The same random steps, on a CVXPY matrix or on one of fractions."""
    if not depth:
        return x
    inner = random_expression(rng, x, constant, depth - 1)
    C = constant(rng.normal(size=(3, 3)) * 10.0 ** rng.integers(-4, 7))
    steps = [
        lambda: C @ inner,
        lambda: inner @ C + C,
        lambda: inner.T - inner[::-1],
        lambda: C @ (C @ inner) - (C @ C) @ inner + inner,
        lambda: inner * C[0, 0] - random_expression(rng, x, constant, depth - 1),
    ]
    return steps[rng.integers(len(steps))]()


@pytest.mark.parametrize("seed", range(25))
def test_the_error_bound_covers_the_difference_from_rational_arithmetic(seed):
    X = cp.Variable((3, 3))
    expression = random_expression(np.random.default_rng(seed), X, cp.Constant)
    found = (
        Reader({X.id: sparse.eye_array(9, format="csr")}, 9).read([expression]).without_rounding()
    )
    for point in RNG.uniform(-1, 1, (3, 3, 3)):
        exact = random_expression(np.random.default_rng(seed), rational(point), rational)
        read = rational(found.matrix.toarray()) @ rational(point.ravel("F"))
        missed = np.abs(read + rational(found.constant) - exact.ravel("F")).astype(float)
        assert (missed <= found.error(np.abs(point.ravel("F")))).all()


def test_without_cancellation_the_error_is_relative_and_small_coefficients_stay():
    X, weights = cp.Variable(3), np.array([1e9, 1.0, 1e-9])
    found = Reader({X.id: sparse.eye_array(3, format="csr")}, 3).read([cp.multiply(weights, X)])
    assert found.without_rounding().matrix.diagonal() == pytest.approx(weights, rel=1e-15)
    assert (found.error(1.0) < 1e-14 * weights).all()


IDENTITIES = [
    lambda x: A @ (0.1 * x) + A @ (0.2 * x) == (0.3 * A) @ x,
    lambda x: (
        cp.sum(x - cp.mean(x[:, :3], axis=1, keepdims=True), axis=1)
        == x[:, 3] - cp.sum(x[:, :3], axis=1) / 3
    ),
    lambda x: x @ (Q @ Q.T) == x,
    lambda x: 1e6 * (Q.T @ (Q @ (x + 0.1)) - x - 0.1) <= 0,
    lambda x: 0.1 * x[0, 1] + 0.2 * x[0, 1] + 0.3 == 0.3 * x[0, 1] + 0.1 + 0.2,
    lambda x: cp.norm(Q.T @ (Q @ x) - x, "fro") <= 0,
]


@pytest.mark.parametrize("identity", IDENTITIES[:-1])
def test_an_identity_gives_no_rows(identity):
    assert not len(compile_knowledge([identity], range(4)).rows)


@pytest.mark.parametrize("method", ["fast", "exact"])
@pytest.mark.parametrize("identity", IDENTITIES)
def test_an_identity_on_w_changes_nothing(identity, method):
    data = mx.TaskData.from_matrix(np.vstack([Q, A]), np.vstack([A, Q]))
    found = mx.solve(mx.Ridge(0.1, penalties=[identity]), data, method)
    assert found.objective == pytest.approx(mx.solve(mx.Ridge(0.1), data).objective, rel=3e-6)
