"""Rows as a program. The x of every program on Ω is KΩ, packed, whose entries are near 1."""

import numpy as np
from scipy import sparse

from ..compiler.affine import Affine
from ..compiler.cones import Orthant, Semidefinite
from ..compiler.packing import packing
from ..compiler.program import Block, Program
from ..compiler.separable import Softplus
from ..data import Indices
from ..terms.constraint import SOFT_WIDTH
from .rows import Rows


def covariance_program(size: int) -> Program:
    """Ω ⪰ 0, as the first block, and tr Ω = 1."""
    packed = packing(size)
    identity = Affine(sparse.eye_array(packed.length, format="csr"), np.zeros(packed.length))
    trace = Affine(sparse.csr_array(packed.identity[None]), np.array([-float(size)]))
    blocks = [Block(Semidefinite(size), identity), Block(None, trace)]
    return Program(packed.length, np.zeros(packed.length), blocks=blocks)


def row_program(rows: Rows, soft_unit: float, owner: int | None = None) -> Program:
    """A block for each kind of row. It has this `owner` or, without one, the rows' positions."""
    size, packed = rows.n_tasks, packing(rows.n_tasks)
    columns = packed.place[rows.first, rows.second]
    coefficients = rows.coefficient / (size * packed.weights[columns])
    matrix = sparse.csr_array((coefficients, (rows.row, columns)), shape=(len(rows), packed.length))
    slacks, blocks = Affine(matrix, -rows.bound, constant_error=rows.error), []
    for kind in _row_kinds(rows):
        slack = slacks.take(kind)
        if rows.confidence[kind[0]]:
            scaled = slack.scaled(-size / SOFT_WIDTH)
            block = Block(Softplus(soft_unit * rows.confidence[kind]), scaled)
        else:
            block = Block(None if rows.equality[kind[0]] else Orthant(), slack)
        blocks.append(block._replace(rows=kind) if owner is None else block._replace(owner=owner))
    return Program(packed.length, np.zeros(packed.length), blocks=blocks)


def _row_kinds(rows: Rows) -> list[Indices]:
    """The positions of the equations, of the hard inequalities and of the soft ones, if any."""
    soft = rows.confidence > 0
    masks = rows.equality, ~rows.equality & ~soft, soft
    return [np.flatnonzero(mask) for mask in masks if mask.any()]
