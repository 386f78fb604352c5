"""Messages, spinners and errors at the terminal.

Results go to standard output and all else to standard error, so that results can be piped.
"""

import functools
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer

from ..errors import InputError

# Exit codes. The first means that `verify` found the answer wrong.
MISMATCH, BAD_INPUT, INTERRUPTED = 1, 2, 130


def say(*lines: str) -> None:
    """Print messages, as opposed to results, on standard error."""
    for line in lines:
        typer.echo(line, err=True)


@contextmanager
def working(activity: str, shown: bool = True) -> Iterator[Callable[[str], None]]:
    """Show a spinner on a terminal, and yield a function that sets the detail beside it."""
    if not (shown and sys.stderr.isatty()):
        yield lambda detail: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
    ) as progress:
        console.show_cursor()  # A process that is killed could not show it again.
        line = progress.add_task(activity)
        yield lambda detail: progress.update(line, description=f"{activity}: {detail}")


@contextmanager
def killable() -> Iterator[None]:
    """Let Ctrl-C kill the process, since Python handles no signal while a conic solver runs.

    Nothing is cleaned up then, so write no file in this block.
    """
    usual = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


def with_plain_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Make a command show warnings and bad input as sentences, without a traceback."""

    @functools.wraps(command)
    def run(**arguments: object) -> None:
        warn_once = functools.cache(lambda text: say(f"Warning: {text}"))
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("default", UserWarning)
                warnings.showwarning = lambda message, *_, **__: warn_once(str(message))
                command(**arguments)
        except BrokenPipeError:
            raise  # The pipe's reader, such as `head`, has closed it. Typer exits quietly.
        except (InputError, OSError, MemoryError) as error:
            say(f"Error: {_as_sentence(error)}")
            raise typer.Exit(BAD_INPUT) from error
        except KeyboardInterrupt as interrupt:
            say("Stopped.")
            raise typer.Exit(INTERRUPTED) from interrupt

    return run


def _as_sentence(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"Out of memory. Choose fewer rows or features. {error}".strip()
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)
