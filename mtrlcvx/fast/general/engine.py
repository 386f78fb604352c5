"""The engine for any convex terms: splitting with Anderson acceleration, and steps that adapt.

It minimises loss(W) + (λ₂/2) tr(VΩ⁻¹Vᵀ) + the terms on Ω, on W and on its components. `splitting`
has the iteration. Every so often ρ is set to the ratio at which the multipliers and the variables
have changed (as in the spectral rule of Xu, Figueiredo and Goldstein, 2017), and `certificate`
turns the iterate into a feasible point and a bound.
"""

from functools import partial

import numpy as np

from ...data import Array
from ...models.problem import Problem
from ..loss import ProfiledLoss
from ..monitor import Monitor
from .certificate import certify
from .nodes import Movement
from .pace import Pace
from .splitting import TreeSplitting

WORTH_CHANGING = 1.5
"""A smaller change of ρ saves fewer steps than its factorisations cost."""
STEPS_PER_DIGIT = 5
"""The gap seldom falls faster than this, so it is not measured sooner."""


def run_general(
    problem: Problem, loss: ProfiledLoss, start: Array | None, monitor: Monitor
) -> None:
    """Minimise from the stacked components `start`, if there are any."""
    splitting = TreeSplitting(problem, loss, start)
    pace = Pace(splitting.rho, partial(_adapt, splitting, monitor))
    state, count, next_check = splitting.state, 0, 4.0 * STEPS_PER_DIGIT
    while True:
        iterate = splitting.iterate(state)
        count, monitor.n_iter = count + 1, monitor.n_iter + 1
        if count >= next_check or monitor.remaining <= 0:
            result, bound = certify(splitting, iterate, monitor.tol)
            monitor.record(result, *bound)
            if monitor.done:
                return
            digits = min(np.log10(max(monitor.gap / monitor.tol, 1)), 5)
            next_check = count + max(STEPS_PER_DIGIT * max(digits, 1), count / 20)
        state = pace.next_state(state, iterate.first, iterate.second)


def _adapt(
    splitting: TreeSplitting, monitor: Monitor, movement: Movement, first: bool
) -> Array | None:
    """Change ρ if that is worth it."""
    rho, cone = splitting.adapted(movement, first, monitor.overall_gap)
    change = np.abs(np.log(rho / splitting.rho))
    slight = max(change[span].mean() for span in splitting.spans) < np.log(WORTH_CHANGING)
    if slight and splitting.loss_step.rows is None:  # The rows have taken their new weights.
        return None
    splitting.cone = cone
    splitting.factorise(rho)
    return rho
