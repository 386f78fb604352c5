"""The hinge loss as a sequence of logistic ones: the exponential method of multipliers."""

import numpy as np

from ...data import Array
from ...terms import LogisticLoss

COMFORTABLE, NARROWEST = 0.008, 1e-6
LOGIT_LIMIT = 12.0


class SmoothedHinge:
    """width · log(1 + exp((1 − yp) / width + logit)), with one logit for each row.

    Its slope is −yα for some α in (0, 1), and α(1 − yp) lies below the hinge. Moving each logit
    to that of α converges to the hinge's own multipliers, although the width stays above 0.
    """

    def __init__(self, costs: Array) -> None:
        self.costs, self.width = costs, 0.5
        self.logits = np.zeros(len(costs))
        self.logistic = LogisticLoss()

    def value(self, p: Array, y: Array) -> Array:
        return self.width * self.logistic.value(self._shifted(p, y), y)

    def derivatives(self, p: Array, y: Array) -> tuple[Array, Array]:
        first, second = self.logistic.derivatives(self._shifted(p, y), y)
        return first, second / self.width

    def shortfall(self, p: Array, y: Array) -> float:
        """How far the linear bound with this slope lies below the hinge loss at p."""
        excess, alpha = 1 - y * p, -y * self.derivatives(p, y)[0]
        return float(self.costs @ (np.maximum(excess, 0) - alpha * excess))

    def refine(self, p: Array, y: Array, gap: float) -> bool:
        """Update the logits, and suit the width to whether the smoothing or the engine lags."""
        share, width = self.shortfall(p, y) / max(gap, 1e-300), self.width
        if share >= 0.03:
            self.logits = np.clip(-y * self._shifted(p, y), -LOGIT_LIMIT, LOGIT_LIMIT)
            if width > (NARROWEST if share > 0.9 else COMFORTABLE):
                self.width /= 2
        elif width < COMFORTABLE / 2:
            self.width *= 2
        return share >= 0.03 or self.width != width

    def _shifted(self, p: Array, y: Array) -> Array:
        return (p - y) / self.width - y * self.logits
