"""How well a solution predicts held-out data, for each task and overall."""

import numpy as np

from ..data import Array, Data, TaskData, TaskIndex, TaskStatistics
from ..data.moments import Mask, target_moments, task_totals
from ..errors import InputError, unknown
from ..fast.loss.design import make_design
from ..models import Model
from ..solving import Solution
from ..terms import HingeLoss, LogisticLoss

METRICS = ("rmse", "task_rmse", "nmse", "auc", "log_loss", "hinge", "blend")


def score(solution: Solution, data: Data, metric: str = "rmse") -> float:
    """One figure for all tasks. The data may hold any of the solution's tasks.

    Parameters
    ----------
    metric : str
        "rmse", "log_loss" and "hinge" are over all rows. "nmse" is the mean squared error over
        the variance of all targets. "task_rmse" and "auc" are means over the tasks, the latter
        over those with both classes. "blend" is the log loss plus 1 − AUC.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> solution = mx.solve(mx.Ridge(1e-9), mx.TaskData.from_arrays([[[0], [1]]], [[0, 1]]))
    >>> round(score(solution, mx.TaskData.from_arrays([[[2]]], [[5]])), 3)
    3.0
    """
    if metric == "blend":
        misranked = np.nan_to_num(1 - score(solution, data, "auc"))
        return score(solution, data, "log_loss") + float(misranked)
    by_task = task_scores(solution, data, "rmse" if metric == "nmse" else metric)
    if metric in ("auc", "task_rmse"):
        return float("nan") if np.isnan(by_task).all() else float(np.nanmean(by_task))
    if metric in ("log_loss", "hinge"):
        return float(np.average(by_task, weights=data.mass))
    error = float(np.average(by_task**2, weights=data.mass))
    if metric == "rmse":
        return error**0.5
    mean, scatter = target_moments(data)
    total = scatter.sum() + data.mass @ (mean - np.average(mean, weights=data.mass)) ** 2
    return float(error * data.mass.sum() / total) if total else float("nan")


def task_scores(solution: Solution, data: Data, metric: str = "rmse") -> Array:
    """The metric within each of the data's tasks, and NaN where it is undefined."""
    check_metric(metric)
    if metric in ("rmse", "task_rmse"):
        return np.sqrt(_squared_errors(solution, data) / data.mass)
    if metric == "blend":
        return task_scores(solution, data, "log_loss") + 1 - task_scores(solution, data, "auc")
    if metric == "nmse":
        scatter = target_moments(data)[1]
        return _squared_errors(solution, data) / np.where(scatter > 0, scatter, np.nan)
    if not isinstance(data, TaskData) or not np.isin(data.y, (-1, 0, 1)).all():
        raise InputError(f"The metric {metric!r} needs rows with labels 0 and 1, or -1 and 1.")
    scores, signs = predictions(solution, data), np.where(data.y > 0, 1.0, -1.0)
    if metric == "auc":
        spans = map(data.span, range(data.n_tasks))
        return np.array([_auc(scores[at], signs[at] > 0, data.weights[at]) for at in spans])
    loss = LogisticLoss() if metric == "log_loss" else HingeLoss()
    return task_totals(data, loss.value(scores, signs)) / data.mass


def check_metric(metric: str) -> None:
    if metric not in METRICS:
        raise unknown("metric", metric, METRICS)


def own_metric(model: Model, data: Data) -> str:
    """The model's loss on held-out rows.

    Among many labels the log loss sees little but the common ones, so there AUC is added.
    """
    if isinstance(model.loss_term, HingeLoss):
        return "hinge"
    if not model.loss_term.binary:
        return "rmse"
    return "blend" if isinstance(data, TaskData) and data.shared_design else "log_loss"


def as_cost(value: float, metric: str) -> float:
    """The figure as something to minimise."""
    return 1 - value if metric == "auc" else value


def predictions(solution: Solution, data: TaskData) -> Array:
    """The score of each observation."""
    W, b = _coefficients(solution, data)
    return make_design(data).scores(W) + b[data.task]


def _coefficients(solution: Solution, data: Data) -> tuple[Array, Array]:
    if data.n_features != len(solution.W):
        raise InputError(
            f"The data has {data.n_features} features, but the model has {len(solution.W)}."
        )
    at = TaskIndex(solution.names).positions(data.names)
    return solution.W[:, at], solution.b[at]


def _squared_errors(solution: Solution, data: Data) -> Array:
    if not isinstance(data, TaskStatistics):
        return task_totals(data, (predictions(solution, data) - data.y) ** 2)
    W, b = _coefficients(solution, data)
    fitted = (data.scatter @ W.T[:, :, None])[:, :, 0]
    within = data.y_scatter + np.vecdot(fitted - 2 * data.cross, W.T)
    return within.clip(0) + data.mass * (np.vecdot(data.x_mean, W.T) + b - data.y_mean) ** 2


def _auc(scores: Array, positive: Mask, weights: Array) -> float:
    # scikit-learn's roc_auc_score spends a millisecond a task on checking its input.
    _, level = np.unique(scores, return_inverse=True)
    hits, misses = np.bincount(level, weights * positive), np.bincount(level, weights * ~positive)
    pairs = hits.sum() * misses.sum()
    return float(hits @ (misses.cumsum() - misses / 2) / pairs) if pairs else float("nan")
