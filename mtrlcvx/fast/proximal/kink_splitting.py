"""Splitting for a loss with kinks, in which the scores are variables with a prox of their own.

It minimises Σ costsᵢ ℓ(zᵢ, yᵢ) + penalties(parts) subject to z = X·Σ parts + b. Douglas–Rachford
alternates both proxes with a weighted projection onto that equation, which is a linear system for
each task.

References
----------
Parikh and Boyd (2014), Block splitting for distributed optimization: graph projection splitting.
"""

import numpy as np

from ...data import Array
from ..loss import RowLoss
from ..loss.kinked_rows import BLUNTEST, KinkedRows
from ..monitor import Monitor
from .objective import CompositeObjective
from .splitting import Splitting

ROUND = 12
MAX_CONTRAST = 30
"""The coefficients' steps sharpen with the rows', but more than this holds on to wrong zeros."""


def run_kink_splitting(objective: CompositeObjective, parts: Array, monitor: Monitor) -> None:
    splitting, next_update = KinkSplitting(objective, parts), 0.0
    while True:
        length = min(ROUND + monitor.n_iter // 20, monitor.remaining)
        monitor.n_iter += splitting.iterate(0.0, length)
        splitting.rows.prepare_certificate()
        objective.check(monitor, splitting.proxes, splitting.solved)
        if monitor.done:
            splitting.rows.hand_over()
            return
        if monitor.n_iter >= next_update:
            objective.loss.refine(splitting.solved, np.inf)
            blur = splitting.rows.reweigh(monitor.overall_gap)
            splitting.contrast = np.clip(BLUNTEST / blur, Splitting.contrast, MAX_CONTRAST)
            splitting.rebalance(splitting.rows.curvature)
            next_update = 1.1 * monitor.n_iter


class KinkSplitting(Splitting):
    """The state ends with an entry for each row."""

    refined = False

    def __init__(self, objective: CompositeObjective, parts: Array) -> None:
        super().__init__(objective, parts, np.zeros_like(parts))
        assert isinstance(objective.loss, RowLoss)
        self.rows = KinkedRows(objective.loss, parts.sum(axis=0))
        self.centre = np.zeros(parts.shape[1:])
        self.factorise(self.rows.curvature)

    def _first_state(self) -> tuple[Array, Array]:
        state, weights = super()._first_state()
        return np.append(state, self.rows.state), np.append(weights, np.sqrt(self.rows.h))

    def _change(self, state: Array) -> Array:
        targets = self.rows.prox(state[self.parts.size :])
        self.gradient = self.rows.gradient(targets)
        change = super()._change(state[: self.parts.size])
        return np.append(change, self.rows.scores(self.solved, targets) - self.rows.z)
