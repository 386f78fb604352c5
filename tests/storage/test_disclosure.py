"""A model file must not give away a training row, as the sums of products in format 2 did."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mtrlcvx as mx
from mtrlcvx.data.arrays import dense
from mtrlcvx.mixed.predictive import known_task_variances
from mtrlcvx.storage.model_file import read_record
from tests.storage.released.staff import staff

OLD = Path(__file__).with_name("released") / "staff.mtrl"
X, SALARY = staff()
NUMBERS = ["age", "hours", "tenure"]
TRUTH = np.append(X.loc[0, NUMBERS].to_numpy(float), SALARY[0])
UNIT = np.append(X[NUMBERS].std(), SALARY.std())


def rebuilt_row(path, feature):
    """The numbers and the salary in the first office's only row with this indicator.

    The products of the indicator with all features, summed over the office, are that row.
    """
    loaded = mx.load_model(path)
    posterior, names = loaded.posterior_, loaded.encoder_.names
    scaling, varying = posterior.scaling, list(posterior.prior.varying)
    at, sums = names.index(feature), dense(posterior.sums.tasks[: len(varying)])
    row = sums[varying.index(at + 1)] / scaling.transform[at] + scaling.centre[at] * sums[0]
    row = row / row[0]
    features = row[1:-1] / scaling.transform + scaling.centre
    salary = (row[-1] + scaling.level) * scaling.target_scale[0]
    return np.append(features[[names.index(name) for name in NUMBERS]], salary)


def test_a_file_of_format_2_gave_the_row_away():
    np.testing.assert_allclose(rebuilt_row(OLD, "grade=director"), TRUTH, rtol=1e-6)


def test_the_same_fit_saved_again_does_not(tmp_path):
    mx.save_model(mx.load_model(OLD), tmp_path / "again.mtrl")
    errors = np.abs(rebuilt_row(tmp_path / "again.mtrl", "grade=director") - TRUTH) / UNIT
    assert errors.mean() > 0.3


def test_a_new_file_says_of_a_unique_row_what_it_would_of_any_other(tmp_path):
    """The indicator has a random slope here, which is where the most could be read."""
    marked = X.assign(director=1.0 * (X["grade"] == "director")).drop(columns="grade")
    found, truth = [], []
    for other in range(1, 9):
        # The director swaps numbers and salary with a colleague, which changes no mean or spread.
        order = np.arange(540)
        order[[0, other]] = other, 0
        table = marked.assign(**{name: X[name].to_numpy()[order] for name in NUMBERS})
        fitted = mx.MultiTaskRegressor(task_column="office").fit(table, SALARY.to_numpy()[order])
        mx.save_model(fitted, tmp_path / "new.mtrl")
        found.append(rebuilt_row(tmp_path / "new.mtrl", "director"))
        truth.append(np.append(table.loc[0, NUMBERS].to_numpy(float), SALARY[other]))
    assert (np.std(found, axis=0) < 0.1 * np.std(truth, axis=0)).all()


def test_a_task_of_few_rows_is_described_by_all_rows(tmp_path):
    few = (X["office"] > 1) | (np.arange(540) % 45 < 2)
    mx.save_model(
        mx.MultiTaskRegressor(task_column="office").fit(X[few], SALARY[few]), tmp_path / "m"
    )
    means = read_record(tmp_path / "m")["fit"]["posterior"]["sums"]["means"]
    np.testing.assert_allclose(means[:2, :3], 0, atol=0.15)  # In standard deviations.


def test_a_loaded_model_still_answers_every_question(tmp_path):
    is_old, is_held_out = X["office"] < 11, np.arange(540) % 3 == 0
    fitted = mx.MultiTaskRegressor(task_column="office")
    mx.save_model(
        fitted.fit(X[is_old & ~is_held_out], SALARY[is_old & ~is_held_out]), tmp_path / "m"
    )
    loaded = mx.load_model(tmp_path / "m")
    with pytest.warns(mx.DataWarning, match="not seen"):
        predictions, widths = zip(
            *((m.predict(X), np.ptp(m.predict_interval(X), axis=1)) for m in (loaded, fitted)),
            strict=True,
        )
    np.testing.assert_array_equal(*predictions)
    assert np.abs(widths[0] / widths[1] - 1).mean() < 0.01
    pd.testing.assert_frame_equal(loaded.summary(), fitted.summary())
    pd.testing.assert_frame_equal(loaded.variances(), fitted.variances())
    grown = [m.add_tasks(X[~is_old], SALARY[~is_old]).predict(X) for m in (loaded, fitted)]
    np.testing.assert_allclose(*grown, atol=0.01 * SALARY.std())


def sums_from_intervals(estimator):
    """Each task's ZᵀPZ, by inverting the variances that the estimator gives its own effects."""
    posterior, covariance = estimator.posterior_, estimator.fit_._covariance
    tasks, axes = np.arange(posterior.n_tasks), np.eye(len(posterior.shared_mean))

    def variances(row):
        rows = np.tile(row, (len(tasks), 1))
        shared = covariance.variances(covariance.score_functions(rows, tasks))
        return known_task_variances(posterior, covariance, rows, tasks) - shared

    forms = np.array([[variances(a + b) - variances(a - b) for a in axes] for b in axes]).T / 4
    return np.linalg.inv(forms) - np.linalg.inv(posterior.prior.own_covariances)


