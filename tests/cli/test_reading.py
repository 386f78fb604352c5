"""Files that could be misread in silence."""

import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import mtrlcvx as mx
from mtrlcvx.cli import inputs
from mtrlcvx.tables import table_dataset, tables

FIT = "--task kiosk --target sales --model ridge --alpha 0.1 --out model"


@pytest.fixture
def fitted(command):
    def fit(line):
        said = command(f"fit {line} {FIT}").stderr
        return mx.load_model("model"), said

    return fit


@pytest.fixture
def reference(fitted):
    return pytest.approx(fitted("sales.csv")[0].coef_)


def test_an_ambiguous_date_needs_its_option(command, fitted, sales, printed_table):
    sales.assign(day=[f"0{n % 9 + 1}/03/2024" for n in sales.index]).to_csv("t.csv", index=False)
    error = command(f"fit t.csv {FIT}", 2).stderr
    assert "row 2, column 'day': '01/03/2024' may have its day or its month first" in error
    assert "--dayfirst or --monthfirst" in error
    means = {
        order: fitted(f"t.csv --{order}")[0].encoder_.columns[-1].mean
        for order in ("monthfirst", "dayfirst")
    }
    assert means["dayfirst"] == pytest.approx(19783 + np.mean(sales.index % 9))
    assert means["monthfirst"] > means["dayfirst"] + 30
    usual = printed_table("predict model t.csv")
    assert usual.equals(printed_table("predict model t.csv --dayfirst"))
    assert not usual.equals(printed_table("predict model t.csv --monthfirst"))


def test_several_task_columns_make_a_task_of_each_combination(fitted, sales, printed_table):
    sales.assign(till=["01", "02"] * 40).to_csv("t.csv", index=False)
    estimator, _ = fitted("t.csv --task till")
    assert len(estimator.tasks_) == 16
    assert estimator.tasks_[:2] == ["01 / beach", "02 / beach"]
    got = printed_table("predict model t.csv")
    assert got.columns.tolist() == ["till", "kiosk", "prediction"]
    np.testing.assert_allclose(got["prediction"], estimator.predict(pd.read_csv("t.csv")))


def test_a_repeated_option_is_not_dropped(command):
    error = command(f"fit sales.csv {FIT} --knowledge a.csv --knowledge knowledge.csv", 2).stderr
    assert "is given 2 times" in error
    error = command(f"fit sales.csv {FIT} --weight wind --weight price", 2).stderr
    assert "--weight takes one column, not 'wind', 'price'" in error


