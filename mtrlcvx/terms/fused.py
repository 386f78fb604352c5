"""The fused penalty: weight Σ |W[j, k+1] − W[j, k]|, for tasks in a sequence."""

from functools import cached_property
from typing import Any

import numpy as np

from ..data import Array
from .penalty import Weighted

FREE_ROUNDS = 30
"""The rounds that change all jumps at once, which is quick but could cycle."""


class FusedTasks(Weighted):
    """weight Σ |W[j, k+1] − W[j, k]|, which makes neighbouring tasks' coefficients equal."""

    rowwise, degree, stage = True, 1, 0
    formula = r"$weight \sum_{jk} |${W}_{j,k+1} - ${W}_{jk}|"

    def cvxpy(self, W: Any) -> Any:
        import cvxpy as cp

        if W.shape[1] == 1:
            return []
        return self.weight * cp.sum(cp.abs(W[:, 1:] - W[:, :-1]))

    def value(self, W: Array) -> float:
        return self.weight * float(np.abs(np.diff(W, axis=1)).sum())

    @cached_property
    def _last_jumps(self) -> dict[tuple[int, ...], Array]:
        """Where the last result jumped. Starting there saves rounds, and changes no result."""
        return {}

    def prox(self, V: Array, step: Any) -> Array:
        """Denoise all rows at once, by an active-set method on where they jump up or down.

        Given the jumps, each flat stretch has a closed form. A jump of the wrong sign is then
        closed, and a stretch is opened where the multiplier along it exceeds the threshold.
        """
        threshold = np.broadcast_to(step * self.weight, V.shape).ravel()
        values = V.ravel()
        row_end = np.arange(1, V.size + 1) % V.shape[1] == 0
        jump = self._last_jumps.pop(V.shape, np.zeros(V.size))
        for round_ in range(FREE_ROUNDS + V.shape[1] ** 2):
            ends = np.flatnonzero(row_end | (jump != 0))
            lengths = np.diff(ends, prepend=-1)
            pull = np.diff(jump[ends] * threshold[ends], prepend=0)
            W = np.repeat((np.add.reduceat(values, ends - lengths + 1) + pull) / lengths, lengths)
            multiplier = np.cumsum((W - values).reshape(V.shape), axis=1).ravel()
            opened = np.sign(multiplier) * (np.abs(multiplier) > threshold * (1 + 1e-11))
            wanted = np.where(jump == 0, opened, jump * (jump * np.diff(W, append=0) >= 0))
            change = (wanted != jump) & ~row_end
            if not change.any():
                break
            upward = change & (wanted + jump > 0)
            if round_ >= FREE_ROUNDS and upward.any():
                change = upward  # Settling the upward jumps first rules out cycles.
            jump[change] = wanted[change]
        self._last_jumps[V.shape] = jump
        return W.reshape(V.shape)
