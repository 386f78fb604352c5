"""Read affine CVXPY constraints on Ω: their slack, and the rows of the simplest ones."""

from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from .rows import Rows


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


def _form(item: Any) -> tuple[int, bool] | None:
    """The sign that makes `item.expr` a slack, and whether the item is an equation."""
    from cvxpy.constraints import Equality, Inequality, NonNeg, Zero

    forms = {Inequality: (-1, False), NonNeg: (1, False), Equality: (1, True), Zero: (1, True)}
    return forms.get(type(item))


def read_scalars(items: list[Any], omega: Any, name: str) -> tuple[Rows, list[Any]]:
    """The rows of the items that are weighted sums of single entries, and the other items.

    The compiler would take about as long over 80 of these as the whole solve does.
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
    rows = _symmetrised(Rows.from_lists(omega.shape[0], terms, heads))
    # A bound of -inf says nothing, as in `omega[0, 1] <= limit` with inf for "no limit".
    rows = rows.take((rows.bound != -np.inf) | rows.equality)
    if not (np.isfinite(rows.bound).all() and np.isfinite(rows.coefficient).all()):
        raise InputError(f"{name} holds NaN or inf.")
    return rows, others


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


def _symmetrised(rows: Rows) -> Rows:
    """The same rows with one term for each entry, Ω[i, j] and Ω[j, i] being one entry."""
    shape = (len(rows), rows.n_tasks, rows.n_tasks)
    low, high = np.sort([rows.first, rows.second], axis=0)
    keys, slot = np.unique(np.ravel_multi_index((rows.row, low, high), shape), return_inverse=True)
    totals = np.bincount(slot, rows.coefficient, len(keys))
    terms = np.column_stack([*np.unravel_index(keys, shape), totals])[totals != 0]
    heads = np.column_stack([rows.bound, rows.equality, rows.confidence, rows.owner])
    return Rows.from_lists(rows.n_tasks, terms, heads)
