"""The classifier: labels to numbers, one fit or one for each pair of classes, and probabilities."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from ..data import Array, TaskData
from ..errors import InputError
from ..fits import Fit, LinearFit, OneVsOneFit, PosteriorFit, SoftmaxFit
from ..models import AnyModel
from ..selection.metrics import predictions
from ..tables.schema import Schema
from ..terms import SoftmaxLoss
from .class_labels import class_numbers, with_both_outcomes
from .inference import MultiTaskEstimator

LOG_SCALE_LIMIT = 15
"""Platt's scale is sought between the exponentials of minus and plus this."""


class Classifier(MultiTaskEstimator):
    """`MultiTaskClassifier` without scikit-learn, whose import takes longer than most fits."""

    usual_loss = "logistic"
    kind = "classifier"

    labels_: list[Hashable]

    @property
    def classes_(self) -> NDArray[Any]:
        return np.arange(len(self.tasks_)) if self.multi_output_ else np.array(self.labels_)

    @property
    def steepness_(self) -> float:
        """The factor that turns a score into log odds: 1 for the logistic loss, or else Platt's."""
        return self._linear_fit.log_odds_scale

    @property
    def pairs_(self) -> dict[tuple[Hashable, Hashable], Self]:
        if not isinstance(self.fit_, OneVsOneFit):
            raise AttributeError("Only a one-vs-one classifier, of over two classes, has pairs_.")
        classifiers = {}
        for (a, b), fit in self.fit_.pairs.items():
            labels = self.labels_[a], self.labels_[b]
            classifier = classifiers[labels] = type(self)(**self.parameters)
            classifier.set_fit(self.encoder_, fit, multi_output=False)
            classifier.labels_ = list(labels)
        return classifiers

    def decision_function(self, X: Any) -> Array:
        """Scores that are positive for the second class or, among more, each log-probability."""
        return self._scores(*self._encoded(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest label of each row or, after a matrix y, of each row and task."""
        scores = self.decision_function(X)
        best = scores.argmax(axis=1) if len(self.labels_) > 2 else (scores > 0).astype(np.intp)
        return np.array(self.labels_)[best]

    def predict_proba(self, X: Any) -> Array:
        """Probabilities: a column for each class or, after a matrix y, for each task's label 1."""
        scores = self.decision_function(X)
        if len(self.labels_) > 2:
            return np.exp(scores)
        log_odds = scores * self.steepness_
        return expit(log_odds if self.multi_output_ else np.column_stack([-log_odds, log_odds]))

    def _targets(self, y: Any, fitted: bool = True) -> Array:
        return class_numbers(y, self.labels_ if fitted else None)[0]

    def _rows(self, encoder: Schema, X: Any, y: Any, sample_weight: Any, fitted: bool) -> TaskData:
        data = super()._rows(encoder, X, y, sample_weight, fitted)
        labels = self.labels_ if fitted else class_numbers(y)[1]
        return with_both_outcomes(data) if len(labels) == 2 else data

    def _fit_rows(self, model: AnyModel, encoder: Schema, data: TaskData, y: Any, cv: Any) -> None:
        labels, loss = class_numbers(y)[1], model.loss_term
        if len(labels) == 1:
            raise InputError(f"y holds only one class, {labels[0]!r}.")

        def fit_two_classes(rows: TaskData) -> LinearFit:
            fit = self._fit_model(model, encoder, rows, cv)
            if loss.binary and loss.link(np.array(0.5)) == 0:  # The scores are log odds already.
                return fit
            return replace(fit, log_odds_scale=_platt_scale(predictions(fit.solution, rows), rows))

        fit: Fit
        if isinstance(loss, SoftmaxLoss):
            fit = SoftmaxFit.train(data, labels, partial(self._fit_model, model, encoder, cv=cv))
        elif len(labels) == 2:
            fit = fit_two_classes(data)
        else:
            fit = OneVsOneFit.train(model, data, len(labels), fit_two_classes)
        self.set_fit(encoder, fit, data.shared_design)
        self.labels_ = labels

    def _posterior_table(self, table: Callable[[PosteriorFit], pd.DataFrame]) -> pd.DataFrame:
        fits = self._require_posterior()
        if not isinstance(self.fit_, OneVsOneFit):
            return table(fits[0])
        keys = [(self.labels_[b], self.labels_[a]) for a, b in self.fit_.pairs]
        return pd.concat(map(table, fits), keys=keys, names=["for class", "against class"])


def _platt_scale(scores: Array, data: TaskData) -> float:
    """The c > 0 for which expit(c · score) fits the labels best in log loss (Platt, 1999).

    The labels are moved a little from 0 and 1 towards ½, which keeps c finite on separable data.
    There is no offset, so the probabilities agree with the predicted labels.
    """
    from scipy.optimize import brentq

    total = data.weights.sum()
    targets = 0.5 + data.y * total / (2 * total + 4)

    def derivative(log_scale: float) -> float:
        return float(data.weights * scores @ (expit(np.exp(log_scale) * scores) - targets))

    if not derivative(-LOG_SCALE_LIMIT) < 0 < derivative(LOG_SCALE_LIMIT):
        return 1.0
    return float(np.exp(brentq(derivative, -LOG_SCALE_LIMIT, LOG_SCALE_LIMIT)))
