"""Check, look up and print the task names in a statement.

Ω is the covariance matrix of the K tasks.
"""

from collections.abc import Hashable, Iterable

from ..data import TaskIndex
from ..data.tasks import as_names, plain
from ..errors import InputError
from ..terms.constraint import Constraint
from ..terms.cvxpy_types import Expression
from .statement import Pair, takes_margin


def as_list(items: object, of: str) -> list[Hashable]:
    """Require a collection. A string would be read as its letters."""
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise InputError(f"Expected a list of {of}, not {items!r}.")
    return plain(items)


def as_pair(pair: object) -> Pair:
    names = plain(pair) if isinstance(pair, Iterable) and not isinstance(pair, str) else []
    if len(names) != 2 or not all(isinstance(name, Hashable) for name in names):
        raise InputError(f"Expected a pair of task names, such as ('a', 'b'), not {pair!r}.")
    return names[0], names[1]


def two_tasks(pair: object) -> Pair:
    """Require a pair that is off the diagonal."""
    return as_pair(distinct_tasks(as_pair(pair), at_least=2))


def distinct_pairs(pairs: object) -> tuple[Pair, ...]:
    """Require two or more pairs, no two of which are the same entry of Ω."""
    checked = tuple(map(as_pair, as_list(pairs, "pairs of tasks")))
    if len(checked) < 2:
        raise InputError("A ranking needs at least two pairs of tasks.")
    seen = set()
    for pair in checked:
        if frozenset(pair) in seen:
            raise InputError(f"The entry {show(pair)} of Ω is compared with itself.")
        seen.add(frozenset(pair))
    return checked


def distinct_tasks(names: object, at_least: int) -> tuple[Hashable, ...]:
    names = as_list(names, "task names")
    if len(names) < at_least or not all(isinstance(name, Hashable) for name in names):
        raise InputError(f"Expected at least {at_least} task names, not {names!r}.")
    return as_names(names, len(names), "task")


def entry(omega: Expression, tasks: TaskIndex, pair: Pair) -> Expression:
    """Ω[pair], for the CVXPY form."""
    return omega[tasks[pair[0]], tasks[pair[1]]]


def row_term(tasks: TaskIndex, pair: Pair, coefficient: float) -> tuple[int, int, float]:
    """coefficient · Ω[pair], for a `Row`."""
    return tasks[pair[0]], tasks[pair[1]], coefficient


def show(names: Iterable[Hashable]) -> str:
    return f"({', '.join(map(str, names))})"


def sentence(statement: Constraint, claim: str) -> str:
    """The claim, with the statement's margin and confidence."""
    if takes_margin(statement) and statement.margin:
        claim += f", by {statement.margin:g}"
    if statement.confidence is not None:
        claim += f" [confidence {statement.confidence:g}]"
    return claim
