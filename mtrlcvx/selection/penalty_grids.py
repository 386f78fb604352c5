"""The values that a search may give each penalty. They follow the scale of the data."""

from dataclasses import dataclass

import numpy as np

from ..data import Data, TaskData
from ..data.moments import feature_moments, target_moments
from ..fast.loss.design import make_design
from ..models import Model
from .path import tunable_scales

STRONGER, WEAKER = 6, 22  # The values on either side of the one that a search starts from.
FIRST_COUNT = 2


@dataclass(frozen=True)
class PenaltyGrid:
    """A penalty's values from strong to weak, and the position to start from.

    With `joint`, it takes part when all penalties are first weakened together.
    """

    values: list[float] | list[int]
    first: int
    joint: bool = True


def penalty_grids(model: Model, data: Data) -> dict[str, PenaltyGrid]:
    """A grid for each unset penalty, starting where it leaves little of W."""
    curvature = 0.25 if model.loss_term.binary else 2.0
    per_row = curvature / data.mass.mean()
    variance = float(feature_moments(data)[1].sum()) or 1.0
    gradient = _gradient_at_zero(model, data) or 1.0
    # At a ridge of per_row · variance, the prior lets the features explain as much as the noise.
    first = {
        "quadratic": 100 * per_row * variance,
        "norm": gradient,
        "radius": 0.1 * gradient / (curvature * variance / data.n_features),
    }
    special = {
        "lambda2": first["quadratic"] / min(data.n_tasks, data.n_features),
        "shared__alpha": first["quadratic"] / 10,
        "shared__intercept": 100 * per_row,
    }
    # One step changes the size of W by about the same factor, whatever the kind of penalty.
    ratio = {"quadratic": 10**-0.5, "norm": 10**-0.25, "radius": 10**0.25}
    scales, steps = tunable_scales(model), np.arange(-STRONGER, WEAKER + 1)
    grids = {}
    for name in model.unset:
        if scales[name] == "count":
            grids[name] = _counts(min(data.n_tasks, data.n_features))
        else:
            values = special.get(name, first[scales[name]]) * ratio[scales[name]] ** steps
            grids[name] = PenaltyGrid(values.tolist(), STRONGER)
    return grids


def _counts(most: int) -> PenaltyGrid:
    values = np.unique(np.round(1.3 ** np.arange(40)).clip(max=most)).astype(int).tolist()
    return PenaltyGrid(values, min(FIRST_COUNT, len(values) - 1), joint=False)


def _gradient_at_zero(model: Model, data: Data) -> float:
    """The longest row or column of the loss's gradient at W = 0, with free intercepts."""
    if isinstance(data, TaskData):
        residuals = data.y - target_moments(data)[0][data.task]
        if model.loss_term.binary:
            residuals /= 2 * (np.ptp(data.y) or 1)
        cross = make_design(data).adjoint(data.weights * residuals)
    else:
        cross = data.cross.T
    gradient = 2 * cross * data.task_scale(model.weighting)
    return max(float(np.linalg.norm(gradient, axis=axis).max()) for axis in (0, 1))
