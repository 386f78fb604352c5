import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, log_loss

import mtrlcvx as mx


@pytest.fixture
def passed(table):
    """More hours help in one school, and harm in the others."""
    logits = (table["hours"] - 5) * np.where(table["school"] == "north", 1, -1)
    return np.random.default_rng(2).random(90) < expit(logits.to_numpy())


def fit(X, y, model=None, task_column="school", **options):
    return mx.MultiTaskClassifier(model, task_column, **options).fit(X, y)


def test_probabilities_match_scikit_learn_task_by_task(table, passed):
    table = table.drop(columns="income")
    classifier = fit(table, passed, mx.Ridge(0.1, loss="logistic"), tol=1e-10)
    for _, rows in table.groupby("school"):
        reference = LogisticRegression(C=1 / 3, tol=1e-10).fit(rows[["hours"]], passed[rows.index])
        expected = reference.predict_proba(rows[["hours"]])
        np.testing.assert_allclose(classifier.predict_proba(rows), expected, atol=1e-4)


@pytest.mark.parametrize("labels", [["fail", "pass"], [-1, 1], [1, 2], [False, True]])
def test_any_two_labels_come_back_as_given(table, passed, labels):
    y = pd.Series(np.array(labels)[passed.astype(int)])
    classifier = fit(table, y)
    assert classifier.classes_.tolist() == labels
    assert np.mean(classifier.predict(table) == y) > 0.8


@pytest.mark.parametrize("loss", ["squared", "hinge"])
def test_other_losses_get_calibrated_probabilities(table, passed, loss):
    classifier = fit(table, passed, mx.Ridge(0.1, loss=loss), standardize=True)
    scores, found = classifier.decision_function(table), classifier.predict_proba(table)
    best = min(log_loss(passed, expit(a * scores)) for a in np.linspace(0.5, 6, 12))
    assert log_loss(passed, found) < 1.02 * best


@pytest.mark.parametrize("n_positives", [0, 1, 2])
def test_a_task_with_hardly_any_positives(table, passed, n_positives):
    passed[:30] = np.arange(30) < n_positives
    assert fit(table, passed).predict_proba(table[:30])[:, 1].mean() < 0.2
    model = mx.Ridge(loss="logistic")
    if n_positives:
        assert fit(table, passed, model, cv=10).solution_.converged
    else:
        with pytest.raises(mx.InputError, match="'north' has only one class"):
            fit(table, passed, model)


def test_a_matrix_of_labels():
    X = np.random.default_rng(0).normal(size=(80, 4))
    Y = (X[:, :3] > [0, 0.5, -0.5]).astype(int)
    classifier = fit(X, Y, task_column=None)
    assert np.mean(classifier.predict(X) == Y) > 0.95
    assert get_scorer("roc_auc")(classifier, X, Y) > 0.99
    signed = fit(sparse.csr_array(X), 2 * Y - 1, task_column=None)
    np.testing.assert_allclose(signed.predict_proba(X), classifier.predict_proba(X))
    assert np.array_equal(signed.predict(X), 2 * classifier.predict(X) - 1)
    hidden = fit(X, np.where(np.arange(240).reshape(80, 3) % 5, Y, np.nan), task_column=None)
    assert np.mean(hidden.predict(X) == Y) > 0.93


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.ones(90), "only one class"),
        (np.resize(np.array(["a", "b", None]), 90), "NaN at row 2"),
        (np.linspace(0, 2, 90), "continuous"),
        (np.resize([1, 2], (90, 3)), "must hold 0 and 1"),
    ],
)
def test_bad_labels(table, y, message):
    with pytest.raises(mx.InputError, match=message):
        fit(table, y)
