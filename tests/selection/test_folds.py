import numpy as np
import pytest
from scipy import sparse

import mtrlcvx as mx
from mtrlcvx.selection.folds import make_folds


def tasks_of(sizes, y=None):
    n_rows = sum(sizes)
    y = np.arange(n_rows) if y is None else y
    return mx.TaskData.from_rows(np.ones((n_rows, 1)), y, np.repeat(range(len(sizes)), sizes))


def test_ten_folds_of_tasks_with_one_and_three_rows():
    data = tasks_of([1, 3, 40])
    folds = list(make_folds(data, 10, seed=0))
    held = np.concatenate([fold.test.origin for fold in folds])
    assert sorted(held) == list(range(1, 44))
    for train, test in folds:
        assert train.names == data.names
        assert sorted([*train.origin, *test.origin]) == list(range(44))
        assert test.counts[-1] == 4


def test_every_fold_trains_on_each_class_that_a_task_has():
    y = np.isin(np.arange(30), [0, 1, 10])
    for train, _ in make_folds(tasks_of([10, 10, 10], y), 5, seed=0):
        assert (np.bincount(train.task, train.y) >= [1, 1, 0]).all()


def test_a_shared_design_is_split_by_row():
    data = mx.TaskData.from_matrix(np.eye(10), np.arange(30).reshape(10, 3))
    for train, test in [*make_folds(data, 5, seed=0), mx.split_tasks(data, 0.8)]:
        assert train.is_uniform
        assert len(set(test.origin)) == 2
        assert not set(train.origin) & set(test.origin)


@pytest.mark.parametrize(
    ("n_features", "n_rows", "n_folds"), [(9, 5000, 5), (250_000, 50, 5), (250_000, 3000, 2)]
)
def test_a_costly_problem_uses_only_enough_folds(n_features, n_rows, n_folds):
    X = sparse.eye_array(n_rows, n_features)
    data = mx.TaskData.from_rows(X, np.arange(n_rows), np.zeros(n_rows))
    assert len(list(make_folds(data, None, seed=0))) == n_folds


def test_given_splits_count_rows_as_in_the_input():
    data = mx.TaskData.from_rows(np.ones((6, 1)), np.arange(6), list("ababab"))
    ((train, test),) = make_folds(data, [([0, 1, 2], [3, 4])], seed=0)
    assert (sorted(train.y), sorted(test.y)) == ([0, 1, 2], [3, 4])


def test_split_takes_a_share_of_every_task_by_seed():
    data = tasks_of([1, 10, 50])
    train, test = mx.split_tasks(data, 0.2, seed=1)
    assert (train.counts.tolist(), test.names) == ([1, 2, 10], (1, 2))
    assert np.array_equal(train.y, mx.split_tasks(data, 0.2, seed=1)[0].y)
    assert not np.array_equal(train.y, mx.split_tasks(data, 0.2, seed=2)[0].y)


@pytest.mark.parametrize(("share", "message"), [(20, "between 0 and 1"), (0.99, "no row is left")])
def test_a_bad_share_is_refused(share, message):
    with pytest.raises(mx.InputError, match=message):
        mx.split_tasks(tasks_of([3, 3]), share)
