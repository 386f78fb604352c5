"""A user's CVXPY constraints as rows, held against CVXPY's own values."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import mtrlcvx as mx
from mtrlcvx.knowledge.compiled import compile_knowledge

RANDOM = np.random.default_rng(0)
A, B, V = RANDOM.normal(size=(4, 4)), RANDOM.normal(size=(2, 4)), RANDOM.normal(size=4)
OMEGA = A @ A.T
LIMIT = cp.Parameter(value=0.3)

AFFINE = {
    "entry": lambda o: [o[0, 1] <= 0.1],
    "weighted entries": lambda o: [2 * o[0, 1] - o[-1, 2] / 4 + 1 >= -(o[1, 1] * 3 - 0.5)],
    "constant on the left": lambda o: [0.2 >= o[2, 3], 0.1 == o[0, 0]],  # noqa: SIM300
    "mirrored entries": lambda o: [o[0, 1] + o[1, 0] >= o[2, 3]],
    "bare": lambda o: o[0, 1] >= 0,
    "generator": lambda o: (o[k, k] >= 0.1 for k in range(3)),
    "chained index": lambda o: [o[0][2] >= o[1][3]],
    "slices": lambda o: [o[:2, 1:] >= B[:, 1:], o[::-1, 0] <= V],
    "arrays": lambda o: [o[[0, 1], [2, 3]] >= o[[1, 2], [1, 0]] + 0.1],
    "mask": lambda o: [o[A > 0] == 0.1],
    "broadcast": lambda o: [o[0, 1] >= V, o[:2] <= V],
    "whole": lambda o: [o >= A],
    "products": lambda o: [B @ o @ A <= B, V @ o @ V >= 1, sparse.csr_array(B) @ o == 0],
    "trace": lambda o: [cp.trace(A @ o) >= 0, cp.sum(cp.multiply(A, o)) <= 2],
    "sums": lambda o: [cp.sum(o[:3], axis=0) >= V, cp.cumsum(o[0]) <= 1],
    "running sums": lambda o: [cp.cumsum(o[:3], axis=1) <= A[:3], o[1, :2] == 0.3],
    "diagonal": lambda o: [cp.diag(o) == 0.25, cp.diff(cp.diag(o)) <= 0],
    "reshaped": lambda o: [cp.reshape(o[:3], (2, 6), order="C") >= np.arange(12).reshape(2, 6)],
    "cones": lambda o: [cp.NonNeg(o[0] - 1), cp.Zero(o[1, 2] - 1), cp.NonNeg(o[3, 3] - 2)],
    "parameter": lambda o: [LIMIT * o[0, 1] <= LIMIT**2],
    "function of a constant": lambda o: [o[0, 1] <= cp.sqrt(0.04)],
    "nothing": lambda o: [],
}


@pytest.mark.parametrize("function", AFFINE.values(), ids=AFFINE)
def test_rows_have_the_values_of_the_expressions(function):
    found = function(cp.Variable((4, 4), value=OMEGA))
    expected = {False: [], True: []}
    for item in [found] if isinstance(found, cp.Constraint) else found:
        sign = -1 if isinstance(item, cp.constraints.Inequality) else 1
        is_equation = isinstance(item, cp.constraints.Equality | cp.Zero)
        expected[is_equation] += list(sign * np.ravel(item.expr.value))
    knowledge = compile_knowledge([function], range(4))
    slack, equality = knowledge.rows.slack(OMEGA), knowledge.rows.equality
    assert not knowledge.cvxpy_only
    assert sorted(slack[~equality]) == pytest.approx(sorted(expected[False]))
    assert sorted(slack[equality]) == pytest.approx(sorted(expected[True]))


def test_the_upper_triangle_whose_value_cvxpy_misshapes():
    rows = compile_knowledge([lambda o: [cp.upper_tri(o) >= 0.1]], range(4)).rows
    assert rows.slack(OMEGA) == pytest.approx(OMEGA[np.triu_indices(4, 1)] - 0.1)


def test_rows_that_always_hold_are_left_out():
    limits = np.array([0.5, np.inf, np.inf, np.inf])

    def idle(o):
        return [o == o.T, o[0, 1] >= o[1, 0] - 1, cp.Constant(1) >= 0, cp.diag(o) <= limits]

    assert compile_knowledge([idle], range(4)).rows.slack(OMEGA) == pytest.approx(0.5 - OMEGA[0, 0])


@pytest.mark.parametrize(
    "function",
    [
        lambda o: [cp.abs(o[0, 1]) <= 0.1],
        lambda o: [o[0, 1] >= 0, cp.norm(o, "fro") <= 0.6],
        lambda o: [o >> 0.1 * np.eye(4)],
        lambda o: [cp.SOC(o[0, 0], o[0, 1:])],
        lambda o: [2 * cp.square(o[0, 1]) + o[1, 1] <= 0.3],
    ],
)
def test_other_convex_constraints_are_never_linearised(function):
    knowledge = compile_knowledge([function], range(4))
    assert (knowledge.cvxpy_only, len(knowledge.rows)) == ([function], 0)


class Projecting(mx.Constraint):
    def __init__(self, project):
        self.project = project

    def cvxpy(self, omega, tasks):
        return []


OUTSIDE = cp.Variable(name="t")
BAD = [
    (lambda o: [cp.abs(o[0, 1]) >= 0.1], "not convex"),
    (lambda o: [o[0, 0] * o[1, 1] >= 0.1], "not convex"),
    (lambda o: [cp.norm(o[0]) == 1], "not convex"),
    (lambda o: [o[0, 1] >= OUTSIDE], "'t', which was made outside"),
    (lambda o: [o[0, 1] >= cp.Variable(integer=True)], "not real and continuous"),
    (lambda o: [o[0, 1] >= 0.5 * cp.sqrt(o[0, 0] * o[1, 1])], "EqualVariances"),
    (lambda o: [o[0, 1] >= 0.5 * cp.geo_mean(cp.diag(o)[:2])], "EqualVariances"),
    (lambda o: [cp.log_det(o)], "penalty that is not convex"),
    (lambda o: [o[0, 1] >= cp.Parameter()], "parameter that has no value"),
    (lambda o: [o[0]], r"shape \(4,\). Sum it"),
    (lambda o: [cp.FiniteSet(o[0], [0, 0.25])], "FiniteSet, which is not convex"),
    (lambda o: [1j * cp.sum(o)], "penalty that is complex"),
    (lambda o: None, "of type NoneType"),
    (lambda o: [True], "of type bool"),
    (lambda o: [o[0, 1] > 0], "Strict inequalities"),
    (lambda o: [o[0, 4] >= 0], "4 × 4"),
    (lambda o: [o["a", "b"] >= 0], "by position"),
    (lambda o: [o[0, 1] >= np.nan], "NaN"),
    (lambda o: [o[0] >= np.nan * V], "NaN"),
    (lambda o: [o[0, 1] >= np.inf], "inf"),
    (lambda: [], "TypeError"),
    ("a > b", "neither a Constraint object nor a function"),
    (mx.EqualVariances, "neither a Constraint object nor a function"),
    (Projecting(lambda omega, tasks: omega[0]), r"shape \(4, 4\)"),
    (Projecting(lambda omega, tasks: np.nan * omega), "NaN"),
    (Projecting(lambda omega: omega), r"project\(omega, tasks\)"),
    (Projecting(lambda omega, tasks: omega.clip(0, out=omega)), "leave omega as it is"),
]


@pytest.mark.parametrize(("constraint", "message"), BAD)
def test_bad_constraints_are_refused(constraint, message):
    data = mx.TaskData.from_matrix(A, OMEGA)
    with pytest.raises(mx.InputError, match=message):
        mx.solve(mx.KMTRL(0.1, 0.1, [constraint]), data)
