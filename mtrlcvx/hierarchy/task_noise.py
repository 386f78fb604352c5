"""Each task's own noise level, drawn towards the common one as far as the evidence says.

The tasks' variances have an inverse gamma prior, whose degrees of freedom the data chooses
(Smyth, 2004).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammaln

from ..data import Array, TaskData
from .gaussian import Gaussian

FREEDOMS = 2 + np.geomspace(0.5, 500, 13)
POWER = 0.7
"""Rows weigh as their task's precision to this power. A noisy task also tends to depart further
from the others, so the whole precision would shrink it too much."""


@dataclass
class TaskNoise:
    """Each task's variance over σ², and its degrees of freedom. The last are a new task's."""

    ratios: Array
    freedoms: Array

    @classmethod
    def equal(cls, n_tasks: int, n_rows: float) -> Self:
        return cls(np.ones(n_tasks + 1), np.full(n_tasks + 1, max(n_rows - 1, 3)))

    @classmethod
    def estimate(cls, errors: Array, counts: Array, gaussian: Gaussian) -> Self:
        """`errors` is each task's sum of squared residuals over σ², and `counts` its rows."""
        left = (counts - np.einsum("kij,ij->k", gaussian.information, gaussian.covariance)).clip(
            1e-9
        )
        # The shared unknowns have used up some of the rows too.
        left *= min(errors.sum() / left.sum(), 1)
        grid = FREEDOMS[:, None]
        totals = np.sum(
            gammaln((grid + left) / 2)
            - gammaln(grid / 2)
            + grid / 2 * np.log(grid - 2)
            - (grid + left) / 2 * np.log(grid - 2 + errors),
            axis=1,
        )
        # A weighted mean, since the best point of a grid would jump with the data.
        chances = np.exp(totals - totals.max())
        extra = np.exp(chances @ np.log(FREEDOMS - 2) / chances.sum())
        freedoms = np.minimum(extra + 2 + np.append(left, 0), max(left.sum(), 3))
        return cls(np.append((extra + errors) / (extra + left), 1), freedoms)

    def weights(self, data: TaskData) -> Array:
        """A factor on each task's rows.

        Noise that grows with the tasks' mean targets is left out. Trusting the low tasks more
        would make the predictions too low.
        """
        share, means = data.mass / data.mass.sum(), data.target_moments()[0]
        logarithms, apart = np.log(self.ratios[:-1]), means - share @ means
        logarithms -= apart * (share * apart @ logarithms) / (share @ apart**2 + 1e-12)
        variances = np.exp(POWER * logarithms)
        return share @ variances / variances

    def with_new_tasks(self, count: int) -> Self:
        return type(self)(
            *(np.pad(part, (0, count), "edge") for part in (self.ratios, self.freedoms))
        )
