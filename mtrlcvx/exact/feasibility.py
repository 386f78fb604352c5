"""Decide with a conic solver whether the hard constraints on Ω are feasible.

Ω is the covariance of K tasks. In Z = KΩ, whose entries are near 1, the phase I problem is

    minimise t over Z ⪰ 0 with tr Z = K, and t ≥ 0,
    subject to each linear constraint, scaled to norm 1, being violated by at most t,
    and ‖Z − Zⱼ‖ ≤ t for a copy Zⱼ that meets each other constraint j.

Unlike the constraints alone, it has a strictly feasible point. They are feasible if the least t is
0. Otherwise the dual solution is a certificate that they are not, and its multipliers say which of
them conflict.

References
----------
Boyd and Vandenberghe (2004), Convex Optimization, section 11.4.1.
"""

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..knowledge.feasibility import FeasibilityProblem, Finding
from ..terms.cvxpy_form import form_on_omega
from ..tolerances import FEASIBLE, MET_BY_SOLVER
from .solvers import run

TIME_LIMIT = 10.0
"""The solver's seconds. A search for a conflict calls it many times, and can go on undecided."""


def search_exact(hard: FeasibilityProblem, margin: float) -> Finding:
    """Solve the phase I problem, with `margin` added to each inequality whose margin is open.

    An inequality's margin is the amount by which it must hold. An open one is the search's to
    choose.
    """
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
    distances, inner = {}, []
    for owner in [region.owner for region in hard.regions] + hard.cvxpy_only:
        copy = cp.Variable(scaled.shape, symmetric=True)
        distances[owner] = cp.norm(scaled - copy, "fro") <= violation
        inner += form_on_omega(
            knowledge.constraints[owner], copy / n_tasks, knowledge.tasks
        ).constraints
    constraints = [cp.trace(scaled) == n_tasks, *above, *below, *distances.values(), *inner]
    problem = cp.Problem(cp.Minimize(violation), constraints)
    ended = run(problem, None, MET_BY_SOLVER / 10, {"time_limit": TIME_LIMIT})

    by_owner = np.zeros(len(knowledge.constraints))
    if ended.status == cp.INFEASIBLE:  # Some copy has no feasible value at all.
        by_owner[list(distances)] = 1
        return Finding(False, -np.inf, by_owner)
    # Whatever the status, only a bound from residuals that are measured to be small is a proof.
    accurate = max(ended.violation, abs(ended.objective - ended.lower_bound)) <= FEASIBLE
    if not (accurate and ended.lower_bound > MET_BY_SOLVER):
        return Finding(max(ended.objective, ended.violation) <= MET_BY_SOLVER)
    multipliers = np.array(above[0].dual_value if above else [])
    if below:
        multipliers[rows.equality] -= below[0].dual_value
    by_owner[list(distances)] = [np.sum(distance.dual_value) for distance in distances.values()]
    multipliers /= hard.sizes
    excess = ended.lower_bound / n_tasks - rows.rounding_cost(multipliers)
    return hard.refutation(margin, excess, multipliers, by_owner) if excess > 0 else Finding(False)
