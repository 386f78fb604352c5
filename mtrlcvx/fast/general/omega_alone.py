"""The splitting for terms on Ω without a loss: find an Ω that meets them, or the nearest one."""

from dataclasses import replace

import numpy as np

from ...compiler.functions import Square
from ...compiler.packing import packing
from ...data import Array
from ...knowledge.compiled import Knowledge
from ...knowledge.feasibility import FeasibilityProblem
from ...terms.constraint import SOFT_WIDTH
from ..numerics.anderson import Anderson
from .nodes import CompiledNode, Movement

PERIOD, SLOWDOWN = 25, 1.5


def can_be_met(hard: FeasibilityProblem, margin: float) -> bool:
    """False proves nothing: a conic solver must then decide."""
    if hard.knowledge.obstacles:
        return False
    rows = replace(hard.rows, bound=hard.rows.bound + margin * (hard.least > 0))
    owners = [*hard.cvxpy_only, *(region.owner for region in hard.regions)]
    program = hard.knowledge.as_program(1.0, rows, owners)
    return CompiledNode(program, packing(hard.n_tasks).identity).interior.anchor is not None


def project_compiled(
    matrix: Array, knowledge: Knowledge, tol: float, max_iter: int
) -> tuple[Array, float]:
    """The Ω that minimises ‖Ω − matrix‖²/2 plus the terms, and the residual in its entries."""
    size, packed = len(matrix), packing(len(matrix))
    program = knowledge.as_program(soft_unit=(SOFT_WIDTH / size) ** 2)
    level = 1 / size**2
    node = CompiledNode(
        program.plus(Square(level / 2), size * packed.pack(matrix)), packed.identity, linked=False
    )
    state, rho = node.first, node.base(level)
    node.factorise(rho)
    anderson, past, next_adaptation = Anderson(len(state)), None, float(PERIOD)
    for count in range(max_iter):
        node.prox(state, first := np.empty(len(state)))
        change = node.project(2 * first - state) - first
        if (residual := float(np.abs(change / node.graph.sizes).max()) / size) <= tol:
            break
        if count < next_adaptation:
            state = anderson.step(state + change, np.sqrt(rho) * change)
            continue
        now, next_adaptation = (first, rho * (state - first)), max(count + PERIOD, count * SLOWDOWN)
        rho = node.adapted(rho, level, Movement.between(past, now, rho))
        state, past = now[0] + now[1] / rho, now
        node.factorise(rho)
        anderson.reset()
    x = node.point.x
    x = node.interior.mixed(x, node.interior.share(x) or 0.0)
    return packed.unpack(x[: packed.length]) / size, residual
