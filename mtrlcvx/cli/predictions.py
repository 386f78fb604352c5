"""A fitted estimator's predictions for the rows of a file."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from ..tables.matlab import MatlabDataset
from ..tables.new_rows import in_notation_of, new_rows
from ..tables.tables import Table


def predict_table(estimator: Any, table: Table, keep: Sequence[str] = ()) -> Iterator[pd.DataFrame]:
    """Yield the task, the columns in `keep` and the predictions, a chunk of rows at a time."""
    estimator, n_rows = copy.copy(estimator), 0
    estimator.encoder_ = in_notation_of(table, estimator.encoder_)
    n_outputs = len(estimator.tasks_) if estimator.multi_output_ else 1
    for X, copied in new_rows(table, estimator.encoder_, table.select(keep), n_outputs):
        with table.at():
            predicted = _predicted(estimator, X)
        if taken := [name for name in predicted if name in copied]:
            raise InputError(f"The output has its own {listing(taken)}. Rename that column.")
        n_rows += len(X)
        yield pd.concat([copied, pd.DataFrame(predicted, copied.index)], axis="columns")
    if not n_rows:
        raise InputError(f"{table.path} has no rows.")


def predict_matlab(estimator: Any, dataset: MatlabDataset) -> pd.DataFrame:
    """The task, where rows have one, and the predictions."""
    tasks = {} if dataset.row_tasks is None else {"task": dataset.row_tasks}
    return pd.DataFrame(tasks | _predicted(estimator, dataset.rows.X))


def _predicted(estimator: Any, X: Any) -> dict[str, np.ndarray]:
    results = {"prediction": estimator.predict(X)}
    if hasattr(estimator, "predict_proba"):
        labels, chances = results["prediction"], estimator.predict_proba(X)
        # Labels that were read from a file as the numbers 0.0 and 1.0 were written as 0 and 1.
        whole = labels.dtype.kind == "f" and not (labels % 1).any()
        results["prediction"] = labels.astype(int) if whole else labels
        results["probability"] = chances if estimator.multi_output_ else chances[:, 1]
    if not estimator.multi_output_:
        return results
    return {
        f"{what}_{task}": column
        for what, matrix in results.items()
        for task, column in zip(estimator.tasks_, matrix.T, strict=True)
    }
