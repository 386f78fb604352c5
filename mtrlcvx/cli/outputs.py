"""The check on a command's outputs, which comes before any work."""

from collections.abc import Iterable
from pathlib import Path

from ..errors import InputError
from ..storage.kinds import FileKind


def check_outputs(
    outputs: Iterable[tuple[Path | None, FileKind]], inputs: Iterable[Path | None], overwrite: bool
) -> None:
    """Even with `overwrite`, no output may replace another file of this run."""
    taken = {path.resolve() for path in inputs if path}
    for path, kind in outputs:
        if path is None:
            continue
        if path.resolve() in taken:
            raise InputError(f"Cannot write {path}: this command also uses it for something else.")
        kind.check(path, overwrite)
        taken.add(path.resolve())