def error_of_rebuilt_rows(n_rows, rebuild, tmp_path):
    """The median error in each task's first row, in standard deviations: before saving and after.

    The slopes vary as much as the noise, so the file has to say much of how the rows lie.
    """
    rng = np.random.default_rng(0)
    task, x = np.arange(60).repeat(n_rows), rng.normal(size=(60 * n_rows, 4))
    if n_rows > 2:
        x[:, 0] = np.arange(len(x)) % n_rows == 0
    y = rng.normal(size=60)[task] + np.vecdot(x, rng.normal(size=(60, 4))[task])
    fitted = mx.MultiTaskRegressor(task_column=0)
    fitted.fit(np.column_stack([task, x]), y + rng.normal(size=len(x)))
    mx.save_model(fitted, tmp_path / "m")
    rows = fitted.posterior_.scaling.rows(x)
    both = map(sums_from_intervals, (fitted, mx.load_model(tmp_path / "m")))
    return [np.median(np.abs(rebuild(sums, rows) - rows[::n_rows])[:, 2:]) for sums in both]


@pytest.mark.parametrize("n_rows", [3, 6, 45])
def test_the_intervals_do_not_give_away_a_row_that_an_indicator_singles_out(n_rows, tmp_path):
    def rebuild(sums, rows):
        marked = sums[:, 1] - rows[1, 1] * sums[:, 0]
        return marked / marked[:, :1]

    before, after = error_of_rebuilt_rows(n_rows, rebuild, tmp_path)
    assert before < 1e-6
    assert after > 0.4  # Guessing the mean of all rows would give 0.67.


def test_nor_the_rows_of_a_task_that_has_two(tmp_path):
    def rebuild(sums, rows):
        moments = sums / sums[:, :1, :1]
        mean = moments[:, 0]
        values, vectors = np.linalg.eigh(moments - mean[:, :, None] * mean[:, None])
        half = vectors[:, :, -1] * np.sqrt(np.abs(values[:, -1:]))
        return mean + half * np.sign(np.vecdot(half, rows[::2] - mean))[:, None]

    before, after = error_of_rebuilt_rows(2, rebuild, tmp_path)
    assert before < 1e-6
    assert after > 0.25


def test_the_stated_limit_that_coefficients_give_away_a_task_of_one_row(tmp_path):
    rng = np.random.default_rng(0)
    task, x = np.append(0, np.arange(1, 21).repeat(5)), rng.normal(size=(101, 2))
    fitted = mx.MultiTaskRegressor(task_column=0)
    fitted.fit(np.column_stack([task, x]), x[:, 0] * np.cos(task) + rng.normal(size=101))
    mx.save_model(fitted, tmp_path / "m")
    fit = mx.load_model(tmp_path / "m").fit_
    prior, scaling = fit.posterior.prior, fit.posterior.scaling
    effects = fit._own_effects[0] - [scaling.task_offsets[0], 0, 0]
    pull = np.linalg.solve(prior.own_covariances[0], effects)
    np.testing.assert_allclose(pull / pull[0], scaling.rows(x)[0], 1e-5)
