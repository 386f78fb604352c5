"""The most probable coefficients, by Newton's method, with a duality gap.

In the coordinates u in which the prior is standard normal, the objective is the loss plus ‖u‖²/2.
The plane that touches the loss at a point gives a dual bound that lies ‖gradient‖²/2 below it.
A loss with a kink is replaced by its Moreau envelope, round after round, in the augmented
Lagrangian method with semismooth Newton steps (Li, Sun and Toh, 2018).
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..data import Array
from ..fast.loss.smoothing import Smoothed
from ..terms.protocols import SmoothLoss
from .gaussian import Gaussian, Prior, Unknowns
from .moments import ScaledRows

MAX_STEPS, MAX_ROUNDS = 100, 60
SHARPENING = 3.0
"""Each round narrows the envelope this much. More takes fewer rounds, each with more steps."""

Stop = Callable[[int, float, float], bool]
"""Says whether to stop, from the number of steps so far, the objective and the lower bound."""


class Mode(NamedTuple):
    """A point, its scores, the loss's gradient in them, and (step, objective, bound) on the way."""

    point: Unknowns
    scores: Array
    gradient: Array
    history: list[tuple[int, float, float]]


def is_close(count: int, objective: float, bound: float) -> bool:
    return objective - bound <= 1e-9 * objective


def is_rough(count: int, objective: float, bound: float) -> bool:
    return objective - bound <= 1e-3 * objective


def find_mode(
    loss: Any, design: ScaledRows, costs: Array, prior: Prior, start: Unknowns | None, stop: Stop
) -> Mode:
    """Minimise Σ costs · loss plus the prior's penalty."""
    if start is None:
        size = len(prior.common) + prior.factor.shape[1] * prior.related.shape[1]
        start = Unknowns(np.zeros(size), np.zeros((design.data.n_tasks, len(prior.varying))))
    method = _newton if isinstance(loss, SmoothLoss) else _augmented_lagrangian
    return method(loss, design, costs, prior, start, stop)


def _newton(
    loss: Any, design: ScaledRows, costs: Array, prior: Prior, point: Unknowns, stop: Stop
) -> Mode:
    y, history, gaussian = design.data.y, [], None

    def evaluated(at: Unknowns) -> tuple[Array, float]:
        scores = design.scores(at.coefficients(prior))
        return scores, float(costs @ loss.value(scores, y)) + prior.penalty(at)

    scores, objective = evaluated(point)
    for count in range(MAX_STEPS + 1):
        first, second = loss.derivatives(scores, y)
        gradient = prior.gradient(point, design.task_products(costs * first))
        history.append((count, objective, objective - gradient.squared_norm(prior) / 2))
        if stop(*history[-1]) or count == MAX_STEPS:
            break
        if gaussian is None or not loss.quadratic:
            gaussian = Gaussian(design.moments(scores, costs * second), prior)
        step = gaussian.newton_step(gradient)
        for length in 0.5 ** np.arange(40):
            trial = Unknowns(*(old + length * new for old, new in zip(point, step, strict=True)))
            if (found := evaluated(trial))[1] <= objective * (1 + 1e-12):
                point, (scores, objective) = trial, found
                break
        else:
            break
    return Mode(point, scores, first, history)


def _augmented_lagrangian(
    loss: Any, design: ScaledRows, costs: Array, prior: Prior, point: Unknowns, stop: Stop
) -> Mode:
    y, history, n_steps = design.data.y, [], 0
    envelope = Smoothed.first(loss, *np.ones((2, len(y))))
    for _ in range(MAX_ROUNDS):
        point, scores, gradient, inner = _newton(envelope, design, costs, prior, point, is_close)
        values, n_steps = loss.value(scores, y), n_steps + len(inner)
        objective = float(costs @ values) + prior.penalty(point)
        below = costs @ envelope.linearization_error(scores, y)
        history.append((n_steps, objective, objective - below - (inner[-1][1] - inner[-1][2])))
        if stop(*history[-1]):
            break
        width = max(envelope.width / SHARPENING, 1e-5)
        envelope = replace(envelope, multipliers=gradient).with_width(width)
    return Mode(point, scores, gradient, history)
