"""Accelerated proximal gradient (FISTA), which needs nothing of the loss but its gradient.

Each iteration takes a gradient step from a point ahead of the last, and then the penalties' prox.

References
----------
Beck and Teboulle (2009), A fast iterative shrinkage-thresholding algorithm.
O'Donoghue and Candès (2015), Adaptive restart for accelerated gradient schemes.
"""

import numpy as np

from ...data import Array
from ..monitor import Monitor
from .objective import CompositeObjective

OPTIMISM = 0.97
"""The factor by which the estimate of the Lipschitz constant falls while no step contradicts it."""


def run_gradient(objective: CompositeObjective, parts: Array, monitor: Monitor) -> None:
    """Step in each feature's own scale, and drop the momentum whenever it points uphill."""
    loss, metric = objective.loss, objective.metric
    ahead, momentum, lipschitz = parts, 1.0, float(len(parts))
    last: tuple[Array, Array] | None = None
    next_check = monitor.n_iter + 5
    while not monitor.done:
        value, gradient = loss.evaluate(ahead.sum(axis=0))
        gradient = gradient[None]
        if objective.has_smooth_terms:
            gradient = gradient + objective.smooth_gradient(ahead)
        if last is not None:
            change = gradient - last[1]
            curvature = np.sum(change * (ahead - last[0]))
            seen = np.sum(change * change / metric) / curvature if curvature > 0 else lipschitz
            if seen > 2 * lipschitz or value == np.inf:  # The last step was too long: retake it.
                (ahead, gradient), momentum = last, 1.0
                seen = min(seen if value < np.inf else value, 10 * lipschitz)
            lipschitz = max(OPTIMISM * lipschitz, seen)
        last = ahead, gradient
        steps, previous = 1 / (lipschitz * metric), parts
        parts, proxes = objective.prox(ahead - steps * gradient, steps)
        moved = parts - previous
        if np.sum(metric * (ahead - parts) * moved) > 0:
            momentum = 1.0
        earlier, momentum = momentum, (1 + np.sqrt(1 + 4 * momentum**2)) / 2
        ahead = parts + (earlier - 1) / momentum * moved
        monitor.n_iter += 1
        if monitor.n_iter >= next_check or monitor.remaining <= 0:
            objective.check(monitor, proxes)
            next_check = monitor.n_iter + min(8 + monitor.n_iter // 10, 50)
            if not monitor.done and loss.refine(parts.sum(axis=0), monitor.last_excess):
                ahead, momentum, last = parts, 1.0, None
