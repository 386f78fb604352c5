"""A fitted estimator's predictions for the rows of a file."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from ..tables.cells import Kind
from ..tables.dataset import select, typed_chunks
from ..tables.matlab import MatlabDataset
from ..tables.tables import Table
from ..tables.task_names import TaskNames


def input_columns(estimator: Any) -> dict[Any, Kind]:
    """The columns that predicting needs, and what each holds."""
    encoder = estimator.encoder_
    task: dict[Any, Kind] = {} if encoder.task is None else {encoder.task: "text"}
    return task | {c.name: "text" if c.kind == "category" else c.kind for c in encoder.columns}


def predict_table(estimator: Any, table: Table, keep: Sequence[str] = ()) -> Iterator[pd.DataFrame]:
    """Yield the task, the columns in `keep` and the predictions, a chunk of rows at a time."""
    if not estimator.encoder_.named:
        raise InputError("This model's features have no names, so it cannot find them in a table.")
    table.may_end_in_totals = True
    needed, task = input_columns(estimator), estimator.encoder_.task
    own_names = {table.find(str(name)): name for name in needed}
    shown = ([] if task is None else [table.find(str(task))]) + select(table, keep)
    kinds: dict[str, Kind] = dict.fromkeys(shown, "text")
    kinds |= {written: needed[name] for written, name in own_names.items()}
    tasks, frame = TaskNames(estimator.tasks_), None
    for frame in typed_chunks(table, kinds):
        X = frame[list(own_names)].rename(columns=own_names)
        if task is not None:
            if (unnamed := X[task].isna()).any():
                raise table.error(unnamed.idxmax(), shown[0], "the task is missing.")
            X[task] = X[task].astype("category").map(tasks.get)
        copied = frame[list(dict.fromkeys(shown))].rename(columns=own_names)
        predicted = _predicted(estimator, X)
        if taken := [name for name in predicted if name in copied]:
            raise InputError(f"The output has its own {listing(taken)}. Rename that column.")
        yield copied.assign(**predicted)
    if frame is None:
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
