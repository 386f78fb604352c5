"""The shape of the tasks' covariance, exp(2S) for a symmetric S, under an inverse Wishart prior.

That prior lets a few directions have large variances at little cost, as when tasks form groups,
but keeps any from shrinking far below the rest, which a few tasks could not justify. Taking the
matrix logarithm (Leonard and Hsu, 1992) leaves S free, and makes the prior's penalty convex.
"""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np

from ..data import Array, Indices


class Shape:
    """S = base + T + Tᵀ, where T has the `entries` at the positions `pairs`.

    Attributes
    ----------
    root : array
        exp(S).
    penalty : float
        tr(exp(−2S) + 2S − I): −2 log of the prior, for each of its degrees of freedom.
    """

    def __init__(self, entries: Array, pairs: tuple[Indices, ...], base: Array) -> None:
        half = np.zeros_like(base)
        half[pairs] = entries
        values, self.vectors = np.linalg.eigh(base + half + half.T)
        self.values, self.pairs, self.base = values.clip(-10, 10), pairs, base
        self.root = self._power(1)
        self.penalty = float(np.sum(np.expm1(-2 * self.values) + 2 * self.values))

    def root_derivatives(self) -> Array:
        """The derivatives of exp(S) in each of the `entries`, stacked."""
        return self.vectors @ (self._directions * _quotients(self.values)) @ self.vectors.T

    def penalty_derivatives(self) -> tuple[Array, Array]:
        """The gradient and the Hessian of `penalty`."""
        flat = self._directions.reshape(len(self._directions), len(self.values) ** 2)
        gradient = flat @ np.diag(-2 * np.expm1(-2 * self.values)).ravel()
        return gradient, 4 * (flat * _quotients(-2 * self.values).ravel()) @ flat.T

    def along(self, changes: Array) -> Self:
        """The same shape, whose derivatives are along these changes of S and not its entries."""
        other = copy.copy(self)
        other._directions = self.vectors.T @ changes @ self.vectors
        return other

    def improved(self, expected: Array, observed: Array, freedom: float) -> Array:
        """The S of a fixed-point step.

        It gives the direction where S has too many entries for Newton's method in all of them. In
        the coordinates in which the covariance is I, the gradient in it is `expected` − `observed`
        plus the prior's. `freedom` is the prior's degrees of freedom.
        """
        whitener = _of_eigenvalues(expected + freedom * np.eye(len(expected)), lambda x: x**-0.5)
        change = whitener @ (observed + freedom * self._power(-2)) @ whitener
        return _of_eigenvalues(self.root @ change @ self.root, lambda x: np.log(x.clip(1e-9)) / 2)

    def _power(self, exponent: float) -> Array:
        return (self.vectors * np.exp(exponent * self.values)) @ self.vectors.T

    @cached_property
    def _directions(self) -> Array:
        """The change of S with each entry, in the basis of its eigenvectors."""
        outer = self.vectors[self.pairs[0], :, None] * self.vectors[self.pairs[1], None, :]
        return outer + outer.mT


def _of_eigenvalues(matrix: Array, function: Callable[[Array], Array]) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * function(values)) @ vectors.T


def _quotients(values: Array) -> Array:
    """The divided differences of exp, which differentiate it on matrices (Daleckii and Krein)."""
    half_gap = (values[:, None] - values) / 2 + 1e-30
    return np.exp((values[:, None] + values) / 2) * np.sinh(half_gap) / half_gap
