"""Replace nearly dependent variables, or equations, of a cone program by orthogonal combinations.

The coefficients of 1, t and t² for t in calendar years are such variables. No scaling of single
columns helps them: a solver stops far from the optimum, with residuals that look small. With the
singular value decomposition UΣVᵀ of their columns, the variables z in x = VΣ⁻¹z have the
orthonormal columns U. `terms.dependence` does the same for equations.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ..data import Array, Indices, Matrix
from ..terms.dependence import coupled_groups, separations, whitening
from .cone_program import ConeProgram

ILL_CONDITIONED = 1e3
"""Below this condition number nothing is combined, since a new basis would fill the matrix in."""
RANK_TOLERANCE = 1e-13
"""A singular value below this share of the largest is rounding, and is not scaled up."""


def orthogonalised(program: ConeProgram, candidates: Indices) -> tuple[ConeProgram, Matrix]:
    """The program in z, and T with x = Tz. Only the `candidates` among the columns are combined."""
    changes = []
    if len(candidates):
        # The quadratic cost holds a variable as a row would.
        cost = sparse.diags_array(np.sqrt(program.P.diagonal().clip(0)))
        held = sparse.csc_array(sparse.vstack([program.A, cost]))[:, candidates]
        for group, columns in coupled_groups(held.T):
            lengths = np.linalg.norm(columns, axis=1)
            shares, T = whitening(columns / lengths[:, None], RANK_TOLERANCE)
            if shares.min() * ILL_CONDITIONED <= 1:
                changes.append((candidates[group], (T / lengths).T))
    basis = _identity_but(len(program.c), changes)
    if not changes:
        return program, basis
    P, A = sparse.csc_array(basis.T @ program.P @ basis), sparse.csc_array(program.A @ basis)
    return replace(program, P=P, c=basis.T @ program.c, A=A), basis


def with_separated_equations(program: ConeProgram) -> tuple[ConeProgram, Matrix]:
    """The program with the rows TAx + s = Tb, and T. The old rows' multipliers are Tᵀy."""
    changes = list(separations(program.A[: program.n_equations], 1 / (10 * ILL_CONDITIONED)))
    T = _identity_but(len(program.b), changes)
    if not changes:
        return program, T
    return replace(program, A=sparse.csc_array(T @ program.A), b=T @ program.b), T


def _identity_but(size: int, changes: list[tuple[Indices, Array]]) -> Matrix:
    """The identity, with these blocks in their rows and columns."""
    identity = sparse.eye_array(size, format="csc")
    if not changes:
        return identity
    picked = identity[:, np.concatenate([group for group, _ in changes])]
    blocks = sparse.block_diag([block for _, block in changes])
    return identity - picked @ picked.T + picked @ blocks @ picked.T
