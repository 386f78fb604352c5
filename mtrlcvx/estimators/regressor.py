"""The regressor."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from ..data import Array, TaskData, as_numbers
from ..errors import InputError
from ..selection import FoldedStatistics
from ..selection.folds import N_FOLDS
from ..tables.frames import as_pandas, as_weights, check_paired
from ..tables.schema import Schema
from ..tables.values import as_floats
from .assembly import assemble, fixed_order
from .base import MultiTaskEstimator

Chunks = Callable[[], Iterable[Sequence[Any]]]


class MultiTaskRegressor(RegressorMixin, MultiTaskEstimator):
    """Predict a number, with one linear model for each task.

    The parameters and attributes are those of `MultiTaskEstimator`.

    Examples
    --------
    >>> hours = np.tile(np.arange(20.0), 2)
    >>> table = pd.DataFrame({"school": ["north"] * 20 + ["south"] * 20, "hours": hours})
    >>> marks = np.repeat([2, 3], 20) * hours + np.cos(hours)
    >>> regressor = MultiTaskRegressor(task_column="school").fit(table, marks)
    >>> regressor.tasks_, regressor.coef_.round(1).tolist()
    (['north', 'south'], [[2.0], [3.0]])
    """

    _default_loss = "squared"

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
        encoder = self._schema((X, weights) for X, _, weights in _triples(chunks))
        n_folds = N_FOLDS if self.cv is None else self.cv
        declared: list[Hashable] = []
        folded = FoldedStatistics.from_chunks(self._encoded(encoder, chunks, declared), n_folds)
        if encoder.task is not None and (order := fixed_order(folded.first_rows.names, declared)):
            folded = folded.in_order(order)
        self._fit(encoder, folded, self.cv)
        return self

    def predict(self, X: Any) -> Array:
        """One prediction for each row or, after a matrix y, one for each row and task."""
        return self._scores(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _targets(self, y: Any) -> Array:
        if isinstance(y, pd.Series | pd.DataFrame):
            columns = [as_floats(column) for _, column in pd.DataFrame(y).items()]
            return columns[0] if y.ndim == 1 else np.column_stack(columns)
        return as_numbers(y.toarray() if sparse.issparse(y) else y, "y", allow_nan=True)

    def _encoded(
        self, encoder: Schema, chunks: Chunks, declared: list[Hashable]
    ) -> Iterator[TaskData]:
        """The chunks that have any weight. `declared` receives the task column's categories."""
        for X, y, weights in _triples(chunks):
            check_paired(X, y=y, sample_weight=weights)
            features, labels = encoder.encode(X)
            targets, weights = self._targets(y), as_weights(weights, features.shape[0])
            if labels is not None:
                declared[:] = labels.declared
            elif targets.ndim == 2 and len(targets) == len(weights):
                # A task may have nothing in this chunk, which `TaskData` would refuse.
                observed = weights @ ~np.isnan(targets) > 0
                y = pd.DataFrame(targets, columns=getattr(y, "columns", None)).loc[:, observed]
                targets = y.to_numpy()
            if targets.size and weights.any():
                yield assemble(features, labels, targets, y, weights, encoder.names)


def _triples(chunks: Chunks) -> Iterator[tuple[Any, Any, Any]]:
    for chunk in chunks():
        if not isinstance(chunk, tuple | list) or len(chunk) not in (2, 3):
            raise InputError("Each chunk must be (X, y) or (X, y, sample_weight).")
        if np.shape(chunk[1])[:1] != (0,):
            yield chunk[0], as_pandas(chunk[1]), chunk[2] if len(chunk) == 3 else None
