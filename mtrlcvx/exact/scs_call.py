"""Call SCS so that Ctrl-C is never lost.

SCS installs a signal handler of its own while it factorises its linear system, and forgets what
that handler caught. So the factorisation runs in another thread, while the main one keeps Python's
handler in place. The iterations that follow do report an interrupt.
"""

import signal
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

T = TypeVar("T")

POLL_SECONDS = 0.005
"""SCS's handler is in place for at most this long."""


def solve_with_scs(data: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """SCS's answer to the data from CVXPY's `get_problem_data`."""
    import scs

    dims = data["dims"]
    cones = {"z": dims.zero, "l": dims.nonneg, "q": dims.soc, "s": dims.psd}
    cones |= {"ep": dims.exp, "p": dims.p3d}
    matrices = {name: data[name] for name in ("P", "A", "b", "c")}
    return _interruptibly(lambda: scs.SCS(matrices, cones, **settings)).solve()


def _interruptibly(work: Callable[[], T]) -> T:
    handler = signal.getsignal(signal.SIGINT)
    if handler is None or threading.current_thread() is not threading.main_thread():
        return work()  # Python handles no signal here.
    pool = ThreadPoolExecutor(1)
    try:
        future = pool.submit(work)
        while not wait([future], POLL_SECONDS).done:
            signal.signal(signal.SIGINT, handler)
        return future.result()
    finally:
        pool.shutdown(wait=False)
