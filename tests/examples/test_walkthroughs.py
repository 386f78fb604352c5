import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "examples"

# What each walkthrough sets out to show. A new one needs a line here.
LESSONS = {
    "first_fit": r"R² on new rows: 0\.[6-9].*Wrote first_fit.html",
    "closed_form_then_project": r"projected: cost 14\.4.*optimum: cost 13\.4.*above the optimum",
    "interview": r"auto:.*inconsistency:.*random:",
    "with_scikit_learn": r"default model: 0\.9.*height +-?0\.00.*classifier: 0\.9",
}


@pytest.mark.parametrize("script", sorted(FOLDER.glob("*.py")), ids=lambda path: path.stem)
def test_a_walkthrough_runs_alone_in_an_empty_folder(script, tmp_path):
    alone = tmp_path / script.name
    alone.write_bytes(script.read_bytes())
    settings = os.environ | {"MPLBACKEND": "agg", "OMP_NUM_THREADS": "1"}
    run = subprocess.run(
        [sys.executable, "-I", "-X", "utf8", "-W", "error::UserWarning", alone.name],
        cwd=tmp_path,
        env=settings,
        capture_output=True,
        encoding="utf-8",
    )
    assert run.returncode == 0, run.stderr
    assert re.search(LESSONS[script.stem], run.stdout, re.DOTALL), run.stdout
    for written in re.findall(r"Wrote (\S+)", run.stdout):
        assert (tmp_path / written).stat().st_size > 10_000
