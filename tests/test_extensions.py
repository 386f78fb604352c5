"""Every file in formulations/extensions/ runs by itself, from the public API, and verifies."""

import ast
import runpy
from pathlib import Path

import numpy as np
import pytest

import mtrlcvx as mx

FILES = sorted((Path(__file__).parents[1] / "formulations" / "extensions").glob("*.py"))
each_file = pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)


def test_the_files_are_found():
    assert {"template", "eigenvalue_cap"} < {path.stem for path in FILES}


@each_file
def test_it_runs_and_verifies(path, capsys):
    page = runpy.run_path(str(path), run_name="__main__")
    assert "\nVERIFIED: the" in capsys.readouterr().out
    solution = mx.solve(page["model"], page["data"])
    assert solution.method == "fast"
    assert all(entry.binding for entry in solution.account)
    # An alternating model's steps are on one objective, if none of them raises it.
    assert (np.diff(page.get("objectives", [])) < 1e-5).all()


@each_file
def test_it_uses_only_public_names(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        match node:
            case ast.ImportFrom(module=module):
                assert not module.startswith("mtrlcvx")
            case ast.Import(names=names):
                assert not any(alias.name.startswith("mtrlcvx.") for alias in names)
            case ast.Attribute(value=ast.Name(id="mx"), attr=name):
                assert name in mx.__all__


def test_a_wrong_projection_does_not_verify():
    page = runpy.run_path(str(FILES[0].with_name("eigenvalue_cap.py")))
    right = page["EigenvalueCap"]

    class Wrong(right):
        def project(self, omega, tasks):
            return right(1.1 * self.cap).project(omega, tasks)

    assert not mx.verify(page["model"].replace(constraints=[Wrong(0.3)]), page["data"]).ok
