"""The component that all tasks have in common."""

from typing import Any

import numpy as np

from ..data import Array
from .penalty import Weighted


class EqualColumns(Weighted):
    """The constraint that every column is one vector w₀, with the penalty (weight/2) ‖w₀‖²."""

    rowwise, degree = True, 2
    formula = r"\frac{$weight}{2} \|w_0\|^2; $W = w_0 1^\top"

    @property
    def vanishes(self) -> bool:
        return False

    def cvxpy(self, W: Any) -> Any:
        import cvxpy as cp

        cost = self.weight / 2 * cp.sum_squares(W[:, 0])
        return [cost, W[:, 1:] == W[:, :1]] if W.shape[1] > 1 else cost

    def value(self, W: Array) -> float:
        return self.weight / 2 * float(W[:, 0] @ W[:, 0])

    def prox(self, V: Array, step: Any) -> Array:
        n_tasks = V.shape[1]
        column = V.sum(axis=1, keepdims=True) / (n_tasks + step * self.weight)
        return column.repeat(n_tasks, axis=1)

    def conjugate(self, G: Array) -> float:
        total = G.sum(axis=1)
        return float(total @ total) / (2 * self.weight) if self.weight else np.inf
