from pathlib import Path

import pandas as pd
import pytest

FIT = "fit sales.csv --task kiosk --target sales --model ridge --alpha 1"
PREDICT = "predict model sales.csv"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{FIT} --out knowledge.csv --overwrite", "a model as .csv"),
        (f"{FIT} --coefficients new.csv", "holds something else"),
        (f"{FIT} --account model", "holds something else"),
        (f"{FIT} --out notes", "holds something else"),
        (f"{FIT} --coefficients sales.csv --overwrite", "also uses it"),
        (f"{FIT} --out other --coefficients c.json", "as .json"),
        (f"{PREDICT} --out knowledge.csv", "holds something else"),
        ("report model --out new.csv", "a report as .csv"),
        ("report model --out notes", "holds something else"),
    ],
)
def test_a_refused_output_changes_no_file(command, line, message):
    command(f"{FIT} --out model")
    Path("notes").write_text("Buy\nmilk\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in command(line, 2).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("ending", ["csv", "tsv.gz", "xlsx", "parquet"])
def test_an_output_replaces_its_own_kind_and_others_if_asked(command, ending):
    for _ in range(2):
        command(f"{FIT} --out model --coefficients c.{ending} --account a.{ending}")
        command(f"{PREDICT} --out p.{ending}")
    command(f"{PREDICT} --out c.{ending}", 2)
    command(f"{PREDICT} --out c.{ending} --overwrite")


def test_features_may_have_the_names_of_our_own_columns(command, sales):
    sales.rename(columns={"wind": "task", "price": "intercept"}).to_csv("sales.csv", index=False)
    command(f"{FIT} --coefficients c.parquet")
    columns = pd.read_parquet("c.parquet").columns
    assert {"task", "task (feature)", "intercept", "intercept (feature)"} <= set(columns)


def test_a_late_failure_leaves_none_of_the_outputs(command, sales):
    sales.replace("zoo", "z\x01o").to_csv("sales.csv", index=False)
    before = set(Path().iterdir())
    said = command(f"{FIT} --account a.csv --out model --coefficients c.xlsx", 2).stderr
    assert "c.xlsx: a sheet cannot hold the control character" in said
    assert set(Path().iterdir()) == before


def test_predict_says_whose_probability_it_gives(command, sales):
    sales.assign(sales=["busy", "calm"] * 40).to_csv("sales.csv", index=False)
    command(f"{FIT} --out model")
    assert "a probability is that of calm" in command(PREDICT).stderr
