"""Somebody's W, b and Ω, from a .mat or .npz file or from a table of coefficients."""

import zipfile
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from ..errors import InputError, listing
from .formats.mat import read_mat
from .tables import Table
from .task_names import TaskNames

PARTS = {"w": "W", "b": "b", "omega": "omega"}


def read_answer(
    path: Path, tasks: Sequence[Hashable], features: Sequence[Hashable]
) -> dict[str, Any]:
    """The arguments of `verify`. Arrays go by position, and a table by its names."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if (read := {".mat": read_mat, ".npz": _read_npz}.get(path.suffix.lower())) is None:
        return _read_coefficients(path, tasks, features)
    held = read(path)
    # Of "w" and "W", the exact spelling is taken.
    names = sorted(
        (name for name in held if name.lower() in PARTS), key=lambda name: name in PARTS.values()
    )
    found = {PARTS[name.lower()]: held[name] for name in names}
    if "W" not in found:
        raise InputError(f"{path} must hold W, and may hold b and omega. It has {listing(held)}.")
    return {name: x.toarray() if sparse.issparse(x) else x for name, x in found.items()}


def _read_npz(path: Path) -> dict[str, Any]:
    try:
        with np.load(path, allow_pickle=False) as held:
            return {name: held[name] if name.lower() in PARTS else None for name in held}
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged, or is not a .npz file of numbers.") from error


def _read_coefficients(
    path: Path, tasks: Sequence[Hashable], features: Sequence[Hashable]
) -> dict[str, Any]:
    """The layout that `fit` writes: a row for each task, with its name in the first column."""
    table = Table(path, ["task", "intercept", *map(str, features)])
    apart = {name: f"{name} (feature)" for name in ("task", "intercept")}
    columns = [apart.get(str(name), str(name)) for name in features]
    label, intercept = table.get("task") or table.columns[0], table.get("intercept")
    if missing := [name for name in columns if not table.get(name)]:
        raise InputError(
            f"{path} needs a row for each task, with its name and a column for each feature. "
            f"It lacks {listing(missing)}."
        )
    frame = table.read([label], columns + ([intercept] if intercept else []))
    at = TaskNames(tasks).positions(frame[label])
    if sorted(at) != list(range(len(tasks))):
        raise InputError(
            f"{path} must name each of the tasks {listing(tasks)} once in the column {label!r}, "
            f"but it has {listing(frame[label])}."
        )
    frame = frame.iloc[np.argsort(at)]
    return {"W": frame[columns].to_numpy().T} | (
        {"b": frame[intercept].to_numpy()} if intercept else {}
    )
