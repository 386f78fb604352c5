"""What a saved model records of its training table, and reading later tables in the same way.

With this record, `predict`, `add-tasks` and `report` need not be told the columns' roles again.
"""

import hashlib
import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from ..estimators.base import Estimator
from ..tables.dataset import Batch, Dataset
from ..tables.matlab import is_matlab
from ..tables.new_rows import in_notation_of
from ..tables.roles import Roles
from ..tables.table_dataset import TableDataset
from ..tables.tables import Table
from ..tables.task_table import JoinedTable
from .inputs import matlab_from, table_from, task_table_from
from .options import FileOptions, Outcomes

# A table's fingerprint is its size and a hash of this many first bytes, so it is quick to check.
FINGERPRINT_BYTES = 2**20


@dataclass
class Origin:
    """Where a model's training rows came from, and how they were read.

    An estimator that a command fitted keeps these fields as the dict `origin_`.

    Attributes
    ----------
    table : str
        The training table's path, relative to the model file's folder if they share a drive.
    fingerprint : str
        Tells whether the file at that path is still the same.
    reading, outcomes : dict
        The fields of the command's `FileOptions` and `Outcomes`.
    attributes : DataFrame or None
        The tasks' attributes, if they came from a task table.
    """

    table: str = ""
    fingerprint: str = ""
    reading: dict[str, Any] = field(default_factory=dict)
    outcomes: dict[str, Any] = field(default_factory=dict)
    attributes: pd.DataFrame | None = None

    @classmethod
    def of_table(cls, dataset: Dataset, reading: FileOptions, model: Path) -> Self:
        """The origin of a model that was fitted to this dataset, and is to be saved at `model`."""
        origin = cls(
            _path_from(model.resolve().parent, dataset.path.resolve()),
            _fingerprint(dataset.path),
            {name: getattr(reading, name) for name in vars(FileOptions())},
        )
        if isinstance(dataset, TableDataset):
            roles = dataset.roles
            origin.outcomes = asdict(
                Outcomes(roles.targets, roles.weights, roles.exposure, roles.trials)
            )
            origin.attributes = attributes_of(dataset)
        return origin

    @classmethod
    def of(cls, estimator: Estimator) -> Self:
        """An estimator's origin. It is empty for one that was fitted in Python."""
        return cls(**getattr(estimator, "origin_", {}))

    def training_table(self, model: Path) -> Path | None:
        """The training table's path, unless the file has been moved or changed."""
        path = Path(os.path.normpath(model.resolve().parent / self.table))
        return path if self.fingerprint and self.fingerprint == _fingerprint(path) else None


def attributes_of(dataset: Dataset) -> pd.DataFrame | None:
    """The task table's columns that are features. The others must not leak into a model file."""
    if not (isinstance(dataset, TableDataset) and isinstance(dataset.table, JoinedTable)):
        return None
    return dataset.table.attributes.filter(dataset.roles.features)


def _path_from(folder: Path, path: Path) -> str:
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # On Windows, no relative path leads to another drive.
        return path.as_posix()


def _fingerprint(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return f"{path.stat().st_size} {hashlib.sha256(file.read(FINGERPRINT_BYTES)).hexdigest()}"


def table_for(
    estimator: Estimator, path: Path, reading: FileOptions, task_table: Path | None
) -> Table:
    """The table, joined to the attributes that the model keeps and to any in `task_table`."""
    schema, attributes = estimator.encoder_, Origin.of(estimator).attributes
    tasks = list(map(str, schema.task_columns))
    reading = replace(reading, missing=[*schema.missing, *(reading.missing or ())])
    table = table_from(path, map(str, schema.needed), reading)
    if task_table:
        given = task_table_from(task_table, tasks, reading, _categories(estimator), schema.needed)
        attributes = pd.concat([attributes, given])
    return table if attributes is None else JoinedTable(table, tasks, attributes)


def labelled_rows(
    estimator: Estimator,
    path: Path,
    reading: FileOptions,
    given: Outcomes,
    task_table: Path | None = None,
) -> tuple[Dataset, Batch]:
    """Read a table with targets, by the roles of training except for those `given`.

    The estimator's schema is changed to this file's decimal mark and order of dates.
    """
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


def _categories(estimator: Estimator) -> list[str]:
    return [str(column.name) for column in estimator.encoder_.columns if column.levels]
