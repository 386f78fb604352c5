"""The design Z and the targets Y in unit size, and bounds on each feature's ‖zⱼᵀR‖.

A dual bound needs ‖zⱼᵀR‖ for every column zⱼ and the residuals R, but only from above, and for most
features only roughly. So a bound that was found for earlier residuals R₀ is carried on: for any c,

    ‖zⱼᵀR‖ ≤ |c| ‖zⱼᵀR₀‖ + ‖R − cR₀‖₂,    since ‖zⱼ‖ ≤ 1.

Only where that is too weak is the product formed, in single precision and with its largest possible
rounding error added. Where that is still too weak, as with very many rows, double precision serves.

References
----------
Fujiwara, Ida, Shiokawa and Iwamura (2016), Fast lasso algorithm via selective coordinate descent.
Higham (2002), Accuracy and Stability of Numerical Algorithms, section 3.1.
"""

from typing import NamedTuple

import numpy as np

from ....data import Array, Indices
from ....models.problem import Problem
from ....terms.proxes import row_norms
from ...loss.intercepts import shift

BLOCK = 2**15
"""The entries of X that are transposed at a time, so that they stay in the processor's cache."""
MAX_ROUNDING = 0.02
"""Double precision is used where rounding could be more than this share of a bound that matters."""


class Restricted(NamedTuple):
    """The problem on m features: Zᵀ of m × n, the same in single precision, Y of n × K, and α."""

    Zt: Array
    single: Array
    Y: Array
    alpha: Array

    def objective(self, W: Array) -> float:
        R = self.Y - self.Zt.T @ W
        return float(np.vdot(R, R) / 2 + self.alpha @ row_norms(W))


class UnitDesign:
    """The data, weighted and centred, with Y and each column of Z scaled to a norm of 1.

    Attributes
    ----------
    lengths, size : array of d, and float
        The norms that Z's columns and Y had. The objective is in units of size².
    hard_from : float
        The least size of a working set on which gradient steps have proved too slow.
    """

    def __init__(self, problem: Problem) -> None:
        self._shifted = shift(problem)
        rows = self._shifted.data.as_rows()
        self._X, _, weights = rows.task_rows(0)
        (n_rows, n_features), Y = self._X.shape, rows.y.reshape(rows.n_tasks, -1).T
        shares = problem.fit_intercept * weights / weights.sum()
        self._x_mean, self._y_mean = shares @ self._X, shares @ Y
        self._roots = np.sqrt(2 * problem.costs[:n_rows])
        Y = self._roots[:, None] * (Y - self._y_mean)
        self.size = float(np.linalg.norm(Y)) or 1.0
        self.Y, self.hard_from = np.ascontiguousarray(Y / self.size), np.inf
        self.lengths, self._single = np.empty(n_features), np.empty(self._X.T.shape, np.float32)
        for first in range(0, n_features, width := max(BLOCK // n_rows, 16)):
            block = slice(first, first + width)
            self._single[block], self.lengths[block] = self._unit_columns(block)
        # Few features are ever needed in double precision, so those rows are filled on demand.
        self._double, self._is_filled = np.empty(self._single.shape), np.zeros(n_features, bool)
        self._residuals, self._bounds = np.zeros_like(Y), np.zeros(n_features)

    def restricted(self, features: Indices, alpha: Array) -> Restricted:
        """The problem on these features, given α for all."""
        return Restricted(
            self._in_double(features), self._single[features], self.Y, alpha[features]
        )

    def correlations(self, R: Array, enough: Array, features: Indices, known: Array) -> Array:
        """An upper bound on each ‖zⱼᵀR‖, which is close unless it is below `enough`.

        For `features`, the values are `known`.
        """
        before, norm = self._residuals, float(np.linalg.norm(R)) or 1.0
        c = np.vdot(R, before) / (np.vdot(before, before) or 1.0)
        change = R - c * before
        # The Schatten 4-norm is at least the spectral norm, and needs no decomposition.
        gram = change.T @ change if len(R) > R.shape[1] else change @ change.T
        bounds = abs(c) * self._bounds + np.sqrt(np.linalg.norm(gram))
        bounds[features] = 0
        if (weak := np.flatnonzero(bounds > enough)).size:
            which = weak if 3 * len(weak) < len(bounds) else slice(None)
            products = self._single[which] @ (R / norm).astype(np.float32)
            rounding = (sum(R.shape) + 4) * float(np.finfo(np.float32).eps)
            bounds[which] = norm * (row_norms(products).astype(float) + rounding)
            weak = weak[enough[weak] < np.minimum(bounds[weak], norm * rounding / MAX_ROUNDING)]
            if weak.size:
                bounds[weak] = row_norms(self._in_double(weak) @ R)
        bounds[features] = known
        self._residuals, self._bounds = R, bounds
        return bounds

    def to_units(self, features: Indices, W: Array) -> Array:
        """These features' coefficients for Z and Y, from those for the data."""
        return W * (self.lengths[features] / self.size)[:, None]

    def from_units(self, features: Indices, W: Array) -> tuple[Array, Array]:
        """The data's d × K coefficients and its intercepts, from some features' for Z and Y."""
        whole = np.zeros((len(self.lengths), W.shape[1]))
        whole[features] = W = W * (self.size / self.lengths[features])[:, None]
        shifted = self._shifted._replace(x=self._shifted.x[:, features])
        return whole, shifted.restored(self._y_mean - self._x_mean[features] @ W, W)

    def _in_double(self, features: Indices) -> Array:
        if (new := features[~self._is_filled[features]]).size:
            self._double[new], self._is_filled[new] = self._unit_columns(new)[0], True
        return self._double[features]

    def _unit_columns(self, which: Indices | slice) -> tuple[Array, Array]:
        """Some rows of Zᵀ, and the norms that they had."""
        Zt = self._X[:, which].T - self._x_mean[which, None]
        Zt *= self._roots
        lengths = row_norms(Zt)
        lengths[lengths == 0] = 1
        Zt *= 1 / lengths[:, None]
        return Zt, lengths
