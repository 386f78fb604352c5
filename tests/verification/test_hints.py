"""Each planted mistake gets its own hint, and none that belongs to another."""

import re
import warnings

import numpy as np
import pytest
from sklearn import linear_model, svm

import mtrlcvx as mx
from mtrlcvx.verification import nearby
from tests.solving import oracle

Xs, ys = oracle.synthetic(0, 5, [10, 25, 40, 15, 30])
DATA = mx.TaskData.from_arrays(Xs, ys, list("abcde"))
LABELS = mx.TaskData.from_arrays(*oracle.synthetic(0, 5, [20, 35, 50, 25, 40], labels=True))
ORDER = mx.Order(("a", "b"), ("a", "a"))
CAUSES = {
    "penalty": r"optimum for .*\w=\d(?<!margin=0)",
    "weighting": "weighting",
    "no intercept": "no intercept",
    "term": "a further term",
    "scaled": "times the optimum's",
    "rounded": "rounded to",
    "b": "W is right",
    "transposed": "transposed",
    "order": "another order",
    "early": "stopped early",
    "broken": "It breaks",
    "margin": "default margin",
    "unconstrained": "without its constraints",
}


def of(model, data=DATA, omega=False, change=lambda W, b: (W, b), **options):
    """The answer to some model, perhaps spoilt afterwards."""

    def answer():
        with warnings.catch_warnings(action="ignore"):
            found = mx.solve(model, data, **{"tol": 1e-9} | options)
        W, b = change(found.W, found.b)
        return {"W": W, "b": b, "omega": found.omega if omega else None}

    return answer


def by_gradient_steps():
    W, b = np.zeros((5, 5)), np.zeros(5)
    for _ in range(30):
        errors = [X @ W[:, k] + b[k] - y for k, (X, y) in enumerate(zip(Xs, ys, strict=True))]
        W -= 0.1 * np.column_stack([2 * e @ X / len(e) for e, X in zip(errors, Xs, strict=True)])
        W, b = W - W.clip(-0.01, 0.01), b - 0.1 * np.array([2 * e.mean() for e in errors])
    return {"W": W, "b": b}


