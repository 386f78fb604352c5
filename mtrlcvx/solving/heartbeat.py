"""Keep a `progress` function called while a solve is in code that cannot report, such as SCS."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..fast.monitor import Progress

SILENCE = 2.0
"""The seconds without a report after which the last one is repeated."""


@contextmanager
def with_heartbeat(progress: Progress | None) -> Iterator[Progress | None]:
    """A function to report to. After a silence, another thread repeats its last arguments.

    Two calls never overlap. An error that `progress` raises in that thread is raised in this one,
    at the next report or at the end.
    """
    if progress is None:
        yield None
        return
    heart = _Heart(progress)
    thread = threading.Thread(target=heart.beat, daemon=True)
    thread.start()
    try:
        yield heart.report
    finally:
        heart.has_ended.set()
        thread.join()
    if heart.error is not None:
        raise heart.error


class _Heart:
    def __init__(self, progress: Progress) -> None:
        self.progress, self.has_ended, self._lock = progress, threading.Event(), threading.RLock()
        self.error: BaseException | None = None
        self._last, self._due = (0, math.inf), time.monotonic() + SILENCE

    def report(self, iteration: int, gap: float) -> None:
        with self._lock:
            if self.error is not None:
                raise self.error
            self.progress(iteration, gap)
            self._last, self._due = (iteration, gap), time.monotonic() + SILENCE

    def beat(self) -> None:
        while self.error is None and not self.has_ended.wait(self._due - time.monotonic()):
            with self._lock:
                try:
                    if time.monotonic() >= self._due:
                        self.report(*self._last)
                except BaseException as error:
                    self.error = error
