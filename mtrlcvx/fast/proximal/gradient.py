"""Accelerated proximal gradient (FISTA), which needs nothing of the loss but its gradient."""

import numpy as np

from ...data import Array
from ..monitor import Monitor
from .certificate import Composition


def run_gradient(composition: Composition, parts: Array, monitor: Monitor) -> None:
    """Step in each feature's own scale, and drop the momentum whenever it points uphill."""
    fit, metric, smooth = composition.fit, composition.metric, composition.has_smooth_terms
    ahead, momentum, lipschitz = parts, 1.0, float(len(parts))
    last: tuple[Array, Array] | None = None
    next_check = monitor.n_iter + 5
    while not monitor.done:
        gradient = fit.evaluate(ahead.sum(axis=0))[1][None]
        if smooth:
            gradient = gradient + composition.smooth_gradient(ahead)
        if last is not None:
            turned = gradient - last[1]
            bent = np.sum(turned * (ahead - last[0]))
            seen = np.sum(turned * turned / metric) / bent if bent > 0 else lipschitz
            if seen > 2 * lipschitz:  # The last step was too long, so take it again.
                (ahead, gradient), momentum = last, 1.0
                seen = min(seen, 10 * lipschitz)
            lipschitz = max(0.97 * lipschitz, seen)
        last = ahead, gradient
        steps = 1 / (lipschitz * metric)
        previous, parts = parts, composition.prox(ahead - steps * gradient, steps)
        moved = parts - previous
        if np.sum(metric * (ahead - parts) * moved) > 0:
            momentum = 1.0
        earlier, momentum = momentum, (1 + np.sqrt(1 + 4 * momentum**2)) / 2
        ahead = parts + (earlier - 1) / momentum * moved
        monitor.n_iter += 1
        if monitor.n_iter >= next_check or monitor.remaining <= 0:
            answer, bound = composition.check(parts)
            monitor.record(answer, bound)
            next_check = monitor.n_iter + min(8 + monitor.n_iter // 10, 50)
            if fit.refine(answer.objective - bound):
                ahead, momentum, last = parts, 1.0, None
