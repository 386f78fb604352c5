import re
from pathlib import Path

import pytest

COLUMNS = "--task kiosk --target sales"
VERIFY = f"verify sales.csv {COLUMNS} --model kmtrl --lambda1 0.1 --lambda2 10"
FORMULATION = """\
import mtrlcvx as mx
model = mx.KMTRL(0.1, 0.1, constraints=[lambda omega: [omega[0, 1] <= 0]])
"""
DATA = "data = mx.TaskData.from_arrays([[[0], [1]], [[0], [2]]], [[0, 1], [0, 4]])\n"


def objective(result):
    return float(re.search(r"objective of the fast answer +(\S+)", result.stdout)[1])


def test_the_exit_code_is_the_verdict(command):
    assert "\nVERIFIED" in command(f"{VERIFY} --knowledge knowledge.csv").stdout
    assert "\nVERIFIED" in command(f"{VERIFY} --method exact").stdout
    assert "NOT VERIFIED" in command(f"{VERIFY} --knowledge knowledge.csv --max-iter 5", 1).stdout


def test_the_papers_algorithm_does_not_pass(command):
    Path("k.csv").write_text("kind,task1,task2,task3,task4\norder,beach,mall,beach,pier\n")
    assert "NOT VERIFIED" in command(f"{VERIFY} --knowledge k.csv --method paper", 1).stdout


def test_a_formulation_on_its_data_a_table_or_the_example(command):
    Path("own.py").write_text(FORMULATION + DATA)
    Path("bare.py").write_text(FORMULATION)
    on_example = command("verify bare.py")
    assert "synthetic example" in on_example.stderr
    on_table = command(f"verify bare.py sales.csv {COLUMNS}")
    assert objective(on_table) == pytest.approx(objective(on_example))
    # Both lines can be fitted exactly with W = (1, 2), at this cost in penalties.
    assert objective(command("verify own.py")) < 0.05 * 5 + 0.05 * 9


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1", "must define `model`"),
        (FORMULATION + "data = [1]", "must be an mx.TaskData"),
        (FORMULATION + "1 / 0", "own.py, line 3: ZeroDivisionError"),
        ("model = (", "SyntaxError"),
        ("raise SystemExit(0)", "line 1: SystemExit"),
    ],
)
def test_a_faulty_formulation(command, source, message):
    Path("own.py").write_text(source)
    assert message in command("verify own.py", 2).stderr
