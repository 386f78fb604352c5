"""A model file must not give away a training row, as the sums of products in format 2 did."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mtrlcvx as mx
from mtrlcvx.data.arrays import dense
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
