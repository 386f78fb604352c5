"""Give a variable to each long sum that is used many times, such as the mean in W − mean(W).

Written out, each of the K entries of a row of that would have K coefficients. With a variable for
the sum, and one equation for it, each has two.
"""

from collections import Counter
from typing import Any

import cvxpy as cp

from ..terms.cvxpy_adapter import kind, replaced

FEWEST = 20
"""With fewer entries or uses than this, the dense rows cost less than the further variables."""


def with_totals_named(penalties: list[Any]) -> tuple[list[Any], list[Any]]:
    """The penalties with the new variables, and the equations that define those."""
    totals: dict[int, Any] = {}
    uses: Counter[int] = Counter()

    def visit(node: Any, copies: int) -> None:
        is_long = kind(node) == "sum" and node.args[0].size >= FEWEST * node.size
        if is_long and node.is_affine() and not node.is_constant():
            totals[id(node)] = node
            uses[id(node)] += copies
            return
        for argument in node.args:
            visit(argument, copies * max(node.size // max(argument.size, 1), 1))

    for penalty in penalties:
        visit(penalty, 1)
    named = {key: cp.Variable(totals[key].shape) for key in totals if uses[key] >= FEWEST}
    if not named:
        return penalties, []
    equations = [variable == totals[key] for key, variable in named.items()]
    return [replaced(penalty, lambda node: named.get(id(node))) for penalty in penalties], equations
