"""The posterior covariance of the effects, and the variance of any score that follows from it.

The symbols are those of `mtrlcvx.mixed.posterior`. The unknowns that tasks share are one vector c
with a standard normal prior: θ over its standard deviations, and then Γ. Each δₖ is eliminated
within its task, which leaves one dense system for c. These are the mixed model equations of
Henderson, solved by blocks.
"""

from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from ..data import Array, Indices, Matrix
from ..data.arrays import dense
from .posterior import Prior, Sums
from .sums import in_task_blocks

ROUNDING = 1e-12, 1e-9, 1e-6, 1e-3
"""The diagonal is raised by the first of these shares that makes the equations definite."""
BLOCK_ENTRIES = 4e6
"""Rows are taken in blocks whose work arrays have about this many entries."""


class Covariance:
    """The factorised equations. Σₖ is the covariance of δₖ, and Vₖ that of task k's rows given c.

    Parameters
    ----------
    prior, sums
    precision : matrix, optional
        The prior precision of c, in place of the identity.

    Attributes
    ----------
    own : array of K × q × q
        The posterior covariance of each δₖ given c: Σₖ(I + ZᵀPZΣₖ)⁻¹.
    products : matrix of Kq × (D + 1)
        ZᵀV⁻¹[X y] of each task.
    information : array of K × q × q
        ZᵀV⁻¹Z of each task.
    mean : array
        The posterior mean of c.
    """

    def __init__(self, prior: Prior, sums: Sums, precision: Matrix | None = None) -> None:
        self.prior, self.sums = prior, sums
        size = len(prior.varying)
        grams = sums.grams(prior.varying)
        covariances = prior.own_covariances
        shrinkage = np.linalg.inv(grams @ covariances + np.eye(size))
        self.own, self.information = covariances @ shrinkage, shrinkage @ grams
        self.products = _by_blocks(shrinkage, sums.tasks)
        system, target = self._equations()
        system += sparse.eye_array(len(system)) if precision is None else precision
        self._cholesky = _cholesky(system)
        self.mean = self.solve(target)

    @cached_property
    def shared(self) -> Array:
        """The posterior covariance of c."""
        upper = linalg.lapack.dpotri(self._cholesky)[0]
        return upper + np.triu(upper, 1).T

    @property
    def precision(self) -> Array:
        """The posterior precision of c."""
        return self._cholesky.T @ self._cholesky

    def solve(self, vectors: Array) -> Array:
        """The posterior covariance of c times these."""
        return linalg.cho_solve((self._cholesky, False), vectors, check_finite=False)

    def split(self, shared: Array) -> tuple[Array, Array]:
        """θ and Γ, from c."""
        prior, size = self.prior, len(self.prior.shared_sd)
        shape = prior.factor.shape[1], prior.related.shape[1]
        return prior.shared_sd * shared[:size], shared[size:].reshape(shape)

    def task_products(self, shared: Array) -> Array:
        """ZᵀV⁻¹ times the scores that c gives each task's rows, as K × q."""
        theta, gamma = self.split(shared)
        related = self.prior.factor @ gamma @ self.prior.related.T
        by_theta = (self.products @ np.append(theta, 0)).reshape(related.shape)
        return by_theta + np.matvec(self.information, related)

    def own_means(self) -> Array:
        """The posterior mean of each δₖ, as K × q."""
        fitted = self.task_products(self.mean)
        observed = dense(self.products[:, [-1]]).reshape(fitted.shape)
        return np.matvec(self.prior.own_covariances, observed - fitted)

    def score_variances(self, rows: Matrix, tasks: Indices, shifts: Array | None = None) -> Array:
        """The variance of each scaled row's score, in the task at its position.

        The interactions are left out. `shifts` adds to each row's φ, for the constant alone.
        """
        variances, products = np.empty(len(tasks)), self.products[:, :-1]
        for block in self.blocks(len(tasks)):
            X, at = rows[block], tasks[block]
            Z = dense(X[:, self.prior.varying])
            # What the task's own rows have shown is no longer left to the shared unknowns.
            explained = np.matvec(self._own_covariances[at], Z)
            left = X - in_task_blocks(explained, at, len(self.own)) @ products
            shift = None if shifts is None else shifts[block]
            alone = np.vecdot(Z, np.matvec(self.own[at], Z))
            variances[block] = alone + self.variances(
                loadings(self.prior, left, self.prior.factor[at], shift)
            )
        return variances.clip(0)

    def variances(self, functions: Matrix) -> Array:
        """The posterior variances of linear functions of c."""
        return (functions * (functions @ self.shared)).sum(axis=1)

    def blocks(self, n_rows: int) -> list[slice]:
        size = int(BLOCK_ENTRIES / (self.own[0].size + len(self.mean))) + 1
        return [slice(start, start + size) for start in range(0, n_rows, size)]

    @cached_property
    def _own_covariances(self) -> Array:
        return self.prior.own_covariances

    def _equations(self) -> tuple[Array, Array]:
        """UᵀV⁻¹U and UᵀV⁻¹y, where U is the design of c."""
        prior, sums, products = self.prior, self.sums, self.products
        (n_tasks, rank), width = prior.factor.shape, prior.related.shape[1]
        size, identity = len(prior.shared_sd), sparse.eye_array(len(prior.varying))
        joint = dense(sums.total - sums.tasks.T @ _by_blocks(self.own, sums.tasks))
        # That subtraction loses digits, and the varying features can do without it.
        summed = dense(sparse.kron(np.ones((1, n_tasks)), identity, "csr") @ products)
        joint[prior.varying], joint[:, prior.varying] = summed, summed.T
        joint *= np.append(prior.shared_sd, 1)
        joint *= np.append(prior.shared_sd, 1)[:, None]
        if not rank:
            return joint[:size, :size], joint[:size, -1]
        system, across = np.empty((size + rank * width,) * 2), np.empty((rank * width, size + 1))
        among = prior.related.T @ self.information @ prior.related
        for j, column in enumerate(prior.related.T):
            through = sparse.kron(sparse.eye_array(n_tasks), column[None], "csr") @ products
            across[j::width] = prior.factor.T @ through * np.append(prior.shared_sd, 1)
            right = (prior.factor[:, :, None] * among[:, j, None]).reshape(n_tasks, -1)
            system[size + j :: width, size:] = prior.factor.T @ right
        system[:size, :size] = joint[:size, :size]
        system[size:, :size], system[:size, size:] = across[:, :-1], across[:, :-1].T
        return system, np.append(joint[:size, -1], across[:, -1])


