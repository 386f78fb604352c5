"""Put a program's own variables and its cones into the units of the given entries.

With W near 1000, the t in W² ≤ t · 1 is near a million. The cone's two sides then differ so much
that a splitting creeps. But a cone stays the same if one side is multiplied and the other divided
by one number. Such factors, and a unit for each variable, are found by least squares on the
logarithms of the coefficients (Curtis and Reid, 1972), so that the units of y do not matter.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from ..data import Array, Matrix
from .affine import Affine, picking, stacked
from .cones import Exponential, Orthant, SecondOrder, Semidefinite
from .functions import Function
from .program import Block, Program
from .whitening import whitening

COST_WEIGHT = 0.1
"""The parts of a cost need not be equally large, so constraints count for more."""
DAMPING, STEPS = 1e-3, 100
"""For LSQR. The factors are rounded to powers of 2, so a rough solution does."""


def balanced(program: Program) -> Program:
    """The same function of the given entries. All factors are powers of 2, which round nothing."""
    n_given, n_own = program.n_given, program.width - program.n_given
    if not n_own or not program.blocks:
        return program
    program = whitened(program)
    turns, bases, lengths = zip(
        *(_freedom(block.function, len(block.map.constant)) for block in program.blocks),
        strict=True,
    )
    maps = [_turned(block, turn) for block, turn in zip(program.blocks, turns, strict=True)]
    cost = Affine(sparse.csr_array(program.cost[None]), np.zeros(1))
    known = np.concatenate(
        [*(_known_sizes(*pair, n_given) for pair in zip(program.blocks, maps, strict=True)), [0]]
    )
    own = sparse.coo_array(stacked([*maps, cost]).matrix[:, n_given:])
    own.eliminate_zeros()
    # One equation for each known size and each own coefficient: it fills its part of its row.
    anchored = np.flatnonzero(known)
    rows = np.concatenate([anchored, own.row])
    columns = np.concatenate([np.full(len(anchored), -1), own.col])
    weights = np.where(rows == len(known) - 1, COST_WEIGHT, 1.0)
    basis = sparse.block_diag([*bases, np.ones((1, 1))], format="csr")
    system = sparse.hstack(
        [picking(columns, n_own, -weights), picking(rows, len(known), weights) @ basis], "csr"
    )
    summed = own.data * np.bincount(own.row)[own.row]
    shares = np.concatenate([known[anchored], summed]) / np.concatenate([*lengths, [1]])[rows]
    logarithms = weights * np.log2(np.abs(shares))
    scales = 1 / np.sqrt(system.power(2).sum(axis=0) + DAMPING)
    found = scales * lsqr(system * scales, logarithms, atol=1e-4, btol=1e-4, iter_lim=STEPS)[0]

    units = np.concatenate([np.ones(n_given), np.exp2(found[:n_own].round())])
    sizes = np.exp2(basis @ found[n_own:].round())
    ends = np.cumsum([len(each.constant) for each in maps])
    blocks = [
        _rescaled(*parts, units)
        for parts in zip(program.blocks, maps, turns, np.split(sizes, ends), strict=False)
    ]
    return replace(
        program,
        cost=program.cost * units,
        cost_rows=tuple(row.in_units(units) for row in program.cost_rows),
        blocks=blocks,
        variables=lambda x: program.variables(x * units),
        evaluate=lambda x: program.value(x * units),
    )


def whitened(program: Program) -> Program:
    """The same function of the given entries, with no nearly parallel columns of own variables."""
    if program.width < program.n_given + 2 or not program.blocks:
        return program
    matrix = sparse.vstack([block.map.matrix for block in program.blocks], format="csr")
    if (basis := whitening(matrix, np.arange(program.n_given, program.width))) is None:
        return program
    return replace(
        program,
        cost=program.cost @ basis,
        cost_rows=tuple(row.in_basis(basis) for row in program.cost_rows),
        blocks=[block._replace(map=block.map.in_basis(basis)) for block in program.blocks],
        variables=lambda z: program.variables(basis @ z),
        evaluate=lambda z: program.value(basis @ z),
    )


def _freedom(function: Function | None, size: int) -> tuple[Matrix, Matrix, Array]:
    """A map with orthogonal rows, a basis for their log sizes, and factors on those sizes."""
    identity, ones = sparse.eye_array(size, format="csr"), np.ones(size)
    if isinstance(function, Semidefinite):
        packed = function.packing
        ends = picking(packed.first, packed.size), picking(packed.second, packed.size)
        return identity, ends[0] + ends[1], np.where(packed.identity, np.sqrt(packed.size), 1)
    if isinstance(function, Exponential):
        return identity, picking(np.arange(size) // 3, size // 3), ones
    if not isinstance(function, SecondOrder):
        return identity, identity, ones
    # ‖(x₀, x)‖ ≤ t says that ‖x‖² ≤ (t + x₀)(t − x₀).
    length, copies = function.length, sparse.eye_array(size // function.length)
    turn = sparse.block_diag([np.array([[1, 1], [1, -1]]), sparse.eye_array(length - 2)])
    basis = np.column_stack([np.ones(length), np.pad([1, -1], (0, length - 2))])
    factors = np.where(np.arange(size) % length < 2, np.sqrt(max(length - 2, 1)), 1)
    return sparse.kron(copies, turn, "csr"), sparse.kron(copies, basis, "csr"), factors


def _known_sizes(block: Block, rows: Affine, n_given: int) -> Array:
    """Each row's size, if its given entries or its constant tell it, and otherwise 0.

    The constant of an equation or of an upper limit does. Others may be tiny, as in t ≥ ε.
    """
    squares, constant = rows.matrix.power(2), rows.constant
    telling = (squares.sum(axis=1) == 0) | (block.function is None)
    telling |= isinstance(block.function, Orthant) & (constant > 0)
    given = np.sqrt(squares[:, :n_given].sum(axis=1))
    return np.where(given > 0, given, telling * np.abs(constant))


def _turned(block: Block, turn: Matrix) -> Affine:
    """A second-order cone's rows with (t + x₀, t − x₀) in the place of (t, x₀)."""
    if not isinstance(block.function, SecondOrder):
        return block.map
    rows = block.map.then(turn)
    if rows.magnitude is None:
        return rows
    # CVXPY writes x² ≤ yz with t = y + z and x₀ = y − z. Both hold the same rounded y and z, so
    # what cancels exactly here leaves no error, however different the two factors' sizes are.
    kept = rows.matrix != 0
    rows = rows._replace(magnitude=sparse.csr_array(rows.magnitude.multiply(kept)))
    if rows.constant_error is not None:
        rows = rows._replace(constant_error=rows.constant_error * (rows.constant != 0))
    return rows


def _rescaled(block: Block, turned: Affine, turn: Matrix, sizes: Array, units: Array) -> Block:
    rows = turned.in_units(units)
    if isinstance(block.function, SecondOrder | Semidefinite):
        rows = rows.then(turn.T * (1 / (sizes * turn.power(2).sum(axis=1))))
    return block._replace(map=rows)
