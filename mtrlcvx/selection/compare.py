"""Comparing models on the same splits, beside pooled and per-task ridge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ..data import Array, ArrayLike, TaskData, TaskIndex
from ..errors import InputError, check_whole, listing
from ..models import AnyModel, DefaultModel, MixedModel, Ridge, default_model
from ..models.mixed import with_default_loss
from ..solving.task_order import require_no_term_by_position
from ..terms import Loss, SoftmaxLoss
from .baseline import Baseline, Estimator
from .fit_predict import PER_TASK, POOLED, ComparedModel, has_several_classes
from .folds import Split, splits_for
from .metrics import Metric, as_loss, as_metric, higher_is_better
from .own_metric import MetricFunction
from .progress import Progress, reporting
from .tune import whole_data
from .workers import workers

if TYPE_CHECKING:
    import pandas as pd

Entrant: TypeAlias = AnyModel | Estimator
Models: TypeAlias = Mapping[str, Entrant | None] | Sequence[Entrant | None]

LEVEL = 0.95
"""The confidence level of the intervals."""


@dataclass(eq=False)
class Comparison:
    """Test scores, as DataFrames.

    Attributes
    ----------
    metric : str
    by_split : DataFrame
        A row for each split, and a column for each model.
    per_task : DataFrame
        A row for each task: its mean over the splits, or NaN where the metric is undefined.
    test_ratio : float
        The number of test rows for each training row.
    higher_is_better : bool
    """

    metric: str
    by_split: "pd.DataFrame"
    per_task: "pd.DataFrame"
    test_ratio: float
    higher_is_better: bool

    @property
    def overall(self) -> "pd.DataFrame":
        """Each model's mean and standard deviation over the splits, the best model first."""
        table = self.by_split.agg(["mean", "std"]).T.set_axis([self.metric, "sd"], axis=1)
        return table.sort_values(self.metric, ascending=not self.higher_is_better, kind="stable")

    @property
    def differences(self) -> "pd.DataFrame":
        """Each model's mean paired "difference" from the best, with a 95% interval "low" to "high".

        Splits share training rows, so their J differences are correlated, and s²/J understates the
        variance of their mean. The t interval here takes (1/J + test rows/training rows) s² instead
        (Nadeau and Bengio, 2003). It does not allow for the best having been picked among several.
        """
        import pandas as pd
        from scipy.special import stdtrit

        order, n_splits = self.overall.index, len(self.by_split)
        paired = self.by_split[order].sub(self.by_split[order[0]], axis="index")
        error = np.sqrt(1 / n_splits + self.test_ratio) * paired.std()
        mean, half = paired.mean(), stdtrit(n_splits - 1, (1 + LEVEL) / 2) * error
        return pd.DataFrame({"difference": mean, "low": mean - half, "high": mean + half})

    def __repr__(self) -> str:
        names = {"difference": "from the best", "low": "95% low", "high": "95% high"}
        table = self.overall.join(self.differences.rename(columns=names))
        return table.dropna(axis="columns", how="all").to_string(float_format="{:.5g}".format)


def compare(
    models: Models,
    data: TaskData,
    *,
    loss: str | Loss | None = None,
    metric: str | MetricFunction | None = None,
    hold_out: str = "rows",
    time: ArrayLike | None = None,
    n_splits: int = 5,
    train_share: float = 0.8,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: Progress = False,
    **choosing: Any,
) -> Comparison:
    """Tune and fit each model on a share of the data, and score it on the rest.

    Parameters
    ----------
    models : dict or list
        None stands for the default model. Pooled and per-task ridge are always added. Any
        scikit-learn estimator is fitted once to all tasks, with an indicator column for each. On a
        shared design, one that takes only a matrix of targets gets Y, and a classifier gets the
        classes of a one-hot Y.
    data : TaskData
    loss : str or Loss, optional
        For the default model and the two ridges. By default it is "logistic" if one of the
        models classifies, and otherwise the first model's.
    metric : str or callable, optional
        As for `score`. By default "auc" for two classes, "log_loss" for more, "mae" for Huber's
        loss, and otherwise the loss's own. A function may be better high or low.
    hold_out : {"rows", "latest", "tasks"}
        Random rows of each task, each task's latest rows, or whole tasks. There is only one
        "latest" split. A model with no shared component predicts a new task as its average one.
    time : array, optional
        For "latest": a number or a date for each row, as the rows were given. By default they are
        taken to have been in the order of time.
    n_splits : int
    train_share : float
        The share of the rows, or of the tasks, to train on.
    seed, n_jobs, progress
        As for `tune`.
    **choosing
        Passed to `choose`.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> X = np.random.default_rng(0).normal(size=(40, 2))
    >>> compare([], mx.TaskData.from_matrix(X, X), n_splits=1).overall.index[0]
    'per-task ridge'
    """
    import pandas as pd

    if not isinstance(data, TaskData):
        raise InputError(f"compare needs the rows, as TaskData, not a {type(data).__name__}.")
    check_whole(n_splits, "n_splits")
    named, loss = _models(models, data, loss)
    measure = _metric(metric, loss, data)
    for name, model in named.items() if hold_out == "tasks" else ():
        if isinstance(model, Estimator):
            continue
        parameters = model.get_params()
        # A mixed model's Ω is labelled, and may name the tasks that are held out.
        has_matrix = not isinstance(model, MixedModel) and {"omega", "graph"} & parameters.keys()
        if parameters.get("constraints") or has_matrix:
            raise InputError(
                f"The model {name!r} has knowledge of the tasks, so whole ones cannot be held out. "
                "Give that knowledge as task attributes, which a new task brings along."
            )
        require_no_term_by_position(model, data, "Whole tasks are to be held out")
    splits = splits_for(data, hold_out, time, train_share, n_splits, seed)
    runs = [(name, split) for split in range(len(splits)) for name in named]

    def entrant(name: str, split: int) -> ComparedModel | Baseline:
        if isinstance(model := named[name], Estimator):
            return Baseline(model)
        return ComparedModel(model, {"seed": seed + split, "n_jobs": 1} | choosing, name == POOLED)

    jobs = (
        partial(_run, name, entrant(name, split), data, splits[split], loss, measure)
        for name, split in runs
    )
    results = []
    with workers(n_jobs) as run, reporting(progress) as report:
        for result in run(jobs):
            results.append(result)
            report("comparing, fit", len(results), len(runs))
    index = pd.MultiIndex.from_tuples(runs, names=["model", "split"])
    totals, each_task, ratios = zip(*results, strict=True)
    overall = pd.Series(totals, index).unstack("model", sort=False)
    tasks = pd.Index(data.names, name="task", tupleize_cols=False)
    by_task = pd.DataFrame(each_task, index, tasks).groupby("model", sort=False).mean().T
    return Comparison(
        str(measure), overall, by_task, float(np.mean(ratios)), higher_is_better(measure)
    )


