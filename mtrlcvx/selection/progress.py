"""Reporting the progress of a search or a comparison."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

Reporter: TypeAlias = Callable[[str, int, int | None], None]
"""Called with the activity's name, the count so far, and the total if it is known."""
Progress: TypeAlias = bool | Callable[[str], None]
"""The user's choice: nothing, a bar, or a function that takes a line of text."""


@contextmanager
def reporting(progress: Progress) -> Iterator[Reporter]:
    """Yield a reporter that calls the user's function, draws a bar, or does nothing."""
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
