"""Reading a candidate solution for `verify`, from a .mat or .npz file or a table."""

import zipfile
from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from ..data import Array, Indices
from ..errors import InputError, listing
from .formats.mat import read_mat
from .tables import Table
from .task_names import TaskNames

# The variables of a candidate, by their names in lower case.
VARIABLES = {"w": "W", "b": "b", "omega": "omega"}


def read_candidate(
    path: Path, tasks: Sequence[Hashable], features: Sequence[Hashable]
) -> dict[str, Array]:
    """Read W, and b and omega if the file has them, as keyword arguments of `verify`.

    Arrays must be in the order of `tasks` and `features`. A table is matched to them by name.
    """
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if (read := {".mat": read_mat, ".npz": _read_npz}.get(path.suffix.lower())) is None:
        return _read_coefficients(path, tasks, features)
    held = read(path)
    # Of "w" and "W", the exact spelling is taken.
    names = sorted(
        (name for name in held if name.lower() in VARIABLES),
        key=lambda name: name in VARIABLES.values(),
    )
    found = {VARIABLES[name.lower()]: held[name] for name in names}
    if "W" not in found:
        raise InputError(f"{path} must hold W, and may hold b and omega. It has {listing(held)}.")
    return {name: x.toarray() if sparse.issparse(x) else x for name, x in found.items()}


def _read_npz(path: Path) -> dict[str, Array | None]:
    """The arrays by name. Those that are no part of a candidate are not loaded, and are None."""
    try:
        with np.load(path, allow_pickle=False) as held:
            return {name: held[name] if name.lower() in VARIABLES else None for name in held}
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged, or is not a .npz file of numbers.") from error


def _read_coefficients(
    path: Path, tasks: Sequence[Hashable], features: Sequence[Hashable]
) -> dict[str, Array]:
    """W and perhaps b, from a table with a row for each task or a row for each feature.

    The first layout is the one that `fit --coefficients` writes.
    """
    table = Table(path, ["task", "intercept", *map(str, [*features, *tasks])])
    table.name_row_labels("task")
    renamed = {name: f"{name} (feature)" for name in ("task", "intercept")}
    columns = [renamed.get(str(name), str(name)) for name in features]
    label = table.get("task") or table.columns[0]
    if not (missing := [name for name in columns if not table.get(name)]):
        columns += ["intercept"] * bool(table.get("intercept"))
        frame = table.read([label], columns)
        values = frame[columns].to_numpy()[_rows_of(tasks, "tasks", frame[label], path)].T
    elif all(table.get(name) for name in map(str, tasks)):
        frame = table.read([label], headings := list(map(str, tasks)))
        columns += ["intercept"] * (len(frame) > len(features))
        values = frame[headings].to_numpy()[_rows_of(columns, "features", frame[label], path)]
    else:
        raise InputError(
            f"{path} needs a row for each task, with its name and a column for each feature, or "
            f"the other way round. It lacks {listing(missing)}."
        )
    return {"W": values[: len(features)]} | (
        {"b": values[-1]} if len(values) > len(features) else {}
    )


def _rows_of(names: Sequence[Hashable], kind: str, labels: pd.Series, path: Path) -> Indices:
    """The row of each name in a column of labels, which must list each exactly once."""
    at = TaskNames(names).positions(labels)
    if sorted(at) != list(range(len(names))):
        raise InputError(
            f"{path} must name each of the {kind} {listing(names)} once in its column of names, "
            f"but it has {listing(labels)}."
        )
    return np.argsort(at)