def _models(
    models: Models, data: TaskData, loss: str | Loss | None
) -> tuple[dict[str, Entrant], str | Loss]:
    """All models by name, and the loss that they are judged by."""
    if not isinstance(models, Mapping | list | tuple):
        raise InputError(f"models must be a list or a dict of models, not {models!r}.")
    named = dict(models) if isinstance(models, Mapping) else _named(models)
    if taken := {POOLED, PER_TASK} & set(named):
        raise InputError(f"The name {listing(sorted(taken))} is kept for a baseline.")
    for model in named.values():
        if isinstance(model, type):
            raise InputError(f"Pass a model such as {model.__name__}(), and not its class.")
    given = [model for model in named.values() if not isinstance(model, Estimator | None)]
    for model in given:
        whole_data(model, data)
    if loss is None:
        stated = [model for model in given if model.loss != "auto"]
        classifies = any(model.loss_term.binary for model in stated) or any(
            Baseline(model).classifies for model in named.values() if isinstance(model, Estimator)
        )
        loss = "logistic" if classifies else stated[0].loss if stated else "squared"
    ridge = Ridge(loss=loss, weighting="rows")
    entrants = {
        name: model
        if isinstance(model, Estimator)
        else with_default_loss(model or default_model(loss), loss)
        for name, model in named.items()
    }
    # Pooling the classes of a one-hot Y leaves one task, and a softmax needs two.
    pools_classes = data.shared_design and isinstance(ridge.loss_term, SoftmaxLoss)
    pooled = ridge.replace(loss="logistic") if pools_classes else ridge
    return entrants | {POOLED: pooled, PER_TASK: ridge}, loss


def _named(models: Sequence[Entrant | None]) -> dict[str, Entrant | None]:
    """Name each model by its class, with a number if the class comes more than once."""
    kinds = [
        "default" if isinstance(model, DefaultModel | None) else type(model).__name__
        for model in models
    ]
    return {
        kind if kinds.count(kind) == 1 else f"{kind} {kinds[: at + 1].count(kind)}": models[at]
        for at, kind in enumerate(kinds)
    }


def _metric(given: str | MetricFunction | None, loss: str | Loss, data: TaskData) -> Metric:
    """The metric that was asked for, once checked, or the one that suits the loss."""
    if (term := as_loss(loss)).binary and has_several_classes(data):
        if given not in (None, "log_loss"):
            raise InputError(f"Several classes are compared by 'log_loss', not by {given!r}.")
        return "log_loss"
    # Each model has a threshold of its own, so Huber's loss is no common measure.
    metric = given or ("auc" if term.binary else term.metric.replace("huber", "mae"))
    return as_metric(metric, term, data)


def _run(
    name: str,
    entrant: ComparedModel | Baseline,
    data: TaskData,
    split: Split,
    loss: str | Loss,
    metric: Metric,
) -> tuple[float, Array, float]:
    """One model's score on one split: over all rows, and in each task. Last is the test ratio."""
    train, test = split(data)
    try:
        predicted = entrant.predict(train, test, loss)
    except InputError as error:
        error.args = (f"{name}: {error}",)
        raise
    by_task = np.full(data.n_tasks, np.nan)
    by_task[TaskIndex(data.names).positions(test.names)] = predicted.task_scores(metric)
    return predicted.score(metric), by_task, test.n_rows / train.n_rows
