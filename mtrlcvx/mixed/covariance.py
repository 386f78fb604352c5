"""The posterior covariance of the effects, and the variance of any score that follows from it.

The symbols are those of `mtrlcvx.mixed.posterior`. The unknowns that tasks share are one vector c
with a standard normal prior: θ over its standard deviations, and then Γ. Each δₖ is eliminated
within its task, which leaves one system H for c. These are the mixed model equations of Henderson,
solved by blocks. Unlike estimation, this needs only the `Sums`, and so works without the rows.

H is factorised densely, but for the levels of very large grouping factors. Their block is never
formed, and is solved by conjugate gradients. So means and fixed effects stay exact. In a score's
variance, the inverse of that block is replaced by that of its diagonal, which is exact for one
factor that holds the tasks, and near for a crossed one.
"""

from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from ..data import Array, Indices, Mask, Matrix
from ..data.arrays import dense
from .posterior import Features, Prior, Sums
from .sums import in_task_blocks

MAX_DENSE_LEVELS = 1500
"""A factor with more levels stays out of the dense block, whose work grows with its size cubed."""
ROUNDING = 1e-12, 1e-9, 1e-6, 1e-3
"""The diagonal is raised by the first of these shares that makes the equations definite."""
BLOCK_ENTRIES = 4e6
"""Rows are taken in blocks whose work arrays have about this many entries."""


