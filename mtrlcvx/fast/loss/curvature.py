"""The Hessian in W of the loss at its best intercepts, and its form as Gram matrices.

With curvature hᵢ on each row, mₖ = Σhᵢ, and the ridge γ that draws the intercepts together,
eliminating the intercepts leaves for task k the scatter of its rows around their mean x̄ₖ, plus
m̃ₖ x̄ₖx̄ₖᵀ with m̃ₖ = mₖγ / (mₖ + γ). The common intercept then subtracts one outer product.
Without intercepts, m̃ₖ is mₖ and nothing is subtracted.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np

from ...data import Array, TaskData
from ...data.products import moments
from ...data.statistics import task_moments
from ...tolerances import ROUNDING
from ..numerics.linear import block_times, inverse
from .intercepts import Intercepts

Solver = Callable[[Array], Array]

MAX_SINGLE_CONDITION = 1e5
"""Up to this bound on the condition number, single precision leaves a solve two good digits."""
MAX_SINGLE_DECADES = 30


class Curvature(ABC):
    """H = diag(H₁, …, H_K) − link ⊗ link, acting on d × K matrices."""

    is_uniform: bool  # Whether one block serves all tasks.

    def __init__(self, mass: Array, means: Array, intercepts: Intercepts) -> None:
        self.mass, self.means, self.intercepts = mass, means, intercepts
        self.held = intercepts.unexplained(mass)
        means = intercepts.with_offsets(means)
        self.link = means.T * self.held / np.sqrt(self.held.sum()) if intercepts.ridge else None

    @abstractmethod
    def diagonal(self) -> Array:
        """The diagonal of the mean block: one curvature for each feature."""

    @abstractmethod
    def pooled(self, weights: Array) -> tuple[Array, Array | None]:
        """Eigenvalues and vectors of Σ weightsₖ Hₖ. Vectors of None stand for the identity."""

    @abstractmethod
    def along(self, U: Array) -> Array:
        """Every UᵀHₖU."""

    @abstractmethod
    def _block_solver(self, shift: Array, precision: type) -> Solver: ...

    def solver(self, shift: Array, refined: bool = False) -> Solver:
        """Factorise H + diag(shift) once. The shift is d × K, or d × 1 if the tasks agree.

        A caller whose steps are `refined` from exact residuals may get single precision, which
        halves the time of large products.
        """
        single = refined and self.is_uniform and self.link is None and shift.shape[1] == 1
        single = single and np.sum(self.diagonal()[:, None] / shift) < MAX_SINGLE_CONDITION
        single = single and np.abs(np.log10(shift)).max() < MAX_SINGLE_DECADES
        solve, link = self._block_solver(shift, np.float32 if single else float), self.link
        if link is None:
            return solve
        towards = solve(link)
        correction = towards / max(1 - np.sum(link * towards), 1e-14)
        return lambda V: solve(V) + correction * np.sum(towards * V)


class DiagonalCurvature(Curvature):
    """One curvature for each feature, in every task."""

    is_uniform, link = True, None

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
    """A d × d block for each task, or one block for all."""

    def __init__(self, mass: Array, means: Array, scatter: Array, intercepts: Intercepts) -> None:
        super().__init__(mass, means, intercepts)
        self.blocks, self.is_uniform = scatter, len(scatter) < len(mass)
        if self.held.any():
            own = (np.sqrt(self.held)[:, None] * intercepts.with_offsets(means))[: len(scatter)]
            self.blocks = scatter + own[:, :, None] * own[:, None, :]

    @classmethod
    def from_rows(cls, data: TaskData, h: Array, intercepts: Intercepts) -> Self:
        mass = np.add.reduceat(h, data.starts)
        if alike(data, h):
            first = h[data.span(0)]
            mean, scatter, _ = moments(data.task_rows(0)[0], first, first)
            return cls(mass, np.tile(mean, (data.n_tasks, 1)), scatter[None], intercepts)
        means, scatter, _ = task_moments(data, h, h)
        return cls(mass, means, scatter, intercepts)

    def times(self, W: Array) -> Array:
        product = block_times(self.blocks, W)
        return product if self.link is None else product - self.link * np.sum(self.link * W)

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
            return lambda V: in_single(scaled[0].__matmul__, V / root) / root
        shifted = self.blocks.repeat(max(shift.shape[1] // len(self.blocks), 1), axis=0)
        np.einsum("kii->ki", shifted)[...] += shift.T
        inverses = inverse(shifted)
        return lambda V: block_times(inverses, V)

    @cached_property
    def _only_spectrum(self) -> tuple[Array, Array]:
        return np.linalg.eigh(self.blocks[0])


def in_single(linear: Solver, V: Array) -> Array:
    """Apply a linear map in single precision."""
    size = np.abs(V).max() or 1.0  # Single precision has a narrow range too.
    return size * linear((V / size).astype(np.float32)).astype(float)


def alike(data: TaskData, h: Array) -> bool:
    """Whether every task has the same Hessian."""
    return data.is_uniform and bool((h.reshape(data.n_tasks, -1) == h[data.span(0)]).all())


def usable(diagonal: Array) -> Array:
    """Give a feature without curvature a typical one, since any step suits it."""
    return np.where(
        diagonal > 0, diagonal, np.median(diagonal[diagonal > 0]) if diagonal.any() else 1.0
    )
