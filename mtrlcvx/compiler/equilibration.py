"""Change a program's own variables, and scale its cones, so that a splitting converges quickly.

A program's *given* entries are those of Ω or of the coefficients W, and its *own* variables are the
auxiliary ones. Both steps leave the program the same function of its given entries.

*Whitening.* A trend a + b·t + c·t² in calendar years has three columns that are parallel to one
part in a million. No scaling of single variables cures that. With the singular value decomposition
UΣVᵀ of such a group of columns, the variables z = ΣVᵀx have the orthonormal columns U.

*Scaling.* With W near 1000, the t in W² ≤ t · 1 is near a million, and a splitting is slow when the
two factors of a cone differ so much. But the cone stays the same if one factor is multiplied and
the other divided by a number. Such numbers, and a unit for each own variable, come from least
squares on logarithms (Curtis and Reid, 1972): each own coefficient aᵢⱼ asks for

    log sizeᵢ − log unitⱼ = log |nᵢ aᵢⱼ|,

where row i has nᵢ of them, and a row whose size is known from the given entries asks for that size.

Ω is the covariance matrix of the K tasks.

References
----------
Curtis and Reid (1972), On the automatic scaling of matrices for Gaussian elimination.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from ..data import Array, Indices, Matrix
from .affine import Affine, picking
from .cones import Exponential, Orthant, SecondOrder, Semidefinite
from .functions import Function
from .matrix_fraction import MatrixFraction
from .program import Block, Program

LEAST_CONDITION, MOST_CONDITION = 100.0, 1e12
"""Columns are whitened between these condition numbers. Below, they do no harm. Above, they are
dependent, and their smallest direction is only rounding."""
LARGEST_GROUP = 200
"""The most columns that are whitened together. The time grows with the square of this."""
COST_WEIGHT = 0.1
"""The cost's weight in the least squares. Its parts need not be equally large, as a row's must."""
DAMPING, STEPS = 1e-3, 100
"""The floor in LSQR's diagonal preconditioner, and its most iterations. The factors are rounded to
powers of 2, so a rough solution does."""


def equilibrated(program: Program) -> Program:
    """The program whitened and then scaled. The scales are powers of 2, which round nothing."""
    if program.width == program.n_given or not program.blocks:
        return program
    program = whitened(program)
    scalings = [_row_scaling(block.function, len(block.map.constant)) for block in program.blocks]
    maps = [_rotated(b, scaling) for b, scaling in zip(program.blocks, scalings, strict=True)]
    units, sizes = _least_squares_scales(program, maps, scalings)

    blocks = []
    for block, rows, scaling, size in zip(program.blocks, maps, scalings, sizes, strict=True):
        rows, rotation = rows.in_units(units), scaling.rotation
        # The splitting's steps make up for any other block's sizes, entry by entry.
        if isinstance(block.function, MatrixFraction):
            length = block.function.packing.length
            size[:-length] *= np.sqrt(size[-length]) / size[0]
        if isinstance(block.function, SecondOrder | Semidefinite | MatrixFraction):
            rows = rows.then(rotation.T * (1 / (size * rotation.power(2).sum(axis=1))))
        blocks.append(block._replace(map=rows))
    return replace(
        program,
        cost=program.cost * units,
        cost_rows=tuple(row.in_units(units) for row in program.cost_rows),
        blocks=blocks,
        variables=lambda x: program.variables(x * units),
        evaluate=lambda x: program.value(x * units),
    )


def whitened(program: Program) -> Program:
    """The program in variables z, of which none have nearly parallel columns."""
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


def whitening(matrix: Matrix, candidates: Indices) -> Matrix | None:
    """The T of x = Tz that whitens the candidate columns, or None if none of them needs it.

    Only columns with entries in the same rows are combined, so ``matrix @ T`` is no denser.
    """
    columns, width = sparse.csc_array(matrix, copy=True), matrix.shape[1]
    columns.eliminate_zeros()
    columns.sort_indices()
    unchanged, entries = np.ones(width, dtype=bool), []
    for groups, height in _groups_with_equal_rows(columns, candidates):
        blocks = columns.data[columns.indptr[groups][:, None, :] + np.arange(height)[:, None]]
        # Rows and columns get one size, since only the columns' directions are compared.
        blocks = blocks / np.abs(blocks / _column_lengths(blocks)).max(axis=2, keepdims=True)
        lengths = _column_lengths(blocks)
        _, values, right = np.linalg.svd(blocks / lengths, full_matrices=False)
        least = values[:, -1] / values[:, 0]
        ill = (least < 1 / LEAST_CONDITION) & (least > 1 / MOST_CONDITION)
        groups, transposed = groups[ill], right[ill] / lengths[ill] / values[ill, :, None]
        unchanged[groups] = False
        triples = np.broadcast_arrays(transposed, groups[:, None], groups[..., None])
        entries.append([part.ravel() for part in triples])
    if unchanged.all():
        return None
    kept = np.flatnonzero(unchanged)
    entries.append([np.ones(len(kept)), kept, kept])
    data, rows, targets = map(np.concatenate, zip(*entries, strict=True))
    return sparse.csr_array((data, (rows, targets)), shape=(width, width))


def _groups_with_equal_rows(columns: Matrix, candidates: Indices) -> list[tuple[Indices, int]]:
    """The groups of each shape, one in each row of an array, with their columns' entry count."""
    counts, (n_rows, width) = np.diff(columns.indptr), columns.shape
    # Columns whose rows have the same sum of random labels have the same rows.
    labels = np.random.default_rng(0).random(n_rows)[columns.indices]
    patterns = np.bincount(np.repeat(np.arange(width), counts), labels, width)[candidates]
    ordered = candidates[order := np.argsort(patterns, kind="stable")]
    _, starts, sizes = np.unique(patterns[order], return_index=True, return_counts=True)
    heights = counts[ordered[starts]]
    wanted = (sizes > 1) & (sizes <= np.minimum(heights, LARGEST_GROUP))
    return [
        (ordered[starts[(sizes == size) & (heights == height), None] + np.arange(size)], height)
        for size, height in set(zip(sizes[wanted], heights[wanted], strict=True))
    ]


