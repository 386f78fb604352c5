"""Write a weighted sum of squares Σ wᵢeᵢ² as ‖√w ∘ e‖², before it is expanded into cones.

CVXPY gives each square a cone and a variable of its own. The norm needs one of each, and a
splitting then takes a fraction of the iterations. The usual case is a maximum of the tasks' errors.
"""

from functools import reduce
from itertools import pairwise
from operator import matmul

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..terms import cvxpy_adapter as adapter
from ..terms.cvxpy_adapter import Node, kind
from ..terms.cvxpy_types import Expression
from .reading import Part, linear_parts

FEWEST_SQUARES = 5
"""Shorter sums are left as they are. CVXPY takes longer to build each norm than they would save."""


def with_sums_of_squares(item: Node) -> Node:
    """An equal expression or constraint, in which such sums are `sum_squares`."""
    return adapter.replaced(item, _as_norms)


def _as_norms(node: Node) -> Expression | None:
    """A sum or a matrix product of one `square`, as a squared norm for each of its entries."""
    if kind(node) not in ("sum", "matmul") or (found := _down_to_square(node)) is None:
        return None
    operators, argument = found
    if argument.size < FEWEST_SQUARES * node.size:
        return None
    weights = sparse.csr_array(reduce(matmul, (operator.matrix() for operator in operators)))
    weights.eliminate_zeros()
    counts, roots = np.diff(weights.indptr), np.sqrt(weights.data.clip(0))
    if not (weights.data > 0).all() or not counts.all():
        return None
    entries = cp.multiply(roots, cp.vec(argument, order="F")[weights.indices])
    if np.ptp(counts):
        norms = cp.hstack([cp.sum_squares(entries[a:b]) for a, b in pairwise(weights.indptr)])
    else:
        norms = cp.sum_squares(cp.reshape(entries, (counts[0], node.size), order="F"), axis=0)
    return cp.reshape(norms, node.shape, order="F")


def _down_to_square(node: Node) -> tuple[list[Part], Expression] | None:
    """The chain of linear operators from the node to `square(e)`, and the affine e."""
    operators: list[Part] = []
    while kind(node) in adapter.LINEAR_OPERATORS and not node.is_affine():
        parts, constant = linear_parts(node)
        if constant.any() or len(parts) > 1 or len(parts[0].arguments) > 1:
            return None
        operators, node = [*operators, parts[0]], parts[0].arguments[0]
    is_square = kind(node) == "power" and adapter.exponent(node) == 2
    if not is_square or not node.args[0].is_affine() or node.args[0].is_complex():
        return None
    return operators, node.args[0]
