"""Model files that earlier releases wrote open whole, and give what those releases gave."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import mtrlcvx as mx
from mtrlcvx.cli.app import app
from tests.storage.released.observations import observe, table

FOLDER = Path(__file__).with_name("released")
EXPECTED = {
    f"{listing.parent.name}/{name}": entry
    for listing in sorted(FOLDER.glob("*/expected.json"))
    for name, entry in json.loads(listing.read_text("utf-8")).items()
}
MORE = FOLDER / "more_of_format_1"
PREDICTED = json.loads((MORE / "predictions.json").read_text("utf-8"))
# These answers need a solver, which stops within a tolerance. All others are arithmetic.
SOLVED = {"added task": 1e-4, "added task's intervals": 1e-4, "refit": 1e-3}
# A mixed model of format 2 predicts as it did, but these answers now follow better formulas. Those
# of its other losses also do, and saving it again keeps only a coarse form of its rows' sums.
REVISED = {"summary", "task effects", "relatedness", "refit"}
APPROXIMATE = {"standard deviations", "intervals", "added task", "added task's intervals"}
REFITTED = [
    "squared",
    "spelt_out_default",
    "unstandardised_default",
    "command",
    "interview",
    "kmtrl",
]
pytestmark = pytest.mark.filterwarnings("ignore::mtrlcvx.errors.DataWarning")


def assert_same(found, expected, tolerance, where):
    """Later releases may add to a dictionary, but must keep all that it had."""
    if isinstance(expected, dict):
        for key, item in expected.items():
            assert key in found, f"{where} lacks {key!r}"
            assert_same(found[key], item, tolerance, f"{where}, {key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), where
        for one, item in zip(found, expected, strict=True):
            assert_same(one, item, tolerance, where)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=tolerance, abs=tolerance, nan_ok=True), where
    else:
        assert found == expected, where


def assert_close(question, found, expected):
    found, expected = np.array(found, float), np.array(expected, float)
    assert found.shape == expected.shape
    if question == "summary":  # The estimates are no longer shrunk.
        assert (np.abs(found - expected)[:, 0] < 1.25 * expected[:, 1]).all()
    elif question == "task effects":
        np.testing.assert_allclose(found[:, 0], expected[:, 0], 1e-8, 1e-8)
    elif question != "relatedness":
        assert np.abs(found - expected).mean() < 0.12 * np.abs(expected).mean(), question


def assert_as_released(fitted, name, refit=False, saved_again=False):
    entry = EXPECTED[name]
    found, inexact = observe(fitted, entry["columns"], entry["target"], refit), set()
    if "summary" in entry["gave"]:
        is_gaussian = all(fit.loss.quadratic for fit in fitted.fit_.linear_fits)
        inexact = REVISED if is_gaussian and not saved_again else REVISED | APPROXIMATE
    for question, answer in entry["gave"].items():
        if question == "refit" and not refit:
            continue
        if question in inexact:
            assert_close(question, found[question], answer)
        else:
            assert_same(found, {question: answer}, SOLVED.get(question, 1e-8), name)


@pytest.mark.parametrize("name", EXPECTED)
def test_it_gives_what_its_release_gave_also_when_saved_again(name, tmp_path):
    loaded = mx.load_model(FOLDER / f"{name}.mtrl")
    assert_as_released(loaded, name)
    mx.save_model(loaded, tmp_path / "again.mtrl")
    assert_as_released(mx.load_model(tmp_path / "again.mtrl"), name, saved_again=True)


@pytest.mark.parametrize("name", [f"format_2/{name}" for name in REFITTED])
def test_its_parameters_fit_the_same_model_again(name):
    assert_as_released(mx.load_model(FOLDER / f"{name}.mtrl"), name, refit=True)


@pytest.mark.parametrize("name", ["spelt_out_default", "command", "interview"])
def test_the_default_of_format_2_is_a_mixed_model(name):
    assert isinstance(mx.load_model(FOLDER / "format_2" / f"{name}.mtrl").model, mx.MixedModel)


def test_the_command_remembers_the_target_and_the_task_table(tmp_path):
    added, grown = table("added"), tmp_path / "grown.mtrl"
    added[["shop", "price", "sun", "area", "sales"]].to_csv(tmp_path / "added.csv", index=False)
    table("known")[["shop", "price", "sun"]].to_csv(tmp_path / "known.csv", index=False)
    for words in (
        ["add-tasks", FOLDER / "format_2/command.mtrl", tmp_path / "added.csv", "--out", grown],
        ["predict", grown, tmp_path / "known.csv", "--out", tmp_path / "out.csv"],
    ):
        result = CliRunner().invoke(app, list(map(str, words)))
        assert result.exit_code == 0, result.output
    expected = EXPECTED["format_2/added_tasks"]["gave"]["known tasks"]
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv")["prediction"], expected, 1e-5)


@pytest.mark.parametrize("name", PREDICTED)
def test_format_1_predicts_as_before_also_when_saved_again(name, tmp_path):
    loaded, X = mx.load_model(MORE / f"{name}.mtrl"), pd.DataFrame(PREDICTED[name]["X"])
    mx.save_model(loaded, tmp_path / "again.mtrl")
    for estimator in (loaded, mx.load_model(tmp_path / "again.mtrl")):
        assert estimator.solution_.converged
        assert not estimator.model_.unset
        for method in PREDICTED[name].keys() - {"X"}:
            found, expected = getattr(estimator, method)(X), np.array(PREDICTED[name][method])
            same = np.allclose if expected.dtype == float else np.array_equal
            assert same(found, expected)
        with pytest.raises(mx.InputError, match="refit is needed"):
            estimator.summary()


def test_a_refit_of_format_1_would_keep_the_knowledge_and_the_model():
    assert len(mx.load_model(MORE / "knowledge.mtrl").knowledge) == 2
    assert mx.load_model(MORE / "hinge.mtrl").model.alpha == 0.1


def test_format_1_of_the_example_table():
    stored = mx.load_model(MORE / "kiosks.mtrl")
    row = {"temperature": 20, "sunshine": 8, "wind": 10, "price": 3, "tourists": 200}
    rows = pd.DataFrame({"kiosk": ["beach", "mall"], **row, "commuters": 500, "sky": "blue"})
    np.testing.assert_allclose(stored.predict(rows), [134.3782165, 88.0336826], rtol=1e-7)
    assert stored.model_.constraints[-1] == mx.Sign(("beach", "cinema"), -1)
    assert stored.solution_.converged
