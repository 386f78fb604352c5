"""The built-in statements as plain data, and what their two forms say."""

import copy
import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import mtrlcvx as mx
from mtrlcvx.data import TaskIndex
from mtrlcvx.knowledge.compiled import compile_knowledge

NAMES = "a", "b", "c", "d"
OMEGA = np.array([[9, 5, 2, -1], [5, 8, 3, 0], [2, 3, 7, 4], [-1, 0, 4, 6]], dtype=float)
AB, AC, BD = ("a", "b"), ("a", "c"), ("b", "d")

# Each statement with its slacks at OMEGA, worked out from its definition.
SLACKS = [
    (mx.Order(AB, AC, margin=1), [2]),
    (mx.Ranking([AC, AB, BD]), [-3, 5]),
    (mx.Decay(NAMES), [3, 3, 3, 1, 4, 1]),
    (mx.Similar(AB, AC), [3]),
    (mx.Similar(AB, AC, tolerance=1), [4, -2]),
    (mx.Sign(("d", "a"), -1, margin=0.25), [0.75]),
    (mx.Bound(("a", "a"), lower=1, upper=4), [8, -5]),
    (mx.Bound(AB, lower=2, upper=2), [3]),
    (mx.Independent(AC, confidence=None), [2]),
    (mx.MustLink(AB, 10), [3]),
    (mx.Clusters([["a", "b", "c"], ["d"]], margin=1), [3.5, 3, -2.5]),
    (mx.EqualVariances(["a", "c", "d"]), [2, 1]),
    (mx.EqualVariances(), [1, 1, 1]),
]
EVERY_KIND = [statement for statement, _ in SLACKS] + [mx.NearPrior(OMEGA, 0.1, confidence=2)]


@pytest.mark.parametrize(("statement", "expected"), SLACKS, ids=str)
def test_both_forms_follow_the_definition(statement, expected):
    from_rows = compile_knowledge([statement], NAMES).rows.slack(OMEGA)
    items = statement.cvxpy(cp.Constant(OMEGA), TaskIndex(NAMES))
    sign = 1 if statement.equality else -1
    from_cvxpy = np.concatenate([sign * np.ravel(item.expr.value) for item in items])
    assert sorted(from_rows) == pytest.approx(sorted(expected))
    assert sorted(from_cvxpy) == pytest.approx(sorted(expected))


@pytest.mark.parametrize("statement", EVERY_KIND, ids=str)
def test_a_statement_is_plain_data(statement):
    estimator = clone(mx.MultiTaskRegressor(mx.KMTRL(1, 1, [statement])))
    twins = pickle.loads(pickle.dumps(statement)), copy.deepcopy(statement)
    assert {statement, *twins, *estimator.model.constraints} == {statement}
    assert EVERY_KIND.count(statement) == 1


def test_lists_and_arrays_make_the_same_statement_as_tuples():
    order = mx.Order(np.array([0, 1]), [np.int64(0), 2])
    assert order == mx.Order((0, 1), (0, 2))
    assert repr(order.first) == "(0, 1)"
    assert order != mx.Order((0, 1), (0, 2), confidence=1)


def test_a_labelled_prior_is_read_by_its_labels():
    frame = pd.DataFrame(OMEGA, NAMES, NAMES).loc[list("cadb"), list("cadb")]
    nearest = mx.NearPrior(frame, 1e-9).project(np.eye(4), TaskIndex(NAMES))
    assert nearest == pytest.approx(OMEGA / 30, abs=1e-8)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: mx.Order(AB, ("b", "a")), "compared with itself"),
        (lambda: mx.Order("ab", AC), "pair of task names"),
        (lambda: mx.Order((["a"], "b"), AC), "pair of task names"),
        (lambda: mx.Order(AB, AC, margin=-1), "margin must not be negative"),
        (lambda: mx.Order(AB, AC, margin=np.nan), "margin must be a finite"),
        (lambda: mx.Order(AB, AC, confidence=0), "confidence must be above 0"),
        (lambda: mx.Ranking([AB]), "at least two pairs"),
        (lambda: mx.Ranking(3), "list of pairs"),
        (lambda: mx.Decay(["a", "b", "a"]), "repeated"),
        (lambda: mx.Sign(AB, 0), "1 or -1"),
        (lambda: mx.Independent(("a", "a")), "repeated"),
        (lambda: mx.Bound(AB), "needs a lower limit"),
        (lambda: mx.Bound(AB, 2, 1), "in that order"),
        (lambda: mx.MustLink(AB, 0), "above 0"),
        (lambda: mx.Clusters([["a", "b"], ["b"]]), "repeated"),
        (lambda: mx.Clusters(NAMES), "list of task names"),
        (lambda: mx.NearPrior([[1, 2], [2, 1]], 1), "eigenvalue -1"),
        (lambda: compile_knowledge([mx.NearPrior(np.eye(3), 1)], NAMES), "3 tasks, and the data 4"),
        (lambda: compile_knowledge([mx.Sign(("nort", "e"))], ["north", "e"]), "mean 'north'"),
    ],
)
def test_bad_statements_are_refused(make, message):
    with pytest.raises(mx.InputError, match=message):
        make()


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        (mx.Decay(range(10_000)), "100,000 linear constraints"),
        (lambda omega: [omega[0, 1] >= 0], "up to 2,000 tasks"),
    ],
)
def test_knowledge_past_the_limits_is_refused(constraint, message):
    with pytest.raises(mx.InputError, match=message):
        compile_knowledge([constraint], range(10_000))
