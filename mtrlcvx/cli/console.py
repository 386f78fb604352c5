"""What the person at the terminal sees. Results go to standard output, all else to the errors."""

import functools
import re
import signal
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import typer

from ..errors import InputError

MISMATCH, BAD_INPUT, INTERRUPTED = 1, 2, 130
# Advice from the library names Python arguments. These are the options that stand for them.
OPTIONS = {r"method='(\w+)'": r"--method \1", r"shared=Shared\(.*?\)": "--shared"}


def say(*lines: str) -> None:
    """Tell the person something that is not the result."""
    for line in lines:
        typer.echo(line, err=True)


@contextmanager
def working(activity: str, shown: bool = True) -> Iterator[Callable[[str], None]]:
    """Show a spinner on a terminal, and yield a function that sets the detail beside it."""
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (shown and console.is_terminal),
    ) as progress:
        console.show_cursor()  # A process that is killed could not show it again.
        line = progress.add_task(activity)
        yield lambda detail: progress.update(line, description=f"{activity}: {detail}")


@contextmanager
def killable() -> Iterator[None]:
    """Let Ctrl-C end the process outright, as Python cannot hear it inside a conic solver.

    Nothing is cleaned up then, so write no file in this block.
    """
    usual = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


def plainly(command: Callable[..., None]) -> Callable[..., None]:
    """Make a command show warnings and bad input as sentences, without a traceback."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        warn_once = functools.cache(lambda text: _complain("Warning", text))
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("default", UserWarning)
                warnings.showwarning = lambda message, *_, **__: warn_once(str(message))
                command(**arguments)
        except BrokenPipeError:
            raise  # The reader has left, as `head` does. Typer ends quietly on that.
        except (InputError, OSError) as error:
            named = (
                isinstance(error, OSError)
                and error.filename
                and f"{error.filename}: {error.strerror}."
            )
            _complain("Error", named or str(error))
            raise typer.Exit(BAD_INPUT) from error
        except KeyboardInterrupt as interrupt:
            say("Stopped.")
            raise typer.Exit(INTERRUPTED) from interrupt

    return run


def _complain(label: str, text: str) -> None:
    for argument, option in OPTIONS.items():
        text = re.sub(argument, option, text)
    say(f"{label}: {text}")
