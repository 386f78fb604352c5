"""Sums of squares keep their value when they become squared norms."""

import cvxpy as cp
import numpy as np
import pytest

from mtrlcvx.compiler.squares import with_sums_of_squares
from mtrlcvx.terms.cvxpy_adapter import kind, nodes

rng = np.random.default_rng(0)
X = cp.Variable((6, 7), value=rng.normal(size=(6, 7)))
WEIGHTS = rng.uniform(size=(6, 7)) * (rng.uniform(size=(6, 7)) > 0.2)
SQUARES = cp.square(X - 1)


@pytest.mark.parametrize(
    ("total", "is_rewritten"),
    [
        (cp.sum(SQUARES), True),
        (cp.sum(cp.multiply(WEIGHTS, SQUARES), axis=0), True),
        (cp.sum(SQUARES.T / 3, axis=0, keepdims=True), True),
        (WEIGHTS[0] @ SQUARES[2], True),
        (WEIGHTS[:, 0] @ SQUARES, True),
        (cp.sum(SQUARES + 1), False),
        (cp.sum(SQUARES + cp.abs(X)), False),
        (cp.sum(-SQUARES), False),
        (cp.sum(cp.square(cp.abs(X) + 1)), False),
        (WEIGHTS @ SQUARES.T, False),
    ],
)
def test_the_value_is_kept(total, is_rewritten):
    found = with_sums_of_squares(cp.exp(total / 100))
    assert found.value == pytest.approx(np.exp(total.value / 100))
    assert ("power" not in map(kind, nodes(found))) == is_rewritten