class Covariance:
    """The factorised equations. Σₖ is the covariance of δₖ, and Vₖ that of task k's rows given c.

    A task has the features X, their q varying columns Z, the targets y, and the precision matrix P
    of its rows, as in `Sums`.

    Parameters
    ----------
    prior, sums, features
        The variances, the rows' sufficient statistics and the features' parts, as in `posterior`.
    precision : sparse matrix, optional
        The prior precision of c, in place of the identity. It may differ only for fixed effects.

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

    def __init__(
        self, prior: Prior, sums: Sums, features: Features, precision: Matrix | None = None
    ) -> None:
        self.prior, self.sums, self._own_covariances = prior, sums, prior.own_covariances
        grams = sums.grams(prior.varying)
        shrinkage = np.linalg.inv(grams @ self._own_covariances + np.eye(len(prior.varying)))
        self.own, self.information = self._own_covariances @ shrinkage, shrinkage @ grams
        self.products = _by_blocks(shrinkage, sums.tasks)

        is_many = np.bincount(features.column + 1)[features.column + 1] > MAX_DENSE_LEVELS
        n_related = prior.factor.shape[1] * prior.related.shape[1]
        self._is_level: Mask = np.pad(is_many & features.is_random, (0, n_related))
        self._dense = np.flatnonzero(~self._is_level)
        self._levels = _Levels(self, np.flatnonzero(self._is_level))
        columns, target = self._dense_columns()
        precision = sparse.eye_array(len(target)) if precision is None else precision
        system = columns[self._dense] + dense(precision.tocsr()[self._dense][:, self._dense])
        self._regression = self._levels.solve(columns[self._is_level])
        self._cholesky = _cholesky(system - columns[self._is_level].T @ self._regression)
        self.mean = self.solve(target[:, None])[:, 0]

    @cached_property
    def shared(self) -> Array:
        """The posterior covariance of the dense block: of all c, unless a factor is very large."""
        upper = linalg.lapack.dpotri(self._cholesky)[0]
        return upper + np.triu(upper, 1).T

    def solve(self, columns: Array) -> Array:
        """The posterior covariance of c times these."""
        found, factor = np.empty(columns.shape), (self._cholesky, False)
        found[self._dense] = linalg.cho_solve(
            factor, self._reduced(columns.T).T, check_finite=False
        )
        found[self._is_level] = self._levels.solve(columns[self._is_level])
        found[self._is_level] -= self._regression @ found[self._dense]
        return found

    def variances(self, functions: Matrix) -> Array:
        """The posterior variances of linear functions of c, given as rows."""
        reduced = self._reduced(functions)
        of_levels = functions[:, self._levels.at] ** 2 @ (1 / self._levels.diagonal)
        return (reduced * (reduced @ self.shared)).sum(axis=1) + of_levels

    def covariances(self, functions: Matrix, size: int) -> Array:
        """The posterior covariance matrix of each `size` consecutive linear functions of c."""
        reduced, shape = self._reduced(functions), (-1, size, len(self._dense))
        found = (reduced @ self.shared).reshape(shape) @ dense(reduced).reshape(shape).mT
        if len(self._levels.at):
            levels = sparse.csr_array(functions[:, self._levels.at])
            for j in range(size):
                others = levels[np.arange(levels.shape[0]) // size * size + j]
                found[:, j] += (levels * others @ (1 / self._levels.diagonal)).reshape(-1, size)
        return found

    def degrees_of_freedom(self, at: Indices) -> tuple[float, float]:
        """tr(S) and tr(S²), where I − S is the posterior covariance of these entries of c."""
        if self._is_level[at].any():
            shares = 1 - self.variances(sparse.eye_array(len(self.mean), format="csr")[at])
            return float(shares.sum()), float(shares @ shares)
        within = np.searchsorted(self._dense, at)
        hat = np.eye(len(at)) - self.shared[np.ix_(within, within)]
        return float(hat.trace()), float(np.vdot(hat, hat))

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
        return np.matvec(self._own_covariances, observed - fitted)

    def score_variances(self, rows: Matrix, tasks: Indices, shifts: Array | None = None) -> Array:
        """The variance of each scaled row's score, in the task at its position.

        The interactions are left out. `shifts` adds to each row's φ, for the constant alone.
        """
        variances, products = np.empty(len(tasks)), self.products
        if sparse.issparse(products):
            rows, width = sparse.csr_array(rows), np.diff(products.indptr).max()
        else:
            width = products.shape[1]
        for block in row_blocks(len(tasks), self.own[0].size + len(self._dense) + width):
            X, at = rows[block], tasks[block]
            Z, shift = dense(X[:, self.prior.varying]), None if shifts is None else shifts[block]
            variances[block] = np.vecdot(Z, np.matvec(self.own[at], Z))
            variances[block] += self.variances(self.score_functions(X, at, shift))
        return variances.clip(0)

    def score_functions(self, rows: Matrix, tasks: Indices, shifts: Array | None = None) -> Matrix:
        """The mean of each of those scores given c, as a linear function of c."""
        # Given c, the mean of δₖ falls as c explains the task's rows, which offsets part of X.
        explained = np.matvec(self._own_covariances[tasks], dense(rows[:, self.prior.varying]))
        left = rows - (in_task_blocks(explained, tasks, len(self.own)) @ self.products)[:, :-1]
        return loadings(self.prior, left, self.prior.factor[tasks], shifts)

    def _reduced(self, functions: Matrix) -> Matrix:
        """Linear functions of c in terms of its dense block, with the levels regressed on it."""
        if not len(self._levels.at):
            return functions
        return dense(functions[:, self._dense]) - functions[:, self._levels.at] @ self._regression

    def _dense_columns(self) -> tuple[Array, Array]:
        """The dense block's columns of UᵀV⁻¹U, and UᵀV⁻¹y, where U is the design of c."""
        prior, sums, products = self.prior, self.sums, self.products
        (n_tasks, rank), width = prior.factor.shape, prior.related.shape[1]
        size, scales = len(prior.shared_sd), np.append(prior.shared_sd, 1)
        kept = np.append(self._dense[self._dense < size], size)
        explained = sums.tasks.T @ _by_blocks(self.own, sums.tasks[:, kept])
        joint = dense(sums.total[:, kept] - explained)
        # That subtraction loses digits, and the varying features can do without it.
        firsts = np.arange(products.shape[0]).reshape(n_tasks, -1).T
        summed = np.array([products[at].sum(axis=0) for at in firsts])
        joint[prior.varying] = summed[:, kept]
        joint[:, np.searchsorted(kept, prior.varying)] = summed.T
        joint *= scales[:, None] * scales[kept]
        across, related = np.empty((rank * width, size + 1)), np.empty((rank * width,) * 2)
        among = prior.related.T @ self.information @ prior.related
        for j, column in enumerate(prior.related.T):
            through = sparse.kron(sparse.eye_array(n_tasks), column[None], "csr") @ products
            across[j::width] = prior.factor.T @ through * scales
            right = (prior.factor[:, :, None] * among[:, j, None]).reshape(n_tasks, -1)
            related[j::width] = prior.factor.T @ right
        blocks = [[joint[:-1, :-1], across[:, :-1].T], [across[:, kept[:-1]], related]]
        return np.block(blocks), np.append(joint[:-1, -1], across[:, -1])


