"""The interface to training rows in a file, which tables and MATLAB files both offer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ..data import Array
from .frames import FeatureTable
from .layout import TaskColumn
from .schema import Schema


class Batch(NamedTuple):
    """The arguments of an estimator's `fit`. X includes the task's columns."""

    X: FeatureTable
    y: pd.Series | pd.DataFrame | Array | None
    weights: pd.Series | None = None


class Dataset(ABC):
    """A file's training rows, whole as `rows` or a part at a time from `chunks`."""

    path: Path
    rows: Batch
    names: list[Hashable]
    """The tasks' names."""
    task_column: TaskColumn
    """The column or columns of X that name the task, or None if the tasks are the columns of y."""
    progress: Callable[[str], None] = staticmethod(lambda _: None)
    """Called with a few words on how far reading has come."""

    def chunks(self) -> Iterator[Batch]:
        """Yield the rows a part at a time, from the start."""
        yield self.rows

    @property
    def schema(self) -> Schema | None:
        """The schema of X, if reading has found it."""
        return None

    @abstractmethod
    def describe(self) -> list[str]:
        """Say what has been read, and what was left out and why."""
