"""Which problems the fast route takes, and which family of engines each one needs.

Only the general engine takes a term of several variables, or a loss without a NumPy form.

========  ======================================  ==============================================
family    terms on W                              terms on Ω
========  ======================================  ==============================================
proximal  `Proximable` or `Smooth`                None, so that Ω is minimised out in closed form
factored  A ridge, and a shared component         A few linear statements for each task
general   `Proximable`, or any that compiles      Any that compiles, or is `Projectable`
========  ======================================  ==============================================

W holds the coefficients, of d features by K tasks, and Ω is the K × K covariance of the tasks.
"""

from dataclasses import replace
from typing import Literal

import numpy as np
from scipy import sparse

from ..compiler.program import Program
from ..errors import InputError, NotCompiled, unknown
from ..knowledge.compiled import Knowledge
from ..knowledge.programs import row_program
from ..knowledge.rows import Rows
from ..knowledge.statement import Statement
from ..models.problem import SHARED, Problem
from ..terms import EqualColumns, SquaredNorm
from ..terms.constraint import confidence_of
from ..terms.cvxpy_form import penalty_name
from ..terms.dependence import separations
from ..terms.protocols import Proximable, Smooth
from .general.component_terms import sort_terms
from .general.face import on_face
from .general.joint import joint_program
from .proximal.alternating import why_not_alternating
from .proximal.engines import ALGORITHMS
from .proximal.penalties import PenaltySum, with_numpy_forms
from .written_terms import with_proxes, written

TERMS_PER_TASK, MAX_TASKS_FOR_SPLITTING = 16, 1000
"""The factored engine pays for each entry of Ω in each linear statement. Past this many for each
task, splitting is the quicker, unless there are too many tasks for its eigendecompositions."""
LEAST_SINGULAR_VALUE = 1e-6
"""Below this share of the largest, a point far from the equations could pass for feasible here.
The exact route separates such equations."""
NEARLY_DEPENDENT = "some equations are nearly dependent"


def engine_for(problem: Problem) -> Literal["proximal", "factored", "general"]:
    omega, rows = problem.omega, problem.knowledge.rows
    in_numpy = all(isinstance(term, Proximable | Smooth) for term in problem.terms)
    if problem.on_sum or problem.knowledge.programs or problem.knowledge.regions or not in_numpy:
        return "general"
    if problem.is_joint:
        return "general"
    if omega is None or omega.has_closed_form or not (omega.weight or omega.terms):
        return "proximal"
    many_rows = len(rows.row) > TERMS_PER_TASK * omega.size or rows.equality.sum() >= omega.size / 2
    # Without the tie to W, soft statements alone shape Ω, which gives its factor no scale.
    many_rows |= not omega.weight and rows.confidence.any()
    can_split = omega.size <= MAX_TASKS_FOR_SPLITTING
    if omega.over_features or (can_split and (many_rows or _force_singular(rows))):
        return "general"
    quadratic = all(isinstance(term, SquaredNorm | EqualColumns) for term in problem.terms)
    alone = set(problem.components) <= {omega.component, SHARED}
    return "factored" if (quadratic and alone) or not omega.weight else "general"


def _force_singular(rows: Rows) -> bool:
    """Whether some rows confine Ω to a face of its cone, where their multipliers may not exist."""
    traces = np.bincount(rows.row, rows.coefficient * (rows.first == rows.second), len(rows))
    may = (traces < 0) | (rows.equality & (traces > 0))
    may &= (rows.bound == 0) & (rows.confidence == 0)
    return bool(may.any() and on_face(row_program(rows.take(may), 1.0), rows.n_tasks)[1].size)


def for_proximal_engines(problem: Problem) -> Problem | None:
    """The problem with proxes for its written terms, if each component's sum then has a prox.

    Any other sum needs Dykstra's inner iteration there, which is slower than the general engine.
    """
    if problem.omega is not None or problem.on_sum or problem.is_joint:
        return None
    components = {
        name: with_proxes(problem, own, with_variables=True)
        for name, own in problem.components.items()
    }
    if engine_for(problem := replace(problem, components=components)) != "proximal":
        return None
    is_exact = all(PenaltySum(with_numpy_forms(own)).one_sweep for own in components.values())
    return problem if is_exact else None


def obstacle(problem: Problem) -> str | None:
    """Why the fast route cannot solve this problem, or None if it can."""
    if problem.knowledge.obstacles:
        return problem.knowledge.obstacles[0]
    try:
        programs = [joint_program(problem)] if problem.is_joint else _on_w(problem.relaxed())
    except NotCompiled as reason:
        return str(reason)
    if any(map(_has_nearly_dependent_equations, programs)):
        return NEARLY_DEPENDENT
    return obstacle_on_omega(problem.knowledge)


def obstacle_on_omega(knowledge: Knowledge) -> str | None:
    """Why the fast route cannot take these terms on Ω, or None if it can."""
    if knowledge.obstacles:
        return knowledge.obstacles[0]
    rows, is_written = knowledge.rows, [not isinstance(t, Statement) for t in knowledge.constraints]
    owners = [
        owner for owner in knowledge.programs if not confidence_of(knowledge.constraints[owner])
    ]
    if not owners and not np.take(is_written, rows.owner[rows.equality]).any():
        return None
    program = knowledge.as_program(1.0, rows.take(rows.equality), owners)
    return NEARLY_DEPENDENT if _has_nearly_dependent_equations(program) else None


def _on_w(problem: Problem) -> list[Program]:
    """For each matrix with terms that must be compiled, the sum of those."""
    found = []
    for terms in [*problem.components.values(), problem.on_sum] * (
        engine_for(problem) == "general"
    ):
        programs = []
        for term in sort_terms(terms, problem.shape).compiled:
            try:
                programs.append(written(problem, term).plain())
            except NotCompiled as reason:
                raise NotCompiled(
                    f"{penalty_name(term)} cannot be compiled, since {reason}"
                ) from None
        if any(block.function is None for program in programs for block in program.blocks):
            found.append(Program.joined(programs))
    return found


def _has_nearly_dependent_equations(program: Program) -> bool:
    """Whether they are so in any units of the terms' own variables, which have no given size."""
    matrix = program.equations().matrix
    if matrix.shape[0] > 1 and program.width > program.n_given:
        sizes = abs(matrix[:, : program.n_given]).max(axis=1).toarray()
        matrix = sparse.diags_array(1 / np.where(sizes > 0, sizes, 1.0)) @ matrix
        units = abs(matrix).max(axis=0).toarray().clip(1e-300)
        units[: program.n_given] = 1
        matrix = matrix @ sparse.diags_array(1 / units)
    return any(separations(matrix, LEAST_SINGULAR_VALUE))


def require_engine(problem: Problem, engine: str | None) -> None:
    """Refuse an algorithm that is unknown, or that does not apply to this problem."""
    if engine is None:
        return
    if engine not in (engines := [*ALGORITHMS, "alternating"]):
        raise unknown("algorithm", engine, engines)
    if not problem.is_convex:
        if engine != "alternating":
            raise InputError("IASO is not convex, so only the algorithm 'alternating' applies.")
        return
    reason = why_not_alternating(problem) if engine == "alternating" else None
    if engine_for(problem) != "proximal" and (problem.omega is None or problem.omega.weight):
        reason = "terms on Ω, epsilon and terms without a prox have engines of their own"
    if reason:
        raise InputError(f"algorithm={engine!r} does not apply: {reason}.")
