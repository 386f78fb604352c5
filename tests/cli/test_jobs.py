"""Attributes, new tasks, intervals, the other losses and the splits, each held against Python."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mtrlcvx as mx

FIT = "fit t.csv --task site --out m.mtrl"


@pytest.fixture
def sites(command):
    """Twelve sites, whose level follows their height. The last two are kept apart as new."""
    rng = np.random.default_rng(0)
    site, x = np.repeat(np.arange(12), 12), rng.normal(size=144).round(3)
    height = np.array([0, 9, 2, 7, 4, 5, 1, 8, 3, 6, 2.5, 7.5])[site]
    score, size = 0.3 * (height - 5) + 0.5 * x, rng.integers(1, 9, 144)
    table = pd.DataFrame({"site": [f"s{k}" for k in site], "x": x, "height": height})
    table = table.assign(
        y=(score + 0.2 * rng.normal(size=144)).round(3),
        size=size,
        count=rng.poisson(size * np.exp(score)),
        wins=rng.binomial(size, 1 / (1 + np.exp(-score))),
        grade=np.array(["low", "mid", "top"])[np.digitize(score + rng.normal(size=144), [-1, 1])],
    )
    table[:120].to_csv("t.csv", index=False)
    table[120:].to_csv("later.csv", index=False)
    return table


def in_python(sites, y, weights=None, kind=mx.MultiTaskRegressor, **options):
    X = sites[["site", "x", "height"]][:120]
    return kind(task_column="site", **options).fit(
        X, y[:120], None if weights is None else weights[:120]
    )


@pytest.mark.filterwarnings("ignore::mtrlcvx.DataWarning")
def test_a_task_table_is_as_good_as_columns(command, printed_table, sites):
    fitted = in_python(sites, sites.y)
    heights = sites.groupby("site", as_index=False).height.first().assign(secret="x")
    heights[:-1].assign(site=heights.site.str.upper()).to_excel("sites.xlsx", index=False)
    sites[["site", "x", "y"]][:120].to_csv("t.csv", index=False)
    said = command(f"{FIT} --target y --task-table sites.xlsx").stderr
    assert "no task table has a row for 's9'" in said
    heights.to_csv("sites.csv", index=False)
    printed = command(f"{FIT} --target y --task-table sites.csv --exclude secret").stdout
    assert "Attributes 'height'" in printed
    assert list(mx.load_model("m.mtrl").origin_["attributes"]) == ["height"]
    sites.loc[len(sites)] = sites.iloc[0].to_dict() | {"site": "far", "height": 8.5}
    sites[["site", "x"]].to_csv("rows.csv", index=False)
    Path("far.csv").write_text("Site;Height\nfar;8,5\n")
    found = printed_table("predict m.mtrl rows.csv --task-table far.csv --interval 0.8")
    assert found.prediction.to_numpy() == pytest.approx(fitted.predict(sites))
    ends = fitted.predict_interval(sites, 0.8)
    errors = np.abs(found[["lower", "upper"]].to_numpy() - ends).sum(axis=1) / np.ptp(ends, axis=1)
    assert errors.mean() < 0.005


def test_fit_prints_the_common_effects_or_says_that_it_cannot(command, sites):
    line = f"{FIT} --target y --features x --task-attributes height"
    (row,) = [row for row in command(line).stdout.splitlines() if row.startswith("  x ")]
    expected = in_python(sites, sites.y).summary().loc["x"]
    assert list(map(float, row.split()[1:])) == pytest.approx(expected.tolist(), rel=1e-3)
    assert (
        "Attributes"
        not in command(f"{FIT} --target y --features x,height --task-attributes none").stdout
    )
    assert "no posterior" in command(f"{FIT} --target y --model ridge --alpha 1").stdout
    assert "no posterior" in command("predict m.mtrl t.csv --interval 0.9", 2).stderr


def test_tasks_are_added_from_the_model_alone(command, printed_table, sites):
    command(f"{FIT} --target count --exposure size --features x,height")
    Path("t.csv").unlink()
    sites[[*sites][::-1]][131:135].rename(columns=str.upper).to_csv("few.csv", index=False)
    assert "2 tasks: 's10', 's11'" in command("add-tasks m.mtrl few.csv --out m.mtrl").stdout
    rates, few = sites["count"] / sites["size"], slice(131, 135)
    grown = in_python(sites, rates, sites["size"], loss="poisson")
    grown = grown.add_tasks(sites[few], rates[few], sites["size"][few])
    found, later = printed_table("predict m.mtrl later.csv --interval 0.9"), sites[120:]
    assert found.prediction.to_numpy() == pytest.approx(grown.predict(later) * later["size"], 1e-3)
    assert (found.upper % 1 == 0).all()
    assert later["count"].between(found.lower.to_numpy(), found.upper.to_numpy()).mean() > 0.7
    assert "known already" in command("add-tasks m.mtrl few.csv --out m.mtrl", 2).stderr


@pytest.mark.parametrize(
    ("options", "loss"), [("--loss huber", "huber"), ("--quantile 0.9", mx.Quantile(0.9))]
)
def test_the_other_losses(command, printed_table, sites, options, loss):
    command(f"{FIT} --target y --features x,height {options}")
    expected = in_python(sites, sites.y, loss=loss).predict(sites[:120])
    assert printed_table("predict m.mtrl t.csv").prediction.to_numpy() == pytest.approx(expected)


def test_successes_out_of_trials(command, printed_table, sites):
    command(f"{FIT} --target wins --trials size --features x,height")
    fitted = in_python(sites, sites.wins / sites["size"], sites["size"], mx.MultiTaskClassifier)
    found = printed_table("predict m.mtrl t.csv")
    assert found.probability.to_numpy() == pytest.approx(fitted.predict_proba(sites[:120])[:, 1])
    assert found.prediction.sum() == pytest.approx(sites.wins[:120].sum(), rel=0.03)


def test_several_classes(command, printed_table, sites):
    columns = "--target grade --features x,height"
    assert "top against mid" in command(f"{FIT} {columns} --coefficients c.csv").stdout
    assert len(pd.read_csv("c.csv").groupby(["for class", "against class"])) == 3
    found = printed_table("predict m.mtrl t.csv")
    expected = in_python(sites, sites.grade, kind=mx.MultiTaskClassifier).predict_proba(sites[:120])
    assert found.filter(like="probability_").to_numpy() == pytest.approx(expected)
    assert list(found)[-3:] == ["probability_low", "probability_mid", "probability_top"]
    assert "two classes at most" in command(f"verify t.csv --task site {columns}", 2).stderr


def test_fit_says_which_loss_would_suit(command, sites):
    assert "'poisson' would suit" in command(f"{FIT} --target count --features x").stderr
    assert "would" not in command(f"{FIT} --target y --features x").stderr
    sites.assign(y=sites.y + 30 * (sites.index % 40 == 0)).to_csv("t.csv", index=False)
    assert (
        "(4 of 144 rows), which the loss 'huber'"
        in command(f"{FIT} --target y --features x").stderr
    )


def test_no_intercept_stays_none_when_features_are_standardised(command, sites):
    sites.assign(x=sites.x + 5, y=sites.y + 9).to_csv("t.csv", index=False)
    command(f"{FIT} --target y --features x --model ridge --no-intercept")
    assert not mx.load_model("m.mtrl").intercept_.any()


def test_compare_holds_out_the_latest_rows_by_a_column_that_is_no_feature(command, sites):
    day = pd.Timestamp("2023-12-25") + pd.to_timedelta(sites.index % 12, "D")
    drifting = sites.assign(day=day.strftime("%d/%m/%Y"), y=sites.y + 50 * (day.day == 5))
    drifting.sample(frac=1, random_state=0).to_csv("t.csv", index=False)
    command(
        "compare t.csv --task site --target y --features x --time day --train-share 0.9 --out s.csv"
    )
    assert pd.read_csv("s.csv")["default"].to_numpy() == pytest.approx(50, abs=1.5)


def test_compare_holds_out_whole_tasks_which_attributes_predict(command, sites):
    line = (
        "compare t.csv --task site --target y --hold-out tasks --splits 2 --out s.csv --features x"
    )
    errors = []
    for attributes in ("", ",height"):
        command(line + attributes)
        errors.append(pd.read_csv("s.csv")["default"].dropna())
    assert len(errors[0]) == 4
    assert errors[1].mean() < 0.3 < 0.6 < errors[0].mean()


def test_the_report_scores_the_table_that_fit_read_while_it_is_unchanged(command, sites):
    command(f"{FIT} --target count --exposure size --features x")
    command("report m.mtrl")
    assert "held-out mean Poisson deviance" in Path("m.html").read_text("utf-8")
    sites[:100].to_csv("t.csv", index=False)
    command("report m.mtrl")
    assert "mtrlcvx report MODEL TABLE" in Path("m.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target y --exposure size", "is negative, which no count is"),
        ("--target size --exposure wins", "cannot be counted where 'wins' is 0"),
        ("--target count --trials size", "more than the trials in 'size'"),
        ("--target count --exposure size --loss huber", "--exposure is for the loss 'poisson'"),
        ("--target y --quantile 90", "between 0 and 1"),
        ("--target y --loss quantile", "--quantile 0.9"),
        ("--target y --task-attributes x", "differs between rows of one task"),
        ("--target y --task-table later.csv", "row 3: this task already has a row"),
        ("--target y --task-table sites.csv", "Both tables have the column 'x'"),
    ],
)
def test_bad_input_is_named(command, sites, options, message):
    Path("sites.csv").write_text("site,x\ns0,1\n")
    assert message in command(f"{FIT} --features x {options}", 2).stderr


def test_fit_and_predict_load_no_slow_library(command):
    lines = "fit sales.csv --task kiosk --target sales --out m", "predict m new.csv"
    slow = "sklearn", "scipy.stats", "scipy.optimize", "cvxpy", "matplotlib", "joblib"
    for line in lines:
        arguments = [sys.executable, "-X", "importtime", "-m", "mtrlcvx", *line.split()]
        loaded = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
        assert "pandas" in loaded
        assert not set(slow) & set(loaded.split())
