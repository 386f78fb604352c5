"""The errors and warnings that the package raises, and helpers that word their messages."""

import difflib
import warnings
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any


class InputError(ValueError):
    """Input that cannot be used. The message names the cause.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> try:
    ...     mx.Ridge(-1)
    ... except mx.InputError as error:
    ...     print(error)
    alpha must not be negative, but it is -1.
    """


class InfeasibleError(InputError):
    """Constraints on the task covariance Ω that cannot all hold.

    Attributes
    ----------
    conflict : list
        An irreducible infeasible subset: without any one of its constraints, the others can hold.
    largest_margin : float or None
        An order's margin is the amount by which it must hold. If only the margins are too large,
        this is the largest that is feasible.
    """

    def __init__(
        self, message: str, conflict: Sequence[Any] = (), largest_margin: float | None = None
    ) -> None:
        super().__init__(message)
        self.conflict = list(conflict)
        self.largest_margin = largest_margin


class UnboundedError(InputError):
    """An objective that has no lower limit."""


class UnknownTaskError(InputError):
    """A name that is not among the tasks."""


class NotCompiled(Exception):
    """A term is convex, but only a conic solver can take it. The message says why."""


class ConvergenceWarning(UserWarning):
    """A solver stopped before its duality gap was within the tolerance."""


class DataWarning(UserWarning):
    """Some data was left out, filled in or guessed, and the result depends on that."""


def tell(message: str) -> str:
    """Issue a `DataWarning`, and return its message, which an estimator keeps in `notes_`."""
    warnings.warn(message, DataWarning, stacklevel=4)
    return message


def count(number: int, noun: str) -> str:
    """A number with its noun, such as "1 row" or "2,000 rows"."""
    return f"{number:,} {noun}{'s' * int(number != 1)}"


def check_whole(value: object, name: str, least: int = 1) -> None:
    """Require a whole number of at least `least`."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def listing(items: Iterable[object], limit: int = 12) -> str:
    """Join items for a message, shortening a long list."""
    shown = [repr(item) for item in items]
    rest = f" and {len(shown) - limit} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + rest


def unknown(kind: str, name: object, known: Iterable[object]) -> InputError:
    """Make the error for a name that is not among the known ones, suggesting the nearest."""
    choices = list(known)
    spelled = {str(choice).casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(name).casefold(), spelled, n=1)
    hint = f" Did you mean {spelled[nearest[0]]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} The choices are {listing(choices)}.")
