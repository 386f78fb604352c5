"""The values that a search may give each penalty. They follow the scale of the data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data import Array, Data, TaskData
from ..models import Model

STRONGER, WEAKER = 6, 22  # The values on either side of the one that a search starts from.
FIRST_COUNT = 2  # The position in 1, 2, 3, … at which a rank or a number of clusters starts.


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
    gradients, curvature = _loss_at_zero(model.loss_term, data)
    gradients = gradients * data.task_scale(model.weighting)
    gradient = max(float(np.linalg.norm(gradients, axis=axis).max()) for axis in (0, 1)) or 1.0
    per_row = curvature / data.mass.mean()
    variance = float(data.feature_moments()[1].sum()) or 1.0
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
    scales, steps = model.tunable_scales, np.arange(-STRONGER, WEAKER + 1)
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


def _loss_at_zero(loss: Any, data: Data) -> tuple[Array, float]:
    """Roughly, each task's gradient and a row's curvature at W = 0, with free intercepts."""
    if isinstance(data, TaskData) and loss.binary:
        return data.cross_products() / (np.ptp(data.y) or 1), 0.25
    if not isinstance(data, TaskData) or loss.quadratic or not hasattr(loss, "value"):
        return 2 * data.cross_products(), 2.0
    # Differences over a typical error, since a loss with a kink has no curvature of its own.
    means, scatter = data.target_moments()
    scores = means[data.task] if loss.residual else loss.link(data.y * 0 + (means.mean() or 1))
    step = (np.sqrt(scatter.sum() / data.mass.sum()) or 1.0) if loss.residual else 1.0
    below, at, above = (loss.value(scores + shift, data.y) for shift in (-step, 0, step))
    gradients = replace(data, y=(above - below) / (2 * step)).cross_products()
    return gradients, float(np.mean(below - 2 * at + above) / step**2) or 2.0
