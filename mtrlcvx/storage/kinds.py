"""The kinds of output file, and the check that keeps one from destroying a file of another kind.

Running a command again should replace its earlier output. A mistyped path should not replace the
user's data. So unless `overwrite` is given, an existing file must be of the kind being written.
"""

import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path

import pandas as pd

from ..errors import InputError
from .atomic import check_destination
from .table_file import PARQUET, TABLE_EXTENSIONS, WORKBOOK, check_extension, extension

MANIFEST = "model.json"
"""The member that makes a ZIP archive a model file."""


@dataclass(frozen=True)
class FileKind:
    """One kind of output.

    Attributes
    ----------
    what : str
        Its name in a message, such as "a model".
    extensions : tuple of str
        Those that its path may have.
    recognises : callable
        Whether an existing file is of this kind.
    """

    what: str
    extensions: tuple[str, ...]
    recognises: Callable[[Path], bool]

    def check(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Refuse a path that is unwritable, has the wrong extension, or holds another kind."""
        check_destination(path := Path(path))
        check_extension(path, self.what, self.extensions)
        if overwrite or not path.exists() or not path.stat().st_size or self.recognises(path):
            return
        raise InputError(
            f"Cannot write {self.what} to {path}, which holds something else, or other sheets "
            "too. Choose another name, or give the option overwrite."
        )


def _is_model(path: Path) -> bool:
    # A damaged model must not stand in the way of its successor.
    if extension(path) == ".mtrl":
        return True
    return zipfile.is_zipfile(path) and zipfile.Path(path, MANIFEST).exists()


def _is_table_with(column_pattern: str, path: Path) -> bool:
    """Whether the file is a single table that is empty, or has a column of a matching name."""
    try:
        if extension(path) in PARQUET:
            from pyarrow.parquet import read_schema

            return bool(pd.Index(read_schema(path).names).str.fullmatch(column_pattern).any())
        if extension(path) == WORKBOOK:
            (head,) = pd.read_excel(path, None, nrows=1, engine="openpyxl").values()
        else:
            head = pd.read_csv(path, sep="[,;\t]", engine="python", nrows=1)
    except Exception:  # Each reader has its own errors. A file that raises any is not ours.
        return False
    if head.empty and extension(path) not in (".txt", ""):  # Those may hold a line of prose.
        return True
    return bool(head.columns.astype(str).str.strip('"').str.fullmatch(column_pattern).any())


def _table(what: str, column_pattern: str) -> FileKind:
    """A kind of table, recognised by a column that only it has."""
    return FileKind(what, TABLE_EXTENSIONS, partial(_is_table_with, column_pattern))


MODEL = FileKind("a model", (".mtrl", ".model", ".zip", ""), _is_model)
PAGE = FileKind(
    "a report", (".html", ".htm", ""), lambda path: b"Written by mtrlcvx" in path.read_bytes()
)
KNOWLEDGE = _table("knowledge", "(?i)task ?1|i1")
PREDICTIONS = _table("predictions", "prediction(_.*)?")
COEFFICIENTS = _table("coefficients", "intercept")
ACCOUNT = _table("an account of the knowledge", "multiplier")
SCORES = _table("scores", "pooled ridge")
QUESTIONS = _table("questions", "how to answer")
