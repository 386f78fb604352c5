"""Decide whether the hard constraints can be met, with a conic solver."""

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..knowledge.feasibility import FeasibilityProblem, Finding
from ..terms.cvxpy_form import form_on_omega
from ..tolerances import FEASIBLE, MET_BY_SOLVER
from .solvers import run

SECONDS = 10.0


def search_exact(hard: FeasibilityProblem, margin: float) -> Finding:
    """Minimise the largest violation. Unlike the bare constraints, that is always well posed."""
    rows, n_tasks, knowledge = hard.compact, hard.n_tasks, hard.knowledge
    scaled, violation = cp.Variable((rows.n_tasks,) * 2, PSD=True), cp.Variable(nonneg=True)
    bounds = n_tasks * (rows.bound + margin * (hard.least > 0))
    place = rows.row, rows.first * rows.n_tasks + rows.second
    matrix = sparse.csr_array((rows.coefficient, place), shape=(len(rows), scaled.size))
    above, below = [], []
    if len(rows):
        slack = cp.multiply(1 / hard.sizes, matrix @ cp.vec(scaled, order="C") - bounds)
        above = [slack + violation >= 0]
        below = [slack[rows.equality] <= violation] if rows.equality.any() else []
    ties, inner = {}, []
    for owner in [region.owner for region in hard.regions] + hard.cvxpy_only:
        twin = cp.Variable(scaled.shape, symmetric=True)
        ties[owner] = cp.norm(scaled - twin, "fro") <= violation
        inner += form_on_omega(
            knowledge.constraints[owner], twin / n_tasks, knowledge.tasks
        ).constraints
    constraints = [cp.trace(scaled) == n_tasks, *above, *below, *ties.values(), *inner]
    problem = cp.Problem(cp.Minimize(violation), constraints)
    ended = run(problem, None, MET_BY_SOLVER / 10, {"time_limit": SECONDS})

    others = np.zeros(len(knowledge.constraints))
    if ended.status == cp.INFEASIBLE:  # No symmetric matrix at all meets one of them.
        others[list(ties)] = 1
        return Finding(False, -np.inf, others)
    # Whatever the status, only a bound from residuals that are measured to be small is a proof.
    accurate = max(ended.violation, abs(ended.objective - ended.lower_bound)) <= FEASIBLE
    if not (accurate and ended.lower_bound > MET_BY_SOLVER):
        return Finding(max(ended.objective, ended.violation) <= MET_BY_SOLVER)
    multipliers = np.array(above[0].dual_value if above else [])
    if below:
        multipliers[rows.equality] -= below[0].dual_value
    others[list(ties)] = [np.sum(tie.dual_value) for tie in ties.values()]
    multipliers /= hard.sizes
    excess = ended.lower_bound / n_tasks - rows.rounding_cost(multipliers)
    return hard.refutation(margin, excess, multipliers, others) if excess > 0 else Finding(False)
