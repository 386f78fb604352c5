"""What a saved model remembers of its table, so that later commands need not be told again."""

import hashlib
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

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

# With the size, this many of the first bytes tell a table from another of the same name.
FINGERPRINTED = 2**20


@dataclass
class Origin:
    """An estimator keeps its fields as `origin_`. One that was fitted in Python has none.

    Attributes
    ----------
    table : str
        The training table's path, from the model's folder.
    reading, outcomes : dict
        The fields of its `FileOptions` and `Outcomes`.
    attributes : DataFrame or None
        What the task table said of each task.
    """

    table: str = ""
    fingerprint: str = ""
    reading: dict[str, Any] = field(default_factory=dict)
    outcomes: dict[str, Any] = field(default_factory=dict)
    attributes: pd.DataFrame | None = None

    @classmethod
    def of_table(cls, dataset: Dataset, reading: FileOptions, model: Path) -> Self:
        origin = cls(
            Path(os.path.relpath(dataset.path.resolve(), model.resolve().parent)).as_posix(),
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
    def of(cls, estimator: Any) -> Self:
        return cls(**getattr(estimator, "origin_", {}))

    def training_table(self, model: Path) -> Path | None:
        """The table, if it is still where it was and as it was."""
        path = Path(os.path.normpath(model.resolve().parent / self.table))
        return path if self.fingerprint and self.fingerprint == _fingerprint(path) else None


def attributes_of(dataset: Dataset) -> pd.DataFrame | None:
    """The columns of the task table that were used. A model file should hold no others."""
    if not (isinstance(dataset, TableDataset) and isinstance(dataset.table, JoinedTable)):
        return None
    return dataset.table.attributes.filter(dataset.roles.features)


def _fingerprint(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return f"{path.stat().st_size} {hashlib.sha256(file.read(FINGERPRINTED)).hexdigest()}"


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
