"""The lectures run. Each asserts what it sets out to show, and so do its exercises' answers."""

import json
from pathlib import Path

import pytest
from matplotlib import pyplot

NOTEBOOKS = ["why_sharing_helps", "duality_and_certificates", "first_order_methods"]
FOLDER = Path(__file__).parents[2] / "examples"
each_notebook = pytest.mark.parametrize("name", NOTEBOOKS)


def code_cells(name):
    cells = json.loads((FOLDER / f"{name}.ipynb").read_text(encoding="utf-8"))["cells"]
    return [cell for cell in cells if cell["cell_type"] == "code"]


@each_notebook
def test_a_notebook_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    with pyplot.rc_context():
        for cell in code_cells(name):
            exec(compile("".join(cell["source"]), name, "exec"), namespace)
    pyplot.close("all")


@each_notebook
def test_its_outputs_are_those_of_one_clean_run(name):
    cells = code_cells(name)
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    outputs = [output for cell in cells for output in cell["outputs"]]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not any("traceback" in output or output.get("name") == "stderr" for output in outputs)


@each_notebook
def test_its_exercises_have_answers_that_assert(name):
    answers = [cell for cell in code_cells(name) if "hide-cell" in cell["metadata"].get("tags", [])]
    assert len(answers) >= 3
    assert all("assert " in "".join(cell["source"]) for cell in answers)
