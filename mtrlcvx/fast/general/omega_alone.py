"""The splitting for terms on Ω without a loss: find an Ω that meets them, or the nearest one.

The terms are compiled to one program in x, which is KΩ packed into a vector. Douglas–Rachford
splitting then alternates the proxes of the program's functions with the projection onto its graph.

Ω is the covariance matrix of the K tasks.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...compiler.packing import packing
from ...compiler.separable import Square
from ...data import Array
from ...knowledge.compiled import Knowledge
from ...knowledge.feasibility import FeasibilityProblem
from ...terms.constraint import SOFT_WIDTH
from .. import douglas_rachford as dr
from .emptiness import equations_conflict
from .nodes import CompiledNode, CompiledStep


class _Proxes(NamedTuple):
    """One iteration: the change in v, and the arguments and results behind it."""

    change: Array
    step: CompiledStep


def can_be_met(hard: FeasibilityProblem, margin: float) -> bool | None:
    """Whether an Ω meets the terms, the orders by `margin`. None if neither answer is proved."""
    if hard.knowledge.obstacles:
        return None
    rows = replace(hard.rows, bound=hard.rows.bound + margin * (hard.least > 0))
    owners = [*hard.cvxpy_only, *(region.owner for region in hard.regions)]
    program = hard.knowledge.as_program(1.0, rows, owners)
    node = CompiledNode(program, packing(hard.n_tasks).identity)
    if node.interior.anchor is not None:
        return True
    node.factorise(node.natural_rho(1.0))
    is_empty = node.interior.is_empty or equations_conflict(node.graph, node.first_u)
    return False if is_empty else None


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

    def operator(v: Array) -> _Proxes:
        node.prox(v, u := np.empty(len(v)))
        reflected = 2 * u - v
        return _Proxes(node.project(reflected) - u, CompiledStep(node, reflected, v, u))

    def residual(last: _Proxes) -> float:
        return float(np.abs(last.change / node.graph.sizes).max()) / size

    def new_rho(movement: dr.Movement, _: bool) -> Array:
        node.factorise(rho := node.balanced(state.rho, level, movement))
        return rho

    state = dr.start(node.first_u, node.natural_rho(level))
    node.factorise(state.rho)
    while True:
        limit = min(state.until_balancing, max_iter - state.n_iter)
        round_ = dr.iterate(operator, state, limit, until=lambda last: residual(last) <= tol)
        if residual(round_.last) <= tol or round_.state.n_iter >= max_iter:
            break
        state = dr.balanced(round_, round_.last.step.u, new_rho)
    x = round_.last.step.point.x
    x = node.interior.mixed(x, node.interior.share(x) or 0.0)
    return packed.unpack(x[: packed.length]) / size, residual(round_.last)
