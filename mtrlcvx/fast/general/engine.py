"""The engine for any convex terms: splitting with Anderson acceleration, and steps that adapt.

It minimises loss(W) + (λ₂/2) tr(VΩ⁻¹Vᵀ) + the terms on Ω, on W and on its components. `splitting`
has the iteration. Every so often ρ is set to the ratio at which the multipliers and the variables
have changed (as in the spectral rule of Xu, Figueiredo and Goldstein, 2017), and `certificate`
turns the iterate into a feasible point and a bound.
"""

import numpy as np

from ...data import Array
from ...models.problem import Problem
from ..loss import ProfiledLoss
from ..monitor import Monitor
from ..numerics.anderson import Anderson
from .certificate import certify
from .nodes import Movement
from .splitting import TreeSplitting

FIRST_ADAPTATION, PERIOD, SLOWDOWN = 9, 15, 1.3
"""A change of ρ costs factorisations and Anderson's memory, so it comes ever more rarely."""
WORTH_CHANGING = 1.5
SMALL_STATE = 10_000
"""Below this size, a longer memory in Anderson's method costs less than the steps that it saves."""
STEPS_PER_DIGIT = 5
"""The gap seldom falls faster than this, so it is not measured sooner."""


def run_general(
    problem: Problem, loss: ProfiledLoss, start: Array | None, monitor: Monitor
) -> None:
    """Minimise from the stacked components `start`, if there are any."""
    splitting = TreeSplitting(problem, loss, start)
    state = splitting.state
    anderson = Anderson(len(state), memory=20 if len(state) < SMALL_STATE else 10)
    count, next_check, next_adaptation = 0, 4.0 * STEPS_PER_DIGIT, float(FIRST_ADAPTATION)
    past, weights = None, np.sqrt(splitting.rho)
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
        if count >= next_adaptation:
            next_adaptation = max(count + PERIOD, count * SLOWDOWN)
            now = iterate.first, splitting.rho * (state - iterate.first)
            movement, first, past = Movement.between(past, now, splitting.rho), past is None, now
            if _adapt(splitting, movement, first, monitor.overall_gap):
                state, weights = now[0] + now[1] / splitting.rho, np.sqrt(splitting.rho)
                anderson.reset()
                continue
        change = iterate.second - iterate.first
        state = anderson.step(state + change, weights * change)


def _adapt(splitting: TreeSplitting, movement: Movement, first: bool, gap: float) -> bool:
    """Change ρ if that is worth it, and tell whether it was."""
    rho, lifting = splitting.adapted(movement, first, gap)
    change = np.abs(np.log(rho / splitting.rho))
    slight = max(change[span].mean() for span in splitting.spans) < np.log(WORTH_CHANGING)
    if slight and splitting.loss_step.rows is None:  # The rows have taken their new weights.
        return False
    splitting.lifting = lifting
    splitting.factorise(rho)
    return True
