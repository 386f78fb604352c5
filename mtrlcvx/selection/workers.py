"""Running independent fits in parallel, through joblib."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral
from operator import call
from typing import Protocol, TypeVar

from ..errors import InputError

T = TypeVar("T")


class Workers(Protocol):
    def __call__(self, jobs: Iterable[Callable[[], T]], /) -> Iterable[T]:
        """Call each job, and give the results in the same order."""


@contextmanager
def workers(n_jobs: int | None) -> Iterator[Workers]:
    """Yield a function that runs jobs on `n_jobs` workers.

    They are those of the active joblib backend, such as Dask's. With joblib's default backend, they
    are processes of our own, which end with the block.
    """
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
