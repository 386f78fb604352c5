"""The call in each page's docstring reaches that page's own answer."""

import re
import runpy
import textwrap
from pathlib import Path

import numpy as np
import pytest

import mtrlcvx as mx

PAGES = sorted((Path(__file__).parents[2] / "formulations").glob("*.py"))


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.stem)
def test_the_call_agrees_with_the_page(path, capsys):
    page = runpy.run_path(str(path), run_name="__main__") | {"mx": mx}
    optimum = float(re.search(r"optimum (\S+)", capsys.readouterr().out)[1])
    if "Xs" in page:
        page["data"] = mx.TaskData.from_arrays(page["Xs"], page["ys"])
    *steps, call = textwrap.dedent(page["__doc__"].split("In mtrlcvx:")[1]).splitlines()
    exec("\n".join(steps), page)
    answer = eval(call, page)
    if isinstance(answer, mx.Solution):
        # The page prints six decimals.
        assert answer.objective == pytest.approx(optimum, abs=5e-7 + 1e-6 * optimum)
    else:
        np.testing.assert_allclose(answer, page["problem"].var_dict["omega"].value, atol=1e-8)
