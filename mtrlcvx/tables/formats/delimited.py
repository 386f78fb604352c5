"""Delimited text such as CSV and TSV, compressed or not."""

import csv
import io
import itertools
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow

from ...errors import InputError, listing
from ..cells import MISSING, as_text
from .source import HEADER_SEARCH_ROWS, Source, locate_header

SEPARATORS = (",", ";", "\t", "|")
ARROW_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
TYPICAL_COMPRESSION = 3  # Only for estimating the number of rows from the file's size.
TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".data", "")
ENCRYPTED = 1  # The first bit of a ZIP member's flags.


class Delimited(Source):
    """A text table, whose separator and header row are found from its first lines."""

    def __init__(self, path: Path, expect: Collection[str], encoding: str) -> None:
        self.path, self.encoding = path, encoding
        self._unpack = UNPACKERS.get(path.suffix.lower())
        grids = {separator: self.rows(separator, HEADER_SEARCH_ROWS) for separator in SEPARATORS}
        self.separator, self.header_row = locate_header(grids, expect)
        grid = grids[self.separator][self.header_row :]
        self.header = list(map(as_text, grid[0]))
        size = path.stat().st_size * (TYPICAL_COMPRESSION if self._unpack else 1)
        self.n_rows = size * len(grid) // sum(len(",".join(row)) + 1 for row in grid)

    def rows(self, separator: str, limit: int | None = None) -> list[list[str]]:
        """Give the file's rows as they are written, with whatever stands above the header."""
        with self._open() as file:
            reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
            return list(itertools.islice(reader, limit))

    def frames(
        self, columns: Sequence[int], text: Collection[int], decimal: str | None, n_rows: int
    ) -> Iterator[pd.DataFrame]:
        # Reading one column more than the header has catches the rows that are too long.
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
                yield frame.dropna(how="all") if frame[0].hasnans else frame

    def check(self, frame: pd.DataFrame, columns: Sequence[int]) -> None:
        """Refuse a cell in which two stray quotes have enclosed several rows of the file."""
        for at, column in frame.select_dtypes(exclude=["number", "bool"]).items():
            has_lines = column.astype(str).str.contains("\n", regex=False).to_numpy()
            for row in column.index[has_lines]:
                if self._swallows_rows(column[row], at):
                    raise InputError(
                        f"{self.path}, row {row}: the quote that opens column {at + 1} is closed "
                        "only in a later row, so the rows between would be lost. Remove it, or "
                        'write the cell as """like this".'
                    )

    def _swallows_rows(self, cell: str, at: int) -> bool:
        """Whether a cell of several lines, in column `at`, looks like rows and not like a note.

        Its first line must have the fields to complete a row, and its second those to start one.
        """
        first, *later = [line.split(self.separator) for line in re.split(r"\n+", cell)]
        width = len(self.header)
        least = at + 1 if len(later) == 1 else width
        if len(first) != width - at or not later or not least <= len(later[0]) <= width:
            return False
        has_number = any(re.fullmatch(r"-?[\d.,]*\d", part) for part in first + later[0])
        return has_number or (len(later) > 1 and width > 2)

    def _too_long(self, row: object) -> InputError:
        return InputError(
            f"{self.path}, row {row}: there are more cells than the header's {len(self.header)}. "
            f"Put quotes around a value that contains {self.separator!r}, and name every column."
        )

    @contextmanager
    def _open(self) -> Iterator[io.TextIOWrapper]:
        """Open the file as text, and turn any failure to read it into an `InputError`."""
        try:
            stream = self._unpack(self.path) if self._unpack else self.path.open("rb")
            with io.TextIOWrapper(stream, self.encoding) as file:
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
        except (zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError, OSError) as error:
            raise InputError(f"{self.path} cannot be read: {error}") from error


def _only_member(path: Path) -> IO[bytes]:
    """Open the one text table that a ZIP archive must hold."""
    with zipfile.ZipFile(path) as archive:
        files = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not Path(member.filename).name.startswith(".")
        ]
        names = [member.filename for member in files]
        is_text = len(files) == 1 and Path(names[0]).suffix.lower() in TEXT_SUFFIXES
        if not is_text or files[0].flag_bits & ENCRYPTED:
            raise InputError(
                f"A ZIP archive is read if it holds one text table and has no password, but {path} "
                f"holds {listing(names) or 'nothing'}. Unpack the table from it."
            )
        return archive.open(files[0])


UNPACKERS: dict[str, Callable[[Path], IO[bytes]]] = {
    ".zip": _only_member,
    ".xz": lzma.LZMAFile,
    **{
        suffix: partial(pyarrow.input_stream, compression=codec)
        for suffix, codec in ARROW_CODECS.items()
    },
}
