"""Running trial fits on joblib's workers, and showing how far they are."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral
from operator import call
from typing import Any, TypeAlias

from ..errors import InputError

Workers: TypeAlias = Callable[[Iterable[Callable[[], Any]]], Iterable[Any]]
"""Calls each job, and gives the results in the same order."""
Reporter: TypeAlias = Callable[[str, int, int | None], None]
"""Is told what is being done, the count so far, and the total if it is known."""
Progress: TypeAlias = bool | Callable[[str], None]


@contextmanager
def workers(n_jobs: int | None) -> Iterator[Workers]:
    """The active joblib backend, such as Dask's, or else processes that end with the block."""
    from joblib import Parallel, delayed, effective_n_jobs
    from joblib.externals.loky import ProcessPoolExecutor
    from joblib.parallel import LokyBackend, get_active_backend

    if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs):
        raise InputError(
            f"n_jobs must be a number of workers, or -1 for all cores, not {n_jobs!r}."
        )
    backend, _ = get_active_backend()
    if isinstance(backend, LokyBackend) and (count := effective_n_jobs(n_jobs)) > 1:
        # joblib keeps one pool for the whole process, which is not ours to resize or to stop.
        pool = ProcessPoolExecutor(count)
        try:
            yield lambda jobs: pool.map(call, jobs)
        finally:
            pool.shutdown(kill_workers=True)
    else:
        as_they_come = "generator" if backend.supports_return_generator else "list"
        with Parallel(n_jobs, return_as=as_they_come) as parallel:
            yield lambda jobs: parallel(delayed(job)() for job in jobs)


@contextmanager
def reporting(progress: Progress) -> Iterator[Reporter]:
    """Pass the count to the caller's function, or to a bar."""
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