T = mx.terms
# The model, the answer, the causes that must be named, and words that must appear.
MISTAKES = {
    "halved loss": (mx.L21(0.1), of(mx.L21(0.2)), {"penalty"}, "alpha=0.2, .*halved"),
    "prox without ρ": (mx.Lasso(0.1), of(mx.Lasso(0.3)), {"penalty"}, "ADMM with ρ = 3 "),
    "halved loss, two penalties": (
        mx.MTRL(0.1, 0.05),
        of(mx.MTRL(0.2, 0.1)),
        {"penalty"},
        "lambda1=0.2 and lambda2=0.1",
    ),
    "one of two penalties": (
        mx.MTRL(0.1, 0.05),
        of(mx.MTRL(0.1, 0.15)),
        {"penalty"},
        "r lambda2=0.15,",
    ),
    "a penalty left out": (mx.ElasticNet(0.1, 0.2), of(mx.Lasso(0.1)), {"penalty"}, r"r ridge=0\."),
    "a penalty on a component": (
        mx.Robust(0.3, 0.25),
        of(mx.Robust(0.3, 0.22)),
        {"penalty"},
        "r beta=0.22",
    ),
    "another radius": (
        mx.SparseLowRank(0.6, 1),
        of(mx.SparseLowRank(0.6, 0.7)),
        {"penalty"},
        "tau=0.7",
    ),
    "a listed term": (
        mx.Composite([T.L1Norm(0.1), T.RowNorms(0.1)]),
        of(mx.Composite([T.L1Norm(0.1), T.RowNorms(0.3)])),
        {"penalty"},
        "RowNorms=0.3",
    ),
    "a penalty under knowledge": (
        mx.KMTRL(0.1, 0.1, [ORDER]),
        of(mx.KMTRL(0.1, 0.05, [ORDER])),
        {"penalty"},
        "lambda2=0.05",
    ),
    "a penalty on the hinge": (
        mx.Ridge(0.2, loss="hinge"),
        of(mx.Ridge(0.4, loss="hinge"), LABELS),
        {"penalty"},
        "alpha=0.4",
    ),
    "both penalties of two components": (
        mx.Robust(0.3, 0.25),
        of(mx.Robust(0.25, 0.2)),
        {"penalty"},
        "alpha=0.25 and beta=0.2",
    ),
    "three penalties": (
        mx.TemporalGroupLasso(0.1, 0.2, 0.1),
        of(mx.TemporalGroupLasso(0.18, 0.35, 0.2)),
        {"penalty"},
        "alpha=0.18 and smoothness=0.35 and ridge=0.2",
    ),
    "two penalties on the hinge, which no screen finds": (
        mx.ElasticNet(0.05, 0.2, loss="hinge"),
        of(mx.ElasticNet(0.02, 0.35, loss="hinge"), LABELS),
        set(),
        "'alpha', 'ridge' could not be ruled out",
    ),
    "a further ridge": (
        mx.L21(0.1),
        of(mx.L21(0.1, penalties=[T.SquaredNorm(0.05)])),
        {"term"},
        r"SquaredNorm\(0.05\)",
    ),
    "norms along the wrong axis": (
        mx.L21(0.1),
        of(mx.Composite([T.ColumnNorms(0.1)])),
        {"term", "penalty"},
        r"ColumnNorms\(0.1\) and alpha=0\.",
    ),
    "every sign": (
        mx.L21(0.1),
        of(mx.L21(0.1), change=lambda W, b: (-W, b)),
        {"scaled"},
        "W is -1 times",
    ),
    "two decimals": (
        mx.L21(0.1),
        of(mx.L21(0.1), change=lambda W, b: (W.round(2), b)),
        {"rounded"},
        "nearest 0.01",
    ),
    "rows weighed alike": (
        mx.TraceNorm(0.3),
        of(mx.TraceNorm(0.3, weighting="rows")),
        {"weighting"},
        "'rows'",
    ),
    "summed loss and no intercept": (
        mx.L21(3.0),
        of(mx.L21(0.25, weighting="rows", fit_intercept=False)),
        {"weighting", "no intercept", "penalty"},
        "alpha=0.25",
    ),
    "no intercept": (
        mx.L21(0.05, loss="logistic"),
        of(mx.L21(0.05, loss="logistic", fit_intercept=False), LABELS),
        {"no intercept"},
        "",
    ),
    "no intercept, and no b": (
        mx.Ridge(0.1),
        of(mx.Ridge(0.1, fit_intercept=False), change=lambda W, b: (W, None)),
        {"no intercept"},
        "",
    ),
    "intercepts dropped": (
        mx.Ridge(0.1),
        of(mx.Ridge(0.1), change=lambda W, b: (W, 0 * b)),
        {"b"},
        "missing",
    ),
    "transposed": (
        mx.CASO(0.1, 0.5, 2),
        of(mx.CASO(0.1, 0.5, 2), change=lambda W, b: (W.T, b)),
        {"transposed"},
        "",
    ),
    "tasks shuffled": (
        mx.Lasso(0.1),
        of(mx.Lasso(0.1), change=lambda W, b: (W[:, [1, 2, 0, 3, 4]], b[[1, 2, 0, 3, 4]])),
        {"order"},
        "tasks in another order: 'b', 'c', 'a', 'd', 'e'",
    ),
    "cut short": (mx.Lasso(0.1), by_gradient_steps, {"early"}, ""),
    "cut short, with Ω": (
        mx.MTRL(0.01, 0.1),
        of(mx.MTRL(0.01, 0.1), algorithm="apg", max_iter=4),
        {"early"},
        "",
    ),
    "one task's sign": (
        mx.Ridge(0.1),
        of(mx.Ridge(0.1), change=lambda W, b: (W * [1, 1, 1, -1, 1], b)),
        set(),
        "the tasks 'd' and",
    ),
    "one feature lost": (
        mx.Ridge(0.1),
        of(mx.Ridge(0.1), change=lambda W, b: (W * (np.arange(5) != 2)[:, None], b)),
        set(),
        r"the features 2\.",
    ),
    "signs not held": (
        mx.Ridge(0.1, nonnegative=True),
        of(mx.Ridge(0.1)),
        {"broken"},
        "breaks NonNegative by",
    ),
    "knowledge ignored": (
        mx.KMTRL(0.1, 0.1, [mx.Sign(("b", "c"), 1, margin=0.3)]),
        of(mx.MTRL(0.1, 0.1), omega=True),
        {"broken", "unconstrained"},
        r"breaks “\(b, c\) is positively",
    ),
    "no margin": (
        mx.KMTRL(0.1, 0.1, [ORDER]),
        of(mx.KMTRL(0.1, 0.1, [ORDER.with_margin(0.0)]), omega=True),
        {"broken", "margin"},
        "Only the default margin of 0.02",
    ),
}


