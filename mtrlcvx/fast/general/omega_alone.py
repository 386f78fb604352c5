"""The splitting for terms on Ω without a loss: find an Ω that meets them, or the nearest one."""

from dataclasses import replace

import numpy as np

from ...compiler.packing import packing
from ...compiler.separable import Square
from ...data import Array
from ...knowledge.compiled import Knowledge
from ...knowledge.feasibility import FeasibilityProblem
from ...terms.constraint import SOFT_WIDTH
from .nodes import CompiledNode, Movement
from .pace import Pace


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

    def adapt(movement: Movement, _: bool) -> Array:
        node.factorise(rho := node.adapted(pace.rho, level, movement))
        return rho

    state, pace = node.first, Pace(node.base(level), adapt)
    node.factorise(pace.rho)
    for _ in range(max_iter):
        node.prox(state, first := np.empty(len(state)))
        second = node.project(2 * first - state)
        if (residual := float(np.abs((second - first) / node.graph.sizes).max()) / size) <= tol:
            break
        state = pace.next_state(state, first, second)
    x = node.point.x
    x = node.interior.mixed(x, node.interior.share(x) or 0.0)
    return packed.unpack(x[: packed.length]) / size, residual
