from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.special import huber
from sklearn import metrics

import mtrlcvx as mx


@pytest.fixture
def weighted(data):
    return replace(data, weights=np.random.default_rng(0).uniform(0.5, 2, data.n_rows))


def by_task(function, data, predicted):
    spans = map(data.span, range(data.n_tasks))
    return [function(data.y[at], predicted[at], sample_weight=data.weights[at]) for at in spans]


@pytest.mark.parametrize("container", [lambda data: data, mx.TaskStatistics.from_data])
def test_regression_metrics_match_scikit_learn(weighted, container):
    solution = mx.solve(mx.Ridge(1.0), weighted)
    predicted, held = solution.predict(weighted.X, weighted.task), container(weighted)
    each = by_task(metrics.root_mean_squared_error, weighted, predicted)
    explained = by_task(metrics.r2_score, weighted, predicted)
    assert mx.task_scores(solution, held) == pytest.approx(each)
    assert 1 - mx.task_scores(solution, held, "nmse") == pytest.approx(explained)
    assert mx.score(solution, held, "task_rmse") == pytest.approx(np.mean(each))
    pair, weights = (weighted.y, predicted), {"sample_weight": weighted.weights}
    assert mx.score(solution, held) == pytest.approx(
        metrics.root_mean_squared_error(*pair, **weights)
    )
    assert 1 - mx.score(solution, held, "nmse") == pytest.approx(metrics.r2_score(*pair, **weights))


def test_label_metrics_match_scikit_learn_with_tied_scores(weighted):
    data = replace(weighted, X=weighted.X.round(), y=np.arange(weighted.n_rows) % 2 * 1.0)
    solution = mx.solve(mx.Ridge(0.1, loss="logistic"), data)
    scores = solution.predict(data.X, data.task)
    aucs = by_task(metrics.roc_auc_score, data, scores)
    log_loss = metrics.log_loss(data.y, 1 / (1 + np.exp(-scores)), sample_weight=data.weights)
    assert mx.task_scores(solution, data, "auc") == pytest.approx(aucs)
    assert mx.score(solution, data, "log_loss") == pytest.approx(log_loss)
    assert mx.score(solution, data, "blend") == pytest.approx(log_loss + 1 - np.mean(aucs))
    hinge = metrics.hinge_loss(data.y, scores, sample_weight=data.weights)
    assert mx.score(solution, data, "hinge") == pytest.approx(hinge)
    one_class = replace(data, y=data.y * (data.task > 0))
    assert mx.score(solution, one_class, "auc") == pytest.approx(np.mean(aucs[1:]))


def test_tasks_are_matched_by_name(data):
    solution = mx.solve(mx.Ridge(1.0), data)
    (X4, y4, _), (X1, y1, _) = data.task_rows(4), data.task_rows(1)
    some = mx.TaskData.from_arrays([X4, X1], [y4, y1], names=[4, 1])
    assert mx.task_scores(solution, some) == pytest.approx(mx.task_scores(solution, data)[[4, 1]])


@pytest.mark.parametrize(
    ("metric", "message"), [("rsme", "mean 'rmse'"), ("auc", "labels 0 and 1")]
)
def test_an_unsuitable_metric_is_refused(data, metric, message):
    with pytest.raises(mx.InputError, match=message):
        mx.score(mx.solve(mx.Ridge(1.0), data), data, metric)


@pytest.mark.parametrize(
    ("loss", "metric", "expected"),
    [
        ("poisson", "deviance", metrics.mean_poisson_deviance),
        ("poisson", "rmse", metrics.root_mean_squared_error),
        ("poisson", "mae", metrics.mean_absolute_error),
        (mx.Quantile(0.9), "pinball", partial(metrics.mean_pinball_loss, alpha=0.9)),
        (
            mx.Huber(0.5),
            "huber",
            lambda y, p, sample_weight: 2 * np.average(huber(0.5, y - p), weights=sample_weight),
        ),
    ],
)
def test_the_other_losses_are_scored_on_the_targets_scale(weighted, loss, metric, expected):
    data = replace(weighted, y=np.abs(weighted.y).round())
    solution = mx.solve(mx.Ridge(0.1, loss=loss), data, tol=1e-3)
    scores = solution.predict(data.X, data.task)
    predicted = np.exp(scores) if loss == "poisson" else scores
    overall = expected(data.y, predicted, sample_weight=data.weights)
    assert mx.score(solution, data, metric, loss) == pytest.approx(overall)
    each = by_task(expected, data, predicted)
    assert mx.task_scores(solution, data, metric, loss) == pytest.approx(each)


@pytest.mark.parametrize("metric", ["huber", "pinball"])
def test_a_loss_is_recognised_by_its_type_and_not_by_its_attributes(data, metric):
    class Own(mx.Loss):
        q = threshold = 0.3

        def cvxpy(self, p, y, costs):
            return costs @ (p - y) ** 2

    Own.metric = metric
    with pytest.raises(mx.InputError, match="takes its parameter from the loss"):
        mx.score(mx.solve(mx.Ridge(1), data), data, metric, Own())
