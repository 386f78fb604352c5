"""Opening another table for a saved model, whose columns are known already."""

from pathlib import Path
from typing import Any

import pandas as pd

from ..tables.dataset import Batch, Dataset
from ..tables.matlab import is_matlab
from ..tables.new_rows import in_notation_of
from ..tables.roles import Roles
from ..tables.table_dataset import TableDataset
from ..tables.tables import Table
from ..tables.task_table import JoinedTable
from .inputs import matlab_from, table_from, task_table_from
from .options import FileOptions, Outcomes
from .origin import Origin


def table_for(estimator: Any, path: Path, reading: FileOptions, task_table: Path | None) -> Table:
    """The table, joined to the attributes that the model keeps and to any in `task_table`."""
    schema, attributes = estimator.encoder_, Origin.of(estimator).attributes
    tasks = list(map(str, schema.task_columns))
    table = table_from(path, map(str, schema.needed), reading)
    if task_table:
        given = task_table_from(task_table, tasks, reading, _categories(estimator), schema.needed)
        attributes = pd.concat([attributes, given])
    return table if attributes is None else JoinedTable(table, tasks, attributes)


def labelled_rows(
    estimator: Any,
    path: Path,
    reading: FileOptions,
    given: Outcomes,
    task_table: Path | None = None,
) -> tuple[Dataset, Batch]:
    """Rows with targets. The estimator's schema is adapted to how this file writes them."""
    if is_matlab(path):
        return (matlab := matlab_from(path, reading)), matlab.rows
    outcomes = Origin.of(estimator).outcomes | {k: v for k, v in vars(given).items() if v}
    table = table_for(estimator, path, reading, task_table)
    schema = estimator.encoder_ = in_notation_of(table, estimator.encoder_)
    own_names = {table.find(str(name)): name for name in schema.needed}
    written, n_keys = list(own_names), len(schema.task_columns)
    tasks, features = written[:n_keys], written[n_keys:]
    categorical = _categories(estimator)
    roles = Roles(table, task=tasks, features=features, categorical=categorical, **outcomes)
    dataset = TableDataset(table, roles, schema)
    X, y, weights = dataset.rows
    return dataset, Batch(X.rename(columns=own_names), y, weights)


def _categories(estimator: Any) -> list[str]:
    return [str(column.name) for column in estimator.encoder_.columns if column.levels]
