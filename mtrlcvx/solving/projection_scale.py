"""Put the constraints of a projection into a unit in which the trace of Ω is 1, or near it.

With a given trace, that is the unit, and feasibility is tested as for any model. With a free trace,
the linear constraints are tested on [[Ω, ·], [·, s]] with a large fixed trace. The spare variance
s ≥ 0 turns that equation into an upper limit on tr Ω.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from ..data import Array, TaskIndex
from ..errors import InfeasibleError
from ..knowledge.compiled import Knowledge, compile_knowledge, has_projection
from ..knowledge.rescaling import rescaled
from ..terms.constraint import OmegaTerm
from ..terms.cvxpy_form import describe
from .conflicts import SHOWN, settled

SPARE_TRACE = 100.0
"""The limit on a free tr Ω, as a multiple of its likely value. A larger one would hide small
contradictions in rounding."""
FAR_TRACE = 2.0
"""The constraints are compiled again if they demand a trace this many times the matrix's."""


def settled_in_scale(
    given: Sequence[OmegaTerm], names: Sequence[Hashable], matrix: Array, trace: float | None
) -> tuple[Knowledge, float]:
    """The constraints on Ω/unit with every margin chosen, and the unit.

    Ω is the covariance of K tasks. A margin is the amount by which an inequality must hold.

    Raises
    ------
    InfeasibleError
        If they cannot all hold.
    """
    if trace == 1:
        return settled(compile_knowledge(given, names)), 1.0

    def in_unit(unit: float) -> Knowledge:
        return compile_knowledge([rescaled(term, unit, trace) for term in given], names)

    # A faulty projection is to be named by the user's own class, so each is first tried as it is.
    compile_knowledge([term for term in given if bool(has_projection(term))], names)
    tested = knowledge = in_unit(unit := trace or _likely_trace(matrix))
    if trace is None:
        if (demanded := _demanded_trace(knowledge)) > FAR_TRACE or (demanded and not matrix.any()):
            knowledge = in_unit(unit := unit * demanded)
        tested = _with_spare_variance(knowledge)
    try:
        with_margins = settled(tested)
    except InfeasibleError as error:
        raise _in_user_terms(error, tested, given, trace) from None
    if trace is None:
        return replace(knowledge.with_default_margin(0.0), has_unit_trace=False), unit
    return with_margins, unit


def _likely_trace(matrix: Array) -> float:
    """K times the size of the matrix's entries."""
    largest = max(np.sqrt(np.mean(matrix**2)), np.abs(matrix.diagonal()).mean())
    return len(matrix) * float(largest) or 1.0


def _demanded_trace(knowledge: Knowledge) -> float:
    """K times the largest entry that a hard linear constraint demands."""
    rows = knowledge.rows
    demanded = rows.violation(-rows.bound) / rows.sizes
    return rows.n_tasks * float(demanded[rows.confidence == 0].max(initial=0))


def _with_spare_variance(knowledge: Knowledge) -> Knowledge:
    """The linear constraints alone, in a larger unit and with one more task that none names."""
    tasks, rows = TaskIndex([*knowledge.tasks, object()]), knowledge.rows
    rows = replace(rows, n_tasks=len(tasks), bound=rows.bound / SPARE_TRACE)
    terms = tuple(rescaled(term, SPARE_TRACE, None) for term in knowledge.constraints)
    return Knowledge(terms, tasks, rows, regions=[], programs={}, obstacles=[])


def _in_user_terms(
    error: InfeasibleError, tested: Knowledge, given: Sequence[OmegaTerm], trace: float | None
) -> InfeasibleError:
    """The same conflict, with the constraints and the margin as the user wrote them."""
    originals = dict(zip(map(id, tested.constraints), given, strict=True))
    conflict = [originals[id(term)] for term in error.conflict]
    which = "covariance" if trace is None else f"covariance with trace {trace:g}"
    lines = [f"No {which} meets all of these:", *(f"  {describe(c)}" for c in conflict[:SHOWN])]
    largest = trace * error.largest_margin if trace and error.largest_margin else None
    if largest:
        lines.append(f"The largest margin that all statements can share is {largest:.3g}.")
    return InfeasibleError("\n".join(lines), conflict, largest)
