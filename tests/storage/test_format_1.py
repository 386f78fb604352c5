"""Files that version 0.1.0 wrote from a synthetic table, and what that version predicted."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mtrlcvx as mx

FOLDER = Path(__file__).with_name("format_1")
EXPECTED = json.loads((FOLDER / "predictions.json").read_text())
pytestmark = pytest.mark.filterwarnings("ignore::mtrlcvx.errors.DataWarning")


@pytest.mark.parametrize("name", EXPECTED)
def test_it_predicts_as_before_also_when_saved_again(name, tmp_path):
    loaded, X = mx.load_model(FOLDER / f"{name}.mtrl"), pd.DataFrame(EXPECTED[name]["X"])
    mx.save_model(loaded, tmp_path / "again.mtrl")
    for estimator in (loaded, mx.load_model(tmp_path / "again.mtrl")):
        assert estimator.solution_.converged
        assert not estimator.model_.unset
        for method in EXPECTED[name].keys() - {"X"}:
            found, expected = getattr(estimator, method)(X), np.array(EXPECTED[name][method])
            same = np.allclose if expected.dtype == float else np.array_equal
            assert same(found, expected)
        with pytest.raises(mx.InputError, match="refit is needed"):
            estimator.summary()


def test_a_refit_would_keep_the_knowledge_and_the_model():
    assert len(mx.load_model(FOLDER / "knowledge.mtrl").knowledge) == 2
    assert mx.load_model(FOLDER / "hinge.mtrl").model.alpha == 0.1
