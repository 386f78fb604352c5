"""The raw rows of a delimited text file, an Excel workbook or a Parquet file."""

import csv
import io
import itertools
import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import pandas as pd
import pyarrow
import pyarrow.parquet

from ..errors import InputError, unknown
from .cells import MISSING, as_text

SEPARATORS = (",", ";", "\t", "|")
HEADER_SEARCH_ROWS = 50
COMPRESSED, TYPICAL_COMPRESSION = (".gz", ".bz2", ".zst", ".lz4"), 3
MAX_WORKBOOK_BYTES = 100_000_000

Grid = list[list[Any]]


@dataclass(frozen=True)
class ReadOptions:
    """What a file may leave open: the sheet, the decimal mark and the text encoding."""

    sheet: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"


class Source(Protocol):
    """A header, and the rows below it that are not blank."""

    header: list[str]
    n_cells: int
    """The size of the table, estimated without reading it."""

    def frames(
        self, columns: Sequence[int], text: Collection[int], decimal: str | None, n_rows: int
    ) -> Iterator[pd.DataFrame]:
        """Yield at least these columns, labelled by position and indexed by row number.

        Columns in `text` are left as written. Others may come as numbers, where that is faster.
        """


def name_key(name: str) -> str:
    """Give the form in which column names are compared."""
    return " ".join(as_text(name).casefold().split())


def open_source(path: Path, expect: Collection[str], options: ReadOptions) -> Source:
    """Open a file by its extension. Anything unknown is taken for delimited text."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty.")
    suffix = path.suffix.lower()
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f"{suffix} files cannot be read. Save {path} as .xlsx or .csv.")
    if suffix in (".xlsx", ".xlsm"):
        return Workbook(path, expect, options.sheet)
    if suffix in (".parquet", ".pq"):
        return Parquet(path)
    return Delimited(path, expect, options.encoding)


def _locate_header(grids: dict[str, Grid], expect: Collection[str]) -> tuple[str, int]:
    """Among ways to see a file, find the row with the most expected names, then the most words."""
    wanted = set(map(name_key, expect))

    def likeness(place: tuple[str, int]) -> tuple[int, int]:
        names = set(map(name_key, grids[place[0]][place[1]]))
        words = [name for name in names if re.match(r"[^\W\d]", name)]
        return len(names & wanted), len(words)

    places = [(way, row) for way, grid in grids.items() for row in range(len(grid))]
    if not places:
        raise InputError("The file holds no table.")
    return max(places, key=likeness)


class Delimited:
    """CSV and its relatives, compressed or not."""

    def __init__(self, path: Path, expect: Collection[str], encoding: str) -> None:
        self.path, self.encoding = path, encoding
        grids = {separator: self.rows(separator, HEADER_SEARCH_ROWS) for separator in SEPARATORS}
        self.separator, self.header_row = _locate_header(grids, expect)
        grid = grids[self.separator]
        self.header = list(map(as_text, grid[self.header_row]))
        cells = [cell for row in grid[self.header_row :] for cell in row] or [""]
        size = path.stat().st_size * (TYPICAL_COMPRESSION if path.suffix in COMPRESSED else 1)
        self.n_cells = size * len(cells) // sum(len(cell) + 1 for cell in cells)

    def rows(self, separator: str, limit: int | None = None) -> Grid:
        """Give the file's rows as they are written, with whatever stands above the header."""
        with self._open() as file:
            reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
            return list(itertools.islice(reader, limit))

    def frames(
        self, columns: Sequence[int], text: Collection[int], decimal: str | None, n_rows: int
    ) -> Iterator[pd.DataFrame]:
        # One column more than the header has catches the rows that are too long.
        spare = len(self.header)
        unparsed = set(range(spare + 1)).difference(columns).union(text)
        with self._open() as file:
            for frame in pd.read_csv(
                file,
                sep=self.separator,
                names=range(spare + 1),
                index_col=False,
                skiprows=self.header_row + 1,
                skipinitialspace=True,
                skip_blank_lines=False,
                dtype=dict.fromkeys(unparsed, str),
                keep_default_na=False,
                na_values={at: [""] if at in unparsed else MISSING for at in range(spare + 1)},
                decimal=decimal or ".",
                low_memory=False,
                chunksize=n_rows,
            ):
                frame.index += self.header_row + 2
                if (row := frame.pop(spare).first_valid_index()) is not None:
                    raise self._too_long(row)
                yield frame.dropna(how="all")

    def _too_long(self, row: object) -> InputError:
        return InputError(
            f"{self.path}, row {row}: there are more cells than the header's {len(self.header)}. "
            f"Put quotes around a value that contains {self.separator!r}."
        )

    @contextmanager
    def _open(self) -> Iterator[io.TextIOWrapper]:
        try:
            with io.TextIOWrapper(pyarrow.input_stream(str(self.path)), self.encoding) as file:
                yield file
        except UnicodeError as error:
            raise InputError(
                f"{self.path} is not {self.encoding.removesuffix('-sig')} text. Save it as "
                "CSV UTF-8. For the table of data, you may instead name its encoding, as in "
                "--encoding cp1252 or --encoding utf-16."
            ) from error
        except (pd.errors.ParserError, csv.Error) as error:
            if line := re.search(r"fields in line (\d+)", str(error)):
                raise self._too_long(line[1]) from error
            raise InputError(f"{self.path} has a quote that is never closed ({error}).") from error


