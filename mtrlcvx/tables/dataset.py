"""Training rows from a table: which column plays which part, and what is left out."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ..errors import InputError, listing
from .cells import MISSING, Kind
from .sources import name_key
from .tables import CellError, Table

MAX_CELLS_IN_MEMORY = 200_000_000


class Rows(NamedTuple):
    """The arguments of an estimator's `fit`. X includes the task column."""

    X: Any
    y: Any
    weights: Any = None


class Dataset(ABC):
    """Training rows in a file."""

    path: Path
    task_column: Hashable | None
    """The column of X that names the task, or None if the tasks are the columns of y."""
    n_cells: int

    @abstractmethod
    def chunks(self) -> Iterator[Rows]:
        """Yield the rows a part at a time, from the start."""

    @abstractmethod
    def describe(self) -> list[str]:
        """Say what has been read, and what was left out and why."""

    @property
    @abstractmethod
    def names(self) -> list[Hashable]:
        """The tasks."""

    @cached_property
    def rows(self) -> Rows:
        """All rows at once."""
        if self.n_cells > MAX_CELLS_IN_MEMORY:
            raise InputError(
                f"{self.path} has about {self.n_cells:,} cells, and at most "
                f"{MAX_CELLS_IN_MEMORY:,} are held in memory. Only `fit` with the squared loss "
                "and `predict` read a larger table, since they stream it."
            )
        chunks = list(self.chunks())
        if len(chunks) == 1:
            return chunks[0]
        return Rows(
            *(None if part[0] is None else _joined(part) for part in zip(*chunks, strict=True))
        )


