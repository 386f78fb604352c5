"""What the solves of one path share: whatever depends on the data, and not on the penalties.

Nothing is kept outside a path, since a user may change an array between two calls.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

Value = TypeVar("Value")
Memory: TypeAlias = dict[str, tuple[tuple[object, ...], Any]]
"""Under each name, the latest value and what it was made from."""

_current: ContextVar[Memory | None] = ContextVar("memory", default=None)


@contextmanager
def remembering(memory: Memory | None) -> Iterator[None]:
    """Let `remembered` use this memory, or none for a problem that will not come again."""
    token = _current.set(memory)
    try:
        yield
    finally:
        _current.reset(token)


def remembered(name: str, source: tuple[object, ...], make: Callable[[], Value]) -> Value:
    """``make()``, or its last result under this name if that had the same objects as its source."""
    if (memory := _current.get()) is None:
        return make()
    if name not in memory or not all(map(_is_same, memory[name][0], source)):
        memory[name] = source, make()
    value: Value = memory[name][1]
    return value


def _is_same(first: object, second: object) -> bool:
    return first is second or (isinstance(first, float | str) and first == second)
