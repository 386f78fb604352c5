"""Choose the default model's standardisation and penalties from the marginal likelihood.

A ridge on V is a Gaussian prior on the tasks' slopes. After the right linear change of the
features it is any Gaussian prior on them, and after the right shift, one whose intercepts are
correlated with the slopes. So a mixed model's covariance becomes a `Scaling` and four penalties.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from ..data import Data, TaskData, TaskStatistics
from ..hierarchy.prior import Prior, estimate_prior
from ..models import KMTRL, Model
from ..solving.scaling import Scaling
from ..solving.solve import solve_quietly
from .metrics import predictions

# The part of the penalty on V that goes through Ω. Knowledge acts only through that part.
SHARE_OF_OMEGA, SHARE_OF_OMEGA_WITH_KNOWLEDGE = 0.1, 0.3
LINEARISATIONS = 3


def for_squared_loss(model: Model, data: Data, seed: int) -> tuple[Model, Scaling]:
    """Set the penalties of `MTRL` or `KMTRL`, and find the scaling that they are meant for."""
    statistics = (
        data if isinstance(data, TaskStatistics) else TaskStatistics.from_data(_counted(data))
    )
    prior = estimate_prior(statistics, statistics.mass, False, seed)
    mean_mass = np.mean(statistics.mass * prior.scaling.task_weights)
    return _with_penalties(model, prior, 2 / mean_mass), prior.scaling


def for_logistic_loss(model: Model, data: TaskData, seed: int) -> tuple[Model, Scaling]:
    """The same by penalised quasi-likelihood: estimate the prior for the loss's quadratic model."""
    data, positive = _counted(data), data.y > 0
    rate = (data.weights @ positive + 0.5) / (data.mass.sum() + 1)
    scores = np.full(data.n_rows, logit(rate))
    for remaining in reversed(range(LINEARISATIONS)):
        chance = expit(scores).clip(1e-4, 1 - 1e-4)
        curvature = chance * (1 - chance)
        targets = scores + (positive - chance) / curvature
        linearised = replace(data, y=targets, weights=data.weights * curvature)
        prior = estimate_prior(TaskStatistics.from_data(linearised), data.mass, True, seed)
        tuned = _with_penalties(model, prior, 1 / data.mass.mean())
        if remaining:
            scaled = prior.scaling.apply(data)
            plain = tuned.replace(constraints=()) if isinstance(tuned, KMTRL) else tuned
            scores = predictions(solve_quietly(plain, scaled, tol=1e-5), scaled)
    return tuned, prior.scaling


def _counted(data: TaskData) -> TaskData:
    """Whole-number weights count rows. Any others only say how the rows compare."""
    if (data.weights % 1 == 0).all():
        return data
    return replace(data, weights=data.weights / data.weights[data.weights > 0].mean())


def _with_penalties(model: Model, prior: Prior, unit: float) -> Model:
    """`unit` is the penalty that stands for a precision of 1, given the loss's factor K/N."""
    share = SHARE_OF_OMEGA_WITH_KNOWLEDGE if isinstance(model, KMTRL) else SHARE_OF_OMEGA
    return model.replace(
        lambda1=float(unit * prior.slopes * (1 - share)),
        lambda2=float(unit * prior.slopes * share / prior.rank),
        shared__alpha=float(unit * prior.shared),
        shared__intercept=float(unit * prior.intercepts),
    )
