"""The projection onto the feasible task covariances, posed in CVXPY."""

import cvxpy as cp

from ..data import Array
from ..errors import InfeasibleError, InputError
from ..knowledge.compiled import Knowledge
from ..terms.constraint import SOFT_WIDTH
from .knowledge import KnowledgeForm
from .solvers import run


def project_exact(
    matrix: Array, knowledge: Knowledge, tol: float, max_iter: int
) -> tuple[Array, bool]:
    """The Ω that minimises ‖Ω − matrix‖²/2 plus the terms, and whether the solver finished.

    The solver is SCS, since an interior-point method finds the distance to `tol`, but Ω only to
    about √tol.
    """
    n_tasks = len(matrix)
    scaled = cp.Variable(matrix.shape, PSD=True)  # KΩ, whose entries are near 1.
    soft_unit = (SOFT_WIDTH / n_tasks) ** 2
    terms = KnowledgeForm(knowledge.constraints, scaled / n_tasks, knowledge.tasks, soft_unit)
    objective = cp.Minimize(cp.sum_squares(scaled - n_tasks * matrix) / 2 + n_tasks**2 * terms.cost)
    constraints = [cp.trace(scaled) == n_tasks] * knowledge.has_unit_trace + terms.constraints
    status = run(cp.Problem(objective, constraints), "SCS", tol, {"max_iter": max_iter}).status
    if status == cp.INFEASIBLE:
        raise InfeasibleError("No covariance meets all of the constraints.")
    if scaled.value is None:
        raise InputError(f"The exact projection found no Ω: SCS ended with {status!r}.")
    return scaled.value / n_tasks, status == cp.OPTIMAL
