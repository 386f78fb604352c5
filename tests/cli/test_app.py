import ntpath
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pexpect
import pytest

from mtrlcvx.cli.app import app
from mtrlcvx.cli.saved_model import Origin
from mtrlcvx.storage.model_file import load_model

COLUMNS = "--task kiosk --target sales"
IMPORTS = f"""
import sys
from mtrlcvx.cli.app import app
app(["--help"], standalone_mode=False)
assert not {{"cvxpy", "numpy", "pandas"}} & set(sys.modules)
app("fit sales.csv {COLUMNS} --knowledge knowledge.csv".split(), standalone_mode=False)
assert "cvxpy" not in sys.modules
"""


def test_help_and_a_fast_fit_do_not_import_cvxpy(command):
    run = subprocess.run([sys.executable, "-c", IMPORTS], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "fast route" in run.stdout


@pytest.mark.parametrize(
    "name", [entry.callback.__name__.replace("_", "-") for entry in app.registered_commands]
)
def test_every_command_has_help(command, name):
    assert f"{name} [OPTIONS]" in command(f"{name} --help").stdout


def test_the_demo_shows_a_gain_and_verifies_it(command):
    shown = command("demo").stdout
    pooled, alone, together, informed = map(float, re.findall(r"^ +(\d+\.\d)  \w", shown, re.M))
    assert pooled > alone > together > informed
    assert "  VERIFIED" in shown


def test_the_demo_writes_files_for_the_commands_that_it_suggests(command):
    _, *suggestions = command("demo --write example").stdout.splitlines()
    results = [command(line.removeprefix("  mtrlcvx ")) for line in suggestions]
    assert len(results[-1].stdout.splitlines()) == 401
    Path("example/knowledge.csv").write_text("edited")
    assert "exists" in command("demo --write example", 2).stderr
    assert Path("example/knowledge.csv").read_text() == "edited"


def test_compare(command):
    options = "--model l21 --knowledge knowledge.csv --splits 1 --out scores.csv"
    shown = command(f"compare sales.csv {COLUMNS} {options}").stdout
    scores = pd.read_csv("scores.csv", index_col="task")
    entrants = ["default", "default with knowledge", "l21", "pooled ridge", "per-task ridge"]
    assert scores.columns.tolist() == entrants
    assert len(scores) == 8
    # The kiosks differ, so one model for all of them is the worst.
    assert shown.splitlines()[-1].startswith("pooled ridge")


def test_a_terminal_shows_progress_and_ctrl_c_leaves_the_old_file(command):
    Path("scores.csv").write_text("old")
    arguments = f"-m mtrlcvx compare sales.csv {COLUMNS} --splits 10000 --out scores.csv".split()
    terminal = pexpect.spawn(
        sys.executable,
        arguments,
        env=os.environ | {"TERM": "xterm"},
        timeout=120,
        # A shell's background job ignores Ctrl-C, and so would its children.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        terminal.expect(r"fit \d+ of 30000")
        terminal.sendintr()
        terminal.expect("Stopped.")
        assert b"Traceback" not in terminal.before + terminal.read()
    finally:
        terminal.close(force=True)
    assert terminal.exitstatus == 130
    assert Path("scores.csv").read_text() == "old"


@pytest.mark.parametrize("name", ["", "fit"])
def test_help_shows_no_value_after_a_flag(command, name):
    assert "<bool" not in command(f"{name} --help").stdout.lower()


def test_patterns_are_not_expanded_to_file_names_on_windows():
    script = """
import os, sys
from mtrlcvx.cli import app, main
import typer.rich_utils
os.name, sys.argv = "nt", ["mtrlcvx", "*"]
app._Group.make_context = lambda self, name, args, **_: sys.exit(f"given {args}")
main()
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stderr == "given ['*']\n"


def test_a_model_is_saved_on_another_drive_than_its_table(command, monkeypatch):
    with monkeypatch.context() as windows:
        windows.setattr(os.path, "relpath", lambda *_: ntpath.relpath("C:/table", "D:/model"))
        command(f"fit sales.csv {COLUMNS} --model ridge --alpha 1 --out model")
    assert Origin.of(load_model("model")).training_table(Path("model")).samefile("sales.csv")
