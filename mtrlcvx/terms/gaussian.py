"""The penalty of a Gaussian prior whose covariance is a Kronecker product."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..data import Array
from .penalty import Weighted


@dataclass(frozen=True, eq=False)
class KroneckerGaussian(Weighted):
    """(weight/2) ‖U‖² at the least U with W = AURᵀ. W must have that form.

    It is the negative log density of a matrix normal W, whose features have the covariance AAᵀ
    and whose tasks have RRᵀ, both over the weight.

    Parameters
    ----------
    features : array of d × r
        A.
    tasks : array of K × m, optional
        R. Without it the tasks are independent.

    Examples
    --------
    >>> KroneckerGaussian(1.0, 2 * np.eye(1), np.ones((2, 1))).value(np.array([[6.0, 6.0]])) > 4.49
    True
    """

    features: Array
    tasks: Array | None = None
    degree = 2
    formula = r"\frac{$weight}{2} \|U\|^2; $W = A U R^\top"

    @property
    def vanishes(self) -> bool:
        return False

    def cvxpy(self, W: Any) -> Any:
        import cvxpy as cp

        width = W.shape[1] if self.tasks is None else self.tasks.shape[1]
        U = cp.Variable((self.features.shape[1], width))
        product = self.features @ U if self.tasks is None else self.features @ U @ self.tasks.T
        return [self.weight / 2 * cp.sum_squares(U), product == W]

    def value(self, W: Array) -> float:
        return self.weight / 2 * float(np.sum(self._rotated(W) ** 2 / self._spectrum[1]))

    def prox(self, V: Array, step: float) -> Array:
        left, variances, right = self._spectrum
        W = left @ (self._rotated(V) * variances / (variances + step * self.weight))
        return W if right is None else W @ right.T

    def conjugate(self, G: Array) -> float:
        return float(np.sum(self._rotated(G) ** 2 * self._spectrum[1])) / (2 * self.weight)

    @cached_property
    def _spectrum(self) -> tuple[Array, Array, Array | None]:
        """The axes of the features, the variance along each pair of axes, and those of tasks."""
        left, by_feature = _axes(self.features)
        right, by_task = (None, np.ones(1)) if self.tasks is None else _axes(self.tasks)
        return left, np.outer(by_feature, by_task), right

    def _rotated(self, W: Array) -> Array:
        left, _, right = self._spectrum
        return left.T @ W if right is None else left.T @ W @ right


def _axes(factor: Array) -> tuple[Array, Array]:
    vectors, values, _ = np.linalg.svd(factor, full_matrices=False)
    kept = values > 1e-12 * values[0]
    return vectors[:, kept], values[kept] ** 2
