"""The approximate posterior of independent standard normals, given a likelihood."""

from collections.abc import Callable

import numpy as np

from ..data import Array

N_STEPS = 100
STEP = 0.18
# Wide draws blur correlations before they are found, so the temperature rises over these steps.
WARMING = 40


def fit_posterior(
    gradient: Callable[[Array], Array], widths: Array, temperature: float, seed: int
) -> tuple[Array, Array]:
    """Fit independent Gaussians to the posterior by Adam, and return their means and widths.

    Parameters
    ----------
    gradient : callable
        The gradient of the negative log-likelihood.
    widths : array
        The standard deviations to start from.
    temperature : float
        At 1 this is mean-field variational Bayes, and at 0 it finds the posterior mode.
    """
    rng = np.random.default_rng(seed)
    state = np.stack([np.zeros(len(widths)), np.log(widths)])
    momentum, power = np.zeros_like(state), np.zeros_like(state)
    states = []
    for count in range(1, N_STEPS + 1):
        mean, width = state[0], np.exp(state[1])
        offset = width * rng.standard_normal(len(mean))
        ahead, behind = gradient(mean + offset), gradient(mean - offset)
        warmth = temperature * min(count / WARMING, 1) ** 2
        in_widths = (ahead - behind) / 2 * offset + width**2 - warmth
        slope = np.stack([(ahead + behind) / 2 + mean, in_widths])
        momentum = 0.7 * momentum + 0.3 * slope
        power = 0.9 * power + 0.1 * slope**2
        direction = momentum / (1 - 0.7**count) / (np.sqrt(power / (1 - 0.9**count)) + 0.1)
        state = state - STEP * min(1, 2.1 - 2 * count / N_STEPS) * direction
        state[1] = np.minimum(state[1], 0)  # No wider than the prior.
        states.append(state)
    mean, log_width = np.mean(states[int(0.7 * N_STEPS) :], axis=0)
    return mean, np.exp(log_width)
