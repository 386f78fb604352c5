"""The errors and the warnings that the package raises."""

import difflib
import warnings
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any


class InputError(ValueError):
    """Input that cannot be used. The message names the cause."""


class InfeasibleError(InputError):
    """Knowledge that no task covariance can meet.

    Attributes
    ----------
    conflict : list
        The constraints at fault. Without any one of them, the others can be met.
    largest_margin : float or None
        Set when the statements agree and only their margin is too large.
    """

    def __init__(
        self, message: str, conflict: Sequence[Any] = (), largest_margin: float | None = None
    ) -> None:
        super().__init__(message)
        self.conflict = list(conflict)
        self.largest_margin = largest_margin


class NotCompiled(Exception):
    """A term is convex, but only a conic solver can take it. The message says why."""


class ConvergenceWarning(UserWarning):
    """A solver stopped before its answer was certified."""


class DataWarning(UserWarning):
    """Something was left out, filled in or guessed, and the result depends on it."""


def tell(message: str) -> str:
    """Raise a `DataWarning`, and give its message back for the notes."""
    warnings.warn(message, DataWarning, stacklevel=4)
    return message


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * int(number != 1)}"


def check_whole(value: Any, name: str, least: int = 1) -> None:
    """Require a whole number of at least `least`."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def listing(items: Iterable[Any], limit: int = 12) -> str:
    """Join items for a message, shortening a long list."""
    shown = [repr(item) for item in items]
    rest = f" and {len(shown) - limit} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + rest


def unknown(kind: str, name: Any, known: Iterable[Any]) -> InputError:
    """Make the error for a name that is not among the known ones, suggesting the nearest."""
    choices = list(known)
    spelled = {str(choice).casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(name).casefold(), spelled, n=1)
    hint = f" Did you mean {spelled[nearest[0]]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} The choices are {listing(choices)}.")
