"""Read a user's CVXPY constraints on Ω, and turn the affine ones into sparse rows."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..data import Array, Matrix, TaskIndex
from ..errors import InputError
from ..terms.cvxpy_form import call_on_omega, describe
from .linear import Rows


class Slack(NamedTuple):
    """An affine expression that a constraint holds at 0 or, without `equality`, above."""

    expression: Any
    equality: bool


def affine_slack(item: Any) -> Slack | None:
    """The slack of an affine equation or inequality, and None for any other constraint."""
    form = _form(item)
    if form is None or not item.expr.is_affine() or item.expr.is_complex():
        return None
    sign, equality = form
    return Slack(item.expr if sign > 0 else -item.expr, equality)


def affine_rows(constraint: Any, tasks: TaskIndex) -> Rows | None:
    """The constraint's rows, or None if any part of it is not an affine equation or inequality."""
    import cvxpy as cp

    omega = cp.Variable((len(tasks), len(tasks)), name="omega")
    returned = call_on_omega(constraint, omega, tasks)
    rows, others = _read_scalars(returned.items, omega)
    form = returned._replace(items=others).checked()
    if form.variables or form.penalties:
        return None
    slacks = [slack for item in others if (slack := affine_slack(item))]
    if len(slacks) < len(others):
        return None
    rows = _symmetrised(rows + _compile(slacks, omega))
    # A bound of -inf says nothing, as in `omega <= limits` with inf for "no limit".
    rows = rows.take((rows.bound != -np.inf) | rows.equality)
    if not (np.isfinite(rows.bound).all() and np.isfinite(rows.coefficient).all()):
        raise InputError(f"{describe(constraint)} holds NaN or inf.")
    return rows


def _form(item: Any) -> tuple[int, bool] | None:
    """The sign that makes `item.expr` a slack, and whether the item is an equation."""
    from cvxpy.constraints import Equality, Inequality, NonNeg, Zero

    forms = {Inequality: (-1, False), NonNeg: (1, False), Equality: (1, True), Zero: (1, True)}
    return forms.get(type(item))


def _read_scalars(items: list[Any], omega: Any) -> tuple[Rows, list[Any]]:
    """The rows of the items that are weighted sums of single entries, and the other items.

    CVXPY's compiler would take about as long over 80 of these as the whole solve does.
    """
    terms: list[tuple[int, int, int, float]] = []
    heads: list[tuple[float, bool, float, int]] = []
    others = []
    for item in items:
        form = _form(item)
        if form and (read := _weighted_sum(item.expr, form[0], omega)):
            entries, constant = read
            terms += [(len(heads), *entry) for entry in entries]
            heads.append((-constant, form[1], 0.0, 0))
        else:
            others.append(item)
    return Rows.from_lists(omega.shape[0], terms, heads), others


def _weighted_sum(
    expression: Any, sign: float, omega: Any
) -> tuple[list[tuple[int, int, float]], float] | None:
    """The (i, j, coefficient) of a scalar expression and its constant, if it is that simple."""
    import cvxpy as cp
    from cvxpy.atoms.affine import add_expr, binary_operators, index, unary_operators

    def number(node: Any) -> float | None:
        is_number = type(node) is cp.Constant and node.shape == () and node.is_real()
        return float(node.value) if is_number else None

    entries, constant, pending = [], 0.0, [(expression, sign)]
    while pending:
        node, weight = pending.pop()
        kind, args = type(node), node.args
        if kind is index.index and args[0] is omega and node.shape == ():
            entries.append((node.key[0].start, node.key[1].start, weight))
        elif kind is add_expr.AddExpression:
            pending += [(arg, weight) for arg in args]
        elif kind is unary_operators.NegExpression:
            pending.append((args[0], -weight))
        elif kind is cp.multiply and (factor := number(args[0])) is not None:
            pending.append((args[1], weight * factor))
        elif kind is cp.multiply and (factor := number(args[1])) is not None:
            pending.append((args[0], weight * factor))
        elif kind is binary_operators.DivExpression and (divisor := number(args[1])):
            pending.append((args[0], weight / divisor))
        elif (value := number(node)) is not None:
            constant += weight * value
        else:
            return None
    return entries, constant


def _compile(slacks: list[Slack], omega: Any) -> Rows:
    """The rows of any affine expressions."""
    import cvxpy as cp

    n_tasks = omega.shape[0]
    if not slacks:
        return Rows.from_lists(n_tasks, [], [])
    stacked = cp.hstack([cp.vec(slack.expression, order="F") for slack in slacks])
    terms, constants = _coefficients(stacked, omega)
    second, first = np.divmod(terms.col, n_tasks)
    heads = np.zeros((stacked.size, 4))
    heads[:, 0] = -constants
    heads[:, 1] = np.repeat([s.equality for s in slacks], [s.expression.size for s in slacks])
    return Rows.from_lists(n_tasks, np.column_stack([terms.row, first, second, terms.data]), heads)


def _coefficients(vector: Any, omega: Any) -> tuple[Matrix, Array]:
    """A and b for which the vector is A·vec(Ω) + b, with Ω taken column after column."""
    import cvxpy as cp

    # The objective keeps Ω in the problem, also if the vector is a constant.
    problem = cp.Problem(cp.Minimize(omega[0, 0]), [cp.NonNeg(vector)])
    try:
        data = problem.get_problem_data("SCS", ignore_dpp=True)[0]
    except ValueError as error:
        raise InputError(f"CVXPY cannot compile a constraint on Ω: {error}") from error
    if data["A"].shape == (vector.size, omega.size):
        return sparse.coo_array(-data["A"]), data["b"]
    # The compiler gives atoms such as cumsum variables of their own. Differentiating is slower.
    omega.value = np.zeros(omega.shape)
    return sparse.coo_array(sparse.csr_array(vector.grad[omega]).T), np.ravel(vector.value)


def _symmetrised(rows: Rows) -> Rows:
    """The same rows with one term for each entry, Ω[i, j] and Ω[j, i] being one entry."""
    shape = (len(rows), rows.n_tasks, rows.n_tasks)
    low, high = np.sort([rows.first, rows.second], axis=0)
    keys, slot = np.unique(np.ravel_multi_index((rows.row, low, high), shape), return_inverse=True)
    totals = np.bincount(slot, rows.coefficient, len(keys))
    terms = np.column_stack([*np.unravel_index(keys, shape), totals])[totals != 0]
    heads = np.column_stack([rows.bound, rows.equality, rows.confidence, rows.owner])
    return Rows.from_lists(rows.n_tasks, terms, heads)
