"""Estimate the size of the cone program that CVXPY would build, without building it.

A term can be far larger than the data: the equation W = AURᵀ has a coefficient for every pair of
an entry of the coefficient matrix W and an entry of the variable U.
"""

from collections.abc import Iterator

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..data import Array, Matrix
from ..knowledge.statement import Statement
from ..models.problem import Problem
from ..terms.cvxpy_adapter import LINEAR_OPERATORS, Node, kind
from ..terms.cvxpy_form import Form, call_jointly, call_on_omega, call_on_w
from ..terms.joint import Variables
from .solvers import largest_block


def size_of_terms(problem: Problem) -> tuple[int, int]:
    """The terms' largest semidefinite block, and about how many nonzero coefficients they have."""
    forms = list(_forms(problem))
    constraints = [item for form in forms for item in form.constraints]
    penalties = [item for form in forms for item in form.penalties]
    block = largest_block(cp.Problem(cp.Minimize(sum(penalties)), constraints))
    nonzeros = sum(_count(item)[1] for item in [*penalties, *constraints])
    return block, int(nonzeros) + len(problem.knowledge.rows.row)


def _forms(problem: Problem) -> Iterator[Form]:
    """The CVXPY forms of all terms but the built-in statements, whose rows are already listed."""
    for term in problem.terms:
        yield call_on_w(term, cp.Variable(problem.shape)).checked()
    tasks = problem.knowledge.tasks
    for on_omega in problem.knowledge.constraints:
        if not isinstance(on_omega, Statement):
            omega = cp.Variable((len(tasks),) * 2, symmetric=True)
            yield call_on_omega(on_omega, omega, tasks).checked()
    for joint in problem.joint:
        parts = {name: cp.Variable(problem.shape) for name in problem.components}
        omega = cp.Variable((len(tasks),) * 2, symmetric=True)
        yield call_jointly(joint, Variables(parts, cp.Variable(problem.shape[1]), omega)).checked()


def _count(node: Node) -> tuple[float, float]:
    """The mean number of variables in an entry of the node, and the nonzeros of the cones below.

    A constraint or a nonlinear atom writes its arguments into a cone. To what is above it, such an
    atom is a new variable.
    """
    if not node.args:
        return float(isinstance(node, cp.Variable)), 0.0
    counts = [_count(argument) for argument in node.args]
    widths, below = [width for width, _ in counts], sum(cones for _, cones in counts)
    if not any(widths):
        return 0.0, below
    if (name := kind(node)) not in LINEAR_OPERATORS:
        written = sum(part.size * width for part, width in zip(node.args, widths, strict=True))
        return 1.0, below + written
    width = sum(widths) if name == "add" else max(widths)
    if name == "sum":
        width *= node.args[0].size / max(node.size, 1)
    elif name == "matmul":
        left, right = node.args
        factor = right if widths[0] else left
        inner = left.shape[-1] if left.shape else 1
        width *= inner * _density(factor.value)
    return min(width, sum(variable.size for variable in node.variables())), below


def _density(matrix: Array | Matrix) -> float:
    nonzeros = (matrix != 0).sum() if sparse.issparse(matrix) else np.count_nonzero(matrix)
    return nonzeros / max(float(np.prod(np.shape(matrix))), 1.0)
