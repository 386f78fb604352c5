"""The units in which a problem is posed, so that its variables and its objective are near 1."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from ..data import Array
from ..models.problem import Problem, once_per_loss
from ..models.result import Result


@dataclass(frozen=True)
class Units:
    """Typical sizes, by which a conic solver's variables and objective are divided.

    `W` is one for all coefficients, `entries` a column with one for each feature, and `scores` one
    for the linear predictions.
    """

    W: float
    entries: Array
    scores: float
    objective: float

    @classmethod
    def guess(cls, problem: Problem, like: Result | None = None) -> Self:
        """From an earlier point `like`, or else from the standard deviations of X and y."""
        n_features, n_tasks = problem.shape
        scores = _score_size(problem)
        # At this size a coefficient would explain all of the largest task's targets. Scaling a
        # small task's variables up would only scale their costs down, below a solver's notice.
        natural = scores / _feature_sizes(problem)[:, None]
        W = float(np.quantile(natural, 0.5, method="higher") / np.sqrt(n_features))
        objective = problem.null_loss
        if like is not None:
            # With ‖W‖_* = K, both diagonal blocks of the semidefinite forms have trace K.
            W = max(float(np.linalg.norm(like.W, "nuc")) / n_tasks, 1e-4 * W)
            natural = np.maximum(natural, np.abs(like.W).max(axis=1, keepdims=True))
            objective = max(abs(like.objective), 1e-7 * objective)
        if problem.omega is not None and problem.omega.weight:
            W = max(W, np.sqrt(problem.omega.epsilon))  # √ε·I is stacked under W.
            factor = problem.omega.weight / 2 * problem.omega.size**2
            objective = max(objective, factor * problem.omega.epsilon)
            if like is not None:
                # SCS converges best when the block's multiplier is as large as the block.
                objective = float(np.clip(factor * W**2, 1e-4 * objective, objective))
        return cls(W, np.minimum(natural, W), scores, objective / n_tasks)


def _score_size(problem: Problem) -> float:
    """The most that a task's score moves as its prediction moves by a standard deviation of y."""
    mean, scatter = problem.data.target_moments()
    if problem.loss.binary:
        return 1.0
    deviation = np.sqrt(scatter / problem.data.mass)
    with np.errstate(all="ignore"):
        sizes = np.abs(problem.loss.link(mean + deviation) - problem.loss.link(mean))
    if not problem.fit_intercept and problem.loss.residual:
        sizes = np.hypot(sizes, mean)
    varies = np.isfinite(sizes) & (sizes > 0) & (deviation > 1e-12 * np.abs(mean))
    return float(sizes[varies].max() if varies.any() else mean.std() or 1.0)


@once_per_loss
def _feature_sizes(problem: Problem) -> Array:
    """Each feature's standard deviation or, if no intercept absorbs its mean, its RMS."""
    data = problem.data.as_rows()
    mean, variance, _ = data.feature_moments()
    constant = variance <= 1e-24 * mean**2
    centred = problem.fit_intercept and not sparse.issparse(data.X)
    sizes = np.sqrt(variance + np.where(constant | (not centred), mean**2, 0))
    return np.where(sizes > 0, sizes, np.median(sizes[sizes > 0]) if sizes.any() else 1.0)
