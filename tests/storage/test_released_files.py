"""Model files that earlier releases wrote open whole, and give what those releases gave."""

import json
from pathlib import Path

import pytest

import mtrlcvx as mx
from tests.storage.released.observations import observe

FOLDER = Path(__file__).with_name("released")
EXPECTED = {
    f"{listing.parent.name}/{name}": entry
    for listing in sorted(FOLDER.glob("*/expected.json"))
    for name, entry in json.loads(listing.read_text()).items()
}
# These answers need a solver, which stops within a tolerance. All others are arithmetic.
SOLVED = {"added task": 1e-4, "added task's intervals": 1e-4, "refit": 1e-3}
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


def assert_as_released(fitted, name, refit=False):
    entry = EXPECTED[name]
    found = observe(fitted, entry["columns"], entry["target"], refit)
    for question, answer in entry["gave"].items():
        if refit or question != "refit":
            assert_same(found, {question: answer}, SOLVED.get(question, 1e-8), name)


@pytest.mark.parametrize("name", EXPECTED)
def test_it_gives_what_its_release_gave_also_when_saved_again(name, tmp_path):
    loaded = mx.load_model(FOLDER / f"{name}.mtrl")
    assert_as_released(loaded, name)
    mx.save_model(loaded, tmp_path / "again.mtrl")
    assert_as_released(mx.load_model(tmp_path / "again.mtrl"), name)


@pytest.mark.parametrize("name", [f"format_2/{name}" for name in REFITTED])
def test_its_parameters_fit_the_same_model_again(name):
    assert_as_released(mx.load_model(FOLDER / f"{name}.mtrl"), name, refit=True)
