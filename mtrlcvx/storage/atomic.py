"""Atomic writes: a file appears whole or not at all.

Each is written to a temporary file in its destination's folder, and then renamed, which the
operating system does in one step. `atomic_group` extends this to all the outputs of one command.

A process that is killed cannot remove its temporary file. So each has a lock file beside it, whose
lock the system releases when the process ends, and the next write in that folder clears both away.
"""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from os import PathLike
from pathlib import Path

from ..errors import InputError


class _Group(ExitStack):
    """The files of one `atomic_group`. Closing it removes what is left of them.

    `finished` has the temporary files that are written, each with its destination.
    """

    def __init__(self) -> None:
        super().__init__()
        self.finished: dict[Path, Path] = {}


_group: ContextVar[_Group | None] = ContextVar("group", default=None)


def check_destination(path: Path) -> None:
    """Refuse a path that no file can be written to, before any work is spent on it."""
    folder = path.resolve().parent
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device.")
    if not folder.is_dir():
        raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if not all(os.access(each, os.W_OK) for each in (folder, path) if each.exists()):
        raise InputError(f"Cannot write {path}: it, or its folder, is read-only.")


@contextmanager
def atomic(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path, whose file replaces `path` if the block ends without an error."""
    check_destination(Path(path))
    destination = Path(path).resolve()
    staged = _beside(destination)
    for lock in destination.parent.glob(".mtrlcvx-*.lock"):
        with suppress(OSError, NotImplementedError), _holding(lock.with_suffix("")):
            pass  # Its writer is gone, or else the lock would be refused.
    with atomic_group() as group, _errors_naming(path, staged):
        group.callback(staged.with_suffix(".lock").unlink, missing_ok=True)
        with suppress(OSError, NotImplementedError):  # Some file systems have no locks.
            group.enter_context(_holding(staged))
        staged.touch(exist_ok=False)
        group.callback(staged.unlink, missing_ok=True)
        if destination.exists():
            _copy_permissions(destination, staged)
        yield staged
        with staged.open("r+b") as file:
            os.fsync(file)
        group.finished[staged] = destination


@contextmanager
def atomic_group() -> Iterator[_Group]:
    """Hold back the files that `atomic` writes in the block, until all of them are written."""
    if (group := _group.get()) is not None:
        yield group
        return
    with _Group() as group:
        group.callback(_group.reset, _group.set(group))
        yield group
        _publish(group.finished)


@contextmanager
def _holding(staged: Path) -> Iterator[None]:
    """Hold a temporary file's lock, and then remove both. Raises OSError if another holds it."""
    from filelock import FileLock

    lock = staged.with_suffix(".lock")
    with ExitStack() as leaving:
        held = FileLock(lock, timeout=0).acquire()
        leaving.callback(lock.unlink, missing_ok=True)
        leaving.enter_context(held)
        leaving.callback(staged.unlink, missing_ok=True)
        yield


def _publish(waiting: dict[Path, Path]) -> None:
    """Rename each temporary file to its destination, or else restore every destination.

    A rename can fail, as when Excel has the file open. So the files that the earlier renames
    replace are set aside until the last one has succeeded.
    """
    set_aside = []
    with ExitStack() as undo:
        for number, (staged, destination) in enumerate(waiting.items(), 1):
            with _errors_naming(destination, staged):
                if number < len(waiting) and destination.exists():
                    set_aside.append(destination.replace(_beside(destination)))
                    undo.callback(set_aside[-1].replace, destination)
                staged.replace(destination)
                undo.callback(destination.unlink)
        undo.pop_all()
    for old in set_aside:
        old.unlink()


def _beside(destination: Path) -> Path:
    """An unused name in the same folder. `tempfile` would leave the result readable by one user."""
    return destination.with_name(f".mtrlcvx-{secrets.token_hex(8)}")


def _copy_permissions(old: Path, new: Path) -> None:
    status = old.stat()
    # Anyone may keep a group that they belong to, but only the superuser another's ownership.
    for owner in ((-1, status.st_gid), (status.st_uid, -1)) if os.name == "posix" else ():
        with suppress(OSError):
            os.chown(new, *owner)
    shutil.copystat(old, new)


@contextmanager
def _errors_naming(path: str | PathLike[str], staged: Path) -> Iterator[None]:
    """Put the user's name for the file in an error that names none, or the temporary one."""
    try:
        yield
    except OSError as error:
        if error.filename not in (None, str(staged)):
            raise
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
