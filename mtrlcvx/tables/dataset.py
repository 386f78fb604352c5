"""Training rows from a file, whatever its layout."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .schema import Schema


class Batch(NamedTuple):
    """The arguments of an estimator's `fit`. X includes the task's columns."""

    X: Any
    y: Any
    weights: Any = None


class Dataset(ABC):
    path: Path
    rows: Batch
    names: list[Hashable]
    """The tasks."""
    task_column: Any
    """The column or columns of X that name the task, or None if the tasks are the columns of y."""
    progress: Callable[[str], None] = staticmethod(lambda _: None)
    """It is told how far reading has come."""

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
