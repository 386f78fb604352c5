"""Proximal Newton: splitting on the loss's second-order model, round by round.

The squared loss is its own model, so that its factorisation is kept for as long as ρ suits.
"""

import numpy as np

from ...data import Array
from ..monitor import Monitor
from .certificate import Composition
from .splitting import Splitting

ROUND = 15


def run_newton(composition: Composition, parts: Array, monitor: Monitor) -> None:
    fit, curvature = composition.fit, composition.first_curvature
    value, _, gradient, _ = composition.first_cut
    slopes = -gradient - composition.smooth_gradient(parts)  # Nearly right at a warm start.
    splitting = Splitting(composition, parts, slopes * parts.any())
    if parts.any():
        # A short gradient step shows the gap, which may spare the factorisation.
        steps = 0.1 / composition.metric
        monitor.record(*composition.check(composition.prox(parts + steps * slopes, steps)))
        if monitor.done:
            return
        splitting.rebalance(curvature)
    else:
        splitting.factorise(curvature)
    damping, strictness = 1.0, 1.0
    while not monitor.done:
        splitting.centre, splitting.gradient = parts.sum(axis=0), gradient
        # The gap falls with the residual, so aim just past the point where it should close.
        least = 1e-3 if fit.is_quadratic else 0.03
        fall = np.clip(0.5 * monitor.tol / max(monitor.gap, 1e-300), least, 0.5)
        fall, last_gap = fall * strictness, monitor.gap
        length = min(ROUND + monitor.n_iter // 8, monitor.remaining)
        monitor.n_iter += splitting.iterate(fall, length)
        monitor.record(*composition.check(splitting.parts, near=splitting.solved))
        if monitor.done:
            return
        # Where a round gains nothing, the residual hides a slow direction: ask more of the next.
        stuck = monitor.gap > 0.9 * last_gap and monitor.n_iter > 100
        strictness = max(strictness / 30, 1e-9) if stuck else min(3 * strictness, 1.0)
        if fit.is_quadratic:
            parts = splitting.parts
            gradient = fit.evaluate(parts.sum(axis=0))[1]
            splitting.rebalance(curvature, always=False)
            continue
        parts, value, gradient, halvings = _backtrack(composition, parts, value, splitting.parts)
        if halvings:  # The model has misled, so learn nothing from its minimiser.
            damping = min(max(5 * damping, 1.0), 1e4)
            splitting.parts = parts
            splitting.factorise(fit.curvature(damping))
        else:
            damping /= 4
            splitting.rebalance(fit.curvature(damping))


def _backtrack(
    composition: Composition, parts: Array, value: float, target: Array
) -> tuple[Array, float, Array, int]:
    """Halve the step towards the model's minimiser until the true objective falls."""
    before = value + composition.penalty(parts)
    for halvings in range(12):
        trial = parts + (target - parts) / 2**halvings
        value, gradient = composition.fit.evaluate(trial.sum(axis=0))
        if value + composition.penalty(trial) <= before * (1 + 1e-7):
            break
    return trial, value, gradient, halvings
