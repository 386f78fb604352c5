from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression, LogisticRegression, MultiTaskLasso
from sklearn.metrics import log_loss, mean_absolute_error, r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputClassifier
from sklearn.svm import LinearSVC

import mtrlcvx as mx


def test_models_are_scored_on_the_same_splits_beside_both_ridges(data):
    fixed = mx.L21(0.1)
    result = mx.compare([None, fixed, mx.L21(0.1)], data, n_splits=2, seed=3)
    assert list(result.by_split) == ["default", "L21 1", "L21 2", "pooled ridge", "per-task ridge"]
    errors = []
    for seed in (3, 4):
        train, test = mx.split_tasks(data, 0.8, seed)
        errors.append((mx.solve(fixed, train).predict(test.X, test.task) - test.y).reshape(6, -1))
    squares = np.array(errors) ** 2
    for name in ("L21 1", "L21 2"):
        np.testing.assert_allclose(result.by_split[name], squares.mean(axis=(1, 2)) ** 0.5)
        np.testing.assert_allclose(
            result.per_task[name], (squares.mean(axis=2) ** 0.5).mean(axis=0)
        )
    assert str(result).splitlines()[-1].startswith("pooled ridge")


def test_pooled_ridge_is_one_regression_for_all_rows(make_tasks):
    data, _ = make_tasks(n_rows=100)
    train, test = mx.split_tasks(data, 0.8)
    coefficients = np.linalg.lstsq(np.insert(train.X, 0, 1, axis=1), train.y)[0]
    error = np.mean((np.insert(test.X, 0, 1, axis=1) @ coefficients - test.y) ** 2)
    found = mx.compare({}, data, metric="nmse", n_splits=1).overall.loc["pooled ridge", "nmse"]
    assert found == pytest.approx(error / test.y.var(), rel=0.02)


def test_classifiers_are_compared_by_auc_even_if_a_task_has_one_class(data):
    labels = replace(data, y=((data.X[:, 0] > 0) & (data.task > 0)).astype(float))
    result = mx.compare([None], labels, loss="logistic", n_splits=1, train_share=0.6, cv=2)
    assert result.per_task.isna().all(axis=1).tolist() == [True] + [False] * 5
    assert result.overall["auc"].is_monotonic_decreasing
    assert result.overall["auc"].min() > 0.8


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        (mx.L21(), {}, "list or a dict"),
        (["l21"], {}, "Expected a model"),
        ({"pooled ridge": None}, {}, "kept for a baseline"),
        ([], {"n_splits": 0}, "n_splits"),
    ],
)
def test_bad_arguments(data, models, options, message):
    with pytest.raises(mx.InputError, match=message):
        mx.compare(models, data, **options)


def test_the_latest_rows_are_one_split_in_the_order_of_time(data):
    time, model = -np.arange(data.n_rows), mx.Ridge(0.1)
    result = mx.compare([model], data, hold_out="latest", time=time.astype("M8[D]"), cv=2)
    late = np.arange(data.n_rows) % 20 < 4
    expected = mx.score(mx.solve(model, data.take(~late)), data.take(late))
    assert result.by_split["Ridge"].tolist() == [pytest.approx(expected)]


def test_a_new_task_is_predicted_as_the_average_one(data):
    model = mx.Ridge(0.1)
    result = mx.compare([model], data, hold_out="tasks", n_splits=6, train_share=5 / 6, cv=2)
    fit = mx.solve(model, data)
    for k in range(6):
        (X, y, _), others = data.task_rows(k), np.arange(6) != k
        errors = X @ fit.W[:, others].mean(axis=1) + fit.b[others].mean() - y
        assert result.per_task["Ridge"][k] == pytest.approx(np.mean(errors**2) ** 0.5, rel=1e-3)
    informed = mx.KMTRL(1, 1, [mx.Sign((0, 1))])
    with pytest.raises(mx.InputError, match="as task attributes"):
        mx.compare([informed], data, hold_out="tasks")


def test_several_classes_are_scored_as_the_classifier_predicts_them(data):
    data = replace(data, y=np.digitize(data.X[:, 0] + np.cos(data.origin), [-0.5, 0.5]) * 1.0)
    result = mx.compare([None], data, loss="logistic", n_splits=1)
    train, test = mx.split_tasks(data, 0.8)
    X, later = (np.column_stack([part.task, part.X]) for part in (train, test))
    chances = mx.MultiTaskClassifier(task_column=0).fit(X, train.y).predict_proba(later)
    assert result.by_split["default"][0] == pytest.approx(log_loss(test.y, chances), rel=1e-3)


def _shifted_tasks(labels=False):
    rng = np.random.default_rng(0)
    Xs = rng.normal(size=(3, 20, 2))
    ys = Xs.sum(axis=2) + rng.normal(size=(3, 20)) + np.arange(3)[:, None] - 1
    return mx.TaskData.from_arrays(Xs, 1.0 * (ys > 0) if labels else ys)


