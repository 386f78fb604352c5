"""The notebooks run. Each asserts what it sets out to show."""

import json
from pathlib import Path

import pytest
from matplotlib import pyplot

NOTEBOOKS = ["formula_to_certificate", "debugging_a_solver", "inventing_a_constraint"]
FOLDER = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_runs_and_holds_no_outputs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = json.loads((FOLDER / f"{name}.ipynb").read_text(encoding="utf-8"))["cells"]
    namespace = {}
    for cell in (cell for cell in cells if cell["cell_type"] == "code"):
        assert (cell["outputs"], cell["execution_count"]) == ([], None)
        exec(compile("".join(cell["source"]), name, "exec"), namespace)
    pyplot.close("all")
