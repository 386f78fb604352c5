"""The limit on BLAS threads during a fit."""

import functools
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limit = ExitStack()
_running = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread, since threads only slow down the solvers' many small calls.

    The limit is the whole process's, so of fits that overlap the first sets it and the last lifts
    it.
    """
    global _running
    with _lock:
        if not _running:
            _limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        _running += 1
    try:
        yield
    finally:
        with _lock:
            _running -= 1
            if not _running:
                _limit.close()


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
