"""Call a conic solver through CVXPY, and measure its answer instead of trusting its status.

CVXPY compiles the problem to a cone program, whose rows and columns are scaled here before the
solver sees it. The objective, the infeasibility and a dual bound are then computed from the
solver's last iterate.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, TypeAlias

import cvxpy as cp
import numpy as np

from ..data import Array, Indices
from ..errors import InputError, unknown
from ..terms.cvxpy_adapter import first_columns, semidefinite_sizes
from ..terms.cvxpy_types import CvxpyProblem, Variable
from ..tolerances import MET, REPAIRED
from .change_of_basis import orthogonalised, with_separated_equations
from .cone_program import ConeProgram, PrimalDual, SolverData
from .solver_interfaces import (
    Options,
    RawAnswer,
    raise_if_interrupted,
    read_iterate,
    settings_for,
    solve_with_scs,
    with_fields,
)

VariableSizes: TypeAlias = Sequence[tuple[Variable, Array | float]]
"""Some variables, each with the expected size of its entries."""

MAX_BLOCK = {"CLARABEL": 130, "SCS": 1500}
"""The largest semidefinite block that each solver is given, for its time and memory."""
CLARABEL_BLOCK = 50
"""The largest semidefinite block for which Clarabel, the more accurate, is also quick."""
MEASURED = ("SCS", "CLARABEL", "OSQP")
"""The solvers whose iterates are read. Any other that CVXPY has is taken at its word."""
REPAIRABLE, REPAIR_STEPS = 1e-5, 501
"""The largest violation that is removed by a projection, and that projection's most iterations. A
point that is further from feasible is better solved again than moved."""


class SolverRun(NamedTuple):
    """How a solve ended.

    Attributes
    ----------
    objective, lower_bound : float
        The cone program's. The bound is an estimate: see `ConeProgram.lower_bound`.
    violation : float
        The most by which a constraint is missed, relative to its size.
    """

    solver: str
    status: str
    n_iter: int = 0
    objective: float = np.inf
    lower_bound: float = -np.inf
    violation: float = np.inf

    @property
    def has_point(self) -> bool:
        return bool(np.isfinite(self.objective))


def largest_block(problem: CvxpyProblem) -> int:
    """The size of the largest semidefinite block that a solver will see."""
    return max(semidefinite_sizes(problem), default=0)


def solvers_for(block: int) -> list[str]:
    """The conic solvers that take a semidefinite block of this size, the better first."""
    if block <= CLARABEL_BLOCK:
        return ["CLARABEL", "SCS"]
    return ["SCS", "CLARABEL"] if block <= MAX_BLOCK["CLARABEL"] else ["SCS"]


def default_solver(problem: CvxpyProblem) -> str:
    return solvers_for(largest_block(problem))[0]


def run(
    problem: CvxpyProblem,
    solver: str | None,
    accuracy: float,
    options: Options | None = None,
    sizes: VariableSizes = (),
    own_variables: Sequence[Variable] = (),
    rescale: bool = True,
) -> SolverRun:
    """Solve, and leave the answer in the problem's variables and constraints.

    `own_variables` are those that users' terms made, which may be nearly dependent. Without
    `rescale`, the rows and columns of the cone program stay as CVXPY wrote them.

    `Problem.solve` is avoided. It warns of what is measured here, and silencing a warning would
    change the filters of every thread.
    """
    solver = _checked(problem, solver or default_solver(problem))
    settings = settings_for(solver, accuracy, options or {})
    verbose = settings.pop("verbose", False)

    def call(data: SolverData, settings: Options) -> RawAnswer:
        if solver == "SCS":
            parsed = chain.solver.parse_solver_options(dict(settings))
            raw = solve_with_scs(data, parsed | {"verbose": verbose})
        else:
            raw = chain.solve_via_data(problem, data, False, verbose, dict(settings))
        raise_if_interrupted(solver, raw)
        return raw

    try:
        # The default backend takes memory in K² for every single entry of Ω that is read.
        data, chain, inverse = problem.get_problem_data(
            solver, canon_backend="SCIPY", ignore_dpp=True, solver_opts=settings
        )
        if solver not in MEASURED:
            return _unmeasured(problem, solver, chain.invert(call(data, settings), inverse))
        program = ConeProgram.read(data)
        rows, columns = program.natural_scales(known := _known_sizes(data, sizes))
        if not rescale:
            rows, columns = np.ones(len(rows)), np.ones(len(columns))
        candidates = _columns_of(data, own_variables)
        program, basis = orthogonalised(program.in_units(rows, columns), candidates)
        program, mixing = with_separated_equations(program)
        raw = call(program.written_into(data), settings)
    except InputError:
        raise
    except (cp.SolverError, TypeError, ValueError) as error:
        raise InputError(f"{solver} cannot take this problem or these options: {error}") from None
    if solver == "CLARABEL" and str(raw.status) == "InsufficientProgress":
        raw = with_fields(
            raw, status="AlmostSolved"
        )  # Its last iterate is measured like any other.
    found = chain.invert(raw, inverse)
    n_iter = found.attr.get(cp.settings.NUM_ITERS, 0)
    if found.status not in cp.settings.SOLUTION_PRESENT:
        return SolverRun(solver, found.status, n_iter)
    point = read_iterate(solver, raw, program)
    if not np.isfinite(np.concatenate(point)).all():
        return SolverRun(solver, cp.SOLVER_ERROR, n_iter)
    constant, bound = found.opt_val - program.objective(point.x), program.lower_bound(point)
    violation = program.violation(point, known := known / columns)
    if solver != "CLARABEL" and MET / 10 < violation <= REPAIRABLE:
        # A first-order method nears the feasible set from outside, so project onto it.
        repair = program.least_move_from(point.x)
        brief = settings_for(solver, REPAIRED, {"max_iter": REPAIR_STEPS})
        raw_move = call(repair.written_into(data), brief)
        move = read_iterate(solver, raw_move, repair)
        moved = PrimalDual(point.x + move.x, point.y, move.s)
        if (left := program.violation(moved, known)) < violation:
            point, violation = moved, left
    x, y = (basis @ point.x) * columns, (point.y @ mixing) / rows
    # After it has stored the answer, `unpack` evaluates the objective, which some atoms refuse at
    # the edge of their domain. Clarabel calls the multipliers z.
    with suppress(AssertionError, ValueError):
        problem.unpack(chain.invert(with_fields(raw, x=x, y=y, z=y), inverse))
    figures = constant + program.objective(point.x), constant + bound, violation
    return SolverRun(solver, found.status, n_iter, *figures)


def _checked(problem: CvxpyProblem, solver: str) -> str:
    """The solver's name in capitals, if it is installed and can take the problem."""
    block, solver = largest_block(problem), solver.upper()
    if solver not in cp.installed_solvers():
        raise unknown("solver", solver, cp.installed_solvers())
    if block > MAX_BLOCK.get(solver, np.inf):
        raise InputError(
            f"A semidefinite block of size {block} is too large for {solver}, which takes up to "
            f"{MAX_BLOCK[solver]}. Use " + ("the method 'fast'." if solver == "SCS" else "SCS.")
        )
    if solver == "OSQP" and (block or not problem.is_qp()):
        raise InputError(
            "OSQP solves only quadratic programs, and this is none. Use SCS or Clarabel."
        )
    return solver


