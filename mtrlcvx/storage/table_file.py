"""Writing a table as CSV, TSV, Excel or Parquet, whichever its path's extension names.

A spreadsheet would run a cell such as "=1+1" as a formula. Such text is escaped in CSV and TSV, and
marked as text in a workbook.
"""

import bz2
import csv
import gc
import gzip
import lzma
import sys
from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import IO, Literal

import numpy as np
import pandas as pd

from ..errors import InputError
from ..tables.cells import escaped
from .atomic import atomic

COMPRESSORS: dict[str, Callable[..., IO[str]]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
PARQUET, WORKBOOK = (".parquet", ".pq"), ".xlsx"
TABLE_EXTENSIONS = (
    *(".csv", ".tsv", ".txt", ""),
    WORKBOOK,
    *PARQUET,
    *(text + packed for packed in COMPRESSORS for text in (".csv", ".tsv")),
)
# Excel's limits on a sheet. The header takes one more row.
EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CELL_CHARACTERS = 1_048_575, 16_384, 32_767
SPREADSHEET_ENCODING = "utf-8-sig"
"""UTF-8 with a byte order mark, without which Excel garbles accents."""


def extension(path: Path) -> str:
    """The extension in lower case. That of a compressed file has two parts."""
    return "".join(path.suffixes[-2 if path.suffix.lower() in COMPRESSORS else -1 :]).lower()


def check_extension(path: Path, what: str, known: Iterable[str]) -> None:
    """Refuse a name that promises another format than the file would have."""
    if (given := extension(path)) not in known:
        choices = ", ".join(filter(None, known))
        raise InputError(f"Cannot write {what} as {given}, to {path}. End the name in {choices}.")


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
    check_extension(path := Path(path), "a table", TABLE_EXTENSIONS)
    with atomic(path) as staged:
        if (ending := extension(path)) in PARQUET:
            _write_parquet(iter(chunks), staged)
        elif ending == WORKBOOK:
            frame = pd.concat(chunks)
            for excess in _beyond_excel(frame):
                raise InputError(f"Cannot write {path}: a sheet {excess}. Write a CSV file.")
            _write_workbook(frame, staged)
        else:
            opener = COMPRESSORS.get(path.suffix.lower(), open)
            with opener(staged, "wt", encoding=encoding, newline="") as file:
                _write_delimited(chunks, file, "\t" if ending.startswith(".tsv") else ",")


def _write_delimited(chunks: Iterable[pd.DataFrame], file: IO[str], separator: str) -> None:
    for number, chunk in enumerate(chunks):
        safe = chunk.rename(columns=lambda name: escaped(str(name)))
        quoting: Literal[0, 2] = csv.QUOTE_MINIMAL
        for at, cells in _text_cells(chunk):
            # Before Python 3.13, csv leaves a carriage return unquoted, where it ends the row.
            quoting = csv.QUOTE_NONNUMERIC if "\r" in "".join(cells) else quoting
            changes = {cell: escaped(cell) for cell in cells if escaped(cell) != cell}
            safe.isetitem(at, safe.iloc[:, at].astype(object).replace(changes))
        safe.to_csv(
            file,
            sep=separator,
            index=False,
            header=number == 0,
            lineterminator="\n",
            quoting=quoting,
        )


def _text_cells(frame: pd.DataFrame) -> Iterator[tuple[int, list[str]]]:
    """The position of each column that may hold text, and its distinct texts."""
    for at, kind in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(kind):
            yield at, [cell for cell in frame.iloc[:, at].unique() if isinstance(cell, str)]


def _beyond_excel(frame: pd.DataFrame) -> Iterator[str]:
    """Each of Excel's limits that the table breaks, as the end of a sentence about a sheet."""
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    limits = {"rows": EXCEL_ROWS, "columns": EXCEL_COLUMNS}
    for (what, limit), count in zip(limits.items(), frame.shape, strict=True):
        if count > limit:
            yield f"holds {limit:,} {what}, not {count:,}"
    for text in (*map(str, frame), *(cell for _, cells in _text_cells(frame) for cell in cells)):
        if ILLEGAL_CHARACTERS_RE.search(text):
            yield f"cannot hold the control character in {text[:80]!r}"
        if len(text) > EXCEL_CELL_CHARACTERS:
            yield f"holds {EXCEL_CELL_CHARACTERS:,} characters in a cell, not {len(text):,}"


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    """Write one sheet. A full disk gives one error, and no traceback after it."""
    usual = sys.unraisablehook
    try:
        _write_sheet(frame, path)
    except OSError as error:
        # openpyxl leaves its files open, and they fail once more when they are collected.
        sys.unraisablehook = lambda _: None
        failure = OSError(*error.args)
    else:
        return
    gc.collect()
    sys.unraisablehook = usual
    raise failure


def _write_sheet(frame: pd.DataFrame, path: Path) -> None:
    # Excel has no time zones.
    frame = frame.map(lambda cell: cell.isoformat() if getattr(cell, "tzinfo", None) else cell)
    with path.open("wb") as file, pd.ExcelWriter(file, engine="openpyxl") as writer:
        frame.to_excel(writer, index=False)
        for row in writer.book.active.iter_rows():
            for cell in row:
                if isinstance(cell.value, str):
                    cell.data_type = "s"  # Or openpyxl takes "=..." for a formula.


def _write_parquet(chunks: Iterator[pd.DataFrame], path: Path) -> None:
    import pyarrow.parquet

    def as_arrow(chunk: pd.DataFrame, schema: "pyarrow.Schema | None" = None) -> pyarrow.Table:
        # A column has one type, though names may be a mix of numbers and text.
        texts = {name: "string" for name, kind in chunk.dtypes.items() if kind == np.object_}
        return pyarrow.Table.from_pandas(chunk.astype(texts), schema, preserve_index=False)

    first = as_arrow(next(chunks))
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for chunk in chunks:
            writer.write_table(as_arrow(chunk, first.schema))
