"""Checking a command's output paths before it does any work."""

from collections.abc import Iterable
from pathlib import Path

from ..errors import InputError
from ..storage.kinds import FileKind


def check_outputs(
    outputs: Iterable[tuple[Path | None, FileKind]], inputs: Iterable[Path | None], overwrite: bool
) -> None:
    """Refuse a path that cannot be written, or that holds a file of another kind.

    `overwrite` allows the latter. Even then, no output may replace an input or another output.
    """
    taken = {path.resolve() for path in inputs if path}
    for path, kind in outputs:
        if path is None:
            continue
        if path.resolve() in taken:
            raise InputError(f"Cannot write {path}: this command also uses it for something else.")
        kind.check(path, overwrite)
        taken.add(path.resolve())
