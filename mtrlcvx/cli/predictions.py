"""The output of `predict`: a fitted estimator's predictions for the rows of a file."""

import copy
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ..data import Array
from ..errors import InputError, listing
from ..estimators.classifier import Classifier
from ..estimators.regressor import Regressor
from ..tables.cells import as_text
from ..tables.frames import FeatureTable
from ..tables.matlab import MatlabDataset
from ..tables.new_rows import in_notation_of, new_rows
from ..tables.table_dataset import as_nonnegative
from ..tables.tables import Table
from ..tables.values import Notation
from .saved_model import Origin


def predict_table(
    estimator: Regressor | Classifier,
    table: Table,
    keep: Sequence[str] = (),
    level: float | None = None,
    exposure: str | None = None,
) -> Iterator[pd.DataFrame]:
    """Yield the task, the columns in `keep` and the predictions, a chunk of rows at a time.

    `level` is the coverage of a prediction interval, if one is wanted.
    """
    estimator, n_rows = copy.copy(estimator), 0
    estimator.encoder_ = in_notation_of(table, estimator.encoder_)
    n_outputs = len(estimator.tasks_) if estimator.multi_output_ else 1
    size = _size_column(estimator, table, exposure)
    shown = table.select(keep) + ([size] if size else [])
    for X, copied in new_rows(table, estimator.encoder_, shown, n_outputs):
        with table.locating_errors():
            sizes = None
            if size:
                sizes = as_nonnegative(copied[size], "a number", Notation(table.decimal)).to_numpy()
            predicted = _output_columns(estimator, X, level, sizes)
        if taken := [name for name in predicted if name in copied]:
            raise InputError(f"The output has its own {listing(taken)}. Rename that column.")
        n_rows += len(X)
        yield pd.concat([copied, pd.DataFrame(predicted, copied.index)], axis="columns")
    if not n_rows:
        raise InputError(f"{table.path} has no rows.")


def predict_matlab(
    estimator: Regressor | Classifier, dataset: MatlabDataset, level: float | None
) -> pd.DataFrame:
    """The task, where rows have one, and the predictions."""
    tasks = {} if dataset.row_tasks is None else {"task": dataset.row_tasks}
    return pd.DataFrame(tasks | _output_columns(estimator, dataset.rows.X, level, None))


def _size_column(
    estimator: Regressor | Classifier, table: Table, exposure: str | None
) -> str | None:
    """The column of exposures or of trials, which turns a rate into a count."""
    if exposure:
        return table.find(exposure)
    outcomes = Origin.of(estimator).outcomes
    for name in outcomes.get("exposure", []) + outcomes.get("trials", []):
        if not table.get(name):
            table.notes.add(f"{table.path} has no column {name!r}, so it is taken to be 1.")
        return table.get(name)
    return None


def _output_columns(
    estimator: Regressor | Classifier, X: FeatureTable, level: float | None, sizes: Array | None
) -> dict[str, np.ndarray]:
    """The predicted columns by name, with a set for each task if each has its own target column.

    `sizes` is each row's exposure or trials, by which a predicted rate becomes a count.
    """
    outcomes = Origin.of(estimator).outcomes
    if sizes is None and (outcomes.get("exposure") or outcomes.get("trials")):
        sizes = np.ones(len(X))
    if isinstance(estimator, Classifier):
        if level is not None:
            raise InputError("A class has no interval. Its probability says how sure it is.")
        results = _class_columns(estimator, X, sizes)
    else:
        results = {"prediction": estimator.predict(X)}
        if level is not None:
            # At an exposure of 0 the count is 0, so any valid weight will do.
            weights = None if sizes is None else np.where(sizes > 0, sizes, 1)
            bounds = estimator.predict_interval(X, level, weights)
            results |= {"lower": bounds[..., 0], "upper": bounds[..., 1]}
        if sizes is not None:
            # The bounds were whole counts before division by the exposure. Rounding restores them.
            results = {what: _as_counts(rates, sizes).round(10) for what, rates in results.items()}
    if not estimator.multi_output_:
        return results
    return {
        f"{what}_{task}": column
        for what, matrix in results.items()
        for task, column in zip(estimator.tasks_, matrix.T, strict=True)
    }


def _class_columns(
    estimator: Classifier, X: FeatureTable, trials: Array | None
) -> dict[str, np.ndarray]:
    """The predicted class, or the expected successes in the trials, and the probabilities."""
    labels, probabilities = estimator.predict(X), estimator.predict_proba(X)
    # Labels that were read from a file as the numbers 0.0 and 1.0 were written as 0 and 1.
    labels = labels.astype(int) if labels.dtype.kind == "f" and not (labels % 1).any() else labels
    if len(estimator.labels_) > 2:
        names = (f"probability_{as_text(label)}" for label in estimator.labels_)
        return {"prediction": labels, **dict(zip(names, probabilities.T, strict=True))}
    probability = probabilities if estimator.multi_output_ else probabilities[:, 1]
    return {
        "prediction": labels if trials is None else _as_counts(probability, trials),
        "probability": probability,
    }


def _as_counts(rates: np.ndarray, sizes: Array) -> np.ndarray:
    """Each row's rates times its exposure or trials."""
    return (rates.T * sizes).T
