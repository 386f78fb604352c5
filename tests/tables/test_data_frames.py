"""Tasks and columns as the estimators meet them in Python."""

import decimal
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pytest
from sklearn.feature_selection import RFE, SelectFromModel
from typer.testing import CliRunner

import mtrlcvx as mx
from mtrlcvx.cli.app import app

pytestmark = pytest.mark.filterwarnings("error::mtrlcvx.DataWarning")

FORMAT_1 = Path(__file__).parent / "format_1"
TASK = np.arange(30) % 3
X = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["a", "b"])
Y = 10 * TASK + X["a"]
DAYS = pd.to_datetime(["2024-01-13", "2024-02-01", "2024-03-02"])


def fit(tasks, y=Y, **options):
    return mx.MultiTaskRegressor(mx.Ridge(1e-6), "shop").fit(X.assign(shop=tasks), y, **options)


@pytest.mark.parametrize(
    "convert",
    [
        pyarrow.Table.from_pandas,
        pyarrow.RecordBatch.from_pandas,
        lambda table: pytest.importorskip("polars").from_pandas(table),
        lambda table: pytest.importorskip("polars").from_pandas(table).lazy(),
    ],
)
def test_any_data_frame_is_read_by_name(convert):
    targets = pd.DataFrame({"up": X["a"], "down": -X["a"]})
    fitted = mx.MultiTaskRegressor(mx.Ridge(1e-6)).fit(convert(X), convert(targets))
    assert (fitted.tasks_, fitted.feature_names_in_.tolist()) == (["up", "down"], ["a", "b"])
    np.testing.assert_allclose(fitted.predict(convert(X[["b", "a"]])), targets, atol=1e-4)


def test_indexes_that_differ_are_not_paired_in_silence():
    with pytest.raises(mx.InputError, match=r"different orders.*y\.loc\[X\.index\]"):
        fit(TASK, Y[::-1])
    with pytest.raises(mx.InputError, match="X and sample_weight have the same index"):
        fit(TASK, sample_weight=Y.abs()[::-1])
    with pytest.raises(mx.InputError, match="different orders"):
        fit(TASK).score(X.assign(shop=TASK), Y[::-1])
    with pytest.warns(mx.DataWarning, match="different indexes"):
        fit(TASK, Y.set_axis(Y.index + 1))


@pytest.mark.parametrize(
    "spellings",
    [
        [[1, 2, 3], [1.0, 2.0, 3.0], ["001", "002", "003"], ["1.0", "2.0", "3.0"]],
        [["north", "Süd", "far east"], ["NORTH", "süd", "Far  East"]],
        [DAYS, DAYS.date, DAYS.to_period("D"), DAYS.strftime("%d/%m/%Y"), DAYS.astype(str)],
        [DAYS.to_period("M"), DAYS.strftime("%b %Y")],
        [pd.interval_range(0, 3), ["(0, 1]", "(1, 2]", "(2, 3]"]],
        [pd.to_timedelta([1, 2, 3], "D")],
        [[decimal.Decimal(n) for n in "123"], [1, 2, 3]],
        [[uuid.UUID(int=n) for n in range(3)]],
        [[b"a", b"b", b"c"]],
    ],
)
def test_a_task_is_the_same_in_any_spelling_and_can_be_saved(spellings, tmp_path):
    columns = [pd.Series(names).take(TASK).array for names in spellings]
    for column in columns:
        mx.save_model(fitted := fit(column), tmp_path / "m.mtrl")
        for estimator in (fitted, mx.load_model(tmp_path / "m.mtrl")):
            for other in columns:
                np.testing.assert_allclose(estimator.predict(X.assign(shop=other)), Y, atol=1e-4)


def test_only_sure_repeats_are_joined_in_training():
    assert len(fit(["1", 1, "1.0", "2024-01-31", "31 Jan 2024"] * 6).tasks_) == 2
    with pytest.warns(mx.DataWarning, match="'ab', 'AB' are kept apart"):
        fitted = fit(np.array(["ab", "AB", "c"])[TASK])
    with pytest.raises(mx.InputError, match="Unknown task 'Ab'"):
        fitted.predict(X.assign(shop="Ab"))
    with pytest.raises(mx.InputError, match="may have its day or its month first"):
        fit(DAYS[TASK]).predict(X.assign(shop="01/02/2024"))


def test_several_task_columns_may_be_in_the_index():
    table = X.assign(shop=TASK, half=np.arange(30) // 15)
    regressor = mx.MultiTaskRegressor(mx.Ridge(1e-6), ["shop", "half"])
    regressor.fit(table.set_index("shop"), Y.to_numpy())
    assert regressor.tasks_[:4] == ["0 / 0", "1 / 0", "2 / 0", "0 / 1"]
    np.testing.assert_allclose(regressor.predict(table.set_index(["half", "shop"])), Y, atol=1e-4)


@pytest.mark.parametrize("y", [Y, pd.qcut(X["a"], 3, labels=False)])
def test_selectors_choose_among_the_columns_of_x(y):
    kind = mx.MultiTaskRegressor if y is Y else mx.MultiTaskClassifier
    table = X.assign(shop=TASK, sky=["blue", "grey"] * 15)[["shop", "b", "a", "sky"]]
    chosen = SelectFromModel(kind(mx.Ridge(0.01), "shop")).fit(table, y)
    assert chosen.get_feature_names_out().tolist() == ["shop", "a"]
    numbers = table.drop(columns="sky")
    chosen = RFE(kind(mx.Ridge(0.01), 0), n_features_to_select=2).fit(numbers, y)
    assert chosen.get_feature_names_out().tolist() == ["shop", "a"]
    with pytest.raises(mx.InputError, match="put the task first or last"):
        RFE(kind(mx.Ridge(0.01), 1)).fit(numbers[["b", "shop", "a"]], y)


def test_format_1_predicts_as_it_did(recwarn):
    """Version 0.1.0 fitted both models to synthetic rows, and made the predictions in rows.csv."""
    options = {"keep_default_na": False, "na_values": [""], "float_precision": "round_trip"}
    rows = pd.read_csv(FORMAT_1 / "rows.csv", dtype={"shop": str, "open": str}, **options)
    rows = rows.astype({"day": "datetime64[s]", "slot": "datetime64[s]"})
    rows["wait"] = pd.to_timedelta(rows["wait"])
    for name in ("python", "command"):
        model = FORMAT_1 / f"{name}.mtrl"
        np.testing.assert_allclose(
            mx.load_model(model).predict(rows), rows[name], atol=1e-9, rtol=0
        )
    printed = CliRunner().invoke(app, ["predict", str(model), str(FORMAT_1 / "rows.csv")]).stdout
    predictions = [float(line.split(",")[1]) for line in printed.splitlines()[1:]]
    np.testing.assert_allclose(predictions, rows["command"], atol=1e-9, rtol=0)
