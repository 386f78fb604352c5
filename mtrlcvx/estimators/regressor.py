"""The regressor: numeric targets, fitting from a stream, and intervals for new observations."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ..data import Array, Indices, Matrix, TaskData, as_numbers, column_names
from ..errors import InputError
from ..fits import PosteriorFit, Predictive
from ..fits.posterior import ReleasedPredictive
from ..models import AnyModel
from ..selection.folds import N_FOLDS
from ..selection.loss_advice import advise_loss
from ..selection.metrics import predictions
from ..selection.streaming import FoldedStatistics
from ..tables.frames import as_pandas, as_weights, check_paired
from ..tables.schema import Schema
from ..tables.values import as_floats
from .inference import MultiTaskEstimator, upper_quantile
from .task_rows import fixed_order, task_rows

Chunks = Callable[[], Iterable[Sequence[Any]]]

MAX_SUMS = 100_000_000
"""Streaming keeps a Gram matrix XᵀX for each task. This limits their entries, or sums, in all."""


class Regressor(MultiTaskEstimator):
    """`MultiTaskRegressor` without scikit-learn, whose import takes longer than most fits."""

    usual_loss = "squared"
    kind = "regressor"

    def fit_chunks(self, chunks: Chunks) -> Self:
        """Tune and fit the squared loss while holding only one chunk of rows at a time.

        Parameters
        ----------
        chunks : callable
            Returns an iterator of (X, y) or of (X, y, sample_weight). It is called twice: to
            learn the columns, and to gather statistics.
        """
        if not callable(chunks):
            raise InputError("chunks must be a function that returns them, as they are read twice.")
        model = self.requested_model()
        encoder = self._schema((X, weights) for X, _, weights in _triples(chunks))
        n_folds = N_FOLDS if self.cv is None else self.cv
        declared: list[Hashable] = []
        masses: list[float] = []
        rows = self._chunk_rows(encoder, chunks, declared, masses)
        folded = FoldedStatistics.from_chunks(rows, n_folds)
        if encoder.task is not None and (order := fixed_order(folded.first_rows.names, declared)):
            folded = folded.in_order(order)
        fit = self._fit_model(model, encoder, folded, self.cv)
        if isinstance(fit, PosteriorFit):
            # The statistics have weights with a mean of 1, but intervals take them in their units.
            posterior = fit.posterior.with_weights_times(sum(masses) / folded.counts.total())
            fit = replace(fit, posterior=posterior)
        self.set_fit(encoder, fit, folded.shared_design)
        return self

    def predict(self, X: Any, return_std: bool = False, sample_weight: Any = None) -> Any:
        """One prediction for each row or, after a matrix y, one for each row and task.

        Parameters
        ----------
        X : table, array or sparse matrix
        return_std : bool
            Also give the standard deviation of a new observation.
        sample_weight : array, optional
            The weight or exposure of those observations. By default, the mean one in training.

        Returns
        -------
        array, or two with `return_std`
        """
        features, tasks = self._encoded(X)
        scores = self._scores(features, tasks)
        loss = self._linear_fit.loss
        mean = scores if loss is None else loss.inverse_link(scores)
        if not return_std:
            return mean
        return mean, self._predictive(features, tasks, sample_weight).std

    def predict_interval(self, X: Any, level: float = 0.9, sample_weight: Any = None) -> Array:
        """The bounds that hold a new observation with the probability `level`.

        Parameters
        ----------
        X, sample_weight
            As for `predict`.
        level : float

        Returns
        -------
        array
            Shaped like the predictions, with a last axis for the lower and the upper bound.
        """
        self._require_posterior()
        share = upper_quantile(level)
        found = self._predictive(*self._encoded(X), sample_weight)
        return np.stack([found.quantile(1 - share), found.quantile(share)], axis=-1)

    def _predictive(
        self, features: Matrix, tasks: Indices | None, weights: Any
    ) -> Predictive | ReleasedPredictive:
        if weights is not None and not (weights := as_weights(weights, features.shape[0])).all():
            raise InputError(f"Row {weights.argmin()} has no weight, so it has no interval.")
        (fit,) = self._require_posterior()
        return fit.predictive(features, tasks, weights, self._level_variances(fit, features, tasks))

    def _level_variances(self, fit: PosteriorFit, features: Matrix, tasks: Indices | None) -> Array:
        """The variance that each row's score gains from levels that training did not see.

        Such a level is encoded as a mixture of the known levels of its category. This is the
        variance of their fixed effects under that mixture. The fit sees to grouping factors.
        """
        total = np.zeros((features.shape[0], *[len(fit.names)] * (tasks is None)))
        for column, span in zip(self.encoder_.columns, self.encoder_.spans.values(), strict=True):
            if column.levels and span.start + 1 in fit.fixed_features:
                shares = features[:, span]  # The variance is 0 where these are one level's.
                shared = np.asarray(fit.solution.shared_w)[span]
                W = fit.solution.coefficients_of(span) if tasks is None else shared
                total += shares @ W**2 - (shares @ W) ** 2
        return total.clip(0)

    def requested_model(self) -> AnyModel:
        model = super().requested_model()
        if model.loss_term.binary:
            raise InputError(f"The loss {model.loss!r} is for labels. Use MultiTaskClassifier.")
        return model

    def _fit_rows(self, model: AnyModel, encoder: Schema, data: TaskData, y: Any, cv: Any) -> None:
        self.set_fit(encoder, self._fit_model(model, encoder, data, cv), data.shared_design)
        if model.loss_term.quadratic:
            self.notes_ += advise_loss(data, predictions(self.solution_, data))

    def _targets(self, y: Any, fitted: bool = True) -> Array:
        if isinstance(y, pd.Series | pd.DataFrame):
            columns = [as_floats(column) for _, column in pd.DataFrame(y).items()]
            return columns[0] if y.ndim == 1 else np.column_stack(columns)
        return as_numbers(y.toarray() if sparse.issparse(y) else y, "y", allow_nan=True)

    def _chunk_rows(
        self, encoder: Schema, chunks: Chunks, declared: list[Hashable], masses: list[float]
    ) -> Iterator[TaskData]:
        """The chunks that have any weight. `declared` receives the task column's categories, and
        `masses` each chunk's total weight."""
        for X, y, weights in _triples(chunks):
            check_paired(X, y=y, sample_weight=weights)
            features, labels = encoder.encode(X)
            targets, weights = self._targets(y), as_weights(weights, features.shape[0])
            if labels is not None:
                declared[:] = labels.declared
            elif targets.ndim == 2 and len(targets) == len(weights):
                # A task may have nothing in this chunk, which `TaskData` would refuse.
                observed = weights @ ~np.isnan(targets) > 0
                y = pd.DataFrame(targets, columns=column_names(y)).loc[:, observed]
                targets = y.to_numpy()
            if targets.size and weights.any():
                rows = task_rows(features, labels, targets, y, weights, encoder.names)
                n_sums = max(len(encoder.tasks), rows.n_tasks) * rows.n_features**2
                require_streamable(n_sums, "Leave out some columns, or use fit.")
                masses.append(rows.mass.sum())
                yield rows


def require_streamable(n_sums: int, advice: str) -> None:
    if n_sums > MAX_SUMS:
        raise InputError(
            "Streaming keeps tasks × features² sums, with a feature for each level of a category. "
            f"Here they are {n_sums:,}, and the limit is {MAX_SUMS:,}. {advice}"
        )


def _triples(chunks: Chunks) -> Iterator[tuple[Any, Any, Any]]:
    """X, y and the weights, or None for those, of each chunk that has rows."""
    for chunk in chunks():
        if not isinstance(chunk, tuple | list) or len(chunk) not in (2, 3):
            raise InputError("Each chunk must be (X, y) or (X, y, sample_weight).")
        if np.shape(chunk[1])[:1] != (0,):
            yield chunk[0], as_pandas(chunk[1]), chunk[2] if len(chunk) == 3 else None
