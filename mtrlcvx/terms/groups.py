"""Norms that set whole rows (features) or whole columns (tasks) of W to 0."""

from typing import Any

import numpy as np

from ..data import Array
from .penalty import Weighted
from .proxes import group_soft_threshold, l1_ball_threshold, row_norms


class RowNorms(Weighted):
    """weight Σ over features of the row's 2-norm: the ℓ2,1 norm."""

    rowwise, degree, stage = True, 1, 3
    formula = r"$weight \sum_j \|${W}_{j,:}\|"

    def cvxpy(self, W: Any) -> Any:
        import cvxpy as cp

        return self.weight * cp.sum(cp.norm(W, 2, axis=1))

    def value(self, W: Array) -> float:
        return self.weight * float(row_norms(W).sum())

    def prox(self, V: Array, step: Any) -> Array:
        return group_soft_threshold(V, step * self.weight)

    def dual_norm(self, G: Array) -> float:
        return float(row_norms(G).max()) / self.weight


class ColumnNorms(Weighted):
    """weight Σ over tasks of the column's 2-norm: the ℓ1,2 norm."""

    degree = 1
    formula = r"$weight \sum_k \|${W}_{:,k}\|"

    def cvxpy(self, W: Any) -> Any:
        import cvxpy as cp

        return self.weight * cp.sum(cp.norm(W, 2, axis=0))

    def value(self, W: Array) -> float:
        return self.weight * float(row_norms(W.T).sum())

    def prox(self, V: Array, step: float) -> Array:
        return group_soft_threshold(V.T, step * self.weight).T

    def dual_norm(self, G: Array) -> float:
        return float(row_norms(G.T).max()) / self.weight


class RowMaxima(Weighted):
    """weight Σ over features of the row's largest magnitude: the ℓ1,∞ norm."""

    rowwise, entry_steps, degree, stage = True, True, 1, 3
    formula = r"$weight \sum_j \max_k |${W}_{jk}|"

    def cvxpy(self, W: Any) -> Any:
        import cvxpy as cp

        return self.weight * cp.sum(cp.max(cp.abs(W), axis=1))

    def value(self, W: Array) -> float:
        return self.weight * float(np.abs(W).max(axis=1).sum())

    def prox(self, V: Array, step: Any) -> Array:
        if np.shape(step)[1:] == V.shape[1:]:
            cap = l1_ball_threshold(V, self.weight, 1 / step)
        else:
            cap = l1_ball_threshold(V, step * self.weight)
        return np.minimum(np.maximum(V, -cap), cap)

    def dual_norm(self, G: Array) -> float:
        return float(np.abs(G).sum(axis=1).max()) / self.weight