class Workbook:
    """One sheet of an Excel workbook."""

    def __init__(self, path: Path, expect: Collection[str], sheet: str | None) -> None:
        if path.stat().st_size > MAX_WORKBOOK_BYTES:
            raise InputError(f"{path} is over {MAX_WORKBOOK_BYTES // 10**6} MB. Save it as CSV.")
        tops = _sheets(path, HEADER_SEARCH_ROWS)
        if sheet is not None and sheet not in tops:
            raise unknown("sheet", sheet, tops)
        sheet, header_row = _locate_header({sheet: tops[sheet]} if sheet else tops, expect)
        columns = itertools.zip_longest(*_sheets(path, None, sheet)[sheet])
        grid = pd.DataFrame(dict(enumerate(columns)), dtype=object)
        grid.index += 1
        self.header, self.n_cells = list(map(as_text, grid.iloc[header_row])), grid.size
        self._body = grid.iloc[header_row + 1 :].dropna(how="all")

    def frames(
        self, columns: Sequence[int], text: Collection[int], decimal: str | None, n_rows: int
    ) -> Iterator[pd.DataFrame]:
        for start in range(0, len(self._body), n_rows):
            part = self._body.iloc[start : start + n_rows]
            yield pd.DataFrame(
                {at: _typed_out(part[at], None if at in text else decimal) for at in columns}
            )


def _typed_out(column: pd.Series, decimal: str | None) -> pd.Series:
    """Spell stored numbers like the numbers that the same sheet may hold as text."""
    spelled = [
        as_text(cell).replace(".", decimal or ".") if isinstance(cell, float) else as_text(cell)
        for cell in column
    ]
    return pd.Series([cell or None for cell in spelled], index=column.index, dtype=str)


def _sheets(path: Path, limit: int | None, only: str | None = None) -> dict[str, Grid]:
    import openpyxl  # Slow to load, and most runs read no workbook.

    grids = {}
    try:
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            for sheet in [book[only]] if only else book.worksheets:
                # The size that a sheet declares is often wrong.
                sheet.reset_dimensions()
                rows = itertools.islice(sheet.iter_rows(values_only=True), limit)
                grids[sheet.title] = list(map(list, rows))
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise InputError(f"{path} is damaged, or is not an Excel workbook.") from error
    return grids


class Parquet:
    """A Parquet file, read a batch at a time however large its row groups are."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as file:
            self._fields, n_rows = list(file.schema_arrow), file.metadata.num_rows
        names = (as_text(field.name) for field in self._fields)
        # pandas stores an index that has no name as a column with this one.
        self.header = [re.sub(r"^__index_level_\d+__$", "", name) for name in names]
        self.n_cells = n_rows * len(self.header)

    def frames(
        self, columns: Sequence[int], text: Collection[int], decimal: str | None, n_rows: int
    ) -> Iterator[pd.DataFrame]:
        first_row, names = 1, [self._fields[at].name for at in columns]
        nested = [at for at in columns if pyarrow.types.is_nested(self._fields[at].type)]
        with self._open() as file:
            # Each thread would keep memory of its own, so the peak would grow with the machine.
            for batch in file.iter_batches(n_rows, columns=names, use_threads=False):
                frame = batch.to_pandas(
                    ignore_metadata=True, integer_object_nulls=True, use_threads=False
                )
                frame.columns = list(columns)
                frame[nested] = frame[nested].map(str, na_action="ignore")
                frame.index += first_row
                first_row += len(frame)
                yield frame

    @contextmanager
    def _open(self) -> Iterator[pyarrow.parquet.ParquetFile]:
        with self.path.open("rb") as file:
            try:
                yield pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=2**20)
            except (pyarrow.ArrowInvalid, OSError) as error:
                raise InputError(f"{self.path} is damaged, or is not a Parquet file.") from error
