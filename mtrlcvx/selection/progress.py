"""Showing how far a search or a comparison is."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

Reporter: TypeAlias = Callable[[str, int, int | None], None]
"""Is told what is being done, the count so far, and the total if it is known."""
Progress: TypeAlias = bool | Callable[[str], None]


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
