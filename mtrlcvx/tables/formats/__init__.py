"""Readers of file formats. Each wraps a library, which is imported only when it is needed."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ...errors import InputError
from .source import Source

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
# Formats that are not read: what each is and how to convert it, and its extensions.
REFUSED = {
    "a file of Apple Numbers. Export it as .xlsx": (".numbers",),
    "a file of R. Write it with write.csv or arrow::write_parquet": (".rds", ".rda", ".rdata"),
    "a pickle, which could run code. Write it with to_parquet": (".pkl", ".pickle", ".joblib"),
    "JSON. Convert it with pandas.read_json and to_csv": (".json", ".jsonl", ".ndjson"),
    "HDF5. Write the table as Parquet or CSV": (".h5", ".hdf5"),
    "a file of NumPy. Write it with scipy.io.savemat, or as CSV": (".npy", ".npz"),
    "a file of SAS. Convert it with pandas.read_sas and to_csv": (".sas7bdat", ".xpt"),
    "a database. Export the table as CSV": (".db", ".sqlite", ".sqlite3", ".duckdb"),
    "an Arrow file. Write it as Parquet": (".feather", ".arrow", ".ipc"),
    "an archive. Unpack the table from it": (".7z", ".rar", ".tar", ".tgz", ".tar.gz"),
}


@dataclass(frozen=True)
class ReadOptions:
    """What the user may state about a file, because the file itself need not show it.

    Attributes
    ----------
    sheet, encoding : str
        The sheet of a workbook, and the encoding of a text file.
    decimal, dayfirst
        The `Notation` of numbers and dates.
    fill_down : bool
        A row with an empty task cell belongs to the task of the row above.
    missing : tuple of str
        Values that stand for a gap, besides the usual spellings.
    """

    sheet: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    dayfirst: bool | None = None
    fill_down: bool = False
    missing: tuple[str, ...] = ()


def open_source(path: Path, expect: Collection[str], options: ReadOptions) -> Source:
    """Open a file by its extension. A folder is Parquet, and anything unknown delimited text."""
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"There is no file {path}.")
    if path.is_file() and path.stat().st_size == 0:
        raise InputError(f"{path} is empty.")
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in (".parquet", ".pq"):
        from .parquet import Parquet

        return Parquet(path)
    if suffix in WORKBOOKS:
        from .workbook import Workbook

        return Workbook(path, expect, options.sheet)
    from .delimited import Delimited
    from .statistical import READERS, read_statistical

    if suffix in READERS:
        return read_statistical(path)
    for advice, suffixes in REFUSED.items():
        if path.name.lower().endswith(suffixes):
            raise InputError(f"{path} cannot be read: it is {advice}.")
    return Delimited(path, expect, options.encoding)
