"""A class meets a protocol by its methods, and mypy holds an engine to the protocol it names."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import mtrlcvx as mx
from mtrlcvx import terms
from mtrlcvx.terms import protocols

METHODS = {
    "Evaluable": (mx.Penalty, ["value"]),
    "Smooth": (mx.Penalty, ["value", "gradient"]),
    "Proximable": (mx.Penalty, ["value", "prox"]),
    "Norm": (mx.Penalty, ["value", "dual_norm"]),
    "HasConjugate": (mx.Penalty, ["value", "conjugate"]),
    "Majorizable": (mx.Penalty, ["value", "majorant"]),
    "Relaxable": (mx.Penalty, ["value", "majorant", "relaxation"]),
    "EvaluableLoss": (mx.Loss, ["value"]),
    "SmoothLoss": (mx.Loss, ["value", "derivatives"]),
    "ProximableLoss": (mx.Loss, ["value", "prox"]),
    "Projectable": (mx.Constraint, ["project"]),
}


@pytest.mark.parametrize("name", METHODS)
def test_a_class_meets_just_the_protocols_whose_methods_it_has(name):
    base, methods = METHODS[name]
    term = type("Own", (base,), dict.fromkeys(["cvxpy", *methods], lambda *_: None))()
    met = {other for other in METHODS if isinstance(term, getattr(protocols, other))}
    assert met == {n for n, (b, needs) in METHODS.items() if b is base and {*needs} <= {*methods}}


def test_a_likelihood_is_smooth_and_has_a_link():
    losses = terms.SquaredLoss(), terms.HingeLoss(), terms.LogisticLoss(), terms.PoissonLoss()
    assert list(map(protocols.is_likelihood, losses)) == [False, False, True, True]


ENGINES = """
from mtrlcvx.terms.loss import Loss
from mtrlcvx.terms.penalty import Penalty
from mtrlcvx.terms.protocols import Proximable, Smooth, SmoothLoss

def proximal_gradient(f: Smooth, g: Proximable, W):
    g.prox(W - f.gradient(W), 1.0)
    g.gradient(W)  # wrong
    f.prox(W, 1.0)  # wrong

def newton(loss: SmoothLoss, p, y):
    loss.derivatives(p, y)
    loss.prox(p, y, p)  # wrong

def dispatch(term: Penalty, loss: Loss, W):
    term.value(W)  # wrong
    newton(loss, W, W)  # wrong
    if isinstance(term, Proximable) and isinstance(loss, SmoothLoss):
        term.prox(W, 1.0)
        newton(loss, W, W)
        term.dual_norm(W)  # wrong
"""


def test_mypy_refuses_a_method_outside_the_protocol(tmp_path):
    pytest.importorskip("mypy", reason="mypy comes with the extra 'dev'")
    folder = Path(protocols.__file__).parent
    (tmp_path / "engines.py").write_text(ENGINES)
    # Only these files are read. Following their imports, as into NumPy, takes many times as long.
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nfollow_imports = skip\nfollow_imports_for_stubs = True\n"
        "ignore_missing_imports = True\n"
    )
    files = [folder / f"{name}.py" for name in ("loss", "penalty", "protocols")]
    command = [sys.executable, "-m", "mypy", "--no-site-packages", "engines.py", *files]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    refused = {int(line) for line in re.findall(r"^engines.py:(\d+): error", output, re.M)}
    wrong = {at for at, line in enumerate(ENGINES.splitlines(), 1) if line.endswith("# wrong")}
    assert refused == wrong, output
