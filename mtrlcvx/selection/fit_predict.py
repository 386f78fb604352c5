"""Tuning and fitting one model on training rows, and predicting held-out ones with it."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import logit

from ..data import Array, TaskData
from ..models import Model, Ridge, Shared
from .default import choose, is_default
from .metrics import Predicted, as_loss
from .one_vs_one import coupled, two_of

POOLED, PER_TASK = "pooled ridge", "per-task ridge"


@dataclass(eq=False)
class Classified(Predicted):
    """Among several classes, the event that is scored is each row's own class."""

    classes: Array
    chances: Array


@dataclass
class Entrant:
    """A model and the options of `choose`. With `pooled`, all rows are fitted as one task."""

    model: Model
    options: dict[str, Any]
    pooled: bool = False

    def predict(self, train: TaskData, test: TaskData, loss: Any) -> Predicted:
        """`loss` is the one that the predictions are to be judged by."""
        own = self.model.loss_term
        if not (own.binary and has_several_classes(train, test)):
            return Predicted.of_rows(self._scores(train, test), test, as_loss(loss), own)
        classes = np.unique(train.y[train.weights > 0])
        pairs = (two_of(train, a, b, self.model) for a, b in combinations(classes, 2))
        logits = (self._scores(rows, test) for rows in pairs)
        chances = np.exp(coupled(logits, test.n_rows, len(classes)))
        # A class that training never saw has no chance, for which it pays dearly but finitely.
        right = np.sum(chances, axis=1, where=test.y[:, None] == classes).clip(1e-15, 1 - 1e-15)
        events = replace(test, y=np.ones(test.n_rows))
        scored = Predicted.of_rows(logit(right), events, as_loss("logistic"))
        return Classified(**vars(scored), classes=classes, chances=chances)

    def _scores(self, train: TaskData, test: TaskData) -> Array:
        model, options = self.model, self.options
        if self.pooled:
            train = _as_one_task(train)
        if self.pooled or not is_default(model):
            options = options | {"task_attributes": None}
        is_baseline = model == Ridge(loss=model.loss, weighting="rows")
        if is_baseline and _has_unbounded_intercept(model, train):
            # This holds the intercept, and shares next to nothing.
            model = model.replace(shared=Shared(1e6, 1e-4))
            options = options | {"standardize": True}
        choice = choose(train, model, **options)
        fit = choice.solve(train)
        if self.pooled or (choice.posterior is None and fit.shared_w is None):
            # A task that this model cannot place is predicted as its average task is.
            new = list({*test.names} - {*train.names})
            W = np.hstack([fit.W, fit.W.mean(axis=1, keepdims=True).repeat(len(new), axis=1)])
            b = np.append(fit.b, [fit.b.mean()] * len(new))
            fit = replace(fit, W=W, b=b, names=(*fit.names, *new))
        return choice.scores(fit, test)


def has_several_classes(*parts: TaskData) -> bool:
    """Whether the labels are the numbers of three classes or more."""
    labels = np.unique(np.concatenate([part.y for part in parts]))
    return len(labels) > 2 and np.array_equal(labels, np.arange(len(labels)))


def _has_unbounded_intercept(model: Model, data: TaskData) -> bool:
    """As in a task with one class, or with no count above 0."""
    loss = model.loss_term
    y = loss.targets(data.y)
    directions = y if loss.binary else loss.recession(y)
    return bool(np.isclose(np.abs(data.task_totals(directions)), data.mass, rtol=1e-12).any())


def _as_one_task(data: TaskData) -> TaskData:
    pooled = replace(data, task=np.zeros(data.n_rows, dtype=np.intp), names=(POOLED,))
    if data.shared_design:
        return replace(pooled, X=data.X[data.origin], shared_design=False)
    return pooled
