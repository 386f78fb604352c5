"""The fused lasso's penalty, which is the total variation along the sequence of tasks.

Its prox denoises each row v of V: minimise ‖w − v‖²/2 + t Σₖ |wₖ₊₁ − wₖ|, with t = step · weight.
With the multipliers uₖ = Σ over i ≤ k of (wᵢ − vᵢ), w is optimal if and only if the last u is 0,

    uₖ = t · sign(wₖ₊₁ − wₖ) where w jumps, and |uₖ| ≤ t where it does not.

A primal–dual active-set method solves these conditions, for all rows at once.

`Penalty` explains the class attributes, such as `rowwise` and `degree`.

References
----------
Tibshirani, Saunders, Rosset, Zhu and Knight (2005), Sparsity and smoothness via the fused lasso.
Hintermüller, Ito and Kunisch (2002), The primal-dual active set strategy as a semismooth Newton
method.
"""

from functools import cached_property

import numpy as np

from ..data import Array
from .cvxpy_types import CvxpyForm, Expression
from .penalty import Weighted
from .protocols import Step

BLOCK_PIVOT_ROUNDS = 30
"""The rounds that update the whole active set at once, which is quick but could cycle."""


class FusedTasks(Weighted):
    """weight · Σ |W[j, k+1] − W[j, k]|, which makes neighbouring tasks' coefficients equal.

    Parameters
    ----------
    weight : float
        The factor on the penalty, at least 0.

    Examples
    --------
    >>> import numpy as np
    >>> from mtrlcvx.terms import FusedTasks
    >>> FusedTasks(1.0).prox(np.array([[0.0, 1.0, 5.0]]), step=1.0)
    array([[1., 1., 4.]])
    """

    rowwise, degree, stage = True, 1, 0
    constrains = False
    formula = r"$weight \sum_{jk} |${W}_{j,k+1} - ${W}_{jk}|"

    def cvxpy(self, W: Expression) -> CvxpyForm:
        import cvxpy as cp

        if W.shape[1] == 1:
            return []
        return self.weight * cp.sum(cp.abs(W[:, 1:] - W[:, :-1]))

    def value(self, W: Array) -> float:
        return self.weight * float(np.abs(np.diff(W, axis=1)).sum())

    @cached_property
    def _last_jumps(self) -> dict[tuple[int, ...], Array]:
        """The last active set, as a warm start. It saves rounds, and changes no result."""
        return {}

    def prox(self, V: Array, step: Step) -> Array:
        """Total-variation denoising of each row, whose active set is the signs of its jumps.

        Given the signs, each constant segment is its mean of V, shifted by the multipliers at its
        ends. A jump of the wrong sign is then removed, and one is added where |u| exceeds t.
        """
        threshold = np.broadcast_to(step * self.weight, V.shape).ravel()
        values = V.ravel()
        row_end = np.arange(1, V.size + 1) % V.shape[1] == 0
        jump = self._last_jumps.pop(V.shape, np.zeros(V.size))
        for round_ in range(BLOCK_PIVOT_ROUNDS + V.shape[1] ** 2):
            ends = np.flatnonzero(row_end | (jump != 0))
            lengths = np.diff(ends, prepend=-1)
            shift = np.diff(jump[ends] * threshold[ends], prepend=0)
            W = np.repeat((np.add.reduceat(values, ends - lengths + 1) + shift) / lengths, lengths)
            multiplier = np.cumsum((W - values).reshape(V.shape), axis=1).ravel()
            # The allowance keeps rounding from opening and closing one jump for ever.
            opened = np.sign(multiplier) * (np.abs(multiplier) > threshold * (1 + 1e-11))
            wanted = np.where(jump == 0, opened, jump * (jump * np.diff(W, append=0) >= 0))
            change = (wanted != jump) & ~row_end
            if not change.any():
                break
            upward = change & (wanted + jump > 0)
            if round_ >= BLOCK_PIVOT_ROUNDS and upward.any():
                change = upward  # Settling the upward jumps first rules out cycles.
            jump[change] = wanted[change]
        self._last_jumps[V.shape] = jump
        return W.reshape(V.shape)
