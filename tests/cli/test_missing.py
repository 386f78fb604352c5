"""Values that stand for a gap give the result of empty cells, and are noticed if not named."""

import numpy as np
import pandas as pd
import pytest

import mtrlcvx as mx
from mtrlcvx.tables.markers import suspected_markers

pytestmark = pytest.mark.filterwarnings("ignore::mtrlcvx.DataWarning")

FIT = "--task shop --target y --model ridge --alpha 0.1"
WRITERS = {
    "t.csv": lambda rows, path: rows.to_csv(path, index=False, sep=";", decimal=","),
    "t.xlsx": lambda rows, path: rows.to_excel(path, index=False),
    "t.parquet": lambda rows, path: rows.astype({"x": "float32"}).to_parquet(path),
}


def with_gaps(seed, shops=(1, 2, 999)):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.normal(size=(60, 2)).round(2), columns=["x", "y"])
    rows["sky"] = rng.choice(["blue", "grey"], 60)
    return rows.mask(rng.random(rows.shape) < 0.2).assign(shop=np.resize(shops, 60))


def marked(rows):
    return rows.fillna({"x": -99.9, "y": 999, "sky": "refused"})


@pytest.mark.parametrize("way", ["--stream", "--no-stream"])
@pytest.mark.parametrize(("seed", "name"), list(enumerate(WRITERS)))
def test_markers_are_gaps_in_training_and_ever_after(command, printed_table, seed, name, way):
    (rows := with_gaps(seed)).to_csv("clean.csv", index=False)
    WRITERS[name](marked(rows), name)
    assert "--missing" not in command(f"fit clean.csv {FIT} --out clean").stderr
    assert "--missing=999" in command(f"fit {name} {FIT} {way}").stderr
    command(f"fit {name} {FIT} {way} --missing=-99.9,refused --missing 999 --out model")
    expected = pytest.approx(mx.load_model("clean").predict(rows), abs=1e-5)
    assert printed_table(f"predict model {name}")["prediction"].to_numpy() == expected
    assert mx.load_model("model").predict(marked(rows)) == expected


def test_added_tasks_are_read_with_the_markers_of_training(command):
    old, new = with_gaps(0), with_gaps(1, shops=[7])
    for name, form, option in [("a", pd.DataFrame, ""), ("b", marked, "-99.9,999,refused")]:
        form(old).to_csv("old.csv", index=False)
        form(new).to_csv("new.csv", index=False)
        command(f"fit old.csv --task shop --target y --missing={option} --out first")
        command(f"add-tasks first new.csv --out {name}")
    assert mx.load_model("b").predict(marked(new)) == pytest.approx(mx.load_model("a").predict(new))


def test_a_comma_between_digits_is_not_guessed(command):
    assert "one number or two" in command("fit sales.csv --missing=-200,0", 2).stderr


@pytest.mark.parametrize("seed", range(5))
def test_which_values_are_suspected(seed):
    rng = np.random.default_rng(seed)
    ratings, heights = rng.integers(1, 6, 200), rng.normal(170, 8, 200)

    def suspects(values, *added):
        return sorted(suspected_markers(pd.Series([*values, *added * 20]), None))

    assert suspects(ratings, 98, 99) == [98, 99]
    assert suspects(ratings, -9) == [-9]
    assert suspects(rng.exponential(300, 200).round(), -200) == [-200]
    assert suspects(range(30), -1) == []
    assert suspects(heights, 555) == [555]
    assert suspects(heights, 0) == suspects(ratings, 100) == suspects(rng.poisson(0.1, 200)) == []
    assert suspects(np.repeat(rng.lognormal(0, 3, 50), 10)) == []
    assert suspects(rng.choice([-1, 1], 200)) == suspects(rng.standard_cauchy(200).round()) == []
