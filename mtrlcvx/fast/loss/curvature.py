"""The Hessian H in W of the loss with its intercepts profiled out, and solves with H + diag(shift).

Row i has the second derivative hᵢ in its score. In task k, let mₖ = Σhᵢ (the mass), and let x̄ₖ be
the mean row under the weights h. The ridge γ draws the intercepts together. Eliminating them, by a
Schur complement, leaves H = diag(H₁, …, H_K) − ccᵀ, with

    Hₖ = Σ hᵢ(xᵢ − x̄ₖ)(xᵢ − x̄ₖ)ᵀ + m̃ₖ x̄ₖx̄ₖᵀ,    m̃ₖ = mₖγ / (mₖ + γ),    cₖ = m̃ₖ x̄ₖ / √Σm̃.

Free intercepts have γ = 0, and so m̃ = 0. Without intercepts, m̃ is m and there is no c.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from ...data import Array, TaskData
from ...data.products import moments
from ...data.statistics import task_moments
from ...tolerances import ROUNDING
from ..numerics.linear import block_times, inverse
from .design import Design
from .intercepts import Intercepts

Solver = Callable[[Array], Array]

MAX_SINGLE_CONDITION = 1e5
"""Up to this bound on the condition number, single precision leaves a solve two good digits."""
MAX_SINGLE_DECADES = 30
"""Shifts within this many powers of 10 from 1 fit the range of single precision."""


class Curvature(ABC):
    """H = diag(H₁, …, H_K) − ccᵀ, acting on d × K matrices.

    Attributes
    ----------
    mass, retained : arrays of K
        m and m̃: the curvature in each task's mean score, before and after eliminating b.
    means : array of K × d
        The mean rows x̄ₖ.
    coupling : array of d × K, or None
        c, through which the common intercept couples the tasks.
    """

    is_uniform: bool  # Whether one block serves all tasks.

    def __init__(self, mass: Array, means: Array, intercepts: Intercepts) -> None:
        self.mass, self.means, self.intercepts = mass, means, intercepts
        self.retained = intercepts.retained_curvature(mass)
        means = intercepts.with_offsets(means)
        self.coupling = (
            means.T * self.retained / np.sqrt(self.retained.sum()) if intercepts.ridge else None
        )

    @abstractmethod
    def diagonal(self) -> Array:
        """The diagonal of the mean block: one curvature for each feature."""

    @abstractmethod
    def pooled(self, weights: Array) -> tuple[Array, Array | None]:
        """Eigenvalues and vectors of Σ weightsₖ Hₖ. Vectors of None stand for the identity."""

    @abstractmethod
    def along(self, U: Array) -> Array:
        """The blocks projected onto the columns of U: a stack of UᵀHₖU."""

    @abstractmethod
    def _block_solver(self, shift: Array, precision: type) -> Solver: ...

    def solver(self, shift: Array, refined: bool = False) -> Solver:
        """A function that solves with H + diag(shift), for a shift of d × K or d × 1.

        The blocks are inverted, and the Sherman–Morrison formula accounts for c. A caller that
        uses iterative refinement says so by `refined`, and may then get single precision, which
        halves the time of large products.
        """
        single = refined and self.is_uniform and self.coupling is None and shift.shape[1] == 1
        single = single and np.sum(self.diagonal()[:, None] / shift) < MAX_SINGLE_CONDITION
        single = single and np.abs(np.log10(shift)).max() < MAX_SINGLE_DECADES
        solve, coupling = self._block_solver(shift, np.float32 if single else float), self.coupling
        if coupling is None:
            return solve
        solved = solve(coupling)
        correction = solved / max(1 - np.sum(coupling * solved), 1e-14)
        return lambda V: solve(V) + correction * np.sum(solved * V)


class DiagonalCurvature(Curvature):
    """A diagonal Hessian, with one entry for each feature that is the same in all tasks."""

    is_uniform, coupling = True, None

    def __init__(self, sizes: Array) -> None:
        self.sizes = sizes

    def diagonal(self) -> Array:
        return self.sizes

    def pooled(self, weights: Array) -> tuple[Array, None]:
        return self.sizes * weights.sum(), None

    def along(self, U: Array) -> Array:
        return (U.T * self.sizes @ U)[None]

    def _block_solver(self, shift: Array, precision: type) -> Solver:
        return lambda V: V / (self.sizes[:, None] + shift)


class GramCurvature(Curvature):
    """H held as a d × d matrix for each task, or one for all."""

    def __init__(self, mass: Array, means: Array, scatter: Array, intercepts: Intercepts) -> None:
        super().__init__(mass, means, intercepts)
        self.blocks, self.is_uniform = scatter, len(scatter) < len(mass)
        if self.retained.any():
            rank_one = (np.sqrt(self.retained)[:, None] * intercepts.with_offsets(means))[
                : len(scatter)
            ]
            self.blocks = scatter + rank_one[:, :, None] * rank_one[:, None, :]

    @classmethod
    def from_rows(cls, data: TaskData, h: Array, intercepts: Intercepts) -> Self:
        """H for the second derivatives h of the observations."""
        mass = np.add.reduceat(h, data.starts)
        if _same_hessians(data, h):
            first = h[data.span(0)]
            mean, scatter, _ = moments(data.task_rows(0)[0], first, first)
            return cls(mass, np.tile(mean, (data.n_tasks, 1)), scatter[None], intercepts)
        means, scatter, _ = task_moments(data, h, h)
        return cls(mass, means, scatter, intercepts)

    def times(self, W: Array) -> Array:
        product = block_times(self.blocks, W)
        return (
            product
            if self.coupling is None
            else product - self.coupling * np.sum(self.coupling * W)
        )

    def diagonal(self) -> Array:
        diagonal = np.einsum("kii->i", self.blocks) / len(self.blocks)
        # Centring leaves a constant column its mean's rounding error, which is no curvature.
        return diagonal * (diagonal > ROUNDING**2 * (self.mass @ self.means**2) / len(self.mass))

    def pooled(self, weights: Array) -> tuple[Array, Array]:
        if len(self.blocks) == 1:
            values, vectors = self._only_spectrum
            return values.clip(0) * weights.sum(), vectors
        values, vectors = np.linalg.eigh(np.tensordot(weights, self.blocks, 1))
        return values.clip(1e-15 * values[-1]), vectors

    def along(self, U: Array) -> Array:
        n_blocks, size, _ = self.blocks.shape
        return U.T @ (self.blocks.reshape(-1, size) @ U).reshape(n_blocks, size, -1)

    def _block_solver(self, shift: Array, precision: type) -> Solver:
        if precision is not float:
            root = np.sqrt(shift)
            scaled = inverse((self.blocks / (root * root.T) + np.eye(len(root))).astype(precision))
            return lambda V: _in_single(scaled[0].__matmul__, V / root) / root
        shifted = self.blocks.repeat(max(shift.shape[1] // len(self.blocks), 1), axis=0)
        np.einsum("kii->ki", shifted)[...] += shift.T
        inverses = inverse(shifted)
        return lambda V: block_times(inverses, V)

    @cached_property
    def _only_spectrum(self) -> tuple[Array, Array]:
        return np.linalg.eigh(self.blocks[0])


class RowCurvature(Curvature):
    """H held as rows, for features that outnumber them: Hₖ = ZₖᵀZₖ.

    Zₖ has the rows √hᵢ (xᵢ − aₖx̄ₖ), with aₖ = 1 − √(m̃ₖ/mₖ), and is not formed. Woodbury's identity
    (D + ZᵀZ)⁻¹ = D⁻¹ − D⁻¹Zᵀ(I + ZD⁻¹Zᵀ)⁻¹ZD⁻¹ leaves a system with an equation for each row.
    """

    def __init__(self, design: Design, h: Array, intercepts: Intercepts) -> None:
        data, mass = design.data, design.sums(h)
        self.design, self.h, self.is_uniform = design, h, _same_hessians(data, h)
        sums = h[data.span(0)] @ data.task_rows(0)[0] if self.is_uniform else design.adjoint(h).T
        super().__init__(mass, sums / mass[:, None], intercepts)
        self.centring = 1 - np.sqrt(self.retained / mass)

    def diagonal(self) -> Array:
        return self._diagonal

    @cached_property
    def _diagonal(self) -> Array:
        return self.pooled(np.full(len(self.mass), 1 / len(self.mass)))[0]

    def pooled(self, weights: Array) -> tuple[Array, None]:
        """The diagonal of Σ weightsₖ Hₖ, which stands in for its eigenvalues."""
        data, h = self.design.data, self.h * self.design.broadcast(weights)
        by_row = np.bincount(data.origin, h, data.X.shape[0]) if data.shared_design else h
        X = data.X
        if sparse.issparse(X):
            raw = by_row @ (X * X)
        elif (by_row == by_row[0]).all():  # A product of two factors is nearly twice as quick.
            raw = by_row[0] * np.einsum("ij,ij->j", X, X)
        else:
            raw = np.einsum("i,ij,ij->j", by_row, X, X)
        centred = raw - (weights * (self.mass - self.retained)) @ self.means**2
        return np.maximum(centred, 1e-14 * raw), None

    def along(self, U: Array) -> Array:
        data = self.design.data
        projected = replace(data, X=data.X @ U, feature_names=tuple(range(U.shape[1])))
        return GramCurvature.from_rows(projected, self.h, self.intercepts).blocks

    def _block_solver(self, shift: Array, precision: type) -> Solver:
        if precision is not float and not sparse.issparse(self.design.data.X):
            return self._single_solver(np.sqrt(shift))
        design, data, root = self.design, self.design.data, np.sqrt(self.h)
        width = data.counts.max()
        kernels = np.zeros((shift.shape[1] if self.is_uniform else data.n_tasks, width, width))
        for k, kernel in enumerate(kernels):
            kernel[: data.counts[k], : data.counts[k]] = self._kernel(
                k, shift[:, k % shift.shape[1]]
            )
        inverses = inverse(kernels + np.eye(width))
        filled = np.arange(width) < data.counts[:, None]
        mean_share = self.centring / self.mass

        def solve(V: Array) -> Array:
            V = V / shift
            scores, padded = design.scores(V), np.zeros(filled.shape)
            padded[filled] = root * (
                scores - design.broadcast(mean_share * design.sums(self.h * scores))
            )
            dual = root * block_times(inverses, padded.T).T[filled]
            dual -= self.h * design.broadcast(mean_share * design.sums(dual))
            return V - design.adjoint(dual) / shift

        return solve

    def _single_solver(self, root: Array) -> Solver:
        """For dense rows that all tasks share. Z is formed, in single precision."""
        data = self.design.data
        Z = np.empty((data.counts[0], data.n_features), np.float32)
        np.subtract(data.task_rows(0)[0], self.centring[0] * self.means[0], out=Z)
        Z /= root.T.astype(Z.dtype)
        Z *= np.sqrt(self.h[data.span(0), None], dtype=Z.dtype)
        middle = inverse((Z @ Z.T + np.eye(len(Z), dtype=Z.dtype))[None])[0]
        return lambda V: _in_single(lambda A: A - Z.T @ (middle @ (Z @ A)), V / root) / root

    def _kernel(self, k: int, shift: Array) -> Array:
        """Zₖ diag(shift)⁻¹ Zₖᵀ."""
        data = self.design.data
        X, centre = data.task_rows(k)[0], self.centring[k] * self.means[k]
        if sparse.issparse(X) and X.shape[0] * X.shape[1] < 100_000:
            X = X.toarray()  # For a small task, sparse products cost more in calls than they save.
        if sparse.issparse(X):
            overlap = X @ (centre / shift)
            kernel = (X.multiply(1 / shift) @ X.T).toarray() + centre @ (centre / shift)
            kernel -= overlap + overlap[:, None]
        else:
            rows = (X - centre) / np.sqrt(shift)
            kernel = rows @ rows.T
        root = np.sqrt(self.h[data.span(k)])
        return root * kernel * root[:, None]


def _in_single(linear: Solver, V: Array) -> Array:
    """Apply a linear map in single precision."""
    size = np.abs(V).max() or 1.0  # Single precision has a narrow range too.
    return size * linear((V / size).astype(np.float32)).astype(float)


def _same_hessians(data: TaskData, h: Array) -> bool:
    """Whether every task has the same Hessian."""
    return data.is_uniform and bool((h.reshape(data.n_tasks, -1) == h[data.span(0)]).all())


def positive_diagonal(diagonal: Array) -> Array:
    """A Hessian's diagonal with the median in place of each 0, so that one can divide by it."""
    if (diagonal > 0).all():
        return diagonal
    return np.where(
        diagonal > 0, diagonal, np.median(diagonal[diagonal > 0]) if diagonal.any() else 1.0
    )
