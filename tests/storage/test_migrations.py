"""The steps by themselves. `test_released_files.py` checks what the migrated files predict."""

import ast
import copy
import json
from pathlib import Path

import numpy as np
import pytest

from mtrlcvx.storage import migrations
from mtrlcvx.storage.plain_data import decode_formats_1_and_2
from tests.storage.released.observations import as_json

RELEASED = Path(__file__).with_name("released")


def contents(name):
    with np.load(RELEASED / f"{name}.mtrl") as archive:
        return decode_formats_1_and_2(json.loads(archive["model.json"]), archive)


def test_they_import_nothing_of_the_package():
    tree = ast.parse(Path(migrations.__file__).read_text("utf-8"))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert [node.module for node in imports] == ["typing"]


@pytest.mark.parametrize(
    ("name", "written"),
    [("format_1/knowledge", 1), ("format_2/attributes", 2), ("format_2/three_classes", 2)],
)
def test_they_leave_their_input_as_it_was(name, written):
    old = contents(name)
    before = copy.deepcopy(old)
    migrations.migrate(old, written)
    np.testing.assert_equal(as_json(old), as_json(before))


@pytest.mark.parametrize("name", ["kmtrl", "dirty"])
def test_format_1_gains_the_fields_that_format_2_wrote(name):
    found = migrations.format_1_to_2(contents(f"format_1/{name}"))
    written = contents(f"format_2/{name}")
    for part in (
        lambda old: old,
        lambda old: old["solution"],
        lambda old: old["estimator"]["encoder"],
        lambda old: old["estimator"]["encoder"]["columns"][0],
    ):
        assert part(found).keys() == part(written).keys()
    sizes = [[len(rows) for rows in old["solution"]["row_multipliers"]] for old in (found, written)]
    assert sizes[0] == sizes[1]


def test_format_1_with_another_files_coefficients_is_refused():
    old = contents("format_1/dirty")
    old["solution"]["W"] = contents("format_1/shared_design")["solution"]["W"]
    with pytest.raises(ValueError, match="do not match"):
        migrations.format_1_to_2(old)


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({}, "default"),
        ({"loss": "huber"}, "default"),
        ({"lambda1": 0.1}, "kmtrl"),
        ({"epsilon": 0.01}, "kmtrl"),
        ({"weighting": "tasks"}, "kmtrl"),
        ({"shared": None}, "kmtrl"),
        ({"shared": {"class": "Shared", "alpha": 1.0, "intercept": None}}, "kmtrl"),
        ({"nonnegative": True}, "kmtrl"),
        ({"fit_intercept": False}, "kmtrl"),
    ],
)
def test_only_the_unchanged_default_of_format_2_becomes_the_default(change, kind):
    old = contents("format_2/spelt_out_default")
    old["parameters"]["model"] |= change
    model = migrations.format_2_to_3(old)["parameters"]["model"]
    assert model["kind"] == kind
    assert model["arguments"]["loss"] == change.get("loss", "squared")
    assert [each["kind"] for each in model["arguments"]["constraints"]] == ["order"]