class _Levels:
    """The block of H for the levels at these positions, as the sparse factors that make it."""

    def __init__(self, covariance: Covariance, at: Indices) -> None:
        self.at, self.diagonal = at, np.ones(len(at))
        if not len(at):
            return
        sums, scales = covariance.sums, sparse.diags_array(covariance.prior.shared_sd[at])
        self._total = scales @ sparse.csr_array(sums.total[at][:, at]) @ scales
        self._tasks = sparse.csr_array(sums.tasks[:, at]) @ scales
        self._explained = _by_blocks(covariance.own, self._tasks)
        self.diagonal += self._total.diagonal() - (self._tasks * self._explained).sum(axis=0)

    def solve(self, columns: Array) -> Array:
        """By conjugate gradients with the diagonal as preconditioner, for all columns at once."""
        found, residual = np.zeros(columns.shape), columns.copy()
        direction = residual / self.diagonal[:, None]
        first = size = np.sum(residual * direction, axis=0)
        for _ in range(2 * len(self.at)):
            if (size <= 1e-24 * first).all():
                break
            image = direction + self._total @ direction
            image -= self._tasks.T @ (self._explained @ direction)
            length = size / np.sum(direction * image, axis=0).clip(1e-300)
            found, residual = found + length * direction, residual - length * image
            scaled, last = residual / self.diagonal[:, None], size
            size = np.sum(residual * scaled, axis=0)
            direction = scaled + size / last.clip(1e-300) * direction
        return found


def loadings(prior: Prior, rows: Matrix, factor: Array, shifts: Array | None = None) -> Matrix:
    """The linear function of c that gives x·(θ + BΓᵀφ), for scaled rows and their φ.

    `shifts` adds to each row's φ, for the constant alone.
    """
    related = factor[:, :, None] * (dense(rows[:, prior.varying]) @ prior.related)[:, None, :]
    if shifts is not None:
        related += shifts[:, :, None] * prior.related[0]
    parts = (
        rows * prior.shared_sd,
        related.reshape(len(factor), factor.shape[1] * prior.related.shape[1]),
    )
    if sparse.issparse(rows):
        return sparse.hstack(list(map(sparse.csr_array, parts)), "csr")
    return np.hstack(parts)


def row_blocks(n_rows: int, entries_per_row: int) -> list[slice]:
    size = int(BLOCK_ENTRIES / entries_per_row) + 1
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def _by_blocks(blocks: Array, stacked: Matrix) -> Matrix:
    """Each task's q rows of `stacked`, multiplied by its block."""
    if sparse.issparse(stacked):
        places = np.arange(len(blocks) + 1)
        return sparse.bsr_array((blocks, places[:-1], places)).tocsr() @ stacked
    return (blocks @ stacked.reshape(*blocks.shape[:2], -1)).reshape(stacked.shape)


def _cholesky(system: Array) -> Array:
    """The upper Cholesky factor, after the least raise of the diagonal in `ROUNDING` that works."""
    diagonal = np.abs(system.diagonal())
    for share in ROUNDING:
        np.fill_diagonal(system, (1 + share) * diagonal)
        factor, failed = linalg.lapack.dpotrf(system.T)
        if not failed:
            return factor
    raise np.linalg.LinAlgError("The mixed model equations are not positive definite.")
