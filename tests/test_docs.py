"""Every Python and shell block of the manual runs, and every link leads somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
MANUAL = sorted([*DOCS.glob("*.md"), *DOCS.glob("how-it-works/*.md")])
PAGES = [ROOT / "README.md", *MANUAL]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_the_blocks_run_in_order_in_an_empty_folder(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("MPLBACKEND", "agg")
    namespace = {"__name__": "__main__"}
    for language, code in re.findall(
        r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M
    ):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        else:
            done = subprocess.run(
                ["bash", "-ec", code], capture_output=True, text=True, check=False
            )
            assert done.returncode == 0, done.stdout + done.stderr


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}


def test_the_index_lists_every_page():
    index = DOCS / "index.md"
    listed = re.findall(r"^\| \[.*?\]\((.*?)\)", index.read_text("utf-8"), re.M)
    assert set(MANUAL) - {DOCS / name for name in listed} == {index}


@pytest.mark.parametrize("page", sorted(DOCS.glob("how-it-works/*.md")), ids=lambda page: page.name)
def test_a_derivation_points_to_code_that_exists(page):
    for name, path in re.findall(r"`(\w+)` in \[.*?\]\((.*?)\)", page.read_text("utf-8")):
        source = (page.parent / path).read_text("utf-8")
        assert re.search(rf"^ *(def|class) {name}\b", source, re.M), name