def test_a_task_on_its_groups_first_row(command, fitted, sales, reference, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_CELLS", 1)
    sales[5:].assign(kiosk=lambda rows: rows["kiosk"].mask(rows["kiosk"].duplicated())).to_csv(
        "t.csv", index=False
    )
    assert "no task in 67 of 75 rows, from row 3 on" in command(f"fit t.csv {FIT}", 2).stderr
    estimator, said = fitted("t.csv --fill-down")
    assert "Read 75 rows" in said
    assert estimator.coef_[1:] == pytest.approx(reference.expected[1:], rel=1e-3, abs=1e-3)
    assert command("predict model t.csv --fill-down").stdout.count("airport") == 10


def test_a_workbook_with_a_hidden_sheet_merged_cells_and_a_footnote(fitted, sales, reference):
    with pd.ExcelWriter("t.xlsx", engine="openpyxl") as writer:
        sales[:20].to_excel(writer, sheet_name="old", index=False)
        sales.set_index(["kiosk", "temperature"]).to_excel(writer, sheet_name="new")
        writer.book["old"].sheet_state, writer.book.active = "hidden", 1
        writer.book["new"]["A83"] = "All figures are synthetic."
        writer.book["new"].merge_cells("A83:D83")
    estimator, said = fitted("t.xlsx")
    assert estimator.coef_ == reference
    assert "Read the sheet 'new'." in said
    assert "Read 20 rows" in fitted("t.xlsx --sheet old")[1]


@pytest.mark.parametrize(
    ("cell", "message"),
    [("=B5*2", "this formula has no stored value"), ("#DIV/0!", "'#DIV/0!' is a formula's")],
)
def test_a_cell_without_a_value_is_named(command, fitted, sales, cell, message):
    sales.to_excel("t.xlsx", index=False)
    book = openpyxl.load_workbook("t.xlsx")
    book.active["D5"] = cell
    book.save("t.xlsx")
    assert f"row 5, column 'wind': {message}" in command(f"fit t.xlsx {FIT}", 2).stderr
    assert "Read 80 rows" in fitted("t.xlsx --exclude wind")[1]


def test_a_formula_that_gives_empty_text_is_a_gap(fitted, sales):
    sales.assign(wind=sales["wind"].mask(sales.index == 3, -77)).to_excel("a.xlsx", index=False)
    with zipfile.ZipFile("a.xlsx") as before, zipfile.ZipFile("t.xlsx", "w") as after:
        for name in before.namelist():
            as_excel_saves = b't="str"><f>IF(1,"",0)</f><v></v>'
            after.writestr(name, before.read(name).replace(b't="n"><v>-77</v>', as_excel_saves))
    assert "'wind' lacks 1 value" in fitted("t.xlsx")[1]


@pytest.mark.parametrize("name", ["t.tsv", "t.csv"])
@pytest.mark.parametrize("closed", [4, 30])
def test_two_stray_quotes_swallow_no_rows(command, fitted, sales, name, closed):
    separator = "\t" if name == "t.tsv" else ","
    notes = sales.assign(note="plain")
    lines = notes.to_csv(sep=separator, index=False).splitlines()
    lines[3], lines[closed] = lines[3].replace("plain", '"big'), lines[closed] + '"'
    Path(name).write_text("\n".join(lines))
    assert "row 4: the quote that opens column 9" in command(f"fit {name} {FIT}", 2).stderr
    notes.replace("plain", 'a "long"\nnote' + ", and so on" * 8).to_csv(
        name, sep=separator, index=False
    )
    assert "Read 80 rows" in fitted(f"{name} --exclude note")[1]


def test_codes_with_commas_prove_no_decimal_mark(fitted, sales, printed_table):
    rows = sales[["kiosk", "sales"]].round().astype({"sales": int})
    rows = rows.assign(x=[f"{1 + n / 7:.3f}" for n in sales.index], codes="1,2")
    rows.to_csv("t.csv", index=False)
    estimator, _ = fitted("t.csv --exclude codes")
    assert estimator.encoder_.columns[0].mean == pytest.approx(rows["x"].astype(float).mean())
    expected = estimator.predict(rows.astype({"x": float}))
    np.testing.assert_allclose(printed_table("predict model t.csv")["prediction"], expected)


def test_a_partitioned_folder_keeps_its_keys_as_written(fitted, sales):
    sales.replace({"beach": "007", "pier": "a/b"}).to_parquet("parts", partition_cols=["kiosk"])
    estimator, said = fitted("parts")
    assert {"007", "a/b", "zoo"} < set(estimator.tasks_)
    assert "Read 80 rows" in said


@pytest.mark.parametrize(
    ("first", "last", "loss"), [([0], [0, 1], "logistic"), ([0, 1], [2, 3], "squared")]
)
def test_the_loss_is_chosen_from_all_targets(command, sales, monkeypatch, first, last, loss):
    monkeypatch.setattr(tables, "CHUNK_CELLS", 1)
    for module in (inputs, table_dataset):
        monkeypatch.setattr(module, "SMALL_CELLS", 10)
    sales.assign(sales=[*np.resize(first, 40), *np.resize(last, 40)]).to_csv("t.csv", index=False)
    command(f"fit t.csv {FIT} --shared-alpha 1 --shared-intercept 1")
    assert mx.load_model("model").model_.loss == loss


def test_limits_count_a_feature_for_each_level(command, sales, monkeypatch):
    sales.assign(till=[f"t{n % 20}" for n in sales.index]).to_csv("t.csv", index=False)
    monkeypatch.setattr("mtrlcvx.estimators.regressor.MAX_SUMS", 5000)
    error = command(f"fit t.csv {FIT} --stream", 2).stderr
    assert f"they are {8 * 26**2:,}, and the limit is 5,000" in error
    monkeypatch.setattr(table_dataset, "MAX_CELLS_IN_MEMORY", 2000)
    assert f"about {80 * 26:,} cells" in command(f"fit t.csv {FIT} --no-stream", 2).stderr


def test_only_wholly_labelled_codes_are_categories(fitted, sales):
    labels = {"sky": {0: "grey", 1: "blue"}, "mood": {0: "worst", 4: "best"}}
    sales.assign(sky=sales.index % 2, mood=sales.index % 5).to_stata(
        "t.dta", write_index=False, value_labels=labels
    )
    assert fitted("t.dta")[0].encoder_.names[-2:] == ["sky=grey", "mood"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("t.rds", "a file of R. Write it with write.csv"),
        ("t.pkl", "a pickle"),
        ("t.dta", "is not a Stata file"),
        ("t.arff", "is not an ARFF file"),
        ("t.xls", "is not a workbook"),
        ("t.csv.gz", "cannot be read"),
        ("t.zip", "cannot be read"),
        ("two.zip", "holds 'a.csv', 'b.csv'. Unpack"),
        ("empty", "holds no Parquet or .mat file"),
    ],
)
def test_a_file_that_is_not_read_is_named(command, name, message):
    Path("t" + "".join(Path(name).suffixes)).write_text("not what its name says")
    Path("empty").mkdir()
    with zipfile.ZipFile("two.zip", "w") as archive:
        archive.write("sales.csv", "a.csv")
        archive.write("sales.csv", "b.csv")
    assert message in command(f"fit {name} {FIT}", 2).stderr