@pytest.fixture
def solves(monkeypatch):
    models, solve = [], nearby.solve_quietly
    monkeypatch.setattr(
        nearby, "solve_quietly", lambda m, *a, **k: models.append(m) or solve(m, *a, **k)
    )
    return models


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_gets_its_hint_and_no_other(mistake, solves):
    model, answer, causes, words = MISTAKES[mistake]
    report = mx.verify(model, LABELS if model.loss_term.binary else DATA, **answer())
    hints = "\n".join(report.hints)
    assert not report.ok
    assert {cause for cause, pattern in CAUSES.items() if re.search(pattern, hints)} == causes, (
        hints
    )
    assert re.search(words, hints), hints
    assert report.hints[-1].startswith("Term by term")
    assert report.hints[0] in str(report)
    assert len(solves) <= 3


def test_a_right_answer_gets_no_hint_and_costs_no_solve(solves):
    report = mx.verify(mx.L21(0.1), DATA, **of(mx.L21(0.1))())
    assert (report.ok, report.hints, solves) == (True, [], [])
    assert pytest.approx(of(mx.L21(0.1))()["W"], abs=1e-3) == report.solution.W


N, TIGHT = 40, {"tol": 1e-10, "max_iter": 100_000}
CONVERSIONS = [
    (linear_model.Ridge(3), mx.Ridge(2 * 3 / N)),
    (linear_model.Lasso(0.1, **TIGHT), mx.Lasso(0.2)),
    (linear_model.ElasticNet(0.1, l1_ratio=0.3, **TIGHT), mx.ElasticNet(0.06, 0.14)),
    (linear_model.MultiTaskLasso(0.1, **TIGHT), mx.L21(0.2)),
    (
        linear_model.MultiTaskElasticNet(0.1, l1_ratio=0.3, **TIGHT),
        mx.L21(0.06, penalties=[T.SquaredNorm(0.14)]),
    ),
    (linear_model.LogisticRegression(C=0.5, **TIGHT), mx.Ridge(1 / (0.5 * N), loss="logistic")),
    (svm.SVC(C=0.5, kernel="linear", tol=1e-9), mx.Ridge(1 / (0.5 * N), loss="hinge")),
    (linear_model.PoissonRegressor(alpha=0.1, **TIGHT), mx.Ridge(0.1, loss="poisson")),
    (
        linear_model.QuantileRegressor(quantile=0.8, alpha=0.02),
        mx.Lasso(0.02, loss=mx.Quantile(0.8)),
    ),
]


@pytest.mark.parametrize(("theirs", "ours"), CONVERSIONS, ids=lambda x: type(x).__name__)
def test_the_manuals_conversions_from_scikit_learn(theirs, ours):
    X, y = Xs[2], ys[2]
    if "MultiTask" in type(theirs).__name__:
        y = np.column_stack([y, y + X[:, 0]])
    y = y > np.median(y) if ours.loss_term.binary else np.abs(y) if ours.loss == "poisson" else y
    theirs.fit(X, y)
    answer = {"W": np.atleast_2d(theirs.coef_).T, "b": theirs.intercept_}
    assert mx.verify(ours, mx.TaskData.from_matrix(X, y), **answer).ok
