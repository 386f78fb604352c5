"""Metrics of how well a solution predicts held-out data, for each task and overall.

A row's *score* is its linear predictor xᵀw + b. Its *mean* is the prediction on the target's scale,
which the loss's inverse link gives. All averages use the rows' weights.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from scipy.special import kl_div

from ..data import Array, Data, Indices, TaskData, TaskIndex
from ..data.arrays import Mask
from ..errors import InputError, unknown
from ..models import Model, Ridge
from ..solving import Solution
from ..solving.compact import CompactSolution
from ..terms import Huber, Loss, Quantile
from ..terms.protocols import EvaluableLoss
from ..terms.softmax import SoftmaxLoss, by_row
from .own_metric import MetricFunction, OwnMetric

# Metrics that average an error of each row, as functions of the mean, the target and the loss.
ROW_ERRORS: dict[str, Callable[[Array, Array, Loss], Array]] = {
    "mae": lambda mean, y, _: np.abs(mean - y),
    "deviance": lambda mean, y, _: 2 * kl_div(y, mean),
    **dict.fromkeys(("huber", "pinball"), lambda mean, y, loss: _values(loss, mean, y)),
}
# Metrics that take a parameter from the fitted loss, which must therefore be of this type.
PARAMETRIC_LOSSES = {"huber": Huber, "pinball": Quantile}
# Metrics that average a classification loss of the score and the label ±1.
MARGIN_LOSSES = {"log_loss": "logistic", "hinge": "hinge"}
METRICS = ("rmse", "task_rmse", "nmse", *ROW_ERRORS, "auc", *MARGIN_LOSSES, "blend")

Metric: TypeAlias = str | OwnMetric
"""A metric that has been checked. Its `str` is its name."""


def score(
    solution: Solution,
    data: Data,
    metric: str | MetricFunction = "rmse",
    loss: str | Loss | None = None,
) -> float:
    """Measure a solution's predictions by one figure for all tasks.

    Parameters
    ----------
    solution : Solution
        The fit to judge.
    data : TaskData or TaskStatistics
        Held-out data, of any of the solution's tasks. Statistics give only the squared errors.
    metric : str or callable
        "rmse", "mae", "log_loss", "hinge", "deviance" (Poisson's), "huber" and "pinball" are over
        all rows. "nmse" is the mean squared error divided by the variance of all targets.
        "task_rmse" and "auc" are means over the tasks, the latter over those with both classes.
        "blend" is the log loss plus 1 − AUC. A function gets the targets and the predicted means
        of all rows, as those of `sklearn.metrics` do, and `task` and `sample_weight` if it has
        arguments of those names.
    loss : str or Loss, optional
        The loss that was fitted. Its link puts errors on the target's scale, and it gives "huber"
        its threshold and "pinball" its quantile.

    Returns
    -------
    float
        Lower is better, except for "auc" and perhaps a function.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> solution = mx.solve(mx.Ridge(1e-9), mx.TaskData.from_arrays([[[0], [1]]], [[0, 1]]))
    >>> round(score(solution, mx.TaskData.from_arrays([[[2]]], [[5]])), 3)
    3.0
    """
    predicted = Predicted.by(solution, data, loss or _default_loss(metric, solution))
    return predicted.score(as_metric(metric, predicted.loss, data))


def task_scores(
    solution: Solution,
    data: Data,
    metric: str | MetricFunction = "rmse",
    loss: str | Loss | None = None,
) -> Array:
    """Measure a solution's predictions within each task.

    Parameters
    ----------
    solution, data, metric, loss
        As for `score`.

    Returns
    -------
    array
        The metric for each of the data's tasks, and NaN where it is undefined.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> X = [[[0], [1]], [[0], [1]]]
    >>> solution = mx.solve(mx.Ridge(1e-9), mx.TaskData.from_arrays(X, [[0, 1], [0, 2]]))
    >>> task_scores(solution, mx.TaskData.from_arrays(X, [[0, 1], [3, 5]])).round(3)
    array([0., 3.])
    """
    predicted = Predicted.by(solution, data, loss or _default_loss(metric, solution))
    return predicted.task_scores(as_metric(metric, predicted.loss, data))


@dataclass(eq=False)
class Predicted:
    """Held-out data with its predictions, from which any metric can be computed.

    Attributes
    ----------
    loss : Loss
        It gives "huber" its threshold and "pinball" its quantile.
    scores, means : arrays or None
        One for each row, before and after the inverse link. Statistics have no rows, so None.
    squared_errors : array of K
        Each task's weighted sum of (mean − y)².
    """

    data: Data
    loss: Loss
    scores: Array | None
    means: Array | None
    squared_errors: Array

    @classmethod
    def by(cls, solution: Solution, data: Data, loss: str | Loss) -> Self:
        """Predict the data by a solution that was fitted with this loss."""
        if isinstance(data, TaskData):
            return cls.of_rows(predictions(solution, data), data, as_loss(loss))
        return cls(
            data, as_loss(loss), None, None, data.squared_errors(*_coefficients(solution, data))
        )

    @classmethod
    def of_rows(cls, scores: Array, data: TaskData, loss: Loss, fitted: Loss | None = None) -> Self:
        """Wrap scores that are already computed.

        `fitted` is the loss whose link turns them into means, if that is not `loss`.
        """
        means = (fitted := fitted or loss).inverse_link(scores)
        if isinstance(fitted, SoftmaxLoss):  # A class is scored by its log odds against the rest.
            logs = fitted.log_probabilities(scores, data.origin).clip(max=-1e-300)
            scores, means = logs - np.log(-np.expm1(logs)), np.exp(logs)
        return cls(data, loss, scores, means, data.task_totals((means - data.y) ** 2))

    def score(self, metric: Metric) -> float:
        """The metric over all tasks, as the function `score` defines it."""
        mass = self.data.mass
        if isinstance(metric, OwnMetric):
            return metric.overall(self.data, self.means)
        if metric == "blend":
            return self.score("log_loss") + float(np.nan_to_num(1 - self.score("auc")))
        if metric == "rmse":
            return float(np.sqrt(self.squared_errors.sum() / mass.sum()))
        if metric == "nmse":
            mean, scatter = self.data.target_moments()
            total = scatter.sum() + mass @ (mean - np.average(mean, weights=mass)) ** 2
            return float(self.squared_errors.sum() / total) if total else float("nan")
        by_task = self.task_scores(metric)
        if metric in ("auc", "task_rmse"):
            return float("nan") if np.isnan(by_task).all() else float(np.nanmean(by_task))
        return float(np.average(by_task, weights=mass))

    def task_scores(self, metric: Metric) -> Array:
        """The metric within each task."""
        data, scores, means = self.data, self.scores, self.means
        if isinstance(metric, OwnMetric):
            return metric.by_task(data, means)
        check_metric(metric, self.loss)
        if metric in ("rmse", "task_rmse"):
            return np.sqrt(self.squared_errors / data.mass)
        if metric == "nmse":
            scatter = data.target_moments()[1]
            return self.squared_errors / np.where(scatter > 0, scatter, np.nan)
        if metric == "blend":
            return self.task_scores("log_loss") + 1 - self.task_scores("auc")
        if scores is None or means is None or not isinstance(data, TaskData):
            raise InputError(f"The metric {metric!r} needs the rows, and not only statistics.")
        if metric in ROW_ERRORS:
            return data.task_totals(ROW_ERRORS[metric](means, data.y, self.loss)) / data.mass
        if not np.isin(data.y, (-1, 0, 1)).all():
            raise InputError(f"The metric {metric!r} needs rows with labels 0 and 1, or -1 and 1.")
        signs = np.where(data.y > 0, 1.0, -1.0)
        if metric == "auc":
            spans = map(data.span, range(data.n_tasks))
            return np.array([_auc(scores[at], signs[at] > 0, data.weights[at]) for at in spans])
        values = _values(as_loss(MARGIN_LOSSES[metric]), scores, signs)
        if metric == "log_loss" and isinstance(self.loss, SoftmaxLoss):
            # Only a row's own class counts, and for all of them, so that the mean is over rows.
            values = values * (signs > 0) * by_row(data.origin).shape[1]
        return data.task_totals(values) / data.mass


def _values(loss: Loss, p: Array, y: Array) -> Array:
    assert isinstance(loss, EvaluableLoss)  # Only built-in losses serve as metrics.
    return loss.value(p, y)


def _default_loss(metric: str | MetricFunction, solution: Solution) -> str:
    """The loss to assume if none is given. The Poisson deviance needs the log link."""
    if solution.is_softmax:
        return "softmax"
    return "poisson" if metric == "deviance" else "squared"


def as_loss(loss: str | Loss) -> Loss:
    """The `Loss` that a name stands for."""
    return Ridge(loss=loss).loss_term


def as_metric(metric: str | MetricFunction, loss: Loss, data: Data) -> Metric:
    """A name once it is checked, or a function once it has been tried on the data."""
    if callable(metric):
        return OwnMetric.tried_on(metric, data, loss)
    check_metric(metric, loss)
    return metric


def check_metric(metric: str, loss: Loss) -> None:
    """Refuse a metric that is unknown, or that needs a parameter which this loss lacks."""
    if metric not in METRICS:
        raise unknown("metric", metric, METRICS)
    if metric in PARAMETRIC_LOSSES and not isinstance(loss, PARAMETRIC_LOSSES[metric]):
        raise InputError(
            f"The metric {metric!r} takes its parameter from the loss, but that is {loss}."
        )


def default_metric(model: Model, data: Data) -> str:
    """The metric to tune by if none is given: the one that matches the model's loss.

    For a matrix of labels the log loss is dominated by the common labels, so 1 − AUC is added.
    """
    metric = model.loss_term.metric
    is_label_matrix = metric == "log_loss" and isinstance(data, TaskData) and data.shared_design
    return "blend" if is_label_matrix and not isinstance(model.loss_term, SoftmaxLoss) else metric


def higher_is_better(metric: Metric) -> bool:
    return metric.higher_is_better if isinstance(metric, OwnMetric) else metric == "auc"


def as_cost(value: float, metric: Metric) -> float:
    """A metric's value as something to minimise."""
    if metric == "auc":
        return 1 - value
    return -value if higher_is_better(metric) else value


def predictions(solution: Solution, data: TaskData) -> Array:
    """The linear predictor xᵀw + b of each observation."""
    if isinstance(solution, CompactSolution) and not data.shared_design:
        return solution.scores_at(data.X, _positions(solution, data)[data.task])
    return data.scores(*_coefficients(solution, data))


def _coefficients(solution: Solution, data: Data) -> tuple[Array, Array]:
    """W and b for the data's tasks."""
    at = _positions(solution, data)
    return solution.W[:, at], solution.b[at]


def _positions(solution: Solution, data: Data) -> Indices:
    """Of the data's tasks among the solution's, which are matched by name."""
    if data.n_features != (size := len(solution.feature_names)):
        raise InputError(f"The data has {data.n_features} features, but the model has {size}.")
    return TaskIndex(solution.names).positions(data.names)


def _auc(scores: Array, positive: Mask, weights: Array) -> float:
    """The area under the ROC curve, as the weighted Mann–Whitney statistic.

    It is the chance that a positive row scores above a negative one, with a tie counted as half.
    """
    # scikit-learn's roc_auc_score spends a millisecond a task on checking its input.
    _, level = np.unique(scores, return_inverse=True)
    positives, negatives = (
        np.bincount(level, weights * positive),
        np.bincount(level, weights * ~positive),
    )
    pairs = positives.sum() * negatives.sum()
    return (
        float(positives @ (negatives.cumsum() - negatives / 2) / pairs) if pairs else float("nan")
    )
