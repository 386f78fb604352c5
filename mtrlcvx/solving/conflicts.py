"""Refuse constraints on Ω that cannot all hold, name those at fault, or drop some of them.

The constraints at fault are an irreducible infeasible subset: without any one of them, the others
can hold. It is found by the additive method and then a deletion filter (Chinneck, 2008), starting
from the constraints that a proof of infeasibility uses. `feasibility` has the test that these call,
and defines *margin* and *owner*.

References
----------
Chinneck (2008), Feasibility and Infeasibility in Optimization, section 6.1.
"""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

from ..data.tasks import Names, as_names, plain
from ..errors import InfeasibleError, InputError
from ..fast.constraints.order_graph import Link, OrderGraph
from ..knowledge import Order
from ..knowledge.compiled import Knowledge, compile_knowledge
from ..knowledge.feasibility import FeasibilityProblem
from ..knowledge.naming import show
from ..knowledge.statement import Statement
from ..models import Problem
from ..terms.constraint import OmegaTerm
from ..terms.covariance import closed_form_factor
from ..terms.cvxpy_form import describe
from .feasibility import examine, is_feasible, widest_margin
from .solution import Solution

SHOWN = 20
"""The most constraints that a message lists."""

Term = TypeVar("Term", bound=OmegaTerm)


class Selection(NamedTuple, Generic[Term]):
    """Constraints that can be met together, and those that were dropped to make it so."""

    kept: list[Term]
    dropped: list[Term]


def largest_margin(constraints: Sequence[OmegaTerm], names: Names) -> float:
    """The largest margin that all hard statements can have at once, whatever theirs are now.

    A margin is the amount by which a statement must hold. The result is inf if no statement takes
    one. At the largest margin Ω can hardly move, so solve with a smaller one.

    Raises
    ------
    InfeasibleError
        If the statements contradict each other.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> round(mx.largest_margin([mx.Order(("a", "b"), ("a", "c"))], ["a", "b", "c"]), 3)
    0.707
    """
    hard = FeasibilityProblem.of(check_knowledge(constraints, names)).loosened(ties_too=True)
    if suspects := examine(hard).suspects:
        raise _contradiction(hard, suspects)
    return widest_margin(hard)


def drop_conflicts(
    constraints: Sequence[Term], names: Names, solution: Solution | None = None
) -> Selection[Term]:
    """Drop each constraint that cannot be met together with the more important ones.

    Parameters
    ----------
    constraints : list
        The most important first. Soft ones are always kept.
    names : list
        All the tasks, as in ``data.names``.
    solution : Solution, optional
        Rank each `Order` by its inconsistency in this solution, which is Definition 2 of Lin and
        Zhou. The other kinds then come before all orders, and ties keep their place in the list.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> said = [mx.Sign(("a", "b"), 1), mx.Independent(("a", "b"))]
    >>> kept, dropped = mx.drop_conflicts(said, ["a", "b"])
    >>> print(*dropped)
    (a, b) is unrelated
    """
    knowledge = check_knowledge(constraints, names)
    hard = FeasibilityProblem.of(knowledge)
    accepted: list[int] = []
    waiting, dropped = hard.owners, set()
    if solution is not None:
        waiting.sort(key=_importance(knowledge, solution))
    while not is_feasible(hard.only(accepted + waiting)):
        count = _first_infeasible(hard, accepted, waiting)
        accepted += waiting[:count]
        dropped.add(waiting[count])
        waiting = waiting[count + 1 :]
    kept = [c for owner, c in enumerate(constraints) if owner not in dropped]
    return Selection(kept, [constraints[owner] for owner in sorted(dropped)])


def require_list(constraints: Sequence[OmegaTerm]) -> None:
    if not isinstance(constraints, list | tuple):
        raise InputError(f"constraints must be a list, not {constraints!r}.")


def check_knowledge(constraints: Sequence[OmegaTerm], names: Names) -> Knowledge:
    """Check and compile constraints that come without a model."""
    require_list(constraints)
    if not isinstance(names, Iterable) or not (listed := plain(names)):
        raise InputError(f"names must list the tasks, as data.names does, not {names!r}.")
    return compile_knowledge(constraints, as_names(listed, len(listed), "task"))


def settle_knowledge(problem: Problem) -> Problem:
    """The problem with `settled` constraints on Ω."""
    covariance = problem.omega
    if covariance is None or not covariance.terms:
        return problem
    return replace(problem, omega=replace(covariance, knowledge=settled(covariance.knowledge)))


def settled(knowledge: Knowledge) -> Knowledge:
    """The constraints with a feasible value for each margin that is None.

    Raises
    ------
    InfeasibleError
        If they cannot all hold.
    """
    hard = FeasibilityProblem.of(knowledge)
    margin, suspects = examine(hard)
    if suspects:
        raise _infeasible(hard, suspects)
    return knowledge.with_default_margin(margin)


