"""Find the vectors that linear constraints force into the null space of Ω, the tasks' covariance.

If a combination of the constraints reads ⟨A, Ω⟩ ≤ 0 with A ⪰ 0, then Ω ⪰ 0 gives ΩN = 0 for a basis
N of A's range. So it is with a variance of 0, with two tasks that must be the same, and with
ΩF = 0. No feasible Ω is then definite, and the dual optimum may need infinite multipliers. Both are
cured by working on that *face* of the semidefinite cone, {Ω ⪰ 0: ΩN = 0}: facial reduction.

Two kinds of A are tried: each row alone, and the combination of one constraint's equations
that is nearest to the identity. An eigenvalue within rounding of 0 counts as 0.

References
----------
Borwein and Wolkowicz (1981), Facial reduction for a cone-convex programming problem.
Permenter and Parrilo (2018), Partial facial reduction: simplified, equivalent SDPs via
approximations of the PSD cone.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.linalg import orth
from scipy.sparse.linalg import lsqr

from ...compiler.affine import Affine
from ...compiler.cones import Orthant
from ...compiler.packing import Packing, packing
from ...compiler.program import Block, Program
from ...data import Array, Matrix
from ...tolerances import ROUNDING, UNRESOLVED

DISTINCT = 1e-2
"""The least share of the largest eigenvalue or singular value at which a vector is taken. Rounding
would turn the vector of a smaller one too far."""
MAX_STEPS = 50
"""The limit on the steps of LSQR. A rough combination is still valid, but seldom semidefinite."""


def on_face(program: Program, size: int) -> tuple[Program, Array]:
    """The program on Ω with the equations ΩN = 0 that it only implied, and an orthonormal N.

    As a rule N has no columns. It has none either if it would span everything, since no Ω is then
    feasible.
    """
    packed, implied, found = packing(size), [], [np.empty((size, 0))]
    for block in program.blocks:
        is_equation = block.function is None
        if not (is_equation or isinstance(block.function, Orthant)):
            continue
        rows = _homogeneous(block.map, packed)
        traces, norms = rows @ packed.identity, np.sqrt(rows.power(2).sum(axis=1))
        # The trace of a semidefinite matrix is at least its norm, so few rows pass this test.
        for at in np.flatnonzero((np.abs(traces) if is_equation else -traces) > norms / 2):
            found.append(null := _range(np.sign(traces[at]) * rows[[at]].toarray()[0], packed))
            implied += [_annihilating(null, program.width, block.owner)] if null.size else []
        if is_equation and len(traces) > 1 and traces.any():
            unit_rows = sparse.diags_array(1 / norms) @ rows
            y = lsqr(unit_rows.T, packed.identity, atol=0, btol=0, iter_lim=MAX_STEPS)[0]
            combination = y @ unit_rows
            if DISTINCT * np.linalg.norm(y) <= np.linalg.norm(combination):  # Little has cancelled.
                found.append(_range(combination, packed))
    null = np.hstack(found)
    if not null.size or (null := orth(null, rcond=DISTINCT)).shape[1] == size:
        return program, found[0]
    return replace(program, blocks=[*program.blocks, *implied]), null


def _homogeneous(linear: Affine, packed: Packing) -> Matrix:
    """The rows that hold Ω and nothing else, and whose coefficients are known to rounding."""
    rows = linear.matrix[:, : packed.length]
    is_alone = np.diff(rows.indptr) == np.diff(linear.matrix.indptr)
    is_known = linear.error(packed.size) < UNRESOLVED * packed.size * abs(rows).sum(axis=1)
    return rows[np.flatnonzero(is_alone & is_known & (linear.constant == 0))]


def _range(vector: Array, packed: Packing) -> Array:
    """Orthonormal vectors in the range of a packed matrix, or none unless it is semidefinite."""
    matrix = packed.unpack(vector)
    used = np.flatnonzero(matrix.any(axis=0))
    if not len(used) or matrix.diagonal()[used].min() <= 0:
        return np.empty((packed.size, 0))
    values, vectors = np.linalg.eigh(matrix[np.ix_(used, used)])
    taken = (values > DISTINCT * values[-1]) & (values[0] >= -ROUNDING * values[-1])
    found = np.zeros((packed.size, taken.sum()))
    found[used] = vectors[:, taken]
    return found


def _annihilating(null: Array, width: int, owner: int) -> Block:
    """The equations ΩN = 0."""
    products = sparse.kron(sparse.eye_array(len(null)), sparse.csr_array(null.T), format="csr")
    matrix = sparse.csr_array(products @ packing(len(null)).unpacking())
    rows = Affine(matrix, np.zeros(null.size))
    return Block(None, rows.in_columns(np.arange(matrix.shape[1]), width), owner)
