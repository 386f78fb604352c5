import pickle

import numpy as np
import pytest
from sklearn.base import clone, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.kernel_approximation import Nystroem
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import mtrlcvx as mx
from mtrlcvx.estimators import EXPECTED_FAILED_CHECKS

FOLDS = mx.WithinTaskKFold("school", n_splits=3)


@pytest.mark.parametrize(
    "estimator",
    [
        mx.MultiTaskRegressor(),
        mx.MultiTaskClassifier(),
        mx.MultiTaskRegressor(mx.MTRL(0.01, 0.01)),
        mx.MultiTaskClassifier(mx.MTRL(0.01, 0.01, loss="logistic")),
    ],
)
def test_check_estimator(estimator):
    is_default = estimator.model is None and is_regressor(estimator)
    expected = EXPECTED_FAILED_CHECKS if is_default else None
    results = check_estimator(estimator, on_skip=None, expected_failed_checks=expected)
    assert sum(result["status"] == "passed" for result in results) > 50


def test_nystroem_features_give_non_linear_models(table):
    y = np.sin(table["hours"]) * np.where(table["school"] == "north", 1, -1)
    columns = make_column_transformer(
        (Nystroem(gamma=0.3, n_components=10, random_state=0), ["hours"]),
        ("passthrough", ["school"]),
        verbose_feature_names_out=False,
    ).set_output(transform="pandas")
    regressor = mx.MultiTaskRegressor(task_column="school")
    assert cross_val_score(make_pipeline(columns, regressor), table, y, cv=FOLDS).min() > 0.9
    assert cross_val_score(regressor, table, y, cv=FOLDS).max() < 0.3


def test_grid_search_reaches_the_models_penalties(table, marks):
    regressor = mx.MultiTaskRegressor(mx.MTRL(lambda2=0.001), "school")
    grid = {"model__lambda1": [1e3, 1e-3]}
    search = GridSearchCV(regressor, grid, cv=FOLDS, scoring="neg_root_mean_squared_error")
    assert search.fit(table, marks).best_estimator_.model_ == mx.MTRL(1e-3, 0.001)
    assert np.abs(search.predict(table) - marks).max() < 1.5
    assert regressor.model.lambda1 is None


def test_cross_val_predict(table, marks):
    found = cross_val_predict(mx.MultiTaskRegressor(task_column="school"), table, marks, cv=FOLDS)
    assert np.std(found - marks) < 0.4
    classifier, passed = mx.MultiTaskClassifier(task_column="school"), marks > marks.median()
    chances = cross_val_predict(classifier, table, passed, cv=FOLDS, method="predict_proba")
    assert np.mean((chances[:, 1] > 0.5) == passed) > 0.85


def test_clone_and_pickle_keep_knowledge_and_predictions(table, marks):
    knowledge = [mx.Order(("north", "=west"), ("north", "007"))]
    regressor = mx.MultiTaskRegressor(task_column="school", knowledge=knowledge).fit(table, marks)
    assert regressor.solution_.account[0].met
    for copy in (pickle.loads(pickle.dumps(regressor)), clone(regressor).fit(table, marks)):
        np.testing.assert_array_equal(copy.predict(table), regressor.predict(table))


def test_a_splitter_can_tune_the_penalties(table, marks):
    by_splitter, by_rows = (
        mx.MultiTaskRegressor(mx.Ridge(), "school", cv=cv).fit(table, marks).trials_
        for cv in (FOLDS, list(FOLDS.split(table, marks)))
    )
    assert by_splitter.equals(by_rows)


def test_the_splitter_divides_every_task_evenly(table):
    tests = [test for _, test in FOLDS.split(table)]
    assert sorted(np.concatenate(tests)) == list(range(90))
    assert all(set(table["school"][test].value_counts()) == {10} for test in tests)


def test_a_scaled_task_column_is_refused(table, marks):
    X = table.assign(school=np.repeat([0, 1, 2], 30))
    with pytest.raises(mx.InputError, match="scaler"):
        make_pipeline(StandardScaler(), mx.MultiTaskRegressor(task_column=1)).fit(X, marks)
    with pytest.raises(mx.InputError, match="set_output"):
        make_pipeline(StandardScaler(), mx.MultiTaskRegressor(task_column="school")).fit(X, marks)