def _column_lengths(blocks: Array) -> Array:
    return np.linalg.norm(blocks, axis=1, keepdims=True)


class _RowScaling(NamedTuple):
    """The ways to scale a block's rows that keep its cone.

    Attributes
    ----------
    rotation : sparse matrix
        A map with orthogonal rows, after which those scalings are diagonal.
    basis : sparse matrix
        Its columns span the logarithms of the sizes that the rotated rows may have.
    multiples : array
        How many times its size a row is in a well-scaled cone, as t is √n in ‖x‖ ≤ t for n ones.
    """

    rotation: Matrix
    basis: Matrix
    multiples: Array


def _row_scaling(function: Function | None, n_rows: int) -> _RowScaling:
    identity, ones = sparse.eye_array(n_rows, format="csr"), np.ones(n_rows)
    if isinstance(function, Semidefinite):
        # X ⪰ 0 if and only if DXD ⪰ 0, for a diagonal D.
        packed = function.packing
        basis = picking(packed.first, packed.size) + picking(packed.second, packed.size)
        return _RowScaling(identity, basis, np.where(packed.identity, np.sqrt(packed.size), 1))
    if isinstance(function, MatrixFraction):
        # With a diagonal S, the function is the same at SX and SDS. X may have any further size.
        packed, size = function.packing, function.size
        of_x = picking(np.arange(n_rows - packed.length) % size, size)
        of_d = picking(packed.first, size) + picking(packed.second, size)
        basis = sparse.block_array(
            [[of_x, np.ones((of_x.shape[0], 1))], [of_d, None]], format="csr"
        )
        return _RowScaling(identity, basis, ones)
    if isinstance(function, Exponential):
        return _RowScaling(identity, picking(np.arange(n_rows) // 3, n_rows // 3), ones)
    if not isinstance(function, SecondOrder):
        return _RowScaling(identity, identity, ones)
    # ‖(x₀, x)‖ ≤ t says that ‖x‖² ≤ (t + x₀)(t − x₀).
    length, copies = function.length, sparse.eye_array(n_rows // function.length)
    rotation = sparse.block_diag([np.array([[1, 1], [1, -1]]), sparse.eye_array(length - 2)])
    basis = np.column_stack([np.ones(length), np.pad([1, -1], (0, length - 2))])
    multiples = np.where(np.arange(n_rows) % length < 2, np.sqrt(max(length - 2, 1)), 1)
    return _RowScaling(
        sparse.kron(copies, rotation, "csr"), sparse.kron(copies, basis, "csr"), multiples
    )


def _rotated(block: Block, scaling: _RowScaling) -> Affine:
    """The block's rows, with (t + x₀, t − x₀) in the place of a second-order cone's (t, x₀)."""
    if not isinstance(block.function, SecondOrder):
        return block.map
    rows = block.map.then(scaling.rotation)
    # CVXPY writes ‖x‖² ≤ yz with t = y + z and x₀ = y − z. Both hold the same rounded y and z, so
    # what cancels exactly here leaves no error, however different the two factors' sizes are.
    if rows.magnitude is not None:
        rows = rows._replace(magnitude=sparse.csr_array(rows.magnitude.multiply(rows.matrix != 0)))
    if rows.constant_error is not None:
        rows = rows._replace(constant_error=rows.constant_error * (rows.constant != 0))
    return rows


def _least_squares_scales(
    program: Program, maps: list[Affine], scalings: list[_RowScaling]
) -> tuple[Array, list[Array]]:
    """The unit of each entry of x, and the sizes of each block's rotated rows.

    The cost counts as one more row. The unknowns are the logarithms of the own variables' units,
    and the coordinates of the rows' logarithmic sizes in their bases.
    """
    n_given, n_own = program.n_given, program.width - program.n_given
    pairs = zip(program.blocks, maps, strict=True)
    known = np.concatenate([*(_known_sizes(block, rows, n_given) for block, rows in pairs), [0]])
    matrices = [*(rows.matrix for rows in maps), sparse.csr_array(program.cost[None])]
    own = sparse.coo_array(sparse.vstack(matrices, format="csr")[:, n_given:])
    own.eliminate_zeros()

    # One equation for each row of known size, and then one for each own coefficient.
    anchored = np.flatnonzero(known)
    rows = np.concatenate([anchored, own.row])
    columns = np.concatenate([np.full(len(anchored), -1), own.col])
    weights = np.where(rows == len(known) - 1, COST_WEIGHT, 1.0)
    basis = sparse.block_diag([*(each.basis for each in scalings), np.ones((1, 1))], format="csr")
    system = sparse.hstack(
        [picking(columns, n_own, -weights), picking(rows, len(known), weights) @ basis], "csr"
    )
    wanted = np.concatenate([known[anchored], own.data * np.bincount(own.row)[own.row]])
    multiples = np.concatenate([*(each.multiples for each in scalings), [1]])
    right = weights * np.log2(np.abs(wanted / multiples[rows]))

    jacobi = 1 / np.sqrt(system.power(2).sum(axis=0) + DAMPING)
    found = jacobi * lsqr(system * jacobi, right, atol=1e-4, btol=1e-4, iter_lim=STEPS)[0]
    units = np.concatenate([np.ones(n_given), np.exp2(found[:n_own].round())])
    ends = np.cumsum([len(each.constant) for each in maps])
    return units, np.split(np.exp2(basis @ found[n_own:].round()), ends)[:-1]


def _known_sizes(block: Block, rows: Affine, n_given: int) -> Array:
    """Each row's size, if its given entries or its constant tell it, and otherwise 0.

    The constant of an equation or of an upper limit does. Others may be tiny, as in t ≥ ε.
    """
    squares, constant = rows.matrix.power(2), rows.constant
    constant_tells = (squares.sum(axis=1) == 0) | (block.function is None)
    constant_tells |= isinstance(block.function, Orthant) & (constant > 0)
    given = np.sqrt(squares[:, :n_given].sum(axis=1))
    return np.where(given > 0, given, constant_tells * np.abs(constant))
