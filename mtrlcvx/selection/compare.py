"""Comparing models on the same splits, beside pooled and per-task ridge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..data import Array, TaskData, TaskIndex
from ..errors import InputError, check_whole, listing
from ..models import Model, Ridge, Shared
from ..solving import Solution
from .default import choose, default_model
from .folds import split_tasks
from .metrics import check_metric, score, task_scores
from .tune import all_rows
from .workers import Progress, reporting, workers

POOLED, PER_TASK = "pooled ridge", "per-task ridge"


@dataclass(eq=False)
class Comparison:
    """Test scores, as DataFrames.

    Attributes
    ----------
    by_split : DataFrame
        A row for each split, and a column for each model.
    per_task : DataFrame
        A row for each task: its mean over the splits, or NaN where the metric is undefined.
    """

    metric: str
    by_split: Any
    per_task: Any

    @property
    def overall(self) -> Any:
        """Each model's mean and standard deviation over the splits, the best model first."""
        table = self.by_split.agg(["mean", "std"]).T.set_axis([self.metric, "sd"], axis=1)
        return table.sort_values(self.metric, ascending=self.metric != "auc", kind="stable")

    def __repr__(self) -> str:
        return self.overall.to_string(float_format="{:.5g}".format)


def compare(
    models: Mapping[str, Model | None] | Sequence[Model | None],
    data: TaskData,
    *,
    loss: Any = None,
    metric: str | None = None,
    n_splits: int = 5,
    train_share: float = 0.8,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: Progress = False,
    **choosing: Any,
) -> Comparison:
    """Tune and fit each model on a share of every task's rows, and score it on the rest.

    Parameters
    ----------
    models : dict or list
        None stands for the default model. Pooled and per-task ridge are always added.
    loss : str, optional
        For the default model and the two ridges. By default it is "logistic" if one of the
        models classifies, and otherwise "squared".
    metric : str, optional
        As for `score`. By default "auc" when classifying, and otherwise "rmse".
    **choosing
        Passed to `choose`.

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
    entrants = _entrants(models, data, loss)
    metric = metric or ("auc" if entrants[POOLED].loss_term.binary else "rmse")
    check_metric(metric, entrants[POOLED].loss_term)
    runs = [(name, split) for split in range(n_splits) for name in entrants]
    jobs = (
        partial(_run, name, entrants[name], data, train_share, seed + split, metric, choosing)
        for name, split in runs
    )
    results = []
    with workers(n_jobs) as run, reporting(progress) as report:
        for result in run(jobs):
            results.append(result)
            report("comparing, fit", len(results), len(runs))
    index = pd.MultiIndex.from_tuples(runs, names=["model", "split"])
    overall = pd.Series([total for total, _ in results], index).unstack("model", sort=False)
    tasks = pd.Index(data.names, name="task", tupleize_cols=False)
    by_task = pd.DataFrame([each for _, each in results], index, tasks)
    return Comparison(metric, overall, by_task.groupby("model", sort=False).mean().T)


def _entrants(models: Any, data: TaskData, loss: Any) -> dict[str, Model]:
    if not isinstance(models, Mapping | list | tuple):
        raise InputError(f"models must be a list or a dict of models, not {models!r}.")
    named = dict(models) if isinstance(models, Mapping) else _named(models)
    if taken := {POOLED, PER_TASK} & set(named):
        raise InputError(f"The name {listing(sorted(taken))} is kept for a baseline.")
    given = [model for model in named.values() if model is not None]
    for model in given:
        all_rows(model, data)
    loss = loss or ("logistic" if any(model.loss_term.binary for model in given) else "squared")
    ridge = Ridge(loss=loss, weighting="rows")
    entrants = {name: model or default_model(loss) for name, model in named.items()}
    return entrants | {POOLED: ridge, PER_TASK: ridge}


def _named(models: Sequence[Model | None]) -> dict[str, Model | None]:
    kinds = ["default" if model is None else type(model).__name__ for model in models]
    return {
        kind if kinds.count(kind) == 1 else f"{kind} {kinds[: at + 1].count(kind)}": models[at]
        for at, kind in enumerate(kinds)
    }


def _run(
    name: str,
    model: Model,
    data: TaskData,
    train_share: float,
    seed: int,
    metric: str,
    choosing: dict[str, Any],
) -> tuple[float, Array]:
    train, test = split_tasks(data, train_share, seed)
    options: dict[str, Any] = {"seed": seed, "n_jobs": 1} | choosing
    if name == POOLED:
        solution = _pooled(model, train, options)
    else:
        if name == PER_TASK and model.loss_term.binary and _has_one_class_task(train):
            # A free intercept would run off to infinity. This holds it, and shares next to nothing.
            model = model.replace(shared=Shared(1e6, 1e-4))
            options["standardize"] = True
        solution = choose(train, model, **options).solve(train)
    by_task = np.full(data.n_tasks, np.nan)
    by_task[TaskIndex(data.names).positions(test.names)] = task_scores(solution, test, metric)
    return score(solution, test, metric), by_task


def _has_one_class_task(data: TaskData) -> bool:
    positives = data.task_totals(data.y > 0)
    return bool(((positives == 0) | (positives >= data.mass)).any())


def _pooled(model: Model, data: TaskData, options: dict[str, Any]) -> Solution:
    """Fit all rows as one task, and give every task that answer."""
    pooled = replace(data, task=np.zeros(data.n_rows, dtype=np.intp), names=(POOLED,))
    if data.shared_design:
        pooled = replace(pooled, X=data.X[data.origin], shared_design=False)
    solution = choose(pooled, model, **options).solve(pooled)
    W, b = solution.W.repeat(data.n_tasks, axis=1), solution.b.repeat(data.n_tasks)
    return replace(solution, W=W, b=b, names=data.names)