class TableDataset(Dataset):
    """A long table with a task column, or a wide one with a target column for each task.

    Each list of columns may hold names, several names with commas, or patterns such as ``q_*``.
    The features are all columns that play no other part, unless `features` lists them.
    """

    def __init__(
        self,
        table: Table,
        targets: Sequence[str],
        task: str | None = None,
        weight: str | None = None,
        features: Sequence[str] = (),
        exclude: Sequence[str] = (),
        categorical: Sequence[str] = (),
    ) -> None:
        table.may_end_in_totals = True
        self.table, self.path, self.n_cells = table, table.path, table.source.n_cells
        self.task_column = self.task = None if task is None else table.find(task)
        self.weight = None if weight is None else table.find(weight)
        self.targets = select(table, targets)
        roles = [name for name in (self.task, self.weight, *self.targets) if name]
        chosen = select(table, features) or [name for name in table.columns if name not in roles]
        excluded = select(table, exclude)
        self.features = [name for name in chosen if name not in excluded]
        self.categorical = select(table, categorical)
        self._check(roles)
        self.kinds: dict[str, Kind] = {
            name: "text" if name in (self.task, *self.categorical) else table.kind(name)
            for name in [*roles, *self.features]
        }
        for name in filter(None, [self.weight, *(self.targets if len(self.targets) > 1 else ())]):
            self.kinds[name] = "number"
        self._n_rows = 0
        self._left_out: dict[str, tuple[int, int]] = {}

    def _check(self, roles: list[str]) -> None:
        columns = listing(self.table.columns)
        if not self.targets:
            raise InputError(
                f"Name the column to predict with --target. {self.path} has {columns}."
            )
        if self.task and len(self.targets) > 1:
            raise InputError(
                "Give either --task and one target, or one target for each task and no --task."
            )
        if twice := [name for name, uses in Counter(roles + self.features).items() if uses > 1]:
            raise InputError(f"The column {listing(twice)} cannot play two parts.")
        if not self.features:
            raise InputError(f"No column of {self.path} is left to be a feature: it has {columns}.")

    def chunks(self) -> Iterator[Rows]:
        self._n_rows, self._left_out = 0, {}
        try:
            for frame in typed_chunks(self.table, self.kinds):
                if len(frame := self._usable(frame)):
                    self._n_rows += len(frame)
                    yield self._split(frame)
        except CellError as error:
            if error.column not in self.features:
                raise
            hint = f"Or add --categorical {error.column!r}, or --exclude {error.column!r}."
            raise InputError(f"{error} {hint}") from error
        if not self._n_rows:
            raise InputError(" ".join([f"{self.path} has no rows to learn from.", *self._notes()]))

    def _usable(self, frame: pd.DataFrame) -> pd.DataFrame:
        for name in self.targets:
            if self.kinds[name] == "text":
                frame[name] = frame[name].mask(frame[name].isin(MISSING))
        needed = {"no target": self.targets} | ({"no task": [self.task]} if self.task else {})
        for reason, columns in needed.items():
            if (lacking := frame[columns].isna().all(axis="columns")).any():
                count, first = self._left_out.get(reason, (0, lacking.idxmax()))
                self._left_out[reason] = count + lacking.sum(), first
                frame = frame[~lacking]
        if self.weight and not (valid := frame[self.weight] >= 0).all():
            raise self.table.error(valid.idxmin(), self.weight, "a weight must be 0 or more.")
        return frame

    def _split(self, frame: pd.DataFrame) -> Rows:
        X = frame[[self.task, *self.features] if self.task else self.features]
        X = _as_categories(X, [name for name in self.categorical if name in self.features])
        y = frame[self.targets if len(self.targets) > 1 else self.targets[0]]
        return Rows(X, y, frame[self.weight] if self.weight else None)

    @cached_property
    def names(self) -> list[Hashable]:
        if self.task is None:
            return list(self.targets) if len(self.targets) > 1 else [0]
        chunks = [self.rows] if "rows" in vars(self) else self.chunks()
        return list(dict.fromkeys(name for X, *_ in chunks for name in X[self.task].unique()))

    def describe(self) -> list[str]:
        if self.task:
            layout = f"Predicting {self.targets[0]!r} for each {self.task!r}"
        elif len(self.targets) > 1:
            layout = f"Predicting {listing(self.targets, 5)}, a task each,"
        else:
            layout = f"Predicting {self.targets[0]!r} as one task, since no --task is given,"
        comma = ", with a decimal comma" if self.table.decimal == "," else ""
        return [
            f"Read {self._n_rows:,} rows from {self.path}{comma}.",
            f"{layout} from {listing(self.features)}.",
            *self._notes(),
        ]

    def _notes(self) -> list[str]:
        rows = [
            f"Left out row {first}: it has {reason}."
            if count == 1
            else f"Left out {count:,} rows that have {reason}; the first is row {first}."
            for reason, (count, first) in self._left_out.items()
        ]
        return sorted(self.table.notes) + rows


def select(table: Table, wanted: Iterable[str]) -> list[str]:
    """Find the columns that names, lists with commas and patterns stand for."""
    found = []
    for entry in wanted:
        for name in [entry] if table.get(entry) else entry.split(","):
            found += _matching(table, name) or [table.find(name)]
    return list(dict.fromkeys(found))


def _matching(table: Table, pattern: str) -> list[str]:
    if table.get(pattern):
        return []
    return [name for name in table.columns if fnmatchcase(name_key(name), name_key(pattern))]


def typed_chunks(table: Table, kinds: dict[str, Kind]) -> Iterator[pd.DataFrame]:
    """Yield columns as the estimators take them: an empty cell is NaN in text too."""
    text, numbers, dates = (
        [name for name in kinds if kinds[name] == kind] for kind in ("text", "number", "date")
    )
    for frame in table.chunks(text, numbers, dates):
        frame[text] = frame[text].mask(frame[text] == "")
        yield frame


def _joined(parts: Sequence[Any]) -> Any:
    # Categories that differ between parts are lost in joining.
    whole = pd.concat(parts)
    if isinstance(whole, pd.Series):
        return whole
    return _as_categories(whole, parts[0].select_dtypes("category"))


def _as_categories(frame: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    changed = frame.copy(deep=False)
    for name in names:
        changed[name] = frame[name].astype("category")
    return changed
