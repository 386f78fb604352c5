"""The shape of the tasks' covariance, exp(2S) for a symmetric S, under an inverse Wishart prior.

That prior lets a few directions have large variances at little cost, as when tasks form groups,
but keeps any from shrinking far below the rest, which a few tasks could not justify. Taking the
matrix logarithm (Leonard and Hsu, 1992) leaves S free, and makes the prior's penalty convex.
"""

from functools import cached_property

import numpy as np

from ..data import Array, Indices


class Shape:
    """S = T + Tᵀ, where T has the `entries` at the positions `pairs`.

    Attributes
    ----------
    root : array
        exp(S).
    penalty : float
        tr(exp(−2S) + 2S − I): the prior's deviance, for each of its degrees of freedom.
    """

    def __init__(self, entries: Array, pairs: tuple[Indices, ...], size: int) -> None:
        half = np.zeros((size, size))
        half[pairs] = entries
        values, self.vectors = np.linalg.eigh(half + half.T)
        self.values, self.pairs = values.clip(-10, 10), pairs
        self.root = (self.vectors * np.exp(self.values)) @ self.vectors.T
        self.penalty = float(np.sum(np.expm1(-2 * self.values) + 2 * self.values))

    def root_derivatives(self) -> Array:
        """Those of exp(S) in each entry, stacked."""
        return self.vectors @ (self._directions * _quotients(self.values)) @ self.vectors.T

    def penalty_derivatives(self) -> tuple[Array, Array]:
        """The gradient and the Hessian of `penalty`."""
        flat = self._directions.reshape(len(self.pairs[0]), len(self.values) ** 2)
        gradient = flat @ np.diag(-2 * np.expm1(-2 * self.values)).ravel()
        return gradient, 4 * (flat * _quotients(-2 * self.values).ravel()) @ flat.T

    @cached_property
    def _directions(self) -> Array:
        """The change of S with each entry, in the basis of its eigenvectors."""
        outer = self.vectors[self.pairs[0], :, None] * self.vectors[self.pairs[1], None, :]
        return outer + outer.mT


def _quotients(values: Array) -> Array:
    """The divided differences of exp, which differentiate it on matrices (Daleckii and Krein)."""
    half_gap = (values[:, None] - values) / 2 + 1e-30
    return np.exp((values[:, None] + values) / 2) * np.sinh(half_gap) / half_gap
