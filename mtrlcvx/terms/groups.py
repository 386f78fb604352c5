"""Norms that set whole rows (features) or whole columns (tasks) of W to 0."""

from typing import Any

import numpy as np

from ..data import Array
from .penalty import Weighted


class RowNorms(Weighted):
    """weight Σ over features of the row's 2-norm: the ℓ2,1 norm."""

    rowwise, degree, stage = True, 1, 3
    formula = r"$weight \sum_j \|${W}_{j,:}\|"

    def cvxpy(self, W: Any) -> Any:
        import cvxpy as cp

        return self.weight * cp.sum(cp.norm(W, 2, axis=1))

    def value(self, W: Array) -> float:
        return self.weight * float(_row_norms(W).sum())

    def prox(self, V: Array, step: Any) -> Array:
        return _shrink_rows(V, step * self.weight)

    def dual_norm(self, G: Array) -> float:
        return float(_row_norms(G).max()) / self.weight


class ColumnNorms(Weighted):
    """weight Σ over tasks of the column's 2-norm: the ℓ1,2 norm."""

    degree = 1
    formula = r"$weight \sum_k \|${W}_{:,k}\|"

    def cvxpy(self, W: Any) -> Any:
        import cvxpy as cp

        return self.weight * cp.sum(cp.norm(W, 2, axis=0))

    def value(self, W: Array) -> float:
        return self.weight * float(_row_norms(W.T).sum())

    def prox(self, V: Array, step: float) -> Array:
        return _shrink_rows(V.T, step * self.weight).T

    def dual_norm(self, G: Array) -> float:
        return float(_row_norms(G.T).max()) / self.weight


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
            cap = water_level(np.abs(V), self.weight, 1 / step)
        else:
            cap = water_level(np.abs(V), step * self.weight)
        return np.minimum(np.maximum(V, -cap), cap)

    def dual_norm(self, G: Array) -> float:
        return float(np.abs(G).sum(axis=1).max()) / self.weight


def water_level(heights: Array, volume: Any, widths: Array | None = None) -> Array:
    """The least level ≥ 0 above which the heights of each row hold at most `volume`.

    It is the threshold of the projection onto the ℓ1 ball of that radius, found by sorting.
    """
    if widths is None:
        heights, widths = np.sort(heights, axis=-1)[..., ::-1], np.ones(heights.shape[-1])
    else:
        order = np.argsort(-heights, axis=-1)
        heights, widths = (np.take_along_axis(part, order, -1) for part in (heights, widths))
    levels = (np.cumsum(widths * heights, axis=-1) - volume) / np.cumsum(widths, axis=-1)
    return np.maximum(levels.max(axis=-1, keepdims=True), 0)


def _row_norms(W: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", W, W))[:, None]


def _shrink_rows(V: Array, threshold: Any) -> Array:
    return V * (1 - threshold / np.maximum(_row_norms(V), threshold))
