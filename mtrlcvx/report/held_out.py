"""The cross-validated score of an estimator's model, beside that of one ridge fit for all tasks."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..data import Array, ArrayLike, TaskData
from ..errors import InputError
from ..estimators.base import Estimator
from ..models import Ridge
from ..selection.fit_predict import Classified, ComparedModel
from ..selection.folds import ENOUGH_HELD_OUT, N_FOLDS, make_folds
from ..selection.metrics import Predicted

METRIC_NAMES = {
    "rmse": "root mean squared error",
    "mae": "mean absolute error",
    "deviance": "mean Poisson deviance",
    "pinball": "mean pinball loss",
    "log_loss": "log loss",
    "hinge": "mean hinge loss",
}


@dataclass
class HeldOut:
    """The result of cross-validation.

    Attributes
    ----------
    metric : str
    score, pooled : float
        The metric for the model, and for one ridge regression on the rows of all tasks.
    n_rows : int
        How many rows were held out.
    rows : three arrays
        Their predictions, outcomes and weights.
    """

    metric: str
    score: float
    pooled: float
    n_rows: int
    rows: tuple[Array, Array, Array]

    @classmethod
    def of(
        cls, fitted: Estimator, X: ArrayLike, y: ArrayLike | None, sample_weight: ArrayLike | None
    ) -> Self:
        """Tune and fit afresh without each fold, until enough rows have been held out."""
        model, data = fitted.requested_model(), fitted.task_data(X, y, sample_weight)
        options = fitted.choose_options(fitted.encoder_)
        pooling = ComparedModel(Ridge(loss=model.loss, weighting="rows"), {}, pooled=True)
        # Huber's own value depends on its threshold, and would mean little to a reader.
        metric = model.loss_term.metric.replace("huber", "mae")
        scores, rows, n_rows = [], [], 0
        for train, test in make_folds(data, N_FOLDS, options["seed"]):
            assert isinstance(train, TaskData)
            assert isinstance(test, TaskData)
            ours, pooled = (
                each.predict(train, test, model.loss)
                for each in (ComparedModel(model, options), pooling)
            )
            scores.append([ours.score(metric), pooled.score(metric), test.mass.sum()])
            rows.append(_rows(ours, test))
            if (n_rows := n_rows + len(np.unique(test.origin))) >= ENOUGH_HELD_OUT:
                break
        if not scores:
            raise InputError("No task has a row to spare, so none can be held out.")
        *by_fold, masses = np.transpose(scores)
        power = 2 if metric == "rmse" else 1  # Folds are pooled by their squared errors.
        means = np.average(np.power(by_fold, power), axis=1, weights=masses) ** (1 / power)
        return cls(metric, means[0], means[1], n_rows, tuple(np.hstack(rows)))

    @property
    def metric_name(self) -> str:
        return METRIC_NAMES.get(self.metric, self.metric)


def _rows(predicted: Predicted, test: TaskData) -> Array:
    """Predictions, outcomes and weights. Among several classes, a row counts once for each."""
    if isinstance(predicted, Classified):
        happened = test.y[:, None] == predicted.classes
        weights = test.weights.repeat(len(predicted.classes))
        return np.array([predicted.chances.ravel(), happened.ravel(), weights])
    return np.array(
        [predicted.means, test.y > 0 if predicted.loss.binary else test.y, test.weights]
    )
