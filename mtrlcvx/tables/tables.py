"""A table in a file of any format, read by column name, whole or in chunks."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cached_property
from os import PathLike
from pathlib import Path

import pandas as pd

from ..errors import InputError, listing, unknown
from .cells import CellError, as_text, as_texts, distinct, name_key, texts
from .dates import day_is_first, is_ambiguous
from .formats import ReadOptions, open_source
from .numbers import SAMPLE_CELLS, decimal_mark, has_words
from .values import Notation, as_floats

CHUNK_CELLS = 2_000_000  # Larger chunks are read faster, and take more memory.
LEAST_ROWS = 20  # However wide the table, a chunk or a sample has this many rows.


class Table:
    """An open table. Rows are numbered as a spreadsheet shows them.

    Parameters
    ----------
    path : path
        The file.
    expect : collection of str
        Names that the header is likely to hold. They help to find its separator, sheet and row.
    options : ReadOptions, optional
        The sheet, the encoding and the notation, where the user has stated them.

    Attributes
    ----------
    columns : list of str
        The names in the header.
    notes : set of str
        Sentences for the user on what reading has chosen or skipped so far.
    may_end_in_totals : bool
        Set it to skip a last row that is labelled "Total".
    """

    def __init__(
        self,
        path: str | PathLike[str],
        expect: Collection[str] = (),
        options: ReadOptions | None = None,
    ) -> None:
        self.path, self.options = Path(path), options or ReadOptions()
        self.source = open_source(self.path, expect, self.options)
        self.notes = set(self.source.notes)
        self.may_end_in_totals = False
        self._positions = {name: at for at, name in enumerate(self.source.header) if name}
        self.columns = list(self._positions)
        if not self.columns:
            raise InputError(f"{path} has no header row.")
        if twice := Counter(filter(None, self.source.header)) - Counter(self.columns):
            raise InputError(f"{path} has more than one column named {listing(twice)}.")

    def name_row_labels(self, name: str) -> None:
        """Name the first column if its heading is empty, as pandas and R write row labels."""
        if not self.source.header[0] and not self.get(name):
            self._positions = {name: 0} | self._positions
            self.columns = list(self._positions)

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
            hint = " Columns are separated by commas, semicolons, tabs or bars."
            hint *= len(self.columns) == 1
            raise InputError(f"{self.path}: {unknown('column', name, self.columns)}{hint}")
        return column

    def select(self, wanted: Iterable[str]) -> list[str]:
        """Find the columns that names, lists with commas and patterns such as q_* stand for."""
        found = []
        for entry in wanted:
            for name in [entry] if self.get(entry) else entry.split(","):
                fitting = [at for at in self.columns if fnmatchcase(name_key(at), name_key(name))]
                found += fitting if fitting and not self.get(name) else [self.find(name)]
        return list(dict.fromkeys(found))

    @contextmanager
    def locating_errors(self, row: object = None) -> Iterator[None]:
        """A context that adds the file's name to a `CellError`.

        Given a row, it adds the file and that row to any other `InputError` too.
        """
        try:
            yield
        except CellError as error:
            cell = f"{as_text(error.value)!r} {error.problem}"
            raise InputError(
                f"{self.path}, row {error.row}, column {error.column!r}: {cell}"
            ) from error
        except InputError as error:
            if row is None:
                raise
            raise InputError(f"{self.path}, row {row}: {error}") from error

    def decimal_in(self, names: Iterable[str]) -> str | None:
        """The decimal mark that the user gave, or else the one that these columns show."""
        columns = [self._positions[name] for name in names]
        return self.options.decimal or decimal_mark(self._sample[columns])

    @cached_property
    def decimal(self) -> str | None:
        """`decimal_in` for all columns."""
        return self.decimal_in(self.columns)

    def starting_with_words(self) -> set[str]:
        """The columns whose first rows hold words or categories.

        Reading them as text from the start saves a second pass. It does not decide their type.
        """
        first = self._sample.iloc[:LEAST_ROWS]
        columns = zip(self.source.header, first.dtypes, first.to_numpy(object).T, strict=True)
        return {name for name, dtype, cells in columns if dtype == "category" or has_words(cells)}

    def dayfirst_in(self, name: str) -> bool | None:
        """Whether the day precedes the month in a column's dates, or None if nothing tells.

        Unless the user said so, it reads on for as long as the dates are ambiguous.
        """
        if self.options.dayfirst is None:
            first = [self._sample[self._positions[name]]] if name in self._positions else []
            rest = (frame[name] for frame in self.chunks([name], [name], None))
            for cells in itertools.chain(first, rest):
                text = as_texts(distinct(cells)[1])
                if (order := day_is_first(text)) is not None or not any(map(is_ambiguous, text)):
                    return order
        return self.options.dayfirst

    def read(self, text: Sequence[str] = (), numbers: Sequence[str] = ()) -> pd.DataFrame:
        """Read the named columns whole. An empty cell is "" in text, and NaN in numbers."""
        written = {name: self.find(name) for name in [*text, *numbers]}
        names, as_written = list(dict.fromkeys(written.values())), [written[name] for name in text]
        if not (chunks := list(self.chunks(names, as_written, self.decimal))):
            return pd.DataFrame(columns=list(written))
        frame, usual = pd.concat(chunks), Notation(self.decimal)
        with self.locating_errors():
            floats = {name: as_floats(frame[written[name]], usual=usual) for name in numbers}
        return pd.DataFrame(
            {name: texts(frame[written[name]]) for name in text} | floats, frame.index
        )

    def chunks(
        self, names: Sequence[str], text: Collection[str], decimal: str | None, widening: float = 1
    ) -> Iterator[pd.DataFrame]:
        """Yield the named columns a chunk of rows at a time, indexed by row number.

        Columns in `text` keep their spelling, and others may be parsed with the mark `decimal`.
        `widening` is the factor by which the caller's encoding will widen a chunk. Chunks are
        shorter by that factor, so that memory stays bounded.
        """
        at = [self._positions[name] for name in names]
        n_rows = max(int(CHUNK_CELLS / len(self.source.header) / max(widening, 1)), LEAST_ROWS)
        exact = {self._positions[name] for name in text}
        for frame in self.source.frames(sorted(at), exact, decimal, n_rows):
            self.source.check(frame, at)
            if self.may_end_in_totals and len(frame) > 1 and _ends_in_totals(frame):
                self.notes.add(f"Left out row {frame.index[-1]}: it holds totals.")
                frame = frame.iloc[:-1]
            if len(frame):
                yield frame[at].set_axis(names, axis="columns")

    @cached_property
    def _sample(self) -> pd.DataFrame:
        """The first rows as text, with the columns labelled by position."""
        every = range(len(self.source.header))
        frames = self.source.frames(every, every, None, SAMPLE_CELLS // len(every) + LEAST_ROWS)
        sample = next(frames, pd.DataFrame(columns=every))
        for at, name in enumerate(self.source.header):
            if not name and sample[at].notna().any():
                self.notes.add(f"Left out column {at + 1}: it has no name.")
        return sample


def _ends_in_totals(frame: pd.DataFrame) -> bool:
    """Whether the last row starts with a label such as "Total", which no other row has."""
    first = frame.iloc[-1].first_valid_index()
    if first is None:
        return False
    label = frame[first].iloc[-1]
    is_total = re.fullmatch(r"(grand )?totals?:?|sum:?", name_key(label))
    return bool(is_total) and (frame[first] == label).sum() == 1
