"""Proximal Newton: splitting on the loss's second-order model, then a line search, round by round.

The squared loss is its own model, so that its factorisation is kept for as long as ρ suits.

References
----------
Lee, Sun and Saunders (2014), Proximal Newton-type methods for minimizing composite functions.
"""

import numpy as np

from ...data import Array
from ..monitor import Monitor
from .objective import CompositeObjective
from .splitting import Splitting

ROUND = 15
MAX_HALVINGS, MAX_DAMPING = 30, 1e4
TRUST = 16
"""The damping falls by this factor after a full step. More saves rounds, and risks a bad one."""


def run_newton(objective: CompositeObjective, parts: Array, monitor: Monitor) -> None:
    loss, curvature = objective.loss, objective.first_curvature
    value, gradient = loss.evaluate(parts.sum(axis=0))
    multipliers = -gradient - objective.smooth_gradient(parts)  # Nearly right at a warm start.
    splitting = Splitting(objective, parts, multipliers * parts.any())
    if parts.any() and not monitor.min_iter:
        # A short gradient step shows the gap, which may spare the factorisation.
        steps = 0.1 / objective.metric
        objective.check(monitor, objective.prox(parts + steps * multipliers, steps)[1])
        if monitor.done:
            return
    (splitting.rebalance if parts.any() else splitting.factorise)(curvature)
    damping, strictness = 1.0, 1.0
    while not monitor.done:
        splitting.centre, splitting.gradient = parts.sum(axis=0), gradient
        # The gap falls with the residual, so aim just past the point where it should close.
        least, last_gap = 1e-3 if loss.is_quadratic else 0.03, monitor.gap
        fall = strictness * np.clip(0.5 * monitor.tol / max(last_gap, 1e-300), least, 0.5)
        length = min(ROUND + monitor.n_iter // 8, monitor.remaining)
        monitor.n_iter += splitting.iterate(fall, length)
        objective.check(monitor, splitting.proxes, splitting.solved)
        if monitor.done:
            return
        # Where a round gains nothing, the residual hides a slow direction: ask more of the next.
        stuck = monitor.gap > 0.9 * last_gap and monitor.n_iter > 100
        strictness = max(strictness / 30, 1e-9) if stuck else min(3 * strictness, 1.0)
        if loss.refine(splitting.solved, monitor.last_excess):
            value = loss.evaluate(parts.sum(axis=0))[0]
        if loss.is_quadratic:
            parts = splitting.parts
            gradient = loss.evaluate(parts.sum(axis=0))[1]
            splitting.rebalance(curvature, always=False)
            continue
        target = splitting.parts
        if objective.delicate:
            target = objective.with_rows_of(target, splitting.solved, splitting.proxes)
        parts, value, gradient, halvings = _backtrack(objective, parts, value, target)
        if halvings:  # The model has misled, so learn nothing from its minimiser.
            damping = min(max(5 * damping, 1.0), MAX_DAMPING)
            splitting.parts = parts
            splitting.factorise(loss.curvature(parts.sum(axis=0), damping))
        else:
            damping /= TRUST
            splitting.rebalance(loss.curvature(parts.sum(axis=0), damping))


def _backtrack(
    objective: CompositeObjective, parts: Array, value: float, target: Array
) -> tuple[Array, float, Array, int]:
    """Halve the step towards the model's minimiser until the true objective falls."""
    before = value + objective.penalty(parts)
    for halvings in range(MAX_HALVINGS):
        trial = parts + (target - parts) / 2**halvings
        value, gradient = objective.loss.evaluate(trial.sum(axis=0))
        if value + objective.penalty(trial) <= before + 1e-7 * abs(before):
            break
    return trial, value, gradient, halvings
