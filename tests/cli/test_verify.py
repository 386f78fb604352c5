import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io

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


RIDGE = f"verify sales.csv {COLUMNS} --model ridge --alpha 0.1"


def test_the_exact_route_is_held_against_another_solver(command):
    assert "CLARABEL is held against SCS" in command(f"{RIDGE} --method exact").stdout


def test_an_answer_from_a_file(command):
    command(RIDGE.replace("verify", "fit") + " --tol 1e-9 --coefficients all.csv")
    table = pd.read_csv("all.csv")
    table.iloc[::-1, ::-1].to_csv("six.csv", index=False, float_format="%.6g")
    W, b = table.iloc[:, 2:].to_numpy().T, table["intercept"].to_numpy()
    scipy.io.savemat("answer.mat", {"W": W, "b": b})
    np.savez("answer.npz", W=W)
    labelled = table.set_index("task").rename_axis(None).iloc[::-1, ::-1]
    labelled.to_csv("pandas.csv")
    labelled.T.to_csv("turned.csv")
    for name in ("six.csv", "answer.mat", "answer.npz", "pandas.csv", "turned.csv"):
        assert "VERIFIED: the candidate" in command(f"{RIDGE} --answer {name}").stdout
    assert "optimum for alpha=0.1," in command(f"{RIDGE}5 --answer answer.mat", 1).stdout
    assert "breaks b = 0" in command(f"{RIDGE} --no-intercept --answer answer.mat", 1).stdout

    np.savez("objects.npz", W=np.array([{}]))
    np.savez("other.npz", coefficients=W)
    table.iloc[1:].to_csv("short.csv", index=False)
    table.iloc[:, :-1].to_csv("narrow.csv", index=False)
    refusals = {
        "objects.npz": "not a .npz file of numbers",
        "other.npz": "must hold W",
        "short.csv": "must name each of the tasks",
        "narrow.csv": "It lacks",
        "none.mat": "There is no file",
    }
    for name, message in refusals.items():
        assert message in command(f"{RIDGE} --answer {name}", 2).stderr
    untuned = f"verify sales.csv {COLUMNS} --model ridge --answer answer.mat"
    assert "so set 'alpha'" in command(untuned, 2).stderr


def test_an_answer_in_the_python_file_is_what_is_verified(command):
    Path("wrong.py").write_text(FORMULATION + DATA + "W, b = [[99, 99]], [0, 0]\n")
    assert "objective of the candidate" in command("verify wrong.py", 1).stdout
    Path("right.py").write_text(FORMULATION + DATA + "W = mx.solve(model, data).W\n")
    assert "VERIFIED: the candidate" in command("verify right.py").stdout


def test_a_terms_parameters_are_set_on_the_command_line(command):
    Path("own.py").write_text(
        "import mtrlcvx as mx\nimport cvxpy as cp\n"
        "term = lambda W, *, gamma, top=9: [gamma * cp.sum(cp.abs(W)), W <= top]\n"
        "model = mx.Ridge(0.0, penalties=[term])\n" + DATA
    )
    result = command("verify own.py --gamma 0.25 --set top=0.5")
    assert "gamma 0.25, top 0.5" in result.stdout
    # At W = (0.5, 0.5), the losses are (0.5/2)² and 1.5².
    assert objective(result) == pytest.approx(0.0625 + 2.25 + 0.25)
    assert "Did you mean 'top'" in command("verify own.py --set topp=1", 2).stderr
    assert "a name and a number" in command("verify own.py --set top", 2).stderr
