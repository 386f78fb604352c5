"""The classifier."""

import copy
from collections.abc import Callable, Hashable, Sequence
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from ..data import Array, Indices, Matrix, TaskData, TaskIndex
from ..errors import InputError
from ..models import Model
from ..selection.metrics import predictions
from ..selection.one_vs_one import coupled, two_of
from ..tables.schema import Schema
from .class_labels import class_numbers, with_both_outcomes
from .inference import MultiTaskEstimator


class Classifier(MultiTaskEstimator):
    """`MultiTaskClassifier` without scikit-learn, whose import takes longer than most fits."""

    usual_loss = "logistic"
    kind = "classifier"

    pairs_: dict[tuple[Any, Any], Any]

    @property
    def classes_(self) -> Any:
        return np.arange(len(self.tasks_)) if self.multi_output_ else np.array(self.labels_)

    @property
    def tasks_(self) -> list[Any]:
        return self.all_tasks_ if hasattr(self, "pairs_") else super().tasks_

    @property
    def coef_(self) -> Array:
        self._require_two_classes("coef_")
        return super().coef_

    @property
    def intercept_(self) -> Array:
        self._require_two_classes("intercept_")
        return super().intercept_

    @property
    def n_iter_(self) -> int:
        return sum(each.solution_.n_iter for each in self._binary())

    def decision_function(self, X: Any) -> Array:
        """Scores that are positive for the second class or, among more, each log-probability."""
        return self._scores(*self._encoded(X))

    def predict(self, X: Any) -> Any:
        """The likeliest label."""
        scores = self.decision_function(X)
        best = scores.argmax(axis=1) if hasattr(self, "pairs_") else (scores > 0).astype(np.intp)
        return np.array(self.labels_)[best]

    def predict_proba(self, X: Any) -> Array:
        """A column for each class or, after a matrix y, for each task's label 1."""
        scores = self.decision_function(X)
        if hasattr(self, "pairs_"):
            return np.exp(scores)
        logits = scores * self.steepness_
        return expit(logits if self.multi_output_ else np.column_stack([-logits, logits]))

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """The common effects on the log odds or, among more classes, on those of each pair."""
        return self._by_pair(lambda pair: MultiTaskEstimator.summary(pair, level))

    def task_effects(self, level: float = 0.95) -> pd.DataFrame:
        """Each task's effects, as in `summary`. A pair omits tasks that showed neither class."""
        return self._by_pair(lambda pair: MultiTaskEstimator.task_effects(pair, level))

    def relatedness(self, tasks: Sequence[Hashable] | None = None) -> pd.DataFrame:
        """How alike each two tasks are, from −1 to 1. Among more classes, the mean over pairs."""
        if not hasattr(self, "pairs_"):
            return super().relatedness(tasks)
        every = self.tasks_
        names = every if tasks is None else [every[k] for k in TaskIndex(every).positions(tasks)]
        total = np.zeros((len(names), len(names)))
        for pair in self._binary():
            known = TaskIndex(pair.tasks_)
            at = [k for k, name in enumerate(names) if name in known]
            total[np.ix_(at, at)] += pair.relatedness([names[k] for k in at]).to_numpy()
        np.fill_diagonal(total, len(self.pairs_))
        index = pd.Index(names, tupleize_cols=False)
        return pd.DataFrame(total / len(self.pairs_), index, index)

    def add_tasks(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if not hasattr(self, "pairs_"):
            return super().add_tasks(X, y, sample_weight)
        grown, data = copy.copy(self), self._new_tasks(X, y, sample_weight)
        grown.pairs_, grown.all_tasks_ = dict(self.pairs_), [*self.tasks_, *data.names]
        for labels, pair in self.pairs_.items():
            if np.isin(data.y[data.weights > 0], both := [*map(self.labels_.index, labels)]).any():
                grown.pairs_[labels] = pair._with_tasks(two_of(data, *both))
        return grown

    def _targets(self, y: Any, fitted: bool = True) -> Array:
        return class_numbers(y, self.labels_ if fitted else None)[0]

    def _rows(self, encoder: Schema, X: Any, y: Any, sample_weight: Any, fitted: bool) -> TaskData:
        data = super()._rows(encoder, X, y, sample_weight, fitted)
        labels = self.labels_ if fitted else class_numbers(y)[1]
        return with_both_outcomes(data) if len(labels) == 2 else data

    def _fit_rows(self, model: Model, encoder: Schema, data: TaskData, y: Any, cv: Any) -> None:
        labels = class_numbers(y)[1]
        if len(labels) == 1:
            raise InputError(f"y holds only one class, {labels[0]!r}.")
        if len(labels) == 2:
            self._fit_two(model, encoder, data, labels, cv)
            return
        pairs = {}
        for a, b in combinations(range(len(labels)), 2):
            pair = pairs[labels[a], labels[b]] = type(self)(**self.parameters)
            pair._fit_two(model, encoder, two_of(data, a, b), [labels[a], labels[b]], cv)
        self._reset(encoder, data)
        self.labels_, self.pairs_, self.all_tasks_ = labels, pairs, list(data.names)

    def _fit_two(self, model: Model, encoder: Schema, data: TaskData, labels: Any, cv: Any) -> None:
        self._fit(model, encoder, data, cv)
        self.labels_, self.steepness_ = labels, 1.0
        if not (model.loss_term.binary and model.loss_term.link(np.array(0.5)) == 0):
            self.steepness_ = _platt(predictions(self.solution_, data), data)

    def _binary(self) -> list[Self]:
        return list(self.pairs_.values()) if hasattr(self, "pairs_") else [self]

    def _predicts_new_tasks(self) -> bool:
        return self._binary()[0].solution_.shared_w is not None

    def _scores(self, features: Matrix, tasks: Indices | None) -> Array:
        if not hasattr(self, "pairs_"):
            return super()._scores(features, tasks)
        assert tasks is not None

        def logits(pair: Self) -> Array:
            position = {name: k for k, name in enumerate(pair.tasks_)}
            own = np.array([position.get(name, -1) for name in self.tasks_] + [-1])[tasks]
            # In a task that showed neither class, the odds between them hardly matter.
            known, found = (own >= 0) | pair._predicts_new_tasks(), np.zeros(len(own))
            found[known] = pair.steepness_ * pair._scores(features[known], own[known])
            return found

        return coupled(map(logits, self._binary()), len(tasks), len(self.labels_))

    def _by_pair(self, table: Callable[[Self], pd.DataFrame]) -> pd.DataFrame:
        if not hasattr(self, "pairs_"):
            return table(self)
        parts = {(b, a): table(pair) for (a, b), pair in self.pairs_.items()}
        return pd.concat(parts, names=["for class", "against class"])

    def _require_two_classes(self, attribute: str) -> None:
        if hasattr(self, "pairs_"):
            raise AttributeError(
                f"With more than two classes, each of the classifiers in pairs_ has a {attribute}."
            )


def _platt(scores: Array, data: TaskData) -> float:
    """Platt scaling without an offset. Labels are drawn in from 0 and 1 to keep it finite."""
    from scipy.optimize import brentq

    total = data.weights.sum()
    targets = 0.5 + data.y * total / (2 * total + 4)

    def derivative(log_steepness: float) -> float:
        return float(data.weights * scores @ (expit(np.exp(log_steepness) * scores) - targets))

    return (
        float(np.exp(brentq(derivative, -15, 15))) if derivative(-15) < 0 < derivative(15) else 1.0
    )
