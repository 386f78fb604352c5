"""A fitted estimator's predictions for the rows of a file."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from ..tables.cells import as_text
from ..tables.matlab import MatlabDataset
from ..tables.new_rows import in_notation_of, new_rows
from ..tables.table_dataset import as_amounts
from ..tables.tables import Table
from ..tables.values import Notation
from .saved_model import Origin


def predict_table(
    estimator: Any,
    table: Table,
    keep: Sequence[str] = (),
    level: float | None = None,
    exposure: str | None = None,
) -> Iterator[pd.DataFrame]:
    """Yield the task, the columns in `keep` and the predictions, a chunk of rows at a time."""
    estimator, n_rows = copy.copy(estimator), 0
    estimator.encoder_ = in_notation_of(table, estimator.encoder_)
    n_outputs = len(estimator.tasks_) if estimator.multi_output_ else 1
    size = _size_column(estimator, table, exposure)
    shown = table.select(keep) + ([size] if size else [])
    for X, copied in new_rows(table, estimator.encoder_, shown, n_outputs):
        with table.at():
            sizes = as_amounts(copied[size], "a number", Notation(table.decimal)) if size else None
            predicted = _predicted(estimator, X, level, sizes)
        if taken := [name for name in predicted if name in copied]:
            raise InputError(f"The output has its own {listing(taken)}. Rename that column.")
        n_rows += len(X)
        yield pd.concat([copied, pd.DataFrame(predicted, copied.index)], axis="columns")
    if not n_rows:
        raise InputError(f"{table.path} has no rows.")


def predict_matlab(estimator: Any, dataset: MatlabDataset, level: float | None) -> pd.DataFrame:
    """The task, where rows have one, and the predictions."""
    tasks = {} if dataset.row_tasks is None else {"task": dataset.row_tasks}
    return pd.DataFrame(tasks | _predicted(estimator, dataset.rows.X, level, None))


def _size_column(estimator: Any, table: Table, exposure: str | None) -> str | None:
    """The column of exposures or of trials, which turns a rate into a count."""
    if exposure:
        return table.find(exposure)
    outcomes = Origin.of(estimator).outcomes
    for name in outcomes.get("exposure", []) + outcomes.get("trials", []):
        if not table.get(name):
            table.notes.add(f"{table.path} has no column {name!r}, so it is taken to be 1.")
        return table.get(name)
    return None


def _predicted(estimator: Any, X: Any, level: float | None, sizes: Any) -> dict[str, np.ndarray]:
    outcomes = Origin.of(estimator).outcomes
    if sizes is None and (outcomes.get("exposure") or outcomes.get("trials")):
        sizes = np.ones(len(X))
    if hasattr(estimator, "predict_proba"):
        if level is not None:
            raise InputError("A class has no interval. Its probability says how sure it is.")
        results = _classes(estimator, X, sizes)
    else:
        results = {"prediction": estimator.predict(X)}
        if level is not None:
            # Without exposure nothing is counted, whatever the rate's interval.
            weights = None if sizes is None else np.where(sizes > 0, sizes, 1)
            bounds = estimator.predict_interval(X, level, weights)
            results |= {"lower": bounds[..., 0], "upper": bounds[..., 1]}
        if sizes is not None:
            # Rounding makes whole counts of the bounds, which were divided by the exposure.
            results = {what: _times(rates, sizes).round(10) for what, rates in results.items()}
    if not estimator.multi_output_:
        return results
    return {
        f"{what}_{task}": column
        for what, matrix in results.items()
        for task, column in zip(estimator.tasks_, matrix.T, strict=True)
    }


def _classes(estimator: Any, X: Any, trials: Any) -> dict[str, np.ndarray]:
    labels, chances = estimator.predict(X), estimator.predict_proba(X)
    # Labels that were read from a file as the numbers 0.0 and 1.0 were written as 0 and 1.
    labels = labels.astype(int) if labels.dtype.kind == "f" and not (labels % 1).any() else labels
    if hasattr(estimator, "pairs_"):
        names = (f"probability_{as_text(label)}" for label in estimator.labels_)
        return {"prediction": labels, **dict(zip(names, chances.T, strict=True))}
    chance = chances if estimator.multi_output_ else chances[:, 1]
    return {
        "prediction": labels if trials is None else _times(chance, trials),
        "probability": chance,
    }


def _times(rates: np.ndarray, sizes: Any) -> np.ndarray:
    return (rates.T * np.asarray(sizes)).T
