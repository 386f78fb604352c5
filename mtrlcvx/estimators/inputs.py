"""Checks on an estimator's own arguments."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

from sklearn.utils import check_random_state

from ..data import Array
from ..errors import InputError, tell

MANY_ROWS = 20  # A mean weight above this is more likely a population than a count of repeats.


@contextmanager
def as_input_error() -> Iterator[None]:
    """Keep the wording of scikit-learn's checks, which its users and its own tests know."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None


def doubts_about(weights: Array) -> list[str]:
    """Warn of weights that the default model may be wrong to take as counts."""
    if (weights % 1).any() or weights.mean() <= MANY_ROWS:
        return []
    message = (
        "The weights are whole numbers, so each counts as that many rows. If they are not counts, "
        "divide them by their mean, or the tasks will share too little."
    )
    return [tell(message)]


def as_seed(random_state: Any) -> int:
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    with as_input_error():
        return check_random_state(random_state).randint(2**31)
