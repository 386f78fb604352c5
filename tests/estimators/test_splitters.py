import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

import mtrlcvx as mx


@pytest.fixture
def visits():
    """Ten visits of each of six patients, shuffled. Their text does not sort as the dates do."""
    days = pd.Timestamp("2023-11-20") + pd.to_timedelta(np.tile(np.arange(10), 6) * 9, "D")
    table = pd.DataFrame({"patient": np.repeat(list("abcdef"), 10), "day": days})
    return table.assign(text=days.strftime("%d/%m/%Y")).sample(frac=1, random_state=0)


@pytest.mark.parametrize("time", ["day", "text", 1])
def test_each_tasks_latest_rows_are_held_out(visits, time):
    ((train, test),) = mx.LatestRowsSplit("patient", time, 0.7).split(visits)
    latest = visits.sort_values("day").groupby("patient").tail(3)
    assert set(visits.index[test]) == set(latest.index)
    assert sorted([*train, *test]) == list(range(60))


def test_rows_of_one_time_stay_together_and_every_task_trains():
    X = np.array([[0, 1], [0, 2], [0, 2], [0, 2], [1, 5], [1, 5], [2, 7], [3, 1], [3, 1], [3, 9]])
    assert next(mx.LatestRowsSplit(0, 1).split(X))[1].tolist() == [1, 2, 3, 9]
    assert next(mx.LatestRowsSplit(None).split(X))[1].tolist() == [8, 9]


def test_each_task_is_held_out_whole_and_once(visits):
    folds = [visits.patient.iloc[test] for _, test in mx.NewTaskKFold("patient", 4).split(visits)]
    assert all((fold.value_counts() == 10).all() for fold in folds)
    assert sorted(name for fold in folds for name in fold.unique()) == list("abcdef")


def test_scikit_learn_takes_the_split_by_time(visits):
    X, y = visits[["patient", "day"]], visits.day.dt.day_of_year % 7 + 0.5
    regressor = mx.MultiTaskRegressor(mx.Ridge(1.0), "patient")
    assert np.isfinite(cross_val_score(regressor, X, y, cv=mx.LatestRowsSplit("patient", "day")))


@pytest.mark.parametrize(
    ("splitter", "message"),
    [
        (mx.NewTaskKFold("patient", 7), "6 tasks cannot fill 7 folds"),
        (mx.LatestRowsSplit("patient", "dya"), "Did you mean 'day'"),
        (mx.LatestRowsSplit("day", "patient"), "numbers or dates"),
        (mx.LatestRowsSplit("patient", "gaps"), "no place in time"),
        (mx.LatestRowsSplit("day", "day"), "two different times"),
        (mx.LatestRowsSplit("patient", "day", 1), "between 0 and 1"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(visits, splitter, message):
    with pytest.raises(mx.InputError, match=message):
        list(splitter.split(visits.assign(gaps=visits.day.shift())))
