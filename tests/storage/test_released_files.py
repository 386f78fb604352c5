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
# Where a release's method was at fault, `test_released_inference` holds it to the right answer.
# That is the shrunk summary and its errors, new tasks' counts, and a task added to a fit whose
# likelihood is not normal. The rest of those answers is as released.
ADDED = {"added task", "added task's intervals"}
# Saving again removes the sums that disclose rows. These answers rest on them.
FROM_SUMS = {"standard deviations", "intervals", *ADDED}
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


def assert_within_one_percent(question, found, expected):
    """Of an interval's width, of a standard deviation, or of an added task's scores, on average."""
    found, expected = np.array(found), np.array(expected)
    size = np.ptp(expected, axis=-1, keepdims=True) if "intervals" in question else np.abs(expected)
    assert (np.abs(found - expected) / size).mean() < 0.01, question


def assert_as_released(fitted, name, refit=False, saved_again=False):
    entry = EXPECTED[name]
    found, gave = observe(fitted, entry["columns"], entry["target"], refit), dict(entry["gave"])
    if not refit:
        gave.pop("refit", None)
    if summary := gave.pop("summary", None):
        assert_same([row[-1] for row in found["summary"]], [row[-1] for row in summary], 1e-8, name)
        loss = fitted.fit_.linear_fits[0].loss
        for question in () if loss.quadratic else ADDED & gave.keys():
            assert np.shape(found[question]) == np.shape(gave.pop(question))
        for answers in (found, gave):
            answers["task effects"] = [row[0] for row in answers["task effects"]]
            if not loss.residual and "intervals" in answers:
                answers["intervals"] = answers["intervals"][: len(table("known"))]
        for question in FROM_SUMS & gave.keys() if saved_again else ():
            assert_within_one_percent(question, found[question], gave.pop(question))
        if refit:  # The file's parameters now fit the present default, which is another model.
            model = mx.MixedModel(constraints=fitted.requested_model().constraints)
            fresh = mx.MultiTaskRegressor(model, gave["parameters"]["task_column"])
            fresh.fit(table("past")[entry["columns"]], table("past")[entry["target"]])
            gave["refit"] = fresh.predict(table("known")[entry["columns"]]).tolist()
    for question, answer in gave.items():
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
    # The release also moved the earlier tasks' effects for this. Here they stay as in `coef_`.
    expected = EXPECTED["format_2/added_tasks"]["gave"]["relatedness"]
    np.testing.assert_allclose(mx.load_model(grown).relatedness()[:2], expected, atol=0.03)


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
