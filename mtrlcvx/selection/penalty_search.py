"""Searching for a model's penalties on geometric grids whose ranges follow the data's scale.

So the user need not give a range, in whatever units the features and the target are.

W holds the coefficients. λ₁ and λ₂ are the weights of ‖W‖² and of tr(WΩ⁻¹Wᵀ) in `MTRL`, where Ω is
the covariance of the tasks.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..data import Array, Data, TaskData
from ..models import Model
from ..terms import Loss
from ..terms.protocols import EvaluableLoss
from .path import Settings
from .pattern_search import PatternSearch, Point, pattern_search
from .term_range import strong_value

# A grid has this many values on either side of the one that a search starts from.
N_STRONGER, N_WEAKER = 6, 22
FIRST_COUNT = 2  # The position in 1, 2, 3, … at which a rank or a number of clusters starts.

RESOLUTION = 1e-4
"""Trial fits are not accurate enough to resolve a smaller relative difference in the score."""
MAX_SWEEPS = 3
"""More sweeps over the penalties would follow a narrow valley further, and cost more fits."""
# For `search_from_typical`: how many grid steps a typical value of each penalty lies from `first`,
# and the directions to search in. The score is sensitive to the size of the tasks' own
# coefficients, which λ₁ and λ₂ set together, and much less so to the other penalties.
# A move gives the grid steps of each penalty, in the order of `TYPICAL`.
TYPICAL = {"lambda1": 3, "lambda2": 4, "shared__alpha": 0, "shared__intercept": 4}
MOVES = [(0, 0, -2, 0), (1, 1, 0, 0), (0, -1, 0, 0), (1, 0, 0, 0), (1, -1, 0, 0), (0, 0, 0, -3)]


@dataclass(frozen=True)
class PenaltyGrid:
    """The values that a search may give one penalty.

    Attributes
    ----------
    values : list
        From the strongest regularisation to the weakest.
    first : int
        The position of the value to start from.
    joint : bool
        Whether it takes part in the first stage, in which all penalties are weakened together.
    """

    values: list[float] | list[int]
    first: int
    joint: bool = True


class _Lattice:
    """The product of several grids. A point of it holds a position in each."""

    def __init__(self, grids: dict[str, PenaltyGrid], cost: Callable[[Settings], float]) -> None:
        self._grids, self._cost = grids, cost

    def settings(self, point: Point) -> Settings:
        pairs = zip(self._grids.items(), point, strict=True)
        return {name: grid.values[at] for (name, grid), at in pairs}

    def contains(self, point: Point) -> bool:
        pairs = zip(self._grids.values(), point, strict=True)
        return all(0 <= at < len(grid.values) for grid, at in pairs)

    def cost(self, point: Point) -> float:
        return self._cost(self.settings(point))


def search_from_strong(
    grids: dict[str, PenaltyGrid], cost: Callable[[Settings], float]
) -> Settings:
    """Find a local minimum of `cost` on the grids, starting from strong penalties.

    All penalties are first weakened together. Then each moves alone, two grid steps at a time and
    at last one. The steps are short, so that each fit is a good warm start for the next.
    """
    lattice, start = _Lattice(grids, cost), tuple(grid.first for grid in grids.values())
    search = PatternSearch(lattice.cost, start, lattice.contains, RESOLUTION, max_flat=2)
    # Strong penalties all give W = 0, so a flat cost at the start is no sign of a minimum.
    together = [2 * grid.joint for grid in grids.values()]
    search.line_search(together, max_rises=2, max_flat_at_start=5)
    for stride in (2, 1):
        search.descend((stride * np.eye(len(grids), dtype=int)).tolist(), MAX_SWEEPS)
    return lattice.settings(search.best)


def search_from_typical(
    grids: dict[str, PenaltyGrid], cost: Callable[[Settings], float]
) -> Settings:
    """A shorter search for the four penalties of MTRL with a shared component.

    It serves where the data is too wide for the mixed model, and so each fit is costly.
    """
    lattice = _Lattice({name: grids[name] for name in TYPICAL}, cost)
    start = tuple(grids[name].first + steps for name, steps in TYPICAL.items())
    return lattice.settings(pattern_search(lattice.cost, start, MOVES, lattice.contains))


def penalty_grids(model: Model, data: Data) -> dict[str, PenaltyGrid]:
    """A grid for each unset penalty, whose starting value shrinks W nearly to 0.

    That value depends on the kind of penalty, which `tunable` declares. Let g be the loss's
    gradient at W = 0, h its mean second derivative in the prediction, n the mean number of rows of
    a task, and v the sum of the features' variances.

    - A "norm" starts at the largest norm of a row or a column of g, where W = 0 is about optimal.
    - A "quadratic" penalty starts at 100·h·v/n.
    - A "radius", which bounds a norm of W, starts at a tenth of the length of a Newton step from 0.
    - A "count", such as a rank, starts at 3.
    - A parameter of a user's term starts where `term_range` finds that it presses hard.
    """
    gradients, curvature = _loss_at_zero(model.loss_term, data)
    gradients = gradients * data.task_scale(model.weighting)
    gradient = max(float(np.linalg.norm(gradients, axis=axis).max()) for axis in (0, 1)) or 1.0
    per_row = curvature / data.mass.mean()
    variance = float(data.feature_moments()[1].sum()) or 1.0
    # A ridge of h·v/n is the Gaussian prior under which signal and noise have equal variances.
    first = {
        "quadratic": 100 * per_row * variance,
        "norm": gradient,
        "radius": 0.1 * gradient / (curvature * variance / data.n_features),
    }
    # tr Ω = 1 multiplies the effect of λ₂ by Ω's rank. An intercept's feature has variance 1.
    special = {
        "lambda2": first["quadratic"] / min(data.n_tasks, data.n_features),
        "shared__alpha": first["quadratic"] / 10,
        "shared__intercept": 100 * per_row,
    }
    # One step changes the size of W by about the same factor, whatever the kind of penalty.
    ratio = {"quadratic": 10**-0.5, "norm": 10**-0.25, "radius": 10**0.25}
    scales, steps = model.tunable_scales, np.arange(-N_STRONGER, N_WEAKER + 1)
    grids = {}
    for name in model.unset:
        if scales[name] == "count":
            grids[name] = _counts(min(data.n_tasks, data.n_features))
        elif scales[name] == "term":
            strong, step = strong_value(model, name, data, ridge=per_row * variance)
            grids[name] = PenaltyGrid((strong * step**steps).tolist(), N_STRONGER)
        else:
            values = special.get(name, first[scales[name]]) * ratio[scales[name]] ** steps
            grids[name] = PenaltyGrid(values.tolist(), N_STRONGER)
    return grids


def _counts(most: int) -> PenaltyGrid:
    """1, 2, 3, … up to `most`, in steps that grow to 30%."""
    values = np.unique(np.round(1.3 ** np.arange(40)).clip(max=most)).astype(int).tolist()
    return PenaltyGrid(values, min(FIRST_COUNT, len(values) - 1), joint=False)


def _loss_at_zero(loss: Loss, data: Data) -> tuple[Array, float]:
    """Estimate each task's gradient and the mean ∂²ℓ/∂p², at W = 0 with free intercepts."""
    # The logistic loss has the curvature 1/4 at 0, and the squared loss has 2. They also stand in
    # for other classification losses, and for a loss that NumPy cannot evaluate.
    if isinstance(data, TaskData) and loss.binary:
        return data.cross_products() / (np.ptp(data.y) or 1), 0.25
    if not isinstance(data, TaskData) or loss.quadratic or not isinstance(loss, EvaluableLoss):
        return 2 * data.cross_products(), 2.0
    # A nonsmooth loss has no useful second derivative, so take central differences with a step of
    # one typical residual.
    means, scatter = data.target_moments()
    scores = means[data.task] if loss.residual else loss.link(data.y * 0 + (means.mean() or 1))
    step = (np.sqrt(scatter.sum() / data.mass.sum()) or 1.0) if loss.residual else 1.0
    below, at, above = (loss.value(scores + shift, data.y) for shift in (-step, 0, step))
    gradients = replace(data, y=(above - below) / (2 * step)).cross_products()
    return gradients, float(np.mean(below - 2 * at + above) / step**2) or 2.0
