"""The factor Λₖ of the prior covariance of each task's slopes, and products with its inverse.

The slopes are Λₖ times r standard normal unknowns. With a `Stratum.basis`, that holds for their
coordinates in it, and Λₖ⁻¹ is the r × q matrix that takes the slopes to the unknowns. Sₖ is
the diagonal matrix of the task's `Prior.own_scales`.
"""

from functools import cached_property

import numpy as np

from ..data import Array
from .grouped import row_dots
from .inversion import inverted_triangles
from .posterior import Prior
from .stratum import Stratum


class Inverses:
    """A matrix Tₖ of r × q for each task. If the stack has only one, all tasks have that."""

    def __init__(self, matrices: Array) -> None:
        self.matrices = matrices

    def solve(self, slopes: Array) -> Array:
        """Tₖ times a matrix of q rows, which is one for all tasks or one for each."""
        return _times(self.matrices, slopes)

    def solve_diagonal(self, diagonals: Array) -> Array:
        """Tₖ times a diagonal matrix for each task."""
        return self.matrices * diagonals[:, None]

    def summed(self, blocks: Array) -> Array:
        """Σₖ TₖᵀMₖ, for a block Mₖ of r rows."""
        return self._summed(self._pooled(blocks, np.ones(len(blocks))))

    def total(self, blocks: Array, weights: Array) -> Array:
        """Σₖ weightₖ TₖᵀMₖTₖ, for r × r blocks."""
        return self._summed(self._pooled(blocks, weights) @ self.matrices)

    def traces(self, blocks: Array, factor: Array) -> Array:
        """For each task, the trace of FᵀTₖᵀMₖTₖF."""
        squares = _squared(self.matrices, factor).reshape(len(self.matrices), -1)
        return row_dots(blocks.reshape(len(blocks), -1), squares)

    def _pooled(self, blocks: Array, weights: Array) -> Array:
        """The weighted blocks, added up if their tasks have one matrix."""
        if len(self.matrices) > 1:
            return weights[:, None, None] * blocks
        return (weights @ blocks.reshape(len(blocks), -1)).reshape(1, *blocks.shape[1:])

    def _summed(self, pooled: Array) -> Array:
        matrices = self.matrices
        return matrices.reshape(-1, matrices.shape[2]).T @ pooled.reshape(-1, pooled.shape[2])


class Roots:
    """Each Λₖ. Often it is SₖL, and then only L is inverted.

    Attributes
    ----------
    own_inverses : Inverses
        Λₖ⁻¹Sₖ, which takes a task's own effects to the unknowns before they are scaled.
    """

    def __init__(self, stratum: Stratum, prior: Prior) -> None:
        self.stratum, basis = stratum, stratum.basis
        self._scales = None if prior.own_scale is None else prior.own_scale[:, None]
        if basis is None and not prior.unexplained.any():
            self._root, self.own_inverses = prior.own, Inverses(np.linalg.inv(prior.own)[None])
            return
        if basis is None:
            covariances = prior.own_covariances
        else:
            covariances = _squared(self._scaled(basis), prior.own)
            if prior.unexplained.any():
                covariances += prior.unexplained[:, None, None] * _squared(basis, prior.related)
        self._root = np.linalg.cholesky(covariances)
        inverse = inverted_triangles(self._root)
        self.own_inverses = Inverses(self._scaled(inverse if basis is None else inverse @ basis))

    @cached_property
    def inverses(self) -> Inverses:
        """Λₖ⁻¹."""
        own = self.own_inverses
        return own if self._scales is None else Inverses(own.matrices / self._scales)

    def applied(self, batches: Array) -> Array:
        """Each batch of rows times its task's Λₖ."""
        if self._root.ndim == 3:
            return batches @ self.stratum.by_batch(self._root)
        if self._scales is not None:
            batches = batches * self.stratum.by_batch(self._scales)
        return _times(batches, self._root)

    def pulled_back(self, vectors: Array) -> Array:
        """Λₖ⁻ᵀ times a vector for each task."""
        pulled = np.vecmat(vectors, self.own_inverses.matrices)
        return pulled if self._scales is None else pulled / self._scales[:, 0]

    def _scaled(self, blocks: Array) -> Array:
        return blocks if self._scales is None else blocks * self._scales


def _times(blocks: Array, right: Array) -> Array:
    """`blocks @ right`. If that is one matrix, one large product is quicker than many small."""
    if right.ndim == 3:
        return blocks @ right
    return (blocks.reshape(-1, len(right)) @ right).reshape(*blocks.shape[:2], -1)


def _squared(blocks: Array, factor: Array) -> Array:
    product = _times(blocks, factor)
    return product @ product.mT