def _known_sizes(data: SolverData, sizes: VariableSizes) -> Array:
    """The expected size of each entry of the solver's x, or 0 where it is unknown."""
    starts, n_columns = first_columns(data)
    known = np.zeros(n_columns)
    for variable, size in sizes:
        if np.ndim(size) == 0:
            known[_columns_of(data, [variable])] = size
        elif (start := starts.get(variable.id)) is not None:
            known[start : start + variable.size] = np.broadcast_to(size, variable.shape).ravel("F")
    return known


def _columns_of(data: SolverData, variables: Sequence[Variable]) -> Indices:
    """Their positions in the solver's x. A symmetric variable has fewer than it has entries."""
    starts, n_columns = first_columns(data)
    edges = np.sort([*starts.values(), n_columns])
    is_chosen = np.isin(edges[:-1], [starts[v.id] for v in variables if v.id in starts])
    return np.flatnonzero(is_chosen.repeat(np.diff(edges)))


def _unmeasured(problem: CvxpyProblem, solver: str, found: RawAnswer) -> SolverRun:
    """The run of a solver whose iterates cannot be read. Its objective stands for its bound."""
    if found.status != cp.OPTIMAL:
        return SolverRun(solver, found.status)
    problem.unpack(found)
    missed = max((np.max(item.violation(), initial=0) for item in problem.constraints), default=0)
    n_iter = found.attr.get(cp.settings.NUM_ITERS) or 0
    return SolverRun(solver, found.status, n_iter, found.opt_val, found.opt_val, missed)