def loadings(prior: Prior, rows: Matrix, factor: Array, shifts: Array | None = None) -> Matrix:
    """The linear function of c that gives x·(θ + BΓᵀφ), for scaled rows and their φ.

    `shifts` adds to each row's φ, for the constant alone.
    """
    related = factor[:, :, None] * (dense(rows[:, prior.varying]) @ prior.related)[:, None, :]
    if shifts is not None:
        related += shifts[:, :, None] * prior.related[0]
    parts = rows * prior.shared_sd, related.reshape(len(factor), -1)
    if sparse.issparse(rows):
        return sparse.hstack(list(map(sparse.csr_array, parts)), "csr")
    return np.hstack(parts)


def _by_blocks(blocks: Array, stacked: Matrix) -> Matrix:
    """Each task's q rows of `stacked`, multiplied by its block."""
    if sparse.issparse(stacked):
        places = np.arange(len(blocks) + 1)
        return sparse.bsr_array((blocks, places[:-1], places)).tocsr() @ stacked
    return (blocks @ stacked.reshape(*blocks.shape[:2], -1)).reshape(stacked.shape)


def _cholesky(system: Array) -> Array:
    """The upper factor."""
    diagonal = np.abs(system.diagonal())
    for share in ROUNDING:
        np.fill_diagonal(system, (1 + share) * diagonal)
        factor, failed = linalg.lapack.dpotrf(system.T)
        if not failed:
            return factor
    raise np.linalg.LinAlgError("The mixed model equations are not positive definite.")
