from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mtrlcvx as mx
from mtrlcvx.cli import inputs
from mtrlcvx.tables import table_dataset, tables

COLUMNS = "--task kiosk --target sales"
FIT = f"fit sales.csv {COLUMNS}"
QUICK = "--model mtrl --lambda1 0.1 --lambda2 0.1"
FEATURES = ["temperature", "sunshine", "wind", "price", "tourists", "commuters"]


def solution(path="model"):
    return mx.load_model(path).solution_


def ridge_by_hand(rows, alpha):
    X, y = rows[FEATURES] - rows[FEATURES].mean(), rows["sales"] - rows["sales"].mean()
    return np.linalg.solve(X.T @ X / len(X) + alpha / 2 * np.eye(6), X.T @ y / len(X))


def test_coefficients_are_those_of_the_stated_objective(command, sales):
    command(f"{FIT} --model ridge --alpha 0.5 --tol 1e-12 --coefficients w.csv")
    table = pd.read_csv("w.csv", index_col="task")
    for kiosk, rows in sales.groupby("kiosk"):
        np.testing.assert_allclose(table.loc[kiosk, FEATURES], ridge_by_hand(rows, 0.5), atol=1e-6)


@pytest.mark.parametrize("name", mx.models.MODELS)
def test_every_model_by_name_with_every_penalty(command, sales, name):
    made, kiosks = mx.models.MODELS[name], sales["kiosk"].unique()
    matrix = np.eye(8) + np.ones((8, 8)) + np.diag(np.arange(8))
    pd.DataFrame(matrix, kiosks, kiosks).iloc[::-1, ::-1].to_csv("matrix.csv")
    values = {key: 2 + number for number, key in enumerate(made().unset)}
    files = {key: matrix for key in ("omega", "graph") if hasattr(made(), key)}
    options = [f"--{key.replace('_', '-')} {value}" for key, value in values.items()]
    options += [f"--{key} matrix.csv" for key in files]
    command(f"{FIT} --model {name} {' '.join(options)} --out model")
    expected = mx.solve(made(**values, **files), mx.TaskData.from_frame(sales, "kiosk", "sales"))
    assert solution().objective == pytest.approx(expected.objective, rel=2e-6)
    assert name in command("models").stdout


def test_the_other_model_options(command):
    command(
        f"{FIT} --model L21 --alpha 1 --shared-alpha 2 --shared-intercept 3 --weighting rows "
        "--nonnegative --method exact --out model"
    )
    saved = mx.load_model("model")
    assert saved.model_ == mx.L21(1, shared=mx.Shared(2, 3), weighting="rows", nonnegative=True)
    assert saved.solution_.method == "exact"


def test_every_format_gives_the_same_fit(command, sales):
    sales.to_csv("sales.tsv", sep="\t", index=False)
    sales.rename(columns=str.upper).to_excel("sales.xlsx")
    sales.iloc[:, ::-1].to_parquet("sales.parquet")
    command(f"{FIT} {QUICK} --out reference")
    for suffix in ("tsv", "xlsx", "parquet"):
        command(f"fit sales.{suffix} {COLUMNS} {QUICK} --out model")
        assert solution().objective == pytest.approx(solution("reference").objective, rel=1e-6)


def test_a_wide_table_with_gaps_is_the_long_table_without_them(command):
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.normal(size=(40, 5)), columns=["a", "b", "y_1", "y_2", "y_3"])
    wide[["y_1", "y_2", "y_3"]] = wide[["y_1", "y_2", "y_3"]].mask(rng.random((40, 3)) < 0.2)
    wide.to_csv("wide.csv", index=False)
    wide.melt(["a", "b"]).dropna().to_csv("long.csv", index=False)
    command(f"fit wide.csv --target 'y_*' {QUICK} --out wide")
    command(f"fit long.csv --task variable --target value {QUICK} --out long")
    assert solution("wide").names == solution("long").names == ("y_1", "y_2", "y_3")
    np.testing.assert_allclose(solution("wide").W, solution("long").W, atol=1e-4)


def test_a_weight_of_two_is_the_row_twice(command, sales):
    sales.assign(times=1 + sales.index % 2).to_csv("weighted.csv", index=False)
    pd.concat([sales, sales[1::2]]).to_csv("twice.csv", index=False)
    command(f"fit weighted.csv {COLUMNS} --weight times {QUICK} --out weighted")
    command(f"fit twice.csv {COLUMNS} {QUICK} --out twice")
    assert solution("weighted").objective == pytest.approx(solution("twice").objective, rel=1e-6)


