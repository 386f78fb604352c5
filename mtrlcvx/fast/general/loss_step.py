"""The loss's node of the splitting: its prox, as a function of the components that sum to W."""

import numpy as np

from ...data import Array
from ..loss import ProfiledLoss, RowLoss
from ..loss.kinked_rows import KinkedRows
from ..numerics.lbfgs import descend

INNER_STEPS, INNER_FALL = 12, 1e-6
"""A loss that is not quadratic gets this many steps, or until the decrease has fallen this far."""


class LossStep:
    """Minimises loss(Σ Vᵢ) + Σ ρᵢ‖Vᵢ − aᵢ‖²/2 + ρ‖Σ Vᵢ − a‖²/2, with a ρ for each entry.

    Attributes
    ----------
    rows : KinkedRows or None
        For a loss with kinks. The loss above is then the least-squares fit to the rows' targets.
    """

    def __init__(self, loss: ProfiledLoss, W: Array, by_task: bool) -> None:
        self.loss, self.W, self.by_task = loss, W, by_task
        self.at_zero = loss.evaluate(0 * W)[1] if loss.is_quadratic else None
        self.rows = None
        if isinstance(loss, RowLoss) and loss.smoothed is not None:
            self.rows = KinkedRows(loss, W)

    def factorise(self, rhos: Array, on_sum: Array) -> None:
        self.rhos, self.joint = rhos, 1 / np.sum(1 / rhos, axis=0)
        self.total = self.joint + on_sum
        self._refresh()

    def __call__(self, pulls: Array, on_sum: Array, row_targets: Array) -> Array:
        """The components, given each ρᵢaᵢ and ρa."""
        if self.rows is not None:
            self.at_zero = self.rows.gradient(row_targets)
        targets = pulls / self.rhos
        centre = targets.sum(axis=0)
        pull = self.joint * centre + on_sum
        self.W = self._by_steps(pull) if self.at_zero is None else self.solve(pull - self.at_zero)
        return (
            self.W[None]
            if len(pulls) == 1
            else targets + (self.W - centre) * self.joint / self.rhos
        )

    def _refresh(self) -> None:
        shift = self.total if self.by_task else self.total[:, :1]
        curvature = self.rows.curvature if self.rows else self.loss.curvature(self.W, damping=0.01)
        self.solve = curvature.solver(shift)

    def _by_steps(self, pull: Array) -> Array:
        """Quasi-Newton steps from the last result, preconditioned by the last factorisation."""
        shape, centre = pull.shape, pull / self.total

        def function(x: Array) -> tuple[float, Array]:
            value, gradient = self.loss.evaluate(x.reshape(shape))
            apart = x.reshape(shape) - centre
            return value + float(np.sum(self.total * apart**2)) / 2, (
                gradient + self.total * apart
            ).ravel()

        def precondition(gradient: Array) -> Array:
            return self.solve(gradient.reshape(shape)).ravel()

        start = function(self.W.ravel())
        enough = INNER_FALL * float(start[1] @ precondition(start[1]))
        points = descend(function, self.W.ravel(), precondition, INNER_STEPS, start)
        for count, point in enumerate(points):
            self.W = point.x.reshape(shape)
            if point.decrease <= enough:
                if count < INNER_STEPS // 2:
                    return self.W
                break
        self._refresh()
        return self.W
