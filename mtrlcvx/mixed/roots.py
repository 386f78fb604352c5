"""The factor Λₖ of the prior covariance of each task's slopes, and products with its inverse.

The slopes are Λₖ times r standard normal unknowns. With a `Stratum.basis`, that holds for their
coordinates in it, and Λₖ⁻¹ is the r × q matrix that takes the slopes to the unknowns.
"""

import numpy as np

from ..data import Array
from .grouped import row_dots
from .inversion import inverted_triangles
from .posterior import Prior
from .stratum import Stratum


class Roots:
    """Each Λₖ as a number times a matrix. Often the matrix is the same in all tasks."""

    def __init__(self, stratum: Stratum, prior: Prior) -> None:
        self.stratum, basis = stratum, stratum.basis
        if basis is None and not prior.unexplained.any():
            self._scales = prior.own_scales[:, None, None]
            self._root, self._inverse = prior.own[None], np.linalg.inv(prior.own)[None]
            return
        self._scales = np.ones((stratum.n_tasks, 1, 1))
        if basis is None:
            covariances = prior.own_covariances
        else:
            covariances = prior.own_scales[:, None, None] ** 2 * _squared(basis, prior.own)
            if prior.unexplained.any():
                covariances += prior.unexplained[:, None, None] * _squared(basis, prior.related)
        self._root = np.linalg.cholesky(covariances)
        inverse = inverted_triangles(self._root)
        self._inverse = inverse if basis is None else inverse @ basis

    def applied(self, batches: Array) -> Array:
        """Each batch of rows times its task's Λₖ."""
        root = self._root[0] if len(self._root) == 1 else self.stratum.by_batch(self._root)
        product = _times(batches, root)
        product *= self.stratum.by_batch(self._scales)
        return product

    def solve(self, slopes: Array) -> Array:
        """Λₖ⁻¹ times a matrix of q rows, which is one for all tasks or one for each."""
        return _times(self._inverse, slopes) / self._scales

    def solve_diagonal(self, diagonals: Array) -> Array:
        """Λₖ⁻¹ times a diagonal matrix for each task."""
        return self._inverse * (diagonals[:, None] / self._scales)

    def pulled_back(self, vectors: Array) -> Array:
        """Λₖ⁻ᵀ times a vector for each task."""
        return np.vecmat(vectors, self._inverse) / self._scales[:, 0]

    def summed(self, blocks: Array) -> Array:
        """Σₖ Λₖ⁻ᵀMₖ, for a block Mₖ of r rows."""
        return self._summed(self._pooled(blocks, 1 / self._scales))

    def total(self, blocks: Array, weights: Array) -> Array:
        """Σₖ weightₖ Λₖ⁻ᵀMₖΛₖ⁻¹, for r × r blocks."""
        pooled = self._pooled(blocks, weights[:, None, None] / self._scales**2)
        return self._summed(pooled @ self._inverse)

    def traces(self, blocks: Array, factor: Array) -> Array:
        """For each task, the trace of FᵀΛₖ⁻ᵀMₖΛₖ⁻¹F."""
        squares = _squared(self._inverse, factor).reshape(len(self._inverse), -1)
        return row_dots(blocks.reshape(len(blocks), -1), squares) / self._scales.ravel() ** 2

    def _pooled(self, blocks: Array, weights: Array) -> Array:
        """The weighted blocks, added up if their tasks have one matrix."""
        if len(self._inverse) > 1:
            return weights * blocks
        return (weights.ravel() @ blocks.reshape(len(blocks), -1)).reshape(1, *blocks.shape[1:])

    def _summed(self, pooled: Array) -> Array:
        inverse = self._inverse
        return inverse.reshape(-1, inverse.shape[2]).T @ pooled.reshape(-1, pooled.shape[2])


def _times(blocks: Array, right: Array) -> Array:
    """`blocks @ right`. If that is one matrix, one large product is quicker than many small."""
    if right.ndim == 3:
        return blocks @ right
    return (blocks.reshape(-1, len(right)) @ right).reshape(*blocks.shape[:2], -1)


def _squared(blocks: Array, factor: Array) -> Array:
    product = _times(blocks, factor)
    return product @ product.mT