def test_it_says_what_it_left_out(command, sales):
    sales = sales.assign(
        receipt=[f"r{n}" for n in sales.index],
        day=pd.date_range("2024-01-01", periods=80),
        sky=["grey", "blue"] * 40,
        till=[1, 2, 3, 4] * 20,
    )
    sales.loc[[3, 4], "sales"] = sales.loc[5, "wind"] = sales.loc[6, "kiosk"] = np.nan
    sales.loc[7, "kiosk"] = "Beach"
    sales.to_csv("messy.csv")
    options = "--categorical till --exclude price,tourists --out model"
    said = command(f"fit messy.csv {COLUMNS} {QUICK} {options}").stderr
    for part in (
        "Read 77 rows",
        "Left out column 1: it has no name",
        "Left out 2 rows that have no target; the first is row 5",
        "Left out row 8: it has no task",
        "'receipt' is left out",
        "'wind' lacks 1 value",
        "'beach', 'Beach' are kept apart",
    ):
        assert said.count(part) == 1
    assert set(solution().feature_names) == {
        *("temperature", "sunshine", "wind", "wind=(missing)", "commuters", "day", "sky=grey"),
        *("till=1", "till=2", "till=3", "till=4"),
    }


def test_the_account_of_each_statement(command, sales):
    shown = command(f"{FIT} {QUICK} --knowledge knowledge.csv --account account.csv").stdout
    account, statements = pd.read_csv("account.csv"), mx.read_knowledge("knowledge.csv")
    assert account["statement"].tolist() == list(map(str, statements))
    assert all(str(statement) in shown for statement in statements)
    data = mx.TaskData.from_frame(sales, "kiosk", "sales")
    with_it, without = (mx.solve(mx.KMTRL(0.1, 0.1, statements[at:]), data) for at in (0, 1))
    assert account["price"][0] == pytest.approx(with_it.objective - without.objective, abs=2e-3)
    assert account["price"][0] > 0.01


def test_a_conflict_is_named_or_dropped(command):
    first, second = ("beach", "pier"), ("beach", "mall")
    statements = [mx.Order(first, second), mx.Sign(("zoo", "park")), mx.Order(second, first)]
    mx.write_knowledge(statements, "conflict.csv")
    error = command(f"{FIT} {QUICK} --knowledge conflict.csv", 2).stderr
    assert str(statements[2]) in error
    assert "--drop-conflicts" in error
    said = command(f"{FIT} {QUICK} --knowledge conflict.csv --drop-conflicts --out model").stderr
    assert str(statements[2]) in said
    assert mx.load_model("model").model_.constraints == statements[:2]


def test_an_iteration_limit_is_never_silent(command):
    result = command(f"{FIT} {QUICK} --max-iter 2 --out model")
    assert "Warning: The fast route stopped" in result.stderr
    assert "NOT reached" in result.stdout
    assert not solution().converged


@pytest.mark.parametrize(("name", "options"), [("t.csv", ""), ("t.parquet", f"{QUICK} --tol 1e-9")])
def test_a_streamed_fit_is_the_fit_in_memory(command, sales, monkeypatch, name, options):
    sales["sky"] = ["grey", "blue"] * 35 + ["pink"] * 10
    sales.loc[75, "wind"] = sales.loc[2, "sales"] = np.nan
    (sales.to_csv if name == "t.csv" else sales.to_parquet)(name, index=False)
    line = f"fit {name} {COLUMNS} {options} --knowledge knowledge.csv --no-prices"
    command(f"{line} --out whole")

    monkeypatch.setattr(tables, "CHUNK_CELLS", 9 * 35)
    monkeypatch.setattr(inputs, "SMALL_CELLS", 100)
    for module in (table_dataset, inputs):
        monkeypatch.setattr(module, "MAX_CELLS_IN_MEMORY", 100)
    assert "Read 79 rows" in command(f"{line} --out streamed").stderr
    assert solution("streamed").objective == pytest.approx(solution("whole").objective, rel=1e-5)
    np.testing.assert_allclose(solution("streamed").W, solution("whole").W, rtol=1e-2, atol=1e-3)
    assert "at most 100 are held in memory" in command(f"{line} --no-stream", 2).stderr
    monkeypatch.setattr("mtrlcvx.estimators.regressor.MAX_SUMS", 400)
    assert "the limit is 400" in command(line, 2).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv --target sales", "There is no file absent.csv"),
        ("fit sales.csv --task kiosk", "--target. sales.csv has 'kiosk', 'temperature'"),
        ("fit sales.csv --task shop --target sales", "Unknown column 'shop'. The choices are 'ki"),
        ("fit sales.csv --task kiosk --target sales,price", "either --task and one target"),
        (f"{FIT} --loss logistic", "must hold classes"),
        (f"fit stray.csv {COLUMNS}", "row 4, column 'wind': 'calm' is not a number"),
        (f"fit stray.csv {COLUMNS}", "--categorical 'wind'"),
        (f"fit header.csv {COLUMNS}", "no rows to learn from"),
        (f"fit stray.csv {COLUMNS} --features price --weight change", "row 3, column 'change'"),
        (f"{FIT} --features sales,wind", "'sales' cannot play two parts"),
        (f"{FIT} --model trace-nrom", "Did you mean 'trace-norm'?"),
        (f"{FIT} --model l21 --lambda1 1", "l21 takes --alpha, not --lambda1"),
        (f"{FIT} --model l21 --knowledge knowledge.csv", "cannot use knowledge"),
        (f"{FIT} --model emtrl", "add --omega FILE"),
        (f"{FIT} --lambda1 -1", "lambda1 must not be negative"),
        (f"{FIT} --loss hubber", "Unknown loss 'hubber'"),
        (f"{FIT} --loss hinge --stream", "Only the squared loss"),
        (f"{FIT} --model l21 --alpha 1 --method paper", "method 'paper' is for"),
        (f"{FIT} --encoding klingon", "not the name of an encoding"),
        (f"{FIT} --coefficients sales.csv", "also uses it for something else"),
        (f"{FIT} --account nowhere/account.csv", "the folder nowhere does not exist"),
    ],
)
def test_bad_input_is_named_and_leaves_the_old_model(command, sales, line, message):
    wind = sales["wind"].astype(object).mask(sales.index == 2, "calm")
    sales.assign(wind=wind, change=-sales.index).to_csv("stray.csv", index=False)
    sales[:0].to_csv("header.csv", index=False)
    Path("old.mtrl").write_text("old")
    result = command(f"{line} --out old.mtrl", 2)
    assert message in result.stderr
    assert not result.stdout
    assert Path("old.mtrl").read_text() == "old"


