"""Weka's ARFF files, whose header SciPy reads and whose rows are CSV.

SciPy could read the rows too, but it guesses their quoting from the first one, and drops row
weights and any other cells past the last attribute.
"""

import csv
import io
import re
from itertools import takewhile
from pathlib import Path

import pandas as pd

from ...errors import InputError

ISO_8601 = "yyyy-MM-ddTHH:mm:ss"  # The format of a date attribute that states none.


def read_arff(path: Path) -> pd.DataFrame:
    """Read an ARFF file. A nominal attribute becomes categorical, and "?" is missing."""
    from scipy.io import arff

    with path.open(encoding="utf-8-sig") as file:
        lines = (line for line in map(str.strip, file) if line and not line.startswith("%"))
        header = "\n".join(takewhile(lambda line: not line.lower().startswith("@data"), lines))
        header = re.sub(r"(?im)^(@attribute\s.*\S\s+date)$", rf"\1 {ISO_8601}", header)
        attributes = arff.loadarff(io.StringIO(f"{header}\n@data\n"))[1]
        if not (names := attributes.names()):
            raise ValueError("it declares no attribute")
        rows = [_cells(line, len(names), f"{path}, row {n}") for n, line in enumerate(lines, 1)]
    text = pd.DataFrame(rows, columns=names, dtype=object)
    text = text.mask(text == "?")
    return pd.DataFrame({name: _typed(text[name], *attributes[name]) for name in names})


def _cells(line: str, width: int, place: str) -> list[str]:
    """One row's cells, unless it is of a kind that would lose data."""
    line = re.sub(r"""\s%[^'"]*$""", "", line).rstrip() if "%" in line else line  # A comment.
    if line.startswith("{"):
        raise InputError(f"{place} is sparse. Convert the file with Weka's SparseToNonSparse.")
    if re.search(r"\{[^{}]*\}$", line[-40:]):
        raise InputError(
            f"{place} ends in a row weight. Make the weights an attribute, and name it with "
            "--weight."
        )
    quoted = re.search(r"""(?:^|[,\t]) *(['"])""", line) if "'" in line else None
    (cells,) = csv.reader(
        [line],
        delimiter="," if "," in line else "\t",
        quotechar=quoted[1] if quoted else '"',
        escapechar="\\",
        skipinitialspace=True,
    )
    if len(cells) < width or any(cells[width:]):
        raise InputError(f"{place} has {len(cells)} cells, but there are {width} attributes.")
    return [cell.strip() for cell in cells[:width]]


def _typed(text: pd.Series, kind: str, detail: tuple[str, ...] | str) -> pd.Series:
    """A column of its declared kind. `detail` is its levels, or its dates' format."""
    if kind == "numeric":
        return text.astype(float)
    if kind == "date":
        form = str(detail).replace("'", "")  # Java quotes the letters that stand for themselves.
        return pd.to_datetime(text, format="ISO8601" if form.startswith("%Y-%m-%dT") else form)
    if kind != "nominal":
        raise ValueError(f"the attribute {text.name!r} is {kind}")
    levels = list(map(_unquoted, detail))
    text = text.map({cell: _unquoted(cell) for cell in text.dropna().unique()})
    for cell in text[text.notna() & ~text.isin(levels)]:
        raise ValueError(f"the attribute {text.name!r} does not declare the value {cell!r}")
    return text.astype(pd.CategoricalDtype(levels))


def _unquoted(level: str) -> str:
    """A level without the quotes and escapes that SciPy, or a row that mixes quotes, leaves."""
    return level.replace("\\", "").strip("'\" \t")
