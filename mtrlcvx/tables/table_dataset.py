"""Training rows from a table, in memory or streamed.

A first pass over all rows infers the schema and the target's type. Rows without a task or a target,
and rows of subtotals, are left out and reported.
"""

from collections import deque
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from .cells import MISSING, as_text, cell_error, texts
from .dataset import Batch, Dataset
from .inference import ColumnProfile, MixedChunks
from .markers import suspected_markers, without_markers
from .roles import Roles, is_subtotal, with_tasks_as_text
from .schema import Schema
from .tables import Table
from .values import Notation, as_floats

MAX_CELLS_IN_MEMORY = 200_000_000
"""1.6 GB as floats. A larger table is streamed, which only the squared loss can be fitted from."""
# The first pass keeps a table of up to this many cells, which saves reading it again.
SMALL_CELLS = 10_000_000
# A target with more distinct values is not taken for classes, so no more of them are kept.
MAX_CLASSES = 100


class TableDataset(Dataset):
    """The training rows of a table whose columns have the given roles.

    Parameters
    ----------
    known : Schema, optional
        A saved model's schema. It is used as it is, and the first pass looks only at the targets.

    Attributes
    ----------
    n_rows : int
        The number of training rows. It is an estimate until the first pass has run.
    keeps_labels : bool
        Set this if a target with two values will be fitted in memory. The first pass then keeps the
        rows for as long as it has seen no third value, which saves a second reading.
    """

    def __init__(self, table: Table, roles: Roles, known: Schema | None = None) -> None:
        self._known = known
        table.may_end_in_totals = True
        self.table, self.path, self.roles = table, table.path, roles
        tasks = list[Hashable](roles.tasks)
        self.task_column = tasks if len(tasks) > 1 else next(iter(tasks), None)
        self.n_rows = table.source.n_rows
        self._text_columns = {*roles.tasks, *roles.categorical} & set(roles.used)
        others = set(table.columns).difference(self._text_columns, roles.excluded)
        self._notation = Notation(table.decimal_in(others), table.options.dayfirst)
        self._text_columns |= table.starting_with_words().intersection(roles.used)
        self._needs_all_rows = self.keeps_labels = False
        self._kept: list[pd.DataFrame] | None = None
        self._measured = [name for name in roles.used if name not in roles.tasks]
        self._suspects: dict[float, dict[str, None]] = {}

    @cached_property
    def schema(self) -> Schema:
        """The schema of X. Reading this for the first time runs the first pass."""
        if self._known:
            with self.table.locating_errors():
                deque(self._first_pass(), maxlen=0)
            return replace(self._known, notes=[])
        decimal, dayfirst = self._notation
        while True:
            # Categories must be read as they are written. If they were not, read them again.
            with self.table.locating_errors():
                try:
                    schema = Schema.learn(
                        self._first_pass(),
                        self.task_column,
                        dayfirst,
                        decimal,
                        "Warning: {}".format,
                    )
                    categories = {str(column.name) for column in schema.columns if column.levels}
                except MixedChunks as mixed:
                    if mixed.column in self._text_columns:
                        raise
                    categories = {str(mixed.column)}
            if categories <= self._text_columns:
                return replace(schema, missing=list(self.table.options.missing))
            self._text_columns |= categories

    @cached_property
    def names(self) -> list[Hashable]:  # type: ignore[override]
        if self.roles.tasks:
            return self.schema.tasks
        return list(self.roles.targets) if len(self.roles.targets) > 1 else [0]

    @property
    def target_values(self) -> pd.Series:
        """The targets' distinct values, or over `MAX_CLASSES` of them if there are more."""
        _ = self.schema
        with self.table.locating_errors():
            return self._targets.values

    @property
    def n_cells(self) -> int:
        """The size of the rows in memory: once the schema is found, as encoded features."""
        encoded = self.schema.cells_per_row if "schema" in vars(self) else 0
        return self.n_rows * max(len(self.roles.used), encoded)

    @cached_property
    def rows(self) -> Batch:  # type: ignore[override]
        """All rows in memory. The size is checked before and after the encoding is known."""
        self._needs_all_rows = True
        self._check_size()
        _ = self.schema
        self._check_size()
        frames, self._kept = self._kept or list(self._frames()), None
        return self._batch(pd.concat(frames))

    def chunks(self) -> Iterator[Batch]:
        widening, self._kept = self.schema.cells_per_row / len(self.table.columns), None
        return map(self._batch, self._frames(widening))

    def describe(self) -> list[str]:
        comma = ", with a decimal comma" if self._notation.decimal == "," else ""
        read = f"Read {self.n_rows:,} rows from {self.path}{comma}."
        return [read, self.roles.describe(), *self._notes(), *self.schema.notes, *self._doubts()]

    def _check_size(self) -> None:
        if self.n_cells > MAX_CELLS_IN_MEMORY:
            raise InputError(
                f"{self.path} makes about {self.n_cells:,} cells, with one for each level of a "
                f"category, and at most {MAX_CELLS_IN_MEMORY:,} are held in memory. Only `fit` "
                "with the squared loss and `predict` read a larger table, since they stream it."
            )

    def _first_pass(self) -> Iterator[tuple[pd.DataFrame, pd.Series | None]]:
        """Yield X and the weights by chunks, profile the targets, and keep the rows if they fit."""
        roles, n_rows = self.roles, 0
        self._targets = Targets(roles, self._notation)
        self._kept = [] if self.n_cells <= MAX_CELLS_IN_MEMORY else None
        for frame in self._frames():
            n_rows += len(frame)
            self._targets.add(frame)
            for name in (name for name in self._measured if name not in roles.categorical):
                for value in suspected_markers(frame[name], self._notation.decimal):
                    self._suspects.setdefault(value, {})[name] = None
            wanted = self._needs_all_rows or (self.keeps_labels and len(self._targets.seen) <= 2)
            if n_rows * len(roles.used) > (MAX_CELLS_IN_MEMORY if wanted else SMALL_CELLS):
                self._kept = None
            if self._kept is not None:
                self._kept.append(frame)
            yield frame[roles.tasks + roles.features], self._targets.weights(frame)
        self.n_rows = n_rows
        self._check_left_out()

    def _frames(self, widening: float = 1) -> Iterator[pd.DataFrame]:
        """Yield the usable rows by chunks. `widening` is as for `Table.chunks`."""
        roles, n_rows = self.roles, 0
        self._left_out: dict[str, tuple[int, int]] = {}
        frames = self.table.chunks(roles.used, self._text_columns, self._notation.decimal, widening)
        for frame in with_tasks_as_text(frames, roles.tasks, self.table.options.fill_down):
            markers, decimal = self.table.options.missing, self._notation.decimal
            frame = without_markers(frame, self._measured, markers, decimal)
            for name in self._text_columns.intersection(roles.categorical, roles.features):
                frame[name] = frame[name].astype("category")
            unknown = np.all([_is_missing(frame[name]) for name in roles.targets], axis=0)
            frame = self._without(frame, unknown, "no target")
            frame = self._without(
                frame, frame[roles.tasks].isna().to_numpy().any(axis=1), "no task"
            )
            for name in roles.tasks:
                frame = self._without(frame, is_subtotal(frame[name]), "a subtotal")
            if len(frame):
                n_rows += len(frame)
                self.progress(f"{n_rows:,} rows read")
                yield frame

    def _without(self, frame: pd.DataFrame, lacking: np.ndarray, reason: str) -> pd.DataFrame:
        """Drop the masked rows, and record their count and the first one under `reason`."""
        if not lacking.any():
            return frame
        n_rows, first = self._left_out.get(reason, (0, frame.index[lacking.argmax()]))
        self._left_out[reason] = n_rows + lacking.sum(), first
        return frame[~lacking]

    def _check_left_out(self) -> None:
        """Refuse a table with no usable row, or with no task in over a third of its rows."""
        if not self.n_rows:
            raise InputError(" ".join([f"{self.path} has no rows to learn from.", *self._notes()]))
        n_unnamed, first = self._left_out.get("no task", (0, 0))
        # If only each group's first row names its task, at least half of the rows lack one. Few
        # other tables lack as many as a third.
        if 2 * n_unnamed > self.n_rows:
            raise InputError(
                f"{self.path} has no task in {n_unnamed:,} of {n_unnamed + self.n_rows:,} rows, "
                f"from row {first} on. If a task is written only on the first row of its group, "
                "add --fill-down. Otherwise fill or delete those rows."
            )

    def _batch(self, frame: pd.DataFrame) -> Batch:
        with self.table.locating_errors():
            X = frame[self.roles.tasks + self.roles.features]
            return Batch(X, *self._targets.with_weights(frame))

    def _doubts(self) -> list[str]:
        """A warning for each number that may stand for a gap."""
        return [
            f"Warning: {as_text(value)} is repeated in {listing(names)}, far outside the other "
            f"values. If it stands for a gap, add --missing={as_text(value)}."
            for value, names in self._suspects.items()
        ]

    def _notes(self) -> list[str]:
        """What reading skipped, with a sentence for each reason why rows were left out."""
        return sorted(self.table.notes) + [
            f"Left out row {first}: it has {reason}."
            if n_rows == 1
            else f"Left out {n_rows:,} rows that have {reason}; the first is row {first}."
            for reason, (n_rows, first) in self._left_out.items()
        ]