@pytest.mark.parametrize(
    ("options", "model", "remark"),
    [
        ("", "default (MixedModel)", ""),
        ("--model mtrl --weighting rows --shared", "mtrl", ""),
        ("--no-standardize", "mtrl", "in place of the default MixedModel"),
        ("--lambda1 0.1", "mtrl", "not those of the default MixedModel"),
    ],
)
def test_it_says_which_model_it_fits(command, options, model, remark):
    result = command(f"{FIT} --features price {options}")
    assert f"Model      {model}," in result.stdout
    assert remark in result.stderr if remark else "MixedModel" not in result.stderr


def test_the_mixed_models_structure_is_named_by_options(command):
    rng, row = np.random.default_rng(0), np.arange(480)
    pupil, school, x = row // 6, row // 48, rng.normal(size=480)
    y = x + 2 * rng.normal(size=10)[school] + rng.normal(size=80)[pupil] + rng.normal(size=480)
    table = pd.DataFrame({"pupil": pupil, "school": school, "x": x, "y": y})
    table.to_csv("t.csv", index=False)
    line = "fit t.csv --task pupil --target y --out m.mtrl --random-effects school"
    printed = command(f"{line} --features x --random-slopes none --no-task-noise").stdout
    model = mx.MixedModel(random_slopes=[], random_effects=["school"], task_noise=False)
    expected = mx.MultiTaskRegressor(model, "pupil").fit(table.drop(columns="y"), y).variances()
    assert list(expected.index.get_level_values("group")) == ["pupil", "school", "residual"]
    np.testing.assert_allclose(mx.load_model("m.mtrl").variances().sd, expected.sd, rtol=1e-3)
    assert "school intercept" in printed
    assert "is for the default" in command(f"{line} --model ridge", 2).stderr
    assert "is for the default" in command(f"{line} --lambda1 1", 2).stderr
    assert (
        "pupil intercept" in command("fit t.csv --task pupil --target y --exclude x,school").stdout
    )


def test_a_known_covariance_places_a_task_without_rows(command, printed_table):
    rng, family = np.random.default_rng(0), np.arange(24) // 3
    names, level = [f"t{k}" for k in range(24)], 5 * rng.normal(size=8)[family]
    kinship = 0.95 * (family[:, None] == family) + 0.05 * np.eye(24)
    pd.DataFrame(kinship, names, names).to_csv("kinship.csv")
    rows = pd.DataFrame({"task": names * 4, "y": np.tile(level, 4) + rng.normal(size=96)})
    rows[rows.task != "t0"].to_csv("t.csv", index=False)
    rows[:1].to_csv("new.csv", index=False)
    command("fit t.csv --task task --target y --omega kinship.csv --out m.mtrl")
    found = printed_table("predict m.mtrl new.csv --interval 0.95").iloc[0]
    assert found.lower < level[0] < found.upper < found.lower + 10
    assert "1 task" in command("add-tasks m.mtrl new.csv --out m.mtrl").stdout
    assert len(mx.load_model("m.mtrl").tasks_) == 24


def test_the_variances_have_the_slopes_and_their_correlations(command):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"pupil": np.arange(200) % 20, "days": rng.normal(size=200)})
    table["y"] = (1 + table["days"]) * np.cos(table["pupil"]) + 0.1 * rng.normal(size=200)
    table.to_csv("t.csv", index=False)
    printed = command("fit t.csv --task pupil --target y --out m.mtrl").stdout
    sd, correlation = mx.load_model("m.mtrl").variances().loc["pupil", "days"]
    assert correlation > 0.8
    assert ["pupil", "days", f"{sd:.4g}", f"{correlation:.2f}"] in map(
        str.split, printed.splitlines()
    )
    command("report m.mtrl --out r.html")
    assert f'<td class="number">{correlation:.2f}</td>' in Path("r.html").read_text("utf-8")
