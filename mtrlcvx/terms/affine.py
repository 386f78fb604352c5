"""Read a user's CVXPY constraints on Ω, and turn the affine ones into sparse rows."""

from typing import Any

import numpy as np
from scipy import sparse

from ..data import TaskIndex
from ..errors import InputError
from .constraint import Constraint
from .rows import Rows


def describe(constraint: Any) -> str:
    """A short name for a statement, a user's class or a function."""
    if type(constraint).__str__ is not object.__str__ or hasattr(
        constraint, "__dataclass_fields__"
    ):
        return str(constraint)
    return getattr(constraint, "__name__", type(constraint).__name__)


def cvxpy_constraints(constraint: Any, omega: Any, tasks: TaskIndex) -> list[Any]:
    """Call a constraint's CVXPY form, and check what comes back."""
    import cvxpy as cp

    name = describe(constraint)
    if not isinstance(constraint, Constraint) and not callable(constraint):
        raise InputError(f"{constraint!r} is neither a Constraint nor a function of omega.")
    try:
        is_class = isinstance(constraint, Constraint)
        found = constraint.cvxpy(omega, tasks) if is_class else constraint(omega)
    except IndexError as error:
        raise InputError(
            f"{name} reads outside Ω, which has {len(tasks)} tasks: {error}"
        ) from error
    found = list(found) if isinstance(found, list | tuple) else [found]
    own = {variable.id for variable in omega.variables()}
    for item in found:
        if not isinstance(item, cp.Constraint):
            raise InputError(
                f"{name} must return CVXPY constraints, but it returned a {type(item).__name__}."
            )
        if not item.is_dcp():
            raise InputError(f"{name} is not convex by CVXPY's rules: {item}")
        if any(variable.id not in own for variable in item.variables()):
            raise InputError(f"{name} uses a CVXPY variable other than omega: {item}")
    return found


def affine_rows(constraint: Any, tasks: TaskIndex) -> Rows | None:
    """The constraint's rows, or None if any part of it is not an affine equation or inequality."""
    import cvxpy as cp

    n_tasks = len(tasks)
    omega = cp.Variable((n_tasks, n_tasks))
    slacks = [affine_slack(item) for item in cvxpy_constraints(constraint, omega, tasks)]
    if any(slack is None for slack in slacks):
        return None
    omega.value = np.zeros(omega.shape)
    rows = Rows.from_lists(n_tasks, [], [])
    for slack, equality in filter(None, slacks):
        slack = cp.vec(slack, order="F")
        constant = np.ravel(slack.value)
        gradient = slack.grad.get(omega, sparse.coo_array((omega.size, slack.size)))
        terms = sparse.coo_array(gradient if sparse.issparse(gradient) else np.atleast_2d(gradient))
        column, row = np.divmod(terms.row, n_tasks)
        heads = np.zeros((slack.size, 4))
        heads[:, 0], heads[:, 1] = -constant, equality
        rows += Rows.from_lists(
            n_tasks, np.column_stack([terms.col, row, column, terms.data]), heads
        )
    return rows


def affine_slack(item: Any) -> tuple[Any, bool] | None:
    """For an affine constraint: the expression that it holds ≥ 0, and whether it holds it = 0."""
    from cvxpy.constraints import Equality, Inequality, NonNeg, Zero

    if not isinstance(item, Equality | Inequality | NonNeg | Zero) or not item.expr.is_affine():
        return None
    return (-item.expr if isinstance(item, Inequality) else item.expr), isinstance(
        item, Equality | Zero
    )
