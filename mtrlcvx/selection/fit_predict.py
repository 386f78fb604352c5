"""Tuning and fitting one model on training rows, and predicting held-out rows with it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import logit

from ..data import Array, TaskData
from ..fits import Fit, LinearFit, OneVsOneFit, SoftmaxFit
from ..models import AnyModel, MixedModel, Ridge, Shared
from ..terms import Loss, SoftmaxLoss
from .choosing import fit_model
from .metrics import Predicted, as_loss

POOLED, PER_TASK = "pooled ridge", "per-task ridge"
LEAST_PROBABILITY = 1e-15
"""Of a row's own class, so that a class which training never saw has a finite log loss."""


@dataclass(eq=False)
class Classified(Predicted):
    """Predictions among several classes, scored as the event that each row has its own class.

    `chances` has a row of probabilities for each observation, with a column for each of `classes`.
    """

    classes: Array
    chances: Array

    @classmethod
    def of_chances(cls, chances: Array, classes: Array, test: TaskData) -> Self:
        of_own_class = np.sum(chances, axis=1, where=test.y[:, None] == classes)
        events = replace(test, y=np.ones(test.n_rows))
        scored = Predicted.of_rows(log_odds(of_own_class), events, as_loss("logistic"))
        return cls(**vars(scored), classes=classes, chances=chances)


@dataclass
class ComparedModel:
    """A model to be compared, with options of `choose`. With `pooled`, all rows are one task."""

    model: AnyModel
    options: dict[str, Any]
    pooled: bool = False

    def predict(self, train: TaskData, test: TaskData, loss: str | Loss) -> Predicted:
        """Fit to `train` and predict `test`, which is to be judged by `loss`."""
        own_loss = self.model.loss_term
        if self.pooled:
            train = _as_one_task(train)
        is_softmax = isinstance(own_loss, SoftmaxLoss)
        if not (own_loss.binary and has_several_classes(train, test)):
            if is_softmax and not train.shared_design:  # Of two classes, its score is the log odds.
                scores = self._scores(SoftmaxFit.train(train, (0, 1), self._fit), test)
                return Predicted.of_rows(scores, test, as_loss("logistic"))
            scores = self._scores(self._fit(train), test)
            return Predicted.of_rows(scores, test, as_loss(loss), own_loss)
        classes = np.unique(train.y[train.weights > 0])
        numbered = replace(train, y=np.searchsorted(classes, train.y).astype(float))
        fit: Fit
        if is_softmax:
            fit = SoftmaxFit.train(numbered, classes.tolist(), self._fit)
        else:
            fit = OneVsOneFit.train(self.model, numbered, len(classes), self._fit)
        return Classified.of_chances(np.exp(self._scores(fit, test)), classes, test)

    def _fit(self, train: TaskData) -> LinearFit:
        model, options = self.model, self.options
        if not isinstance(model, MixedModel):
            options = options | {"task_attributes": None}
            is_baseline = model == Ridge(loss=model.loss, weighting="rows")
            if is_baseline and _has_unbounded_intercept(model.loss_term, train):
                # A weak penalty keeps the intercepts finite, and a strong one shares no slopes.
                model = model.replace(shared=Shared(alpha=1e6, intercept=1e-4))
                options |= {"standardize": True}
        return fit_model(train, model, **options)

    def _scores(self, fit: Fit, test: TaskData) -> Array:
        tasks = fit.positions([POOLED] * test.n_tasks if self.pooled else test.names)
        return fit.scores(test.X[test.origin] if test.shared_design else test.X, tasks[test.task])


def log_odds(probabilities: Array) -> Array:
    return logit(probabilities.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))


def has_several_classes(*parts: TaskData) -> bool:
    """Whether the labels are 0, 1, 2 and so on, for three classes or more."""
    labels = np.unique(np.concatenate([part.y for part in parts]))
    return len(labels) > 2 and np.array_equal(labels, np.arange(len(labels)))


def _has_unbounded_intercept(loss: Loss, data: TaskData) -> bool:
    """Whether some task's loss falls for ever with its intercept: one class, or counts all 0."""
    y = loss.targets(data.y)
    directions = y if loss.binary else loss.recession(y)
    return bool(np.isclose(np.abs(data.task_totals(directions)), data.mass, rtol=1e-12).any())


def _as_one_task(data: TaskData) -> TaskData:
    pooled = replace(data, task=np.zeros(data.n_rows, dtype=np.intp), names=(POOLED,))
    if data.shared_design:
        return replace(pooled, X=data.X[data.origin], shared_design=False)
    return pooled
