"""Training rows from a table. One pass over all of them finds the schema and the targets."""

from collections.abc import Hashable, Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from ..errors import InputError
from .cells import MISSING, cell_error, texts
from .dataset import Batch, Dataset
from .inference import ColumnProfile, MixedChunks
from .roles import Roles, with_tasks_as_text
from .schema import Schema
from .tables import Table
from .values import Notation, as_floats

MAX_CELLS_IN_MEMORY = 200_000_000
# The first pass keeps a table of up to this many cells, which saves reading it again.
SMALL_CELLS = 10_000_000
MAX_CLASSES = 100


class TableDataset(Dataset):
    """A table whose columns have roles.

    Attributes
    ----------
    n_rows : int
        The rows to learn from: an estimate, until the schema is found.
    """

    def __init__(self, table: Table, roles: Roles) -> None:
        table.may_end_in_totals = True
        self.table, self.path, self.roles = table, table.path, roles
        self.task_column = roles.tasks if len(roles.tasks) > 1 else next(iter(roles.tasks), None)
        self.n_rows = table.source.n_rows
        self._text = {*roles.tasks, *roles.categorical} & set(roles.used)
        others = set(table.columns).difference(self._text, roles.excluded)
        self._notation = Notation(table.decimal_in(others), table.options.dayfirst)
        self._text |= table.starting_with_words().intersection(roles.used)
        self._wanted_whole = self._has_words = False
        self._kept: list[pd.DataFrame] | None = None

    @cached_property
    def schema(self) -> Schema:
        decimal, dayfirst = self._notation
        while True:
            # Categories must be read as they are written. If they were not, read them again.
            with self.table.at():
                try:
                    schema = Schema.learn(
                        self._first_pass(), self.task_column, dayfirst, decimal, str
                    )
                    categories = {str(column.name) for column in schema.columns if column.levels}
                except MixedChunks as mixed:
                    if mixed.column in self._text:
                        raise
                    categories = {str(mixed.column)}
            if categories <= self._text:
                return schema
            self._text |= categories

    @property
    def names(self) -> list[Hashable]:
        if self.roles.tasks:
            return self.schema.tasks
        return list(self.roles.targets) if len(self.roles.targets) > 1 else [0]

    @property
    def target_values(self) -> pd.Series:
        """The values of all targets, or over `MAX_CLASSES` of them if there are more."""
        _ = self.schema
        return self._target(pd.Series(list(self._seen), dtype=object)).dropna().drop_duplicates()

    @property
    def n_cells(self) -> int:
        """The size of the rows in memory: once the schema is found, as encoded features."""
        encoded = self.schema.cells_per_row if "schema" in vars(self) else 0
        return self.n_rows * max(len(self.roles.used), encoded)

    @cached_property
    def rows(self) -> Batch:
        self._wanted_whole = True
        self._check_size()
        _ = self.schema
        self._check_size()
        frames, self._kept = self._kept or list(self._frames()), None
        return self._batch(pd.concat(frames))

    def chunks(self) -> Iterator[Batch]:
        growth, self._kept = self.schema.cells_per_row / len(self.table.columns), None
        return map(self._batch, self._frames(growth))

    def describe(self) -> list[str]:
        comma = ", with a decimal comma" if self._notation.decimal == "," else ""
        read = f"Read {self.n_rows:,} rows from {self.path}{comma}."
        return [read, self.roles.describe(), *self._notes(), *self.schema.notes]

    def _check_size(self) -> None:
        if self.n_cells > MAX_CELLS_IN_MEMORY:
            raise InputError(
                f"{self.path} makes about {self.n_cells:,} cells, with one for each level of a "
                f"category, and at most {MAX_CELLS_IN_MEMORY:,} are held in memory. Only `fit` "
                "with the squared loss and `predict` read a larger table, since they stream it."
            )

    def _first_pass(self) -> Iterator[tuple[pd.DataFrame, pd.Series | None]]:
        """Yield X and the weights, while looking at the targets and keeping what will be needed."""
        roles, n_rows = self.roles, 0
        target = ColumnProfile(roles.targets[0], self._notation)
        self._seen: dict[Hashable, None] = {}
        self._kept = [] if self.n_cells <= MAX_CELLS_IN_MEMORY else None
        for frame in self._frames():
            n_rows += len(frame)
            if len(roles.targets) == 1:
                target.add(frame[target.name], np.ones(len(frame)))
            for name in roles.targets:
                if len(self._seen) <= MAX_CLASSES:
                    values = frame[name] if len(roles.targets) == 1 else self._target(frame[name])
                    self._seen |= dict.fromkeys(
                        values.dropna().unique()[: MAX_CLASSES + 1].tolist()
                    )
            # A target with two values will not be streamed.
            wanted = self._wanted_whole or len(self._seen) <= 2
            if n_rows * len(roles.used) > (MAX_CELLS_IN_MEMORY if wanted else SMALL_CELLS):
                self._kept = None
            if self._kept is not None:
                self._kept.append(frame)
            yield frame[roles.tasks + roles.features], self._weights(frame)
        self.n_rows, self._has_words = n_rows, target.kind() == "category"
        self._check_left_out()

    def _frames(self, growth: float = 1) -> Iterator[pd.DataFrame]:
        """The rows that have a task and a target."""
        roles, n_rows = self.roles, 0
        self._left_out: dict[str, tuple[int, int]] = {}
        frames = self.table.chunks(roles.used, self._text, self._notation.decimal, growth)
        for frame in with_tasks_as_text(frames, roles.tasks, self.table.options.fill_down):
            for name in self._text.intersection(roles.categorical, roles.features):
                frame[name] = frame[name].astype("category")
            frame = self._without(
                frame, frame[roles.targets].apply(_is_unknown).all(axis=1), "no target"
            )
            frame = self._without(frame, frame[roles.tasks].isna().any(axis="columns"), "no task")
            if len(frame):
                n_rows += len(frame)
                self.progress(f"{n_rows:,} rows read")
                yield frame

    def _without(self, frame: pd.DataFrame, lacking: pd.Series, reason: str) -> pd.DataFrame:
        if not lacking.any():
            return frame
        n_rows, first = self._left_out.get(reason, (0, lacking.idxmax()))
        self._left_out[reason] = n_rows + lacking.sum(), first
        return frame[~lacking]

    def _check_left_out(self) -> None:
        if not self.n_rows:
            raise InputError(" ".join([f"{self.path} has no rows to learn from.", *self._notes()]))
        n_unnamed, first = self._left_out.get("no task", (0, 0))
        # Even groups of two rows would lose half. Few tables lack a third of their tasks by chance.
        if 2 * n_unnamed > self.n_rows:
            raise InputError(
                f"{self.path} has no task in {n_unnamed:,} of {n_unnamed + self.n_rows:,} rows, "
                f"from row {first} on. If a task is written only on the first row of its group, "
                "add --fill-down. Otherwise fill or delete those rows."
            )

    def _batch(self, frame: pd.DataFrame) -> Batch:
        with self.table.at():
            y = pd.DataFrame({name: self._target(frame[name]) for name in self.roles.targets})
            weights = self._weights(frame)
            for name in self.roles.exposure + self.roles.trials:
                sizes = self._amounts(frame[name], "a number")
                y = _rates(y, sizes, at_most_1=bool(self.roles.trials))
                weights = sizes if weights is None else weights * sizes
        X = frame[self.roles.tasks + self.roles.features]
        return Batch(X, y if y.shape[1] > 1 else y.iloc[:, 0], weights)

    def _target(self, values: pd.Series) -> pd.Series:
        if self._has_words:
            return texts(values)
        return pd.Series(as_floats(values, usual=self._notation), values.index, name=values.name)

    def _weights(self, frame: pd.DataFrame) -> pd.Series | None:
        for name in self.roles.weights:
            return self._amounts(frame[name], "a weight")
        return None

    def _amounts(self, values: pd.Series, what: str) -> pd.Series:
        amounts = as_floats(values, usual=self._notation)
        if not (amounts >= 0).all():
            raise cell_error(values, ~(amounts >= 0), f"is not {what} of 0 or more.")
        return pd.Series(amounts, values.index, name=values.name)

    def _notes(self) -> list[str]:
        return sorted(self.table.notes) + [
            f"Left out row {first}: it has {reason}."
            if n_rows == 1
            else f"Left out {n_rows:,} rows that have {reason}; the first is row {first}."
            for reason, (n_rows, first) in self._left_out.items()
        ]


def _rates(counts: pd.DataFrame, sizes: pd.Series, at_most_1: bool) -> pd.DataFrame:
    """Counts for each unit of exposure, or successes for each trial."""
    for _, values in counts.items():
        if values.dtype.kind != "f":
            raise cell_error(values, values.notna().to_numpy(), "is not a count.")
        faults = {
            "is negative, which no count is.": values < 0,
            f"cannot be counted where {sizes.name!r} is 0.": (values > 0) & (sizes == 0),
            f"is more than the trials in {sizes.name!r}.": (values > sizes) & at_most_1,
        }
        for problem, at_fault in faults.items():
            if at_fault.any():
                raise cell_error(values, at_fault.to_numpy(), problem)
    return counts.div(sizes.mask(sizes == 0, 1), axis="index")


def _is_unknown(values: pd.Series) -> pd.Series:
    return values.isna() if values.dtype.kind in "biuf" else texts(values).isin(MISSING)
