"""Put the constraints of a projection into a unit in which the trace of Ω is 1, or near it.

With a given trace, that is the unit, and feasibility is tested as for any model. With a free trace,
the linear constraints are tested on [[Ω, ·], [·, s]] with a large fixed trace. The spare variance
s ≥ 0 turns that equation into an upper limit on tr Ω.
"""

from dataclasses import replace

import numpy as np

from ..data import Array, TaskIndex
from ..errors import InfeasibleError
from ..knowledge.compiled import Knowledge, compile_knowledge
from ..knowledge.rescaling import rescaled
from ..terms.cvxpy_form import describe
from .conflicts import SHOWN, settled

SPARE_TRACE = 100.0
"""The limit on a free tr Ω, as a multiple of its likely value. A larger one would hide small
contradictions in rounding."""


def settled_in_scale(
    given: Knowledge, matrix: Array, trace: float | None
) -> tuple[Knowledge, float]:
    """The constraints on Ω/unit with every margin chosen, and the unit.

    Ω is the covariance of K tasks. A margin is the amount by which an inequality must hold.

    Raises
    ------
    InfeasibleError
        If they cannot all hold.
    """
    if trace == 1:
        return settled(given), 1.0
    unit = trace or _likely_trace(matrix, given)
    tested = knowledge = _in_unit(given, unit, trace)
    if trace is None:
        tested = _with_spare_variance(_in_unit(given, SPARE_TRACE * unit, None))
    try:
        with_margins = settled(tested)
    except InfeasibleError as error:
        raise _in_user_terms(error, tested, given, trace) from None
    if trace is None:
        return replace(knowledge.with_default_margin(0.0), has_unit_trace=False), unit
    return with_margins, unit


def _likely_trace(matrix: Array, knowledge: Knowledge) -> float:
    """K times the size of an entry: of the matrix, or one that a linear constraint demands."""
    rows = knowledge.rows
    demanded = rows.violation(-rows.bound) / rows.sizes
    largest = max(np.sqrt(np.mean(matrix**2)), np.abs(matrix.diagonal()).mean())
    return len(matrix) * float(demanded[rows.confidence == 0].max(initial=largest)) or 1.0


def _in_unit(given: Knowledge, unit: float, trace: float | None) -> Knowledge:
    terms = [rescaled(term, unit, trace) for term in given.constraints]
    return compile_knowledge(terms, list(given.tasks))


def _with_spare_variance(knowledge: Knowledge) -> Knowledge:
    """The linear constraints alone, on a matrix with one more task that none of them names."""
    tasks = TaskIndex([*knowledge.tasks, object()])
    rows = replace(knowledge.rows, n_tasks=len(tasks))
    return replace(knowledge, tasks=tasks, rows=rows, regions=[], programs={}, obstacles=[])


def _in_user_terms(
    error: InfeasibleError, tested: Knowledge, given: Knowledge, trace: float | None
) -> InfeasibleError:
    """The same conflict, with the constraints and the margin as the user wrote them."""
    originals = dict(zip(map(id, tested.constraints), given.constraints, strict=True))
    conflict = [originals[id(term)] for term in error.conflict]
    which = "covariance" if trace is None else f"covariance with trace {trace:g}"
    lines = [f"No {which} meets all of these:", *(f"  {describe(c)}" for c in conflict[:SHOWN])]
    largest = trace * error.largest_margin if trace and error.largest_margin else None
    if largest:
        lines.append(f"The largest margin that all statements can share is {largest:.3g}.")
    return InfeasibleError("\n".join(lines), conflict, largest)
