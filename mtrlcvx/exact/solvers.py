"""Call a solver through CVXPY, and measure its answer instead of trusting its status."""

import warnings
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from ..errors import InputError, unknown

MAX_BLOCK = {"CLARABEL": 130, "SCS": 1500}
CLARABEL_BLOCK = 50
"""The largest semidefinite block for which Clarabel, the more accurate, is also quick."""
SPELLINGS = {"SCS": {"max_iter": "max_iters", "time_limit": "time_limit_secs"}}


class Outcome(NamedTuple):
    """How a solve ended. `error` bounds the objective's error, as far as the residuals tell."""

    solver: str
    status: str
    n_iter: int
    error: float


def largest_block(problem: Any) -> int:
    """The size of the largest semidefinite block that a solver will see."""
    sizes = [0, *(v.shape[0] for v in problem.variables() if v.attributes["PSD"])]
    nodes = [problem.objective, *problem.constraints]
    while nodes:
        node = nodes.pop()
        if isinstance(node, cp.normNuc | cp.sigma_max | cp.MatrixFrac):
            sizes.append(sum(node.args[0].shape))
        elif isinstance(node, cp.constraints.PSD | cp.lambda_max | cp.log_det):
            sizes.append(node.args[0].shape[0])
        nodes += node.args
    return max(sizes)


def run(
    problem: Any, solver: str | None, accuracy: float, options: dict[str, Any] | None = None
) -> Outcome:
    """Solve in place. The variables have no values if the solver found nothing."""
    block = largest_block(problem)
    solver = (solver or ("CLARABEL" if block <= CLARABEL_BLOCK else "SCS")).upper()
    if solver not in cp.installed_solvers():
        raise unknown("solver", solver, cp.installed_solvers())
    if block > MAX_BLOCK.get(solver, np.inf):
        raise InputError(
            f"A semidefinite block of size {block} is too large for {solver}, which takes up to "
            f"{MAX_BLOCK[solver]}. Use " + ("method='fast'." if solver == "SCS" else "SCS.")
        )
    if solver == "OSQP" and not problem.is_qp():
        raise InputError(
            "OSQP solves only quadratic programs, and this is none. Use SCS or Clarabel."
        )
    spelling = SPELLINGS.get(solver, {})
    own = {spelling.get(name, name): value for name, value in (options or {}).items()}
    options = _defaults(solver, accuracy) | own
    verbose = options.pop("verbose", False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # CVXPY's doubts are replaced by measurement.
        try:
            # The default backend takes memory in K² for every single entry of Ω that is read.
            data, chain, inverse = problem.get_problem_data(
                solver, canon_backend="SCIPY", solver_opts=options
            )
            raw = chain.solve_via_data(problem, data, False, verbose, options)
        except (cp.SolverError, TypeError, ValueError) as error:
            raise InputError(
                f"{solver} cannot take this problem or these options: {error}"
            ) from None
        if solver == "SCS" and raw["info"]["status"] == "interrupted":
            raise KeyboardInterrupt  # SCS catches Ctrl-C itself.
        try:
            problem.unpack_results(raw, chain, inverse)
        except cp.SolverError:
            return Outcome(solver, "solver_error", 0, np.inf)
    n_iter = problem.solver_stats.num_iters or 0
    return Outcome(solver, problem.status, n_iter, _error(solver, data, raw, problem))


def _defaults(solver: str, accuracy: float) -> dict[str, Any]:
    first_order = {"eps_abs": accuracy, "eps_rel": accuracy}
    interior = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), accuracy / 100)
    settings: dict[str, dict[str, Any]] = {
        "SCS": first_order | {"max_iters": 200_000},
        "OSQP": first_order | {"max_iter": 200_000},
        "CLARABEL": interior,
    }
    return settings.get(solver, {})


def _error(solver: str, data: dict[str, Any], raw: Any, problem: Any) -> float:
    """The duality gap of the conic problem, plus what its residuals could hide."""
    if problem.status not in cp.settings.SOLUTION_PRESENT:
        return np.inf
    if solver not in ("SCS", "CLARABEL"):
        violations = (np.max(item.violation(), initial=0) for item in problem.constraints)
        return max(violations, default=0.0) if problem.status == cp.OPTIMAL else np.inf
    parts = (raw["x"], raw["y"], raw["s"]) if solver == "SCS" else (raw.x, raw.z, raw.s)
    x, y, slack = map(np.asarray, parts)
    slope = data["c"] + (data["P"] @ x if data.get("P") is not None else 0)
    primal, dual = data["A"] @ x + slack - data["b"], slope + data["A"].T @ y
    return float(
        abs(slope @ x + data["b"] @ y) + np.abs(y) @ np.abs(primal) + np.abs(x) @ np.abs(dual)
    )
