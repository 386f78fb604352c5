"""The kinds of file that are written. Unless asked, a file replaces only one of its own kind."""

import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path

import pandas as pd

from ..errors import InputError
from .staging import check_destination
from .writing import PARQUET, TABLE_EXTENSIONS, WORKBOOK, check_extension, extension

MANIFEST = "model.json"


@dataclass(frozen=True)
class FileKind:
    """What a file holds, the extensions that it may have, and how to recognise one."""

    what: str
    extensions: tuple[str, ...]
    recognises: Callable[[Path], bool]

    def check(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Refuse a destination that cannot be written, would mislead, or holds something else."""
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


def _is_table_with(marks: str, path: Path) -> bool:
    """Whether the file is one table that has no rows, or a column whose name matches `marks`."""
    try:
        if extension(path) in PARQUET:
            from pyarrow.parquet import read_schema

            return bool(pd.Index(read_schema(path).names).str.fullmatch(marks).any())
        if extension(path) == WORKBOOK:
            (head,) = pd.read_excel(path, None, nrows=1, engine="openpyxl").values()
        else:
            head = pd.read_csv(path, sep="[,;\t]", engine="python", nrows=1)
    except Exception:  # Each reader has errors of its own, and we wrote no file that raises one.
        return False
    if head.empty and extension(path) not in (".txt", ""):  # Those may be a line of prose.
        return True
    return bool(head.columns.astype(str).str.strip('"').str.fullmatch(marks).any())


def _table(what: str, marks: str) -> FileKind:
    return FileKind(what, TABLE_EXTENSIONS, partial(_is_table_with, marks))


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
