"""What a user's term is follows from its type and methods, never from its attributes' names."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import mtrlcvx as mx


class Plain(mx.Loss):
    """Twice the squared loss."""

    residual = True

    def __init__(self, **attributes):
        vars(self).update(attributes)

    def cvxpy(self, p, y, costs):
        return 2 * costs @ cp.square(p - y)

    def value(self, p, y):
        return 2 * (p - y) ** 2

    def derivatives(self, p, y):
        return 4 * (p - y), np.full(len(y), 4.0)


def predictions(loss):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=45), "task": np.arange(45) % 3})
    y = X.x * (1 + X.task) + rng.normal(size=45)
    return mx.MultiTaskRegressor(mx.default_model(loss), task_column="task").fit(X, y).predict(X)


@pytest.fixture(scope="module")
def expected():
    return predictions(Plain())


@pytest.mark.parametrize("attributes", [{"q": 0.9}, {"q": 3}, {"threshold": 0.1}], ids=str)
def test_a_loss_is_not_taken_for_a_quantile_or_hubers(attributes, expected):
    assert np.array_equal(predictions(Plain(**attributes)), expected)
