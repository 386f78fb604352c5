"""Writing files so that a failed run leaves the old one alone, and text stays text."""

import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TextIO

import pandas as pd
import pyarrow
import pyarrow.parquet

from ..errors import InputError
from ..tables.cells import escaped

EXCEL_ROWS = 1_048_575
SPREADSHEET_ENCODING = "utf-8-sig"
"""UTF-8 with the mark without which Excel garbles accents."""


def check_destination(path: Path) -> None:
    """Refuse a path that no file can be written to, before any work is spent on it."""
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device.")
    if not path.resolve().parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist.")


@contextmanager
def atomic(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path, whose file replaces `path` if the block ends without an error."""
    check_destination(Path(path))
    destination = Path(path).resolve()
    with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".mtrlcvx-") as folder:
        temporary = Path(folder, Path(path).name)
        yield temporary
        temporary.replace(destination)


def write_table(
    frames: pd.DataFrame | Iterable[pd.DataFrame],
    path: str | PathLike[str] | None,
    encoding: str = "utf-8",
) -> None:
    """Write a table, whole or in chunks, as CSV, TSV, Excel or Parquet, by the extension.

    Without a path, CSV goes to standard output.
    """
    chunks = [frames] if isinstance(frames, pd.DataFrame) else frames
    if path is None:
        _write_delimited(chunks, sys.stdout, ",")
        return
    with atomic(path) as temporary:
        suffix = temporary.suffix.lower()
        if suffix in (".parquet", ".pq"):
            _write_parquet(iter(chunks), temporary)
        elif suffix == ".xlsx":
            _write_workbook(pd.concat(chunks), temporary)
        else:
            with temporary.open("w", encoding=encoding, newline="") as file:
                _write_delimited(chunks, file, "\t" if suffix == ".tsv" else ",")


def _write_delimited(chunks: Iterable[pd.DataFrame], file: TextIO, separator: str) -> None:
    for number, chunk in enumerate(chunks):
        safe = chunk.apply(_escaped_column).rename(columns=lambda name: escaped(str(name)))
        safe.to_csv(file, sep=separator, index=False, header=number == 0, lineterminator="\n")


def _escaped_column(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        return column
    text = [cell for cell in column.unique() if isinstance(cell, str)]
    return column.replace({cell: escaped(cell) for cell in text if escaped(cell) != cell})


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    if len(frame) > EXCEL_ROWS:
        raise InputError(
            f"A sheet holds {EXCEL_ROWS:,} rows, not {len(frame):,}. Write a CSV file."
        )
    with pd.ExcelWriter(path, engine="openpyxl") as writer:
        frame.to_excel(writer, index=False)
        for row in writer.book.active.iter_rows():
            for cell in row:
                if isinstance(cell.value, str):
                    cell.data_type = "s"


def _write_parquet(chunks: Iterator[pd.DataFrame], path: Path) -> None:
    first = pyarrow.Table.from_pandas(next(chunks), preserve_index=False)
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for chunk in chunks:
            writer.write_table(pyarrow.Table.from_pandas(chunk, first.schema, preserve_index=False))
