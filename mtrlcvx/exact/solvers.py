"""Call a solver through CVXPY, and measure its answer instead of trusting its status."""

from collections.abc import Sequence
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from ..data import Array, Indices
from ..errors import InputError, unknown
from ..terms.cvxpy_adapter import first_columns, semidefinite_sizes
from ..tolerances import FEASIBLE, MET, REPAIRED
from .change_of_basis import orthogonalised
from .cone_program import ConeProgram, PrimalDual
from .scs_call import solve_with_scs

MAX_BLOCK = {"CLARABEL": 130, "SCS": 1500}
CLARABEL_BLOCK = 50
"""The largest semidefinite block for which Clarabel, the more accurate, is also quick."""
SPELLINGS = {"SCS": {"max_iter": "max_iters", "time_limit": "time_limit_secs"}}
MEASURED = ("SCS", "CLARABEL", "OSQP")
"""The solvers whose iterates are read. Any other that CVXPY has is taken at its word."""
REPAIRABLE, REPAIR_STEPS = 1e-5, 501
"""A point that is further from feasible than this is better solved again than moved."""


class SolverRun(NamedTuple):
    """How a solve ended.

    Attributes
    ----------
    objective, lower_bound : float
        Those of the cone program. The bound is an estimate: see `ConeProgram.lower_bound`.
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


def largest_block(problem: Any) -> int:
    """The size of the largest semidefinite block that a solver will see."""
    return max(semidefinite_sizes(problem), default=0)


def solvers_for(block: int) -> list[str]:
    """The conic solvers that take a semidefinite block of this size, the better first."""
    if block <= CLARABEL_BLOCK:
        return ["CLARABEL", "SCS"]
    return ["SCS", "CLARABEL"] if block <= MAX_BLOCK["CLARABEL"] else ["SCS"]


def default_solver(problem: Any) -> str:
    return solvers_for(largest_block(problem))[0]


def run(
    problem: Any,
    solver: str | None,
    accuracy: float,
    options: dict[str, Any] | None = None,
    sizes: Sequence[tuple[Any, Array | float]] = (),
    own_variables: Sequence[Any] = (),
    rescale: bool = True,
) -> SolverRun:
    """Solve in place. `sizes` gives some variables with the expected size of their entries.

    `own_variables` are those that users' terms made, which may be nearly dependent. Without
    `rescale`, the rows and columns of the cone program stay as CVXPY wrote them.

    `Problem.solve` is avoided. It warns of what is measured here, and silencing a warning would
    change the filters of every thread.
    """
    solver = _checked(problem, solver or default_solver(problem))
    spelling = SPELLINGS.get(solver, {})
    own = {spelling.get(name, name): value for name, value in (options or {}).items()}
    options = _defaults(solver, accuracy) | own
    verbose = options.pop("verbose", False)

    def call(data: dict[str, Any], options: dict[str, Any]) -> Any:
        if solver == "SCS":
            settings = chain.solver.parse_solver_options(dict(options))
            raw = solve_with_scs(data, settings | {"verbose": verbose})
        else:
            raw = chain.solve_via_data(problem, data, False, verbose, dict(options))
        _pass_on_interrupt(solver, raw)
        return raw

    try:
        # The default backend takes memory in K² for every single entry of Ω that is read.
        data, chain, inverse = problem.get_problem_data(
            solver, canon_backend="SCIPY", ignore_dpp=True, solver_opts=options
        )
        if solver not in MEASURED:
            return _unmeasured(problem, solver, chain.invert(call(data, options), inverse))
        program = ConeProgram.read(data)
        rows, columns = program.natural_scales(known := _known_sizes(data, sizes))
        if not rescale:
            rows, columns = np.ones(len(rows)), np.ones(len(columns))
        candidates = _columns_of(data, own_variables)
        program, basis = orthogonalised(program.in_units(rows, columns), candidates)
        raw = call(program.written_into(data), options)
    except InputError:
        raise
    except (cp.SolverError, TypeError, ValueError) as error:
        raise InputError(f"{solver} cannot take this problem or these options: {error}") from None
    if solver == "CLARABEL" and str(raw.status) == "InsufficientProgress":
        raw = _with(raw, status="AlmostSolved")  # Its last iterate is measured like any other.
    found = chain.invert(raw, inverse)
    n_iter = found.attr.get(cp.settings.NUM_ITERS, 0)
    if found.status not in cp.settings.SOLUTION_PRESENT:
        return SolverRun(solver, found.status, n_iter)
    point = _iterate(solver, raw, program)
    if not np.isfinite(np.concatenate(point)).all():
        return SolverRun(solver, cp.SOLVER_ERROR, n_iter)
    constant, bound = found.opt_val - program.objective(point.x), program.lower_bound(point)
    violation = program.violation(point, known := known / columns)
    if solver != "CLARABEL" and MET / 10 < violation <= REPAIRABLE:
        # A first-order method nears the feasible set from outside, so project onto it.
        repair = program.least_move_from(point.x)
        limit = {spelling.get("max_iter", "max_iter"): REPAIR_STEPS}
        raw_move = call(repair.written_into(data), _defaults(solver, REPAIRED) | limit)
        move = _iterate(solver, raw_move, repair)
        moved = PrimalDual(point.x + move.x, point.y, move.s)
        if (left := program.violation(moved, known)) < violation:
            point, violation = moved, left
    x, y = (basis @ point.x) * columns, point.y / rows
    with suppress(AssertionError, ValueError):  # Last, it evaluates atoms that may have no value.
        problem.unpack(chain.invert(_with(raw, x=x, y=y, z=y), inverse))  # Clarabel's z is y.
    figures = constant + program.objective(point.x), constant + bound, violation
    return SolverRun(solver, found.status, n_iter, *figures)


def _checked(problem: Any, solver: str) -> str:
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


def _defaults(solver: str, accuracy: float) -> dict[str, Any]:
    first_order = {"eps_abs": accuracy, "eps_rel": accuracy}
    # Pressed further than it must be, an interior-point method loses the feasibility that it had.
    interior = {"tol_feas": min(accuracy, FEASIBLE / 10)}
    interior |= dict.fromkeys(("tol_gap_abs", "tol_gap_rel"), accuracy / 100)
    settings: dict[str, dict[str, Any]] = {
        "SCS": first_order | {"max_iters": 200_000},
        "OSQP": first_order | {"max_iter": 200_000},
        "CLARABEL": interior,
    }
    return settings.get(solver, {})


def _pass_on_interrupt(solver: str, raw: Any) -> None:
    """SCS and OSQP catch Ctrl-C themselves, and return as if they had failed."""
    if solver in ("SCS", "OSQP"):
        status = raw["info"]["status"] if solver == "SCS" else raw.info.status
        if status.lower() == "interrupted":
            raise KeyboardInterrupt


def _known_sizes(data: dict[str, Any], sizes: Sequence[tuple[Any, Array | float]]) -> Array:
    starts, n_columns = first_columns(data)
    known = np.zeros(n_columns)
    for variable, size in sizes:
        if (start := starts.get(variable.id)) is not None:
            known[start : start + variable.size] = np.broadcast_to(size, variable.shape).ravel("F")
    return known


def _columns_of(data: dict[str, Any], variables: Sequence[Any]) -> Indices:
    """Their positions in the solver's x. A symmetric variable has fewer than it has entries."""
    starts, n_columns = first_columns(data)
    edges = np.sort([*starts.values(), n_columns])
    is_chosen = np.isin(edges[:-1], [starts[v.id] for v in variables if v.id in starts])
    return np.flatnonzero(is_chosen.repeat(np.diff(edges)))


def _iterate(solver: str, raw: Any, program: ConeProgram) -> PrimalDual:
    if solver == "SCS":
        return PrimalDual(raw["x"], raw["y"], raw["s"])
    if solver == "CLARABEL":
        return PrimalDual(*map(np.asarray, (raw.x, raw.z, raw.s)))
    slack = (program.b - program.A @ raw.x).clip(0)
    slack[: program.n_equations] = 0
    return PrimalDual(raw.x, raw.y, slack)


def _with(raw: Any, **changes: Any) -> Any:
    """A copy of a solver's answer, with some fields changed."""
    if isinstance(raw, dict):
        return raw | changes
    fields = {name: getattr(raw, name) for name in dir(raw) if not name.startswith("_")}
    return SimpleNamespace(**fields | changes)


def _unmeasured(problem: Any, solver: str, found: Any) -> SolverRun:
    if found.status != cp.OPTIMAL:
        return SolverRun(solver, found.status)
    problem.unpack(found)
    missed = max((np.max(item.violation(), initial=0) for item in problem.constraints), default=0)
    n_iter = found.attr.get(cp.settings.NUM_ITERS) or 0
    return SolverRun(solver, found.status, n_iter, found.opt_val, found.opt_val, missed)