@pytest.mark.parametrize(
    ("line", "shape"),
    [
        ("jura.arff --target Cd,Co,Cu", (3, 15)),
        ("popular2.sav --task class --target popular --features sex,extrav", (100, 2)),
        ("school_b.mat", (139, 28)),
        ("conjointAnalysisComputerBuyers.mat --variables designMarix,likeBuy", (190, 14)),
    ],
)
def test_published_files(command, data_folder, line, shape):
    if ".sav" in line:
        pytest.importorskip("pyreadstat")
    command(f"fit {data_folder}/other_formats/{line} --model ridge --alpha 1 --out model")
    assert mx.load_model("model").coef_.shape == shape


@pytest.mark.parametrize("marked", [(3, 4), (3, 9)])
def test_ditto_marks_join_no_rows(command, sales, marked):
    lines = sales.assign(note="ok").to_csv(index=False).splitlines()
    for at in marked:
        lines[at] = lines[at].removesuffix("ok") + '"'
    Path("t.csv").write_text("\n".join(lines))
    assert "row 4: the quote that opens" in command(f"fit t.csv {FIT}", 2).stderr


def test_stray_quotes_are_found_in_a_table_of_words(command):
    Path("t.csv").write_text('kiosk,sky,sales\na,"sun,yes\na,rain,no\nb,sun",no\nb,rain,yes\n')
    assert "row 2: the quote that opens" in command(f"fit t.csv {FIT}", 2).stderr


def test_subtotals_are_no_tasks(fitted, sales, reference):
    sums = sales.groupby("kiosk", as_index=False)["sales"].sum()
    sums["kiosk"] = ["Subtotal", "Subtotal", *(sums["kiosk"][2:] + " Total")]
    pd.concat([sales, sums]).to_csv("t.csv", index=False)
    model, said = fitted("t.csv")
    assert model.coef_ == reference
    assert "Left out 8 rows that have a subtotal" in said
    sales.replace("pier", "beach Total").to_csv("t.csv", index=False)
    assert fitted("t.csv")[0].coef_ == reference


def test_text_that_parquet_stores_as_bytes(fitted, sales):
    padded = [name.encode().ljust(12, b"\0") for name in sales["kiosk"]]
    sales.assign(kiosk=padded).to_parquet("t.parquet")
    assert list(fitted("t.parquet")[0].tasks_) == sales["kiosk"].unique().tolist()


def test_refusals_name_the_way_out(command, fitted, sales):
    sales.to_csv("t.txt", sep=" ", index=False)
    assert "separated by commas" in command(f"fit t.txt {FIT}", 2).stderr
    fitted("sales.csv")
    sales.assign(kiosk=sales["kiosk"].drop_duplicates()).to_csv("t.csv", index=False)
    assert "--fill-down" in command("predict model t.csv", 2).stderr


@pytest.mark.parametrize(("column", "cell"), [("kiosk", "#N/A"), ("sky", "#REF!")])
def test_a_failed_formula_is_no_task_and_no_level(command, sales, column, cell):
    table = sales.assign(sky=["sun", "rain"] * 40)
    table.loc[5, column] = cell
    table.to_excel("t.xlsx", index=False)
    error = command(f"fit t.xlsx {FIT}", 2).stderr
    assert f"row 7, column '{column}': '{cell}' is a formula's error" in error


def test_question_marks_are_gaps_however_many(fitted, sales):
    sales.assign(staff=["?", "?", "2", "5"] * 20).to_csv("t.csv", index=False)
    staff = fitted("t.csv")[0].encoder_.columns[-1]
    assert (staff.kind, staff.mean, staff.flagged) == ("number", 3.5, True)


def test_two_codes_with_one_label_are_two_tasks(fitted, sales, reference):
    codes, names = pd.factorize(sales["kiosk"])
    labels = {"kiosk": dict(enumerate(["beach", "beach", *names[2:]]))}
    write = pytest.importorskip("pyreadstat").write_sav
    write(sales.assign(kiosk=codes), "t.sav", variable_value_labels=labels)
    model = fitted("t.sav")[0]
    assert list(model.tasks_) == ["beach (0)", "beach (1)", *names[2:]]
    assert model.coef_ == reference


def test_codes_keep_their_spelling_when_words_come_later(fitted, sales, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_CELLS", 1)
    sales.assign(till=["01"] * 25 + ["a"] * 25 + ["b"] * 30).to_csv("t.csv", index=False)
    assert fitted("t.csv")[0].encoder_.columns[-1].levels == ["01", "a", "b"]
