"""Replace nearly dependent variables of a cone program by orthogonal combinations of them.

The coefficients of 1, t and t² for t in calendar years are such variables. No scaling of single
columns helps them: a solver stops far from the optimum, with residuals that look small. With the
singular value decomposition UΣVᵀ of their columns, the variables z in x = VΣ⁻¹z have the
orthonormal columns U.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..data import Array, Indices, Matrix
from .cone_program import ConeProgram

ILL_CONDITIONED = 1e3
"""Below this condition number, columns stay as they are, since a new basis would fill them in."""
RANK_TOLERANCE = 1e-13
"""A singular value below this share of the largest is rounding, and is not scaled up."""
MAX_GROUP, MAX_ENTRIES = 500, 2_000_000
"""A group of more columns, or a larger dense matrix, would cost more than the solve."""


def orthogonalised(program: ConeProgram, candidates: Indices) -> tuple[ConeProgram, Matrix]:
    """The program in z, and T with x = Tz. Only the `candidates` among the columns are combined."""
    size = len(program.c)
    basis = sparse.eye_array(size, format="csc")
    if not len(candidates):
        return program, basis
    # The quadratic cost holds a variable as a row would.
    held = sparse.vstack([program.A, sparse.diags_array(np.sqrt(program.P.diagonal().clip(0)))])
    changes = []
    for group, columns in _coupled_groups(sparse.csc_array(held)[:, candidates]):
        if (block := _whitening(columns)) is not None:
            changes.append((candidates[group], block - np.eye(len(group))))
    if not changes:
        return program, basis
    picked = basis[:, np.concatenate([group for group, _ in changes])]
    basis = basis + picked @ sparse.block_diag([block for _, block in changes]) @ picked.T
    P, A = sparse.csc_array(basis.T @ program.P @ basis), sparse.csc_array(program.A @ basis)
    return replace(program, P=P, c=basis.T @ program.c, A=A), basis


def _coupled_groups(matrix: Matrix) -> list[tuple[Indices, Array]]:
    """Each set of columns that shared rows connect, with its nonzero rows as a dense matrix."""
    n_rows = matrix.shape[0]
    graph = sparse.block_array([[None, matrix], [matrix.T, None]])
    labels = connected_components(graph != 0, directed=False)[1][n_rows:]
    order = np.argsort(labels, kind="stable")
    groups = []
    for group in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        if 1 < len(group) <= MAX_GROUP:
            columns = matrix[:, group]
            rows = np.unique(columns.indices)
            if len(rows) * len(group) <= MAX_ENTRIES:
                groups.append((group, columns[rows].toarray()))
    return groups


def _whitening(columns: Array) -> Array | None:
    """The T that makes ``columns @ T`` orthonormal, or None if they are independent enough."""
    lengths = np.linalg.norm(columns, axis=0)
    triangle = np.linalg.qr(columns / lengths, mode="r")
    _, found, vectors = np.linalg.svd(triangle)
    values = np.ones(len(lengths))
    values[: len(found)] = np.where(found > RANK_TOLERANCE * found[0], found, 1.0)
    if values.min() * ILL_CONDITIONED > found[0]:
        return None
    return vectors.T / values / lengths[:, None]
