"""What a saved model remembers of its table, so that later commands need not be told again."""

import hashlib
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd

from ..tables.dataset import Dataset
from ..tables.table_dataset import TableDataset
from ..tables.task_table import JoinedTable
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
