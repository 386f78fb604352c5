"""Affine maps against CVXPY's own values."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

from mtrlcvx.compiler.reading import Reader

RNG = np.random.default_rng(0)
A, B, POINT = RNG.normal(size=(2, 3)), RNG.normal(size=(4, 5)), RNG.normal(size=(3, 4))
IDENTITY = sparse.eye_array(12, format="csr")

AFFINE = [
    lambda X: A @ X @ B + 1,
    lambda X: A[0] @ X - (X @ B[:, 0])[1],
    lambda X: cp.multiply(POINT, X).T / 3,
    lambda X: X / POINT - X[:1] + X[:, :1],
    lambda X: cp.sum(X, axis=0) + cp.sum(X) + cp.trace(X[:, 1:]),
    lambda X: cp.sum(X, axis=1, keepdims=True),
    lambda X: X[[0, 2, 0], [1, 1, 3]] + X[POINT > 0][:3],
    lambda X: cp.bmat([[X[:2, :2], A], [cp.diag(X[0, :2]), X[:2, 1:]]]),
    lambda X: cp.reshape(X, (2, 6), order="C") - cp.reshape(X, (2, 6), order="F"),
    lambda X: cp.cumsum(X, axis=1) + cp.diff(X, axis=0)[:1],
    lambda X: cp.kron(A, X[:2, :2]),
    lambda X: cp.hstack([cp.diag(X[:, :3]), cp.vec(cp.upper_tri(X[:, 1:]), order="F")]),
]


@pytest.mark.parametrize("seed", range(5))
def test_expressions_that_are_read_together_keep_their_order(seed):
    rng, X = np.random.default_rng(seed), cp.Variable((3, 4), value=POINT)
    shared = [X, X[::-1] * 2, 1 - X]
    expressions = [AFFINE[rng.integers(len(AFFINE))](shared[rng.integers(3)]) for _ in range(20)]
    expressions += [X, cp.Constant(A), X, expressions[0]]
    found = Reader({X.id: IDENTITY}, 12).read(expressions)(POINT.ravel("F"))
    assert found == pytest.approx(np.concatenate([np.ravel(e.value, "F") for e in expressions]))


@pytest.mark.parametrize("make", AFFINE)
def test_an_affine_map_has_the_expressions_value(make):
    X = cp.Variable((3, 4), value=POINT)
    found = Reader({X.id: IDENTITY}, 12).read([make(X)])(POINT.ravel("F"))
    assert found == pytest.approx(np.ravel(make(X).value, "F"))
