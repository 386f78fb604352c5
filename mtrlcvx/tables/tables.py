"""Reading a table by column name, whole or in chunks, with errors that point at the cell."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError, listing, unknown
from . import cells
from .sources import ReadOptions, Source, name_key, open_source

SAMPLE_CELLS = 100_000
CHUNK_CELLS = 2_000_000
LEAST_ROWS = 20


class CellError(InputError):
    """A fault at one place in a table. `column` is None if the whole row is at fault."""

    column: str | None


class Table:
    """An open table. Rows are numbered as a spreadsheet shows them.

    Attributes
    ----------
    columns : list of str
        The names in the header.
    notes : set of str
        What reading has passed over so far, as sentences.
    may_end_in_totals : bool
        Set it to pass over a last row that is labelled "Total".
    """

    def __init__(self, path: Path, source: Source, decimal: str | None) -> None:
        self.path, self.source = path, source
        self.notes: set[str] = set()
        self.may_end_in_totals = False
        self._decimal = decimal
        self._positions = {name: at for at, name in enumerate(source.header) if name}
        self.columns = list(self._positions)
        if not self.columns:
            raise InputError(f"{path} has no header row.")
        if twice := [name for name, count in Counter(source.header).items() if name and count > 1]:
            raise InputError(f"{path} has more than one column named {listing(twice)}.")

    def get(self, name: str) -> str | None:
        """Give the column of this name, whatever its case and spaces, or None."""
        if name in self._positions:
            return name
        matches = [column for column in self.columns if name_key(column) == name_key(name)]
        if len(matches) > 1:
            raise InputError(f"In {self.path}, {name!r} could mean {listing(matches)}.")
        return matches[0] if matches else None

    def find(self, name: str) -> str:
        """Like `get`, but a missing column is an error that lists those present."""
        if (column := self.get(name)) is None:
            raise InputError(f"{self.path}: {unknown('column', name, self.columns)}")
        return column

    def error(self, row: object, column: str | None, problem: object) -> CellError:
        """Make the error for one cell, or for a whole row."""
        place = f"row {row}" if column is None else f"row {row}, column {column!r}"
        error = CellError(f"{self.path}, {place}: {problem}")
        error.column = column
        return error

    @contextmanager
    def at(self, row: object) -> Iterator[None]:
        """Add the file and the row to any InputError raised inside the block."""
        try:
            yield
        except InputError as error:
            raise self.error(row, None, error) from error

    def kind(self, name: str) -> cells.Kind:
        """Say what a column holds, judging by the first rows."""
        return cells.kind_of(self._sample[self._positions[self.find(name)]])

    @cached_property
    def decimal(self) -> str | None:
        """The decimal mark, as given or as the first rows prove it."""
        return self._decimal or cells.decimal_mark(self._sample)

    def read(
        self, text: Sequence[str] = (), numbers: Sequence[str] = (), dates: Sequence[str] = ()
    ) -> pd.DataFrame:
        """Read the named columns whole. See `chunks`."""
        chunks = list(self.chunks(text, numbers, dates))
        return pd.concat(chunks) if chunks else pd.DataFrame(columns=[*text, *numbers, *dates])

    def chunks(
        self, text: Sequence[str] = (), numbers: Sequence[str] = (), dates: Sequence[str] = ()
    ) -> Iterator[pd.DataFrame]:
        """Yield the named columns, labelled as asked for and indexed by row number.

        An empty cell is "" in text, and NaN or NaT otherwise.
        """
        at = {name: self._positions[self.find(name)] for name in [*text, *numbers, *dates]}
        as_written = {at[name] for name in [*text, *dates]}
        for raw in self._frames(sorted(set(at.values())), as_written, self.decimal, CHUNK_CELLS):
            yield pd.DataFrame(
                {name: cells.texts(raw[at[name]]) for name in text}
                | {name: self._numbers(name, raw[at[name]]) for name in numbers}
                | {name: self._dates(name, raw[at[name]]) for name in dates},
                index=raw.index,
            )

    @cached_property
    def _sample(self) -> pd.DataFrame:
        every = range(len(self.source.header))
        sample = next(self._frames(every, every, None, SAMPLE_CELLS), pd.DataFrame(columns=every))
        for at, name in enumerate(self.source.header):
            if not name and sample[at].notna().any():
                self.notes.add(f"Left out column {at + 1}: it has no name.")
        return sample

    def _frames(
        self, columns: Sequence[int], text: Collection[int], decimal: str | None, n_cells: int
    ) -> Iterator[pd.DataFrame]:
        n_rows = max(n_cells // len(self.source.header), LEAST_ROWS)
        for frame in self.source.frames(columns, text, decimal, n_rows):
            if self.may_end_in_totals and len(frame) > 1 and _ends_in_totals(frame):
                self.notes.add(f"Left out row {frame.index[-1]}: it holds totals.")
                frame = frame.iloc[:-1]
            if len(frame):
                yield frame

    def _numbers(self, name: str, column: pd.Series) -> np.ndarray:
        values, unreadable = cells.numbers(column, self.decimal)
        if unreadable.any():
            row = column.index[unreadable.argmax()]
            cell = cells.as_text(column[row])
            open_mark = self.decimal is None and re.fullmatch(r"[-+]?[\d.,' ]+", cell)
            fix = (
                "Correct it, or name the decimal mark with --decimal."
                if open_mark
                else "Write a plain number, or empty the cell if the value is unknown."
            )
            raise self.error(row, name, f"{cell!r} is not a number. {fix}")
        return values

    def _dates(self, name: str, column: pd.Series) -> np.ndarray:
        values, unreadable = cells.dates(column)
        if unreadable.any():
            row = column.index[unreadable.argmax()]
            problem = f"{cells.as_text(column[row])!r} is not a date such as 2024-01-31."
            raise self.error(row, name, problem)
        return values


def _ends_in_totals(frame: pd.DataFrame) -> bool:
    """Tell a closing row of totals from a category that is called "Total" throughout."""
    first = frame.iloc[-1].first_valid_index()
    if first is None:
        return False
    label = frame[first].iloc[-1]
    is_total = re.fullmatch(r"(grand )?totals?:?|sum:?", name_key(label))
    return bool(is_total) and (frame[first] == label).sum() == 1


def open_table(
    path: str | PathLike[str], expect: Collection[str] = (), options: ReadOptions | None = None
) -> Table:
    """Open a CSV, TSV, Excel or Parquet file.

    Parameters
    ----------
    path : path
        The file.
    expect : collection of str
        Names that the header may hold. They tell which separator, sheet and row it has.
    options : ReadOptions, optional
        The sheet, decimal mark and encoding, where the file leaves them open.
    """
    options = options or ReadOptions()
    return Table(Path(path), open_source(Path(path), expect, options), options.decimal)
