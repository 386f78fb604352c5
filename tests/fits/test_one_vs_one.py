from itertools import combinations

import numpy as np
import pytest
from scipy.special import log_softmax, softmax

import mtrlcvx as mx
from mtrlcvx.fits import NEW_TASK, LinearFit, OneVsOneFit


def linear_fit(W, b, names):
    """A fit of a model without a shared component, given these coefficients."""
    data = mx.TaskData.from_matrix(np.eye(len(W)), W, names=names)
    solution = mx.solve(mx.Ridge(1.0), data)
    solution.W, solution.b = W, b
    return LinearFit(None, mx.Scaling.identity(data), solution, np.ones(len(W)))


@pytest.mark.parametrize("seed", range(5))
def test_pairs_that_come_from_one_softmax_give_it_back(seed):
    rng = np.random.default_rng(seed)
    n_classes, n_tasks = rng.integers(3, 6), rng.integers(2, 5)
    W, b = rng.normal(size=(n_classes, 3, n_tasks)), rng.normal(size=(n_classes, n_tasks))
    pairs = {}
    for low, high in combinations(range(n_classes), 2):
        order = rng.permutation(n_tasks)  # Each pair lists the tasks in its own way.
        slopes, intercepts = (W[high] - W[low])[:, order], (b[high] - b[low])[order]
        pairs[low, high] = linear_fit(slopes, intercepts, order.tolist())
    fit = OneVsOneFit(list(range(n_tasks)), n_classes, pairs)

    X, tasks = rng.normal(size=(20, 3)), rng.integers(n_tasks, size=20)
    scores = np.einsum("nj,cjn->nc", X, W[:, :, tasks]) + b[:, tasks].T
    np.testing.assert_allclose(fit.scores(X, tasks), log_softmax(scores, axis=1))
    of_mean_task = log_softmax(X @ W.mean(axis=2).T + b.mean(axis=1), axis=1)
    np.testing.assert_allclose(fit.scores(X, np.full(20, NEW_TASK)), of_mean_task)


def test_a_pair_gives_even_odds_in_a_task_that_showed_neither_class():
    def pair(names, log_odds):
        return linear_fit(np.zeros((2, len(names))), np.full(len(names), log_odds), names)

    both = ["a", "b"]
    pairs = {(0, 1): pair(["a"], 5.0), (0, 2): pair(both, 2.0), (1, 2): pair(both, 2.0)}
    found = np.exp(OneVsOneFit(both, 3, pairs).scores(np.zeros((1, 2)), np.array([1])))
    np.testing.assert_allclose(found[0], np.exp([0, 0, 2]) / (2 + np.exp(2)))


def test_many_classes_take_three_pairs_each_and_predict_about_as_the_truth_does(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(1500) % 10
    centres = 2 * rng.normal(size=(10, 3))
    X = np.column_stack([np.arange(1500) % 3, centres[y] + rng.normal(size=(1500, 3))])
    fitted = mx.MultiTaskClassifier(task_column=0).fit(X[:700], y[:700])
    assert len(fitted.pairs_) <= 27
    truth = softmax(X[700:, 1:] @ centres.T - np.vecdot(centres, centres) / 2, axis=1)
    found = fitted.predict_proba(X[700:])
    assert np.mean(np.log(truth / found)[np.arange(800), y[700:]]) < 0.06
    mx.save_model(fitted, tmp_path / "m")
    np.testing.assert_array_equal(mx.load_model(tmp_path / "m").predict_proba(X[700:]), found)
