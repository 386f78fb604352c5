"""The softmax loss, against plain CVXPY, scikit-learn and glmnet."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import mtrlcvx as mx
from mtrlcvx.fast.loss import profile_loss, softmax
from mtrlcvx.models import Problem
from mtrlcvx.selection.folds import make_folds
from tests.problems.joint import plain_optimum, small_with_intercepts

from .oracle import AGREE, PAGE_ERROR

ROWS = np.arange(60)
X = np.column_stack([np.sin(ROWS * j * 0.7 + j) for j in range(1, 5)])
CLASSES = np.floor(1.5 + X[:, 0] + 0.8 * X[:, 1] + 0.9 * np.cos(ROWS * 2.3)).astype(int) % 3
DATA = mx.TaskData.from_matrix(X, np.eye(3)[CLASSES])
GLMNET = np.array(
    [
        [-0.0040766, -0.0489253, 0.0530019],
        [0.0000000, 0.0000000, 0.0000000],
        [0.0000000, 0.0000000, 0.0000000],
        [0.1902885, -0.1155834, -0.0747051],
        [0.0000000, 0.0000000, 0.0000000],
    ]
)
"""b and W by glmnet 5.0: family "multinomial", type.multinomial "grouped", lambda 0.05,
standardize FALSE."""

MODELS = {
    "ridge": mx.Ridge(0.01),
    "no penalty": mx.Ridge(0),
    "lasso, no b": mx.Lasso(0.02, fit_intercept=False),
    "l21, W ≥ 0": mx.L21(0.02, nonnegative=True, weighting="rows"),
    "trace norm": mx.TraceNorm(0.02),
    "shared": mx.MTRL(0.01, 0.01, shared=mx.Shared(0.1, 0.1)),
    "linear on Ω": mx.KMTRL(0.01, 0.01, [lambda omega: [omega[1, 2] >= 0.2]]),
    "semidefinite": mx.KMTRL(0.01, 0.01, [lambda omega: [omega >> 0.2 * np.eye(3)]]),
    "on b": mx.Ridge(0.01, penalties=[small_with_intercepts]),
}


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
@pytest.mark.filterwarnings("ignore::mtrlcvx.ConvergenceWarning")
def test_both_routes_reach_the_optimum_and_every_bound_is_valid(model):
    model = model.replace(loss="softmax")
    optimum, fast = plain_optimum(model, DATA), mx.solve(model, DATA, "fast")
    assert fast.converged
    assert fast.proved
    assert fast.objective == pytest.approx(optimum, rel=AGREE)
    early = mx.solve(model, DATA, "fast", max_iter=2)
    assert max(early.lower_bound, *fast.history[:, 2]) <= optimum * (1 + PAGE_ERROR)
    assert mx.verify(model, DATA).ok


def test_l21_agrees_with_glmnet():
    solution = mx.solve(mx.L21(0.05, loss="softmax"), DATA, tol=1e-12)
    assert np.vstack([solution.b, solution.W]) == pytest.approx(GLMNET, abs=1e-6)


@pytest.mark.parametrize("algorithm", ["apg", "splitting"])
@pytest.mark.parametrize("entries", [0, 1e7])
def test_each_algorithm_agrees_with_scikit_learn(algorithm, entries, monkeypatch):
    monkeypatch.setattr(softmax, "MAX_HESSIAN_ENTRIES", entries)
    weights = 1.0 + ROWS % 4
    data = mx.TaskData.from_matrix(sparse.csr_array(X), np.eye(3)[CLASSES], weights=weights)
    solution = mx.solve(mx.Ridge(0.1, loss="softmax"), data, tol=1e-13, algorithm=algorithm)
    peer = LogisticRegression(C=10 / weights.sum(), solver="newton-cg", tol=1e-12)
    peer.fit(X, CLASSES, weights)
    assert pytest.approx(peer.coef_, abs=1e-6) == solution.W.T
    assert solution.b == pytest.approx(peer.intercept_, abs=1e-6)
    held_out = log_loss(CLASSES, peer.predict_proba(X), sample_weight=weights)
    assert mx.score(solution, data, "log_loss", "softmax") == pytest.approx(held_out)


@pytest.mark.parametrize("seed", range(6))
def test_the_minorant_holds_and_the_hessian_is_the_gradients_derivative(seed):
    rng = np.random.default_rng(seed)
    options = [{}, {"fit_intercept": False}, {"shared": mx.Shared(1.0, 0.3)}][seed % 3]
    loss = profile_loss(Problem.bind(mx.Ridge(1.0, loss="softmax", **options), DATA))
    W, V = rng.normal(size=(2, 4, 3))
    at = loss.linearize(W * (300 if seed > 2 else 1))
    assert at.offset + np.sum(at.gradient * V) <= loss.linearize(V).value < np.inf
    change = (loss.linearize(W + 1e-5 * V).gradient - loss.linearize(W - 1e-5 * V).gradient) / 2e-5
    assert loss.curvature(W).solver(np.full((4, 1), 0.1))(change + 0.1 * V) == pytest.approx(
        V, abs=1e-3
    )


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_classifier_is_multinomial_and_is_saved(n_classes, tmp_path):
    y = np.array(["a", "b", "c"])[CLASSES % n_classes]
    fitted = mx.MultiTaskClassifier(mx.Ridge(0.1, loss="softmax"), tol=1e-12).fit(X, y)
    # Of two classes scikit-learn keeps the difference w, and ±w/2 has half its squared norm.
    peer = LogisticRegression(C=(2 if n_classes == 2 else 1) / 6, solver="newton-cg", tol=1e-12)
    peer.fit(X, y)
    mx.save_model(fitted, tmp_path / "m.mtrl")
    for each in fitted, mx.load_model(tmp_path / "m.mtrl"):
        assert each.predict_proba(X) == pytest.approx(peer.predict_proba(X), abs=1e-6)
        assert (each.predict(X) == peer.predict(X)).all()
        assert each.coef_.shape == (n_classes, 4)


def test_with_a_task_column_each_task_has_its_own_classes():
    table = pd.DataFrame(X, columns=list("abcd")).assign(shop=ROWS % 2)
    model = mx.Ridge(0.1, loss="softmax")
    both = mx.MultiTaskClassifier(model, "shop", tol=1e-12).fit(table, CLASSES)
    alone = mx.MultiTaskClassifier(model, tol=1e-12).fit(X[1::2], CLASSES[1::2])
    assert both.predict_proba(table)[1::2] == pytest.approx(alone.predict_proba(X[1::2]), abs=1e-6)


def test_folds_keep_each_row_whole_even_if_no_other_has_its_class():
    data = mx.TaskData.from_matrix(X, np.eye(4)[np.where(ROWS == 7, 3, CLASSES)])
    for train, test in make_folds(data, 3, seed=0):
        assert not set(train.origin) & set(test.origin)
        assert 7 in train.origin
    choice = mx.tune(mx.L21(loss="softmax"), data, grid={"alpha": [0.03, 1.0]}, cv=3)
    assert "log_loss" in choice.trials


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (mx.TaskData.from_matrix(X, 2 * np.eye(3)[CLASSES]), "only 0 and 1, and not 2"),
        (mx.TaskData.from_matrix(X, X > 0), "a single 1 in each row"),
        (mx.TaskData.from_matrix(X[:2], [[1, 0, np.nan], [0, 0, 1]]), "no NaN"),
        (mx.TaskData.from_rows(X, CLASSES > 0, ROWS % 2), "a column of Y for each class"),
        (mx.TaskData.from_matrix(X, np.eye(4)[CLASSES]), "No row has the class 3"),
    ],
)
def test_labels_that_are_not_one_hot_are_refused(data, message):
    with pytest.raises(mx.InputError, match=message):
        mx.solve(mx.Ridge(0.1, loss="softmax"), data)


def test_a_softmax_solution_is_scored_as_one_model_without_being_told(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 3))
    classes = (X + rng.normal(size=X.shape)).argmax(axis=1)
    data = mx.TaskData.from_matrix(X, np.eye(3)[classes])
    solution = mx.solve(mx.Ridge(0.1, loss="softmax"), data)
    odds = np.exp(X @ solution.W + solution.b)
    expected = -np.log(odds[np.arange(60), classes] / odds.sum(axis=1)).mean()
    mx.save_model(solution, tmp_path / "s.mtrl")
    for each in solution, mx.load_model(tmp_path / "s.mtrl"):
        assert mx.score(each, data, "log_loss") == pytest.approx(expected)
