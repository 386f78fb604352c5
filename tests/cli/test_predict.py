from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mtrlcvx as mx
from mtrlcvx.tables import tables

COLUMNS = "--task kiosk --target sales"
RIDGE = "--model ridge --alpha 0.1 --out model"


def test_each_row_gets_its_own_tasks_model_in_order(command, printed_table, monkeypatch):
    command(f"fit sales.csv {COLUMNS} {RIDGE} --coefficients w.csv")
    new = pd.read_csv("new.csv").drop(columns="sales").sample(30, random_state=0)
    new.iloc[:, ::-1].rename(columns=lambda name: f" {name.upper()}").rename_axis("id").to_csv(
        "t.csv"
    )
    monkeypatch.setattr(tables, "CHUNK_CELLS", 100)
    got = printed_table("predict model t.csv --keep id")
    weights = pd.read_csv("w.csv", index_col="task").loc[new.pop("kiosk")]
    expected = np.vecdot(new.to_numpy(), weights[new.columns].to_numpy()) + weights["intercept"]
    assert got.columns.tolist() == ["kiosk", "id", "prediction"]
    assert got["id"].tolist() == new.index.tolist()
    np.testing.assert_allclose(got["prediction"], expected, rtol=1e-12)


def test_names_are_kept_as_written_and_stay_text(command, printed_table, sales):
    names = {"beach": "007", "pier": "NA", "park": "=1+1", "zoo": "1.50"}
    sales.replace(names).to_csv("t.csv", index=False)
    command(f"fit t.csv {COLUMNS} {RIDGE} --coefficients w.csv")
    options = {"dtype": str, "keep_default_na": False}
    for table in (printed_table("predict model t.csv", **options), pd.read_csv("w.csv", **options)):
        assert table.iloc[:, 0].unique()[:4].tolist() == ["007", "NA", "'=1+1", "1.50"]


def test_a_new_task_and_a_new_category(command, printed_table, sales):
    sales = sales.assign(sky=["grey", "blue"] * 40)
    sales.to_csv("t.csv", index=False)
    sales[:1].assign(kiosk="harbour", sky="green").to_csv("unseen.csv", index=False)
    command(f"fit t.csv {COLUMNS} {RIDGE}")
    assert "Unknown task 'harbour'" in command("predict model unseen.csv", 2).stderr

    command(f"fit t.csv {COLUMNS} {RIDGE} --shared-alpha 0.1 --shared-intercept 0.1")
    said = command("predict model unseen.csv --out out.csv").stderr
    assert "Warning: Task 'harbour' was not seen" in said
    assert "Warning: Column 'sky' holds 'green'" in said
    saved, row = mx.load_model("model").solution_, [*sales.iloc[0, 1:7], 0.5]
    expected = row @ saved.shared_w + saved.shared_b
    assert pd.read_csv("out.csv")["prediction"].item() == pytest.approx(expected)


@pytest.mark.parametrize("labels", [("bad", "good"), (0, 1)])
def test_two_values_are_classes(command, printed_table, sales, labels):
    good = sales["sales"] > sales.groupby("kiosk")["sales"].transform("median")
    sales.assign(sales=np.where(good, labels[1], labels[0])).to_csv("t.csv", index=False)
    assert "logistic loss" in command(f"fit t.csv {COLUMNS} {RIDGE}").stdout
    got = printed_table("predict model t.csv", dtype={"prediction": str})
    assert ((got["prediction"] == str(labels[1])) == (got["probability"] > 0.5)).all()
    assert ((got["probability"] > 0.5) == good).mean() > 0.9


def test_a_wide_model_gives_a_column_for_each_task(command, printed_table, sales):
    command(f"fit sales.csv --target sales,price --features wind {RIDGE}")
    got, saved = printed_table("predict model sales.csv"), mx.load_model("model").solution_
    assert got.columns.tolist() == ["prediction_sales", "prediction_price"]
    np.testing.assert_allclose(got, sales[["wind"]].to_numpy() @ saved.W + saved.b)


def test_a_wide_table_of_yes_and_no(command, printed_table, sales):
    truth = pd.DataFrame({"windy": sales["wind"] > 15, "dear": sales["price"] > 3})
    sales[["wind", "price"]].join(truth.replace({True: "Yes", False: "no"})).to_csv("t.csv")
    command("fit t.csv --target windy,dear --model ridge --alpha 1e-4 --out model")
    got = printed_table("predict model t.csv")
    assert (got[["prediction_windy", "prediction_dear"]].to_numpy() == truth).mean(axis=None) > 0.95


def test_a_model_from_python_with_numbered_tasks(command, printed_table, sales):
    X = sales.assign(kiosk=sales.index // 10).drop(columns="sales")
    fitted = mx.MultiTaskRegressor(mx.Ridge(0.1), "kiosk").fit(X, sales["sales"])
    mx.save_model(fitted, "model")
    X.astype({"kiosk": float}).to_csv("t.csv", index=False)
    np.testing.assert_allclose(
        printed_table("predict model t.csv")["prediction"], fitted.predict(X)
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop(columns="wind"), "Unknown column 'wind'. The choices are 'kiosk'"),
        (lambda rows: rows.assign(wind="calm"), "row 2, column 'wind': 'calm' is not a number"),
        (lambda rows: rows.replace("airport", ""), "row 72, column 'kiosk': '' is missing"),
        (lambda rows: rows[:0], "has no rows"),
    ],
)
def test_bad_input_leaves_the_old_output(command, sales, change, message):
    command(f"fit sales.csv {COLUMNS} {RIDGE}")
    change(sales).to_csv("t.csv", index=False)
    Path("out.csv").write_text("old")
    assert message in command("predict model t.csv --out out.csv", 2).stderr
    assert Path("out.csv").read_text() == "old"


def test_a_dated_task_is_the_same_in_every_format(command, printed_table, sales):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(sales["kiosk"].factorize()[0], unit="D")
    dated = sales.assign(kiosk=days)
    dated.to_parquet("t.parquet")
    dated.to_csv("t.csv", index=False)
    X = dated.drop(columns="sales")
    fitted = mx.MultiTaskRegressor(mx.Ridge(0.1), "kiosk").fit(X, dated["sales"])
    mx.save_model(fitted, "from_python")
    command(f"fit t.parquet {COLUMNS} {RIDGE}")
    for model in ("model", "from_python"):
        got = printed_table(f"predict {model} t.csv")
        assert got["kiosk"][0] == "2024-01-01"
        np.testing.assert_allclose(got["prediction"], fitted.predict(X))


def test_a_kept_column_is_never_overwritten(command, sales):
    command(f"fit sales.csv {COLUMNS} {RIDGE}")
    sales.assign(prediction=1).to_csv("t.csv", index=False)
    assert "its own 'prediction'" in command("predict model t.csv --keep prediction", 2).stderr