def _is_missing(values: pd.Series) -> pd.Series:
    return values.isna() if values.dtype.kind in "biuf" else texts(values).isin(MISSING)


class Targets:
    """Parses the targets and the weights of a table's rows.

    Pass every chunk to `add` first, since only all rows tell whether the target is categorical.
    `seen` collects its distinct values.
    """

    def __init__(self, roles: Roles, notation: Notation) -> None:
        self.roles, self.notation = roles, notation
        self.seen: dict[Hashable, None] = {}
        self._profile = ColumnProfile(roles.targets[0], notation)

    def add(self, frame: pd.DataFrame) -> None:
        """Count a chunk towards the target's type and its distinct values."""
        if is_single := len(self.roles.targets) == 1:
            self._profile.add(frame[self._profile.name], np.ones(len(frame)))
        for name in self.roles.targets:
            if len(self.seen) <= MAX_CLASSES:
                values = frame[name] if is_single else self._parsed(frame[name])
                self.seen |= dict.fromkeys(values.dropna().unique()[: MAX_CLASSES + 1].tolist())

    @property
    def values(self) -> pd.Series:
        """The distinct values, parsed, or over `MAX_CLASSES` of them if there are more."""
        return self._parsed(pd.Series(list(self.seen), dtype=object)).dropna().drop_duplicates()

    def weights(self, frame: pd.DataFrame) -> pd.Series | None:
        names = self.roles.weights
        return as_nonnegative(frame[names[0]], "a weight", self.notation) if names else None

    def with_weights(
        self, frame: pd.DataFrame
    ) -> tuple[pd.Series | pd.DataFrame, pd.Series | None]:
        """y and the row weights. A count over an exposure or trials n becomes y/n, of weight n."""
        y = pd.DataFrame({name: self._parsed(frame[name]) for name in self.roles.targets})
        weights = self.weights(frame)
        for name in self.roles.exposure + self.roles.trials:
            sizes = as_nonnegative(frame[name], "a number", self.notation)
            y = _rates(y, sizes, at_most_1=bool(self.roles.trials))
            weights = sizes if weights is None else weights * sizes
        return (y if y.shape[1] > 1 else y.iloc[:, 0]), weights

    def _parsed(self, values: pd.Series) -> pd.Series:
        if (kind := self._profile.kind()) == "category":
            return texts(values)
        return pd.Series(as_floats(values, kind, self.notation), values.index, name=values.name)


def as_nonnegative(values: pd.Series, what: str, notation: Notation) -> pd.Series:
    """Parse a column that must hold numbers of 0 or more. An error calls them `what`."""
    amounts = as_floats(values, usual=notation)
    if not (amounts >= 0).all():
        raise cell_error(values, ~(amounts >= 0), f"is not {what} of 0 or more.")
    return pd.Series(amounts, values.index, name=values.name)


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
