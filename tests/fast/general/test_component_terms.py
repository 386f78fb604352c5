"""A term with a prox is known to be a constraint from its declaration or its CVXPY form."""

import cvxpy as cp
import numpy as np
import pytest

import mtrlcvx as mx
from mtrlcvx.fast.general.component_terms import is_constraint
from mtrlcvx.terms import L1Norm, NonNegative
from tests.solving import oracle

DATA = mx.TaskData.from_arrays(*oracle.synthetic(0, 4, [30, 40, 25]))


class Floor(mx.Penalty):
    """W ≥ limit."""

    def __init__(self, limit):
        self.limit = limit

    def cvxpy(self, W):
        return [W - self.limit >= 0]

    def value(self, W):
        return 0.0

    def prox(self, V, step):
        return np.maximum(V, self.limit)


class Barrier(mx.Penalty):
    def cvxpy(self, W):
        return -cp.sum(cp.log(W))


class Absolute(mx.Penalty):
    def cvxpy(self, W):
        return cp.sum(cp.abs(W))


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        (Floor(0.1), True),
        (Floor(-1e30), True),
        (Barrier(), True),
        (NonNegative(), True),
        (Absolute(), False),
        (L1Norm(1.0), False),
    ],
)
def test_a_constraint_is_recognised_however_far_its_boundary(term, expected):
    assert is_constraint(term, (4, 3)) is expected


@pytest.mark.parametrize("other", [L1Norm(0.1), Absolute(), NonNegative()])
def test_an_undeclared_constraint_is_met_beside_any_other_term(other):
    model = mx.KMTRL(0.1, 0.1, [mx.Order((0, 1), (0, 2), 0.01)], penalties=[other, Floor(0.1)])
    solution = mx.solve(model, DATA, "fast")
    assert solution.W.min() == pytest.approx(0.1, abs=1e-5)
    assert solution.W.min() >= 0.1 - 1e-9
    oracle.assert_reaches(solution, oracle.optimum(mx.to_cvxpy(model, DATA).problem))
