"""The limit on BLAS threads during a fit."""

import functools
from typing import Any

from threadpoolctl import ThreadpoolController


def one_blas_thread() -> Any:
    """The engines make many small BLAS calls, which threads only slow down."""
    return _thread_pools().limit(limits=1, user_api="blas")


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
