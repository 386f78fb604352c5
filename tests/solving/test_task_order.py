"""A term that goes by position is never moved to other tasks."""

import cvxpy as cp
import numpy as np
import pytest

import mtrlcvx as mx
from mtrlcvx.solving.task_order import require_no_term_by_position

from .oracle import synthetic

DATA = mx.TaskData.from_arrays(*synthetic(0, 3, [9] * 4))


def ridge_with(term):
    return mx.Ridge(0.1, penalties=[term])


class FirstIsLargest(mx.Constraint):
    def cvxpy(self, omega, tasks):
        return [omega[tasks[0], tasks[0]] >= cp.diag(omega)]


BY_POSITION = {
    "tie": ridge_with(lambda W: [W[:, 0] == W[:, 1]]),
    "last task": ridge_with(lambda W: [cp.pos(W[0, -1] - 1000)]),
    "limits": ridge_with(lambda W: [W[0] <= np.arange(W.shape[1])]),
    "weights": ridge_with(lambda W: [cp.pos(W[0] - 1000) @ np.arange(W.shape[1])]),
    "neighbours": ridge_with(lambda W: [cp.norm1(cp.diff(W, axis=1))]),
    "own variable": ridge_with(lambda W: [cp.sum_squares(W[0] - cp.Variable() * np.arange(4))]),
    "fused": mx.FusedSparseGroupLasso(),
    "temporal": mx.TemporalGroupLasso(),
}
ALIKE = {
    "norm": ridge_with(lambda W: [0.1 * cp.norm1(W), cp.norm(W, "fro") <= 5]),
    "by feature": ridge_with(lambda W: [W[0] >= W[1], cp.norm1(np.arange(3) @ W)]),
    "round the mean": ridge_with(lambda W: [cp.sum_squares(W - cp.mean(W, 1, keepdims=True))]),
    "built in": mx.Robust(),
    "on the features": mx.MTFL(constraints=[lambda omega: [omega[0, 1] == 0]]),
    "by name": mx.KMTRL(constraints=[FirstIsLargest(), mx.Sign((0, 1))]),
}


@pytest.mark.parametrize("name", BY_POSITION)
def test_whole_tasks_are_not_held_out_under_a_term_by_position(name):
    with pytest.raises(mx.InputError, match="by position"):
        mx.compare([BY_POSITION[name]], DATA, hold_out="tasks")


@pytest.mark.parametrize("name", ALIKE)
def test_a_term_that_treats_tasks_alike_or_names_them_is_allowed(name):
    assert require_no_term_by_position(ALIKE[name], DATA, "Tasks are dropped") is None


def test_a_pair_of_classes_does_not_drop_a_task_under_a_term_by_position():
    task = np.arange(4).repeat(9)
    y = np.where(task == 0, 2, np.arange(36) % 3)
    model = mx.KMTRL(0.1, 0.1, [lambda omega: [omega[0, 1] == 0]], loss="logistic")
    with pytest.raises(mx.InputError, match="by position"):
        mx.MultiTaskClassifier(model, task_column=0).fit(np.column_stack([task, DATA.X]), y)