def test_differences_have_the_corrected_interval():
    result = mx.compare([], _shifted_tasks(), n_splits=3, train_share=0.75, cv=2)
    best, other = result.overall.index
    paired = result.by_split[other] - result.by_split[best]
    error = np.sqrt((1 / 3 + 5 / 15) * np.var(paired, ddof=1))
    wanted = [paired.mean(), *stats.t.interval(0.95, 2, paired.mean(), error)]
    assert result.differences.loc[other].tolist() == pytest.approx(wanted)
    assert "95% low" in repr(result)


def test_a_scikit_learn_estimator_gets_the_tasks_as_indicators():
    data = _shifted_tasks()
    own = mx.MultiTaskRegressor(mx.Ridge(0.1))
    models = {"ols": LinearRegression(), "estimator": own, "model": own.model}
    scores = mx.compare(models, data, n_splits=1, metric=r2_score, cv=2)
    train, test = mx.split_tasks(data, 0.8)
    known, new = (np.column_stack([x.X, np.eye(3)[x.task]]) for x in (train, test))
    wanted = r2_score(test.y, new @ np.linalg.lstsq(known, train.y)[0])
    assert scores.by_split["ols"][0] == pytest.approx(wanted)
    assert scores.by_split["estimator"][0] == pytest.approx(scores.by_split["model"][0])
    assert scores.overall["r2_score"].is_monotonic_decreasing


@pytest.mark.parametrize("hold_out", ["rows", "tasks"])
def test_classifiers_with_and_without_probabilities(hold_out):
    models = [LogisticRegression(), LinearSVC()]
    result = mx.compare(models, _shifted_tasks(True), n_splits=1, hold_out=hold_out, cv=2)
    assert result.overall["auc"][["LogisticRegression", "LinearSVC"]].min() > 0.7


def test_a_function_tunes_as_its_named_twin_does():
    def tuned(metric):
        return mx.tune(mx.Ridge(), _shifted_tasks(), metric=metric, cv=2)

    def gain(y, predicted, task):
        assert len(task) == len(y)
        return -np.abs(y - predicted).mean()

    named, own = tuned("mae"), tuned(mean_absolute_error)
    assert own.trials["mean_absolute_error"].tolist() == pytest.approx(named.trials["mae"].tolist())
    assert tuned(gain).trials["gain"].max() == pytest.approx(-named.trials["mae"].min(), rel=1e-3)
    assert tuned(gain).model.alpha == pytest.approx(named.model.alpha)
    with pytest.raises(mx.InputError, match="must give one number"):
        tuned(lambda y, predicted: y - predicted)


def test_an_estimator_of_a_target_matrix_gets_a_shared_design_as_it_is():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 3))
    Y = X @ rng.normal(size=(3, 4)) + rng.normal(size=(40, 4))
    search = GridSearchCV(MultiTaskLasso(tol=1e-10), {"alpha": [0.1]}, cv=2)
    twins = {"ours": mx.L21(0.2), "theirs": search}
    found = mx.compare(twins, mx.TaskData.from_matrix(X, Y), n_splits=1, cv=2).per_task
    np.testing.assert_allclose(found["theirs"], found["ours"], rtol=1e-3)

    each = MultiOutputClassifier(LogisticRegression(C=1 / (0.1 * 32), tol=1e-8))
    twins = {"ours": mx.Ridge(0.1, loss="logistic"), "theirs": each}
    labels = mx.TaskData.from_matrix(X, Y > 0)
    found = mx.compare(twins, labels, metric="log_loss", n_splits=1, cv=2).per_task
    np.testing.assert_allclose(found["theirs"], found["ours"], rtol=1e-3)

    Y[:20, 0] = np.nan
    with pytest.raises(mx.InputError, match="only a matrix of targets"):
        mx.compare([MultiTaskLasso()], mx.TaskData.from_matrix(X, Y), n_splits=1)


@pytest.mark.parametrize("loss", [None, "softmax"])
def test_a_classifier_gets_the_classes_of_a_one_hot_matrix(loss):
    classes = np.arange(60) % 3
    X = 2 * np.eye(3)[classes] + np.random.default_rng(0).normal(size=(60, 3))
    data = mx.TaskData.from_matrix(X, np.eye(3)[classes])
    twins = {
        "ours": mx.Ridge(0.1, loss="softmax"),
        "theirs": LogisticRegression(C=1 / (0.1 * 48), tol=1e-8),
    }
    found = mx.compare(twins, data, loss=loss, metric="log_loss", n_splits=1, cv=2).by_split.iloc[0]
    assert found["theirs"] == pytest.approx(found["ours"], rel=1e-3)
    # Pooling gives every class the chance 1/3, and is scored in the same way as the others.
    chance = np.log(3) if loss else np.log(3) - 2 / 3 * np.log(2)
    assert found["pooled ridge"] == pytest.approx(chance, rel=1e-2)
    assert mx.compare([LinearSVC()], data, n_splits=1, cv=2).by_split["LinearSVC"][0] > 0.8