def _infeasible(hard: FeasibilityProblem, suspects: list[int]) -> InfeasibleError:
    """The error for infeasible constraints. It tells a contradiction from too large a margin."""
    loose = hard.loosened()
    if contradictory := examine(loose).suspects if (hard.margins > 0).any() else suspects:
        return _contradiction(loose, contradictory)
    largest = widest_margin(loose)
    return _error(
        hard,
        _irreducible(hard, suspects),
        "The margin is too large for these statements, which otherwise agree:",
        f"The largest margin that all statements can share is {largest:.3g}. "
        "Use less, or leave the margin unset.",
        largest,
    )


def _contradiction(hard: FeasibilityProblem, suspects: list[int]) -> InfeasibleError:
    owners = (
        sorted(suspects) if _is_one_cycle(hard.only(suspects)) else _irreducible(hard, suspects)
    )
    heading = "These statements contradict each other:"
    advice = remedy = "Remove or correct a statement, or give it a confidence to make it soft."
    if len(owners) == 1:
        heading = "No task covariance meets this constraint:"
        advice = "Ω is positive semidefinite with trace 1, so its entries are of the order of 1/K."
    if cycle := OrderGraph(hard.only(owners)).shortest_cycle():
        advice = f"That would need {_show_cycle(cycle, list(hard.knowledge.tasks))}.\n{remedy}"
    return _error(hard, owners, heading, advice)


def _show_cycle(cycle: list[Link], names: list[Hashable]) -> str:
    entries = [f"Ω{show(names[k] for k in link.entry)}" if link.entry else "0" for link in cycle]
    steps = [f"{e} {'>' if link.strict else '≥'}" for e, link in zip(entries, cycle, strict=True)]
    return " ".join([*steps[:SHOWN], *["…"] * (len(steps) > SHOWN), entries[0]])


def _error(
    hard: FeasibilityProblem,
    owners: list[int],
    heading: str,
    advice: str,
    largest: float | None = None,
) -> InfeasibleError:
    conflict = [hard.knowledge.constraints[owner] for owner in owners]
    lines = [
        f"  {c}" if isinstance(c, Statement) else f"  {describe(c)} (constraints[{owner}])"
        for owner, c in zip(owners[:SHOWN], conflict, strict=False)
    ]
    if len(owners) > SHOWN:
        lines.append(f"  and {len(owners) - SHOWN} more")
    return InfeasibleError("\n".join([heading, *lines, advice]), conflict, largest)


def _is_one_cycle(hard: FeasibilityProblem) -> bool:
    """Whether the rows are one cycle of orders off the diagonal, which needs no deletion filter."""
    rows = hard.rows
    if rows.bound.any() or (rows.first == rows.second).any():
        return False
    return len(OrderGraph(hard).shortest_cycle()) == len(rows) == len(hard.owners)


def _irreducible(hard: FeasibilityProblem, suspects: list[int]) -> list[int]:
    """An irreducible infeasible subset, by a deletion filter that tries the last suspect first."""
    if is_feasible(hard.only(suspects)):  # A solver's multipliers are only approximate.
        suspects = suspects + sorted(set(hard.owners) - set(suspects))
    needed: list[int] = []
    waiting = suspects[: _first_infeasible(hard, [], suspects) + 1]
    while waiting:
        owner = waiting.pop()
        if still := set(examine(hard.only(needed + waiting)).suspects):
            waiting = [other for other in waiting if other in still]
        else:
            needed.append(owner)
    return sorted(needed)


def _first_infeasible(hard: FeasibilityProblem, accepted: list[int], waiting: list[int]) -> int:
    """The place of the first owner in `waiting` that conflicts with `accepted` and those before it.

    It is found by doubling and then bisection.
    """

    def fails(place: int) -> bool:
        return not is_feasible(hard.only(accepted + waiting[: place + 1]))

    low, high, last = 0, 0, len(waiting) - 1
    while high < last and not fails(high):
        low, high = high + 1, min(2 * high + 1, last)
    return bisect_left(range(high), True, low, key=fails)


def _importance(knowledge: Knowledge, solution: Solution) -> Callable[[int], tuple[int, float]]:
    """A sort key on owners, by the inconsistency of Lin and Zhou (their Definition 2).

    It compares an order's difference of entries in the learnt Ω and in the closed form for W. First
    come constraints that are not orders, then orders whose two differences disagree in sign, and
    then the other orders. Within each kind, the larger change comes first.
    """
    learnt = solution.omega_factor if isinstance(solution, Solution) else None
    tasks = knowledge.tasks
    if learnt is None or solution.names != tuple(tasks):
        raise InputError("solution must be a fit with a task covariance, on the same tasks.")
    closed = closed_form_factor(solution.components.get("W", solution.W))

    def key(owner: int) -> tuple[int, float]:
        order = knowledge.constraints[owner]
        if not isinstance(order, Order):
            return 0, 0.0
        i, j, k, m = tasks.positions([*order.first, *order.second])
        one, other = (float(R[i] @ R[j] - R[k] @ R[m]) for R in (learnt, closed))
        size = round(abs(one - other), 12)
        return 1 if size and one * other < 0 else 2, -size

    return key
