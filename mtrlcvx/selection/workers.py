"""Running trial fits on joblib's workers, and showing how far they are."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import TypeAlias

from joblib import Parallel, effective_n_jobs
from joblib.externals.loky import get_reusable_executor
from joblib.parallel import LokyBackend, get_active_backend

from ..errors import InputError

Report: TypeAlias = Callable[[str], None]
Progress: TypeAlias = bool | Report


@contextmanager
def workers(n_jobs: int | None) -> Iterator[Parallel]:
    """The active joblib backend, such as Dask's. Local processes are stopped afterwards."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(
            f"n_jobs must be a number of workers, or -1 for all cores, not {n_jobs!r}."
        )
    local = isinstance(get_active_backend()[0], LokyBackend) and effective_n_jobs(n_jobs) > 1
    try:
        with Parallel(n_jobs, return_as="generator") as parallel:
            yield parallel
    finally:
        if local:
            get_reusable_executor(reuse=True).shutdown()


@contextmanager
def reporting(progress: Progress) -> Iterator[Callable[[str, int, int | None], None]]:
    """A function of what is being done, the count so far, and the total if it is known."""
    if callable(progress):
        yield lambda what, done, total: progress(f"{what} {done}" + f" of {total}" * bool(total))
    elif progress:
        from rich import progress as bars
        from rich.console import Console

        columns = "{task.description}", bars.BarColumn(), bars.MofNCompleteColumn()
        with bars.Progress(*columns, bars.TimeElapsedColumn(), console=Console(stderr=True)) as bar:
            line = bar.add_task("", total=None)
            yield lambda what, done, total: bar.update(
                line, description=what, completed=done, total=total
            )
    else:
        yield lambda what, done, total: None
