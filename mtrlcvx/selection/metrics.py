"""How well a solution predicts held-out data, for each task and overall."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import kl_div

from ..data import Array, Data, TaskData, TaskIndex
from ..data.arrays import Mask
from ..errors import InputError, unknown
from ..models import Model, Ridge
from ..solving import Solution
from ..terms import Loss

# Each row's error, from its prediction on the target's scale.
ERRORS: dict[str, Callable[[Array, Array, Any], Array]] = {
    "mae": lambda mean, y, _: np.abs(mean - y),
    "deviance": lambda mean, y, _: 2 * kl_div(y, mean),
    **dict.fromkeys(("huber", "pinball"), lambda mean, y, loss: loss.value(mean, y)),
}
MARGIN_LOSSES = {"log_loss": "logistic", "hinge": "hinge"}
METRICS = ("rmse", "task_rmse", "nmse", *ERRORS, "auc", *MARGIN_LOSSES, "blend")


def score(solution: Solution, data: Data, metric: str = "rmse", loss: Any = None) -> float:
    """One figure for all tasks. The data may hold any of the solution's tasks.

    Parameters
    ----------
    metric : str
        "rmse", "mae", "log_loss", "hinge", "deviance" (Poisson's), "huber" and "pinball" are over
        all rows. "nmse" is the mean squared error over the variance of all targets. "task_rmse"
        and "auc" are means over the tasks, the latter over those with both classes. "blend" is
        the log loss plus 1 − AUC.
    loss : str or Loss, optional
        The loss that was fitted. Its link puts errors on the target's scale, and it gives "huber"
        its threshold and "pinball" its quantile.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> solution = mx.solve(mx.Ridge(1e-9), mx.TaskData.from_arrays([[[0], [1]]], [[0, 1]]))
    >>> round(score(solution, mx.TaskData.from_arrays([[[2]]], [[5]])), 3)
    3.0
    """
    return Predicted.by(solution, data, loss or _implied(metric)).score(metric)


def task_scores(solution: Solution, data: Data, metric: str = "rmse", loss: Any = None) -> Array:
    """The metric within each of the data's tasks, and NaN where it is undefined."""
    return Predicted.by(solution, data, loss or _implied(metric)).task_scores(metric)


@dataclass(eq=False)
class Predicted:
    """Held-out data, and what was predicted for it.

    Attributes
    ----------
    loss : Loss
        It gives "huber" its threshold and "pinball" its quantile.
    scores, means : arrays or None
        One for each row, before and after the inverse link. Statistics have no rows.
    squared_errors : array of K
        On the target's scale.
    """

    data: Data
    loss: Loss
    scores: Array | None
    means: Array | None
    squared_errors: Array

    @classmethod
    def by(cls, solution: Solution, data: Data, loss: Any) -> Self:
        if isinstance(data, TaskData):
            return cls.of_rows(predictions(solution, data), data, as_loss(loss))
        return cls(
            data, as_loss(loss), None, None, data.squared_errors(*_coefficients(solution, data))
        )

    @classmethod
    def of_rows(cls, scores: Array, data: TaskData, loss: Loss, fitted: Loss | None = None) -> Self:
        """`fitted` is the loss that gave the scores, if they are judged by another."""
        means = (fitted or loss).inverse_link(scores)
        return cls(data, loss, scores, means, data.task_totals((means - data.y) ** 2))

    def score(self, metric: str) -> float:
        mass = self.data.mass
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

    def task_scores(self, metric: str) -> Array:
        check_metric(metric, self.loss)
        data, scores, means = self.data, self.scores, self.means
        if metric in ("rmse", "task_rmse"):
            return np.sqrt(self.squared_errors / data.mass)
        if metric == "nmse":
            scatter = data.target_moments()[1]
            return self.squared_errors / np.where(scatter > 0, scatter, np.nan)
        if metric == "blend":
            return self.task_scores("log_loss") + 1 - self.task_scores("auc")
        if scores is None or means is None or not isinstance(data, TaskData):
            raise InputError(f"The metric {metric!r} needs the rows, and not only statistics.")
        if metric in ERRORS:
            return data.task_totals(ERRORS[metric](means, data.y, self.loss)) / data.mass
        if not np.isin(data.y, (-1, 0, 1)).all():
            raise InputError(f"The metric {metric!r} needs rows with labels 0 and 1, or -1 and 1.")
        signs = np.where(data.y > 0, 1.0, -1.0)
        if metric == "auc":
            spans = map(data.span, range(data.n_tasks))
            return np.array([_auc(scores[at], signs[at] > 0, data.weights[at]) for at in spans])
        measure: Any = as_loss(MARGIN_LOSSES[metric])
        return data.task_totals(measure.value(scores, signs)) / data.mass


def _implied(metric: str) -> str:
    return "poisson" if metric == "deviance" else "squared"


def as_loss(loss: Any) -> Loss:
    return Ridge(loss=loss).loss_term


def check_metric(metric: str, loss: Loss) -> None:
    if metric not in METRICS:
        raise unknown("metric", metric, METRICS)
    if metric in ("huber", "pinball") and metric != loss.metric:
        raise InputError(
            f"The metric {metric!r} takes its parameter from the loss, but that is {loss}."
        )


def own_metric(model: Model, data: Data) -> str:
    """The model's loss on held-out rows.

    Among many labels the log loss sees little but the common ones, so there AUC is added.
    """
    metric = model.loss_term.metric
    return "blend" if metric == "log_loss" and getattr(data, "shared_design", False) else metric


def as_cost(value: float, metric: str) -> float:
    """The figure as something to minimise."""
    return 1 - value if metric == "auc" else value


def predictions(solution: Solution, data: TaskData) -> Array:
    """The score of each observation."""
    return data.scores(*_coefficients(solution, data))


def _coefficients(solution: Solution, data: Data) -> tuple[Array, Array]:
    if data.n_features != len(solution.W):
        raise InputError(
            f"The data has {data.n_features} features, but the model has {len(solution.W)}."
        )
    at = TaskIndex(solution.names).positions(data.names)
    return solution.W[:, at], solution.b[at]


def _auc(scores: Array, positive: Mask, weights: Array) -> float:
    # scikit-learn's roc_auc_score spends a millisecond a task on checking its input.
    _, level = np.unique(scores, return_inverse=True)
    hits, misses = np.bincount(level, weights * positive), np.bincount(level, weights * ~positive)
    pairs = hits.sum() * misses.sum()
    return float(hits @ (misses.cumsum() - misses / 2) / pairs) if pairs else float("nan")
