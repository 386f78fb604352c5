"""A loaded model's intervals are those of the fit, though its file lacks the rows' sums."""

import numpy as np
import pandas as pd
import pytest

import mtrlcvx as mx
from mtrlcvx.mixed import covariance

TABLES = {
    "three rows": {"rows": (3, 3), "slope_sd": 3},
    "three to five rows, far apart": {"rows": (3, 5), "between": 3},
    "one to five rows": {"rows": (1, 5), "slope_sd": 0.3},
    "as many features as rows": {"tasks": 10, "rows": (8, 8), "features": 8},
    "a treatment": {"rows": (10, 10), "treated": True},
    "no slopes": {"tasks": 15, "rows": (2, 3), "features": 5, "random_slopes": []},
    "a crossed factor": {"rows": (8, 8), "levels": 100},
    "a crossed factor by name": {"rows": (3, 6), "levels": 70, "random_effects": ["level"]},
}


def fitted_and_new_rows(
    tasks=50, rows=(), features=2, slope_sd=1, between=0, levels=1, treated=False, **options
):
    rng = np.random.default_rng(0)
    task = np.arange(tasks).repeat(rng.integers(*rows, tasks, endpoint=True))
    n_rows, task = len(task), np.append(task, np.arange(tasks).repeat(4))
    x = rng.normal(size=(len(task), features)) + between * rng.normal(size=(tasks, features))[task]
    x[:, 0] = x[:, 0] > 0 if treated else x[:, 0]
    level = rng.integers(levels, size=len(task))
    y = np.vecdot(x, 1 + slope_sd * rng.normal(size=(tasks, features))[task])
    y += rng.normal(size=tasks)[task] + rng.normal(size=levels)[level] + rng.normal(size=len(task))
    X = pd.DataFrame(x).add_prefix("x").assign(task=task)
    X = X.assign(level=pd.Categorical(level)) if levels > 1 else X
    fitted = mx.MultiTaskRegressor(mx.MixedModel(**options), "task").fit(X[:n_rows], y[:n_rows])
    return fitted, X[n_rows:], y[n_rows:]


def reloaded(estimator, folder):
    mx.save_model(estimator, folder / "model.mtrl")
    return mx.load_model(folder / "model.mtrl")


def mean_error(loaded, fitted, X):
    found, exact = (np.ptp(each.predict_interval(X), axis=1) for each in (loaded, fitted))
    return np.abs(found / exact - 1).mean()


pytestmark = pytest.mark.filterwarnings("ignore::mtrlcvx.errors.DataWarning")


@pytest.mark.parametrize("name", TABLES)
def test_they_are_within_one_percent_row_by_row_also_when_saved_again(name, tmp_path):
    fitted, X, _ = fitted_and_new_rows(**TABLES[name])
    loaded = fitted
    for _ in range(2):
        loaded = reloaded(loaded, tmp_path)
        np.testing.assert_array_equal(loaded.predict(X), fitted.predict(X))
        assert mean_error(loaded, fitted, X) < 0.01
        assert mean_error(loaded, fitted, X.assign(task=-1)) < 0.01


def test_also_with_a_factor_too_large_for_the_dense_block(tmp_path, monkeypatch):
    monkeypatch.setattr(covariance, "MAX_DENSE_LEVELS", 60)
    fitted, X, _ = fitted_and_new_rows(**TABLES["a crossed factor"])
    assert mean_error(reloaded(fitted, tmp_path), fitted, X) < 0.01


@pytest.mark.parametrize("n_tasks", [12, 60])
def test_also_with_a_factor_nested_in_the_tasks(n_tasks, tmp_path):
    rng = np.random.default_rng(0)
    room = np.arange(2 * n_tasks).repeat(rng.integers(2, 12, 2 * n_tasks))
    X = pd.DataFrame(
        {"task": room // 2, "room": pd.Categorical(room), "x": rng.normal(size=len(room))}
    )
    y = 3 * rng.normal(size=n_tasks)[room // 2] + 2 * rng.normal(size=2 * n_tasks)[room]
    y += X["x"] + rng.normal(size=len(room))
    loaded = fitted = mx.MultiTaskRegressor(task_column="task").fit(X, y)
    for _ in range(2):
        loaded = reloaded(loaded, tmp_path)
        assert mean_error(loaded, fitted, X.assign(x=rng.normal(size=len(room)))) < 0.01


def test_also_after_adding_tasks_and_saving_again(tmp_path):
    fitted, X, y = fitted_and_new_rows(rows=(3, 4))
    added = X[:20].assign(task=X["task"][:20] + 100), y[:20]
    grown, exact = reloaded(fitted, tmp_path).add_tasks(*added), fitted.add_tasks(*added)
    for each in (grown, reloaded(grown, tmp_path)):
        assert mean_error(each, exact, X) < 0.01
        assert mean_error(each, exact, added[0]) < 0.01


@pytest.mark.parametrize("is_nesting", [False, True])
def test_so_are_the_errors_of_the_levels(is_nesting, tmp_path):
    rng, task = np.random.default_rng(0), np.arange(60).repeat(4)
    level = task // 10 if is_nesting else rng.integers(70, size=240)
    x = level / level.std() + 0.2 * rng.normal(size=240)
    y = x + rng.normal(size=60)[task] + 2 * rng.normal(size=70)[level] + rng.normal(size=240)
    X = pd.DataFrame({"task": task, "x": x, "level": pd.Categorical(level)})
    loaded = fitted = mx.MultiTaskRegressor(task_column="task").fit(X, y)
    for _ in range(2):
        loaded = reloaded(loaded, tmp_path)
        errors = (each.level_effects()["std_error"] for each in (loaded, fitted))
        np.testing.assert_allclose(*errors, rtol=0.01)


def test_added_tasks_leave_the_variances_through_omega_as_they_are(tmp_path):
    rng, task = np.random.default_rng(0), np.arange(30).repeat(6)
    X = pd.DataFrame({"task": task, "north": task / 5, "x": rng.normal(size=180)})
    y, old = 3 * np.sin(X["north"]) + X["x"] + rng.normal(size=180), task < 18
    fitted = mx.MultiTaskRegressor(task_column="task").fit(X[old], y[old])
    grown = fitted.add_tasks(X[~old], y[~old])
    for each in (grown, reloaded(grown, tmp_path)):
        pd.testing.assert_frame_equal(each.variances(), fitted.variances(), rtol=1e-12)
        pd.testing.assert_frame_equal(each.summary(), fitted.summary(), rtol=1e-12)
