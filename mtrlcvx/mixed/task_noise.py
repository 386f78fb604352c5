"""Each task's own noise level, as a part of the objective.

Task k has the noise variance σ²/τₖ, where τₖ is gamma distributed with mean 1 and ν degrees of
freedom, and its own random effects have a variance in proportion to τₖ^−ρ. At ρ = 0 this is the
model of Smyth (2004), and at ρ = 1 that of Pinheiro, Liu and Wu (2001).

τₖ is integrated out by a gamma distribution with ν + nₖ degrees of freedom and the mean wₖ, for a
task of nₖ rows. That adds to the *deviance*, or −2 log marginal likelihood, of the Gaussian model
with the precisions wₖ

    Σₖ ν(wₖ − log wₖ − 1) + h(ν) − h(ν + nₖ),    h(x) = 2 log Γ(x/2) − x log(x/2) + x.

Given the effects that tasks share, this is exact at ρ = 1, and a variational bound at ρ = 0.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammaln

from ..data import Array
from .equations import Equations
from .grouped import row_dots
from .hyperprior import Normal

LEAST_FREEDOM, FREEDOM = 2, Normal(3.0, 1.5)
"""The least ν, above which a new task's noise has a variance, and the prior of log(ν − 2)."""
MAX_PRECISION = 8.0
"""The objective is minimised subject to 1/wₖ being at least the mean noise variance over this. A
higher limit is more efficient if the model holds, but lets the tasks that are fitted exactly, such
as those of all zeros, decide the effects that all tasks share."""


@dataclass
class TaskNoise:
    """The precisions wₖ and the log of ν's excess, for tasks with `counts` rows.

    `degrees_of_freedom` is what each task's rows have left after its effects were fitted, and
    `variances` is 1/wₖ as it would be without the limit `MAX_PRECISION`.
    """

    counts: Array
    precisions: Array
    log_excess: float
    degrees_of_freedom: Array
    variances: Array

    @classmethod
    def equal(cls, counts: Array) -> Self:
        return cls(counts, np.ones(len(counts)), FREEDOM.mean, counts, np.ones(len(counts)))

    @property
    def nu(self) -> float:
        return LEAST_FREEDOM + float(np.exp(self.log_excess))

    def deviance(self) -> float:
        """All that the noise levels add to the deviance, with their log determinant."""
        w, logarithms = self.precisions, np.log(self.precisions)
        of_levels = self.nu * np.sum(w - logarithms - 1) - self.counts @ logarithms
        return float(of_levels + self._normalisers(np.array([self.log_excess]))[0])

    def statistics(self, equations: Equations, noise: float, rho: float) -> tuple[Array, Array]:
        """Each task's degrees of freedom fₖ and sum of squares Sₖ.

        The deviance has the derivative wₖ(Sₖ + ν) − (fₖ + ν) in log wₖ.
        """
        design = equations.design
        used = design.by_task(equations.leverages.sum(axis=1))
        squares = design.by_task(row_dots(equations.residuals, equations.residuals))
        used -= rho * equations.own_freedom()
        pulls = equations.own_unknowns()
        squares = squares + rho * row_dots(pulls, pulls)
        return (self.counts - used).clip(0), squares / noise / self.precisions

    def improved(self, freedom: Array, squares: Array) -> Self:
        """A Newton step in ν, and the best precisions, while the statistics stay."""
        width = 0.3
        trials = self.log_excess + width * np.array([-1, 0, 1])
        nu = LEAST_FREEDOM + np.exp(trials)[:, None]
        profiles = np.sum((nu + freedom) * np.log((nu + squares) / (nu + freedom)), axis=1)
        below, here, above = profiles + self._normalisers(trials)
        slope, curvature = (above - below) / (2 * width), (above - 2 * here + below) / width**2
        log_excess = float(self.log_excess - slope / max(curvature, abs(slope) / 2, 1e-9))
        nu = LEAST_FREEDOM + np.exp(log_excess)
        variances = (nu + squares) / (nu + freedom)
        precisions = 1 / np.maximum(variances, variances.mean() / MAX_PRECISION)
        # σ² is profiled out, so it takes over whatever all precisions have in common.
        unit = precisions.mean()
        return type(self)(self.counts, precisions / unit, log_excess, freedom, variances * unit)

    def _normalisers(self, log_excess: Array) -> Array:
        """Σₖ h(ν) − h(ν + nₖ), plus −2 log of the prior, at each of these log(ν − 2)."""
        counts, repeats = np.unique(self.counts, return_counts=True)
        halves = (LEAST_FREEDOM + np.exp(log_excess)[:, None] + np.append(0, counts)) / 2
        h = 2 * (gammaln(halves) - halves * np.log(halves) + halves)
        return (h[:, :1] - h[:, 1:]) @ repeats + ((log_excess - FREEDOM.mean) / FREEDOM.sd) ** 2
