"""The rows as Gaussian observations of their scores, which is all that the equations take.

For the squared loss they are the rows themselves. For any other likelihood they are the sites of
expectation propagation (Minka, 2001; for mixed models, Hall and others, 2020). A row's cavity is
the posterior of its score given all other rows. Its site is renewed so that the cavity times the
site has the mean and the variance of the cavity times the row's true likelihood. At the fixed
point, the approximate marginal likelihood has the gradient of the Gaussian model (Seeger, 2005).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data import Array
from .design import Design
from .equations import Equations
from .likelihoods import Likelihood, Residual, Tilted, likelihood_of
from .posterior import Noise, Prior
from .task_noise import TaskNoise

LEAST_NOISE = 1e-9
"""The variance, of a standardised target, that keeps an exact fit well posed."""
MAX_SWEEPS = 200
FULL_STEPS = 20
"""After this many steps, a fixed-point iteration shortens step n to `FULL_STEPS`/n, so that it
cannot cycle. Fewer would slow the iterations that converge anyway."""


class Sites(NamedTuple):
    """For each row, a Gaussian observation of its score."""

    y: Array
    precisions: Array


class Cavities(NamedTuple):
    """The leave-one-out posterior of each row's score."""

    mean: Array
    variance: Array


def matched(
    likelihood: Likelihood, cavities: Cavities, tilted: Tilted, caution: float = 0.0
) -> Sites:
    """The sites that give each cavity the moments of its tilted distribution.

    Where the loss is linear, a site has a gradient but no precision, so a task whose rows are all
    there would overshoot them. With `caution`, a site has at least that share of the precision of
    iteratively reweighted least squares, which moves a score no further than to its target.
    """
    precisions = 1 / tilted.variance - 1 / cavities.variance
    precisions = np.maximum(precisions, likelihood.least_precision())
    pull = (tilted.mean - cavities.mean) / cavities.variance
    if caution and isinstance(likelihood, Residual):
        distance = np.sqrt((likelihood.y - tilted.mean) ** 2 + cavities.variance)
        precisions = np.maximum(precisions, caution * np.abs(pull) / distance)
    return Sites(tilted.mean + pull / precisions, precisions)


def cavities_of(equations: Equations, sites: Sites) -> tuple[Cavities, Array]:
    """Each row's leave-one-out posterior, and the posterior mean of its score."""
    (y, precisions), design = sites, equations.design
    leverages = design.unpadded(equations.leverages).clip(1e-300, 1 - 1e-13)
    residuals = design.unpadded(equations.residuals) / np.sqrt(precisions)
    odds = leverages / (1 - leverages)
    return Cavities(y - residuals - residuals * odds, odds / precisions), y - residuals


def sites_of(noise: Noise, y: Array, weights: Array, cavities: Cavities) -> Sites:
    """The moment-matched sites under a fitted likelihood, for scaled targets and weights."""
    likelihood = likelihood_of(noise, y, weights)
    return matched(likelihood, cavities, likelihood.tilted(*cavities))


class Gaussian:
    """Rows with normal noise, whose variance σ² is profiled out. The prior is relative to it."""

    def __init__(
        self,
        design: Design,
        n_rows: float,
        task_noise: TaskNoise | None,
        least_noise: float = LEAST_NOISE,
    ) -> None:
        self.design, self.task_noise, self.least_noise = design, task_noise, least_noise
        self.freedom = max(n_rows - 1, 1)  # The constant's prior is flat.
        self._n_renewals = 0

    @property
    def task_precisions(self) -> Array | None:
        return self.task_noise.precisions if self.task_noise else None

    def equations(self, prior: Prior) -> Equations:
        design, precisions = self.design, self.design.weights
        if self.task_noise:
            precisions = precisions * self.task_noise.precisions[design.task, None]
        return Equations(design, prior, design.y, precisions)

    def noise(self, equations: Equations) -> float:
        return max(equations.misfit / self.freedom, self.least_noise)

    def deviance(self, equations: Equations) -> float:
        """−2 log of the marginal likelihood, up to a constant."""
        noise = self.noise(equations)
        result = equations.log_determinant + equations.misfit / noise + self.freedom * np.log(noise)
        return float(result + (self.task_noise.deviance() if self.task_noise else 0))

    merit = deviance

    def renew(self, equations: Equations, rho: float) -> float:
        """Improve the tasks' noise levels, and return about how much `deviance` falls.

        `rho` is the exponent ρ of `task_noise`.
        """
        if (old := self.task_noise) is None:
            return 0.0
        new = old.improved(*old.statistics(equations, self.noise(equations), rho))
        changes = np.log(new.precisions / old.precisions)
        # The variances take their step at the same time and can explain the same misfit, so the
        # two can overshoot in turn.
        self._n_renewals += 1
        step = min(1, FULL_STEPS / self._n_renewals)
        self.task_noise = replace(new, precisions=new.precisions * np.exp((step - 1) * changes))
        return float((new.nu + new.degrees_of_freedom) @ changes**2 / 2)


class Propagated:
    """Expectation propagation for one likelihood: its sites, and their updates.

    The likelihood's scores are those of the equations plus `offset`.
    """

    freedom, task_precisions, least_noise = np.inf, None, 1.0

    def __init__(self, design: Design, likelihood: Likelihood, offset: float) -> None:
        self.design, self.likelihood, self.offset = design, likelihood, offset
        self.sites = Sites(*likelihood.first_sites(design.row_tasks))
        self.error, self._step, self._last_move = np.inf, 1.0, np.zeros(len(likelihood.y))

    def equations(self, prior: Prior) -> Equations:
        y, precisions = self.sites
        return Equations(
            self.design, prior, *map(self.design.padded, (y - self.offset, precisions))
        )

    def noise(self, equations: Equations) -> float:
        return 1.0

    def cavities(self, equations: Equations) -> tuple[Cavities, Array]:
        return cavities_of(equations, self.sites)

    def merit(self, equations: Equations) -> float:
        """The part of −2 log marginal likelihood that depends on the prior, at fixed sites."""
        return equations.log_determinant + equations.misfit

    def deviance(self, equations: Equations) -> float:
        """−2 log of the approximate marginal likelihood, and of its parameter's prior."""
        (y, precisions), (cavities, scores) = self.sites, self.cavities(equations)
        widening = 1 + precisions * cavities.variance
        of_sites = np.log(widening) + precisions * (y - cavities.mean) ** 2 / widening
        of_rows = -2 * self.likelihood.tilted(*cavities, scores).log_mass
        return (
            self.merit(equations) + float(np.sum(of_rows - of_sites)) + self.likelihood.deviance()
        )

    def renew(self, equations: Equations) -> float:
        """Renew all sites at once, and the likelihood's parameter.

        The result is large until both have settled. `error` becomes the root mean square change of
        the scores' means and standard deviations, in posterior standard deviations.
        """
        cavities, scores = self.cavities(equations)
        tilted = self.likelihood.tilted(*cavities, scores)
        likelihood, gain = self.likelihood.improved(*cavities, tilted)
        if likelihood is not self.likelihood:
            self.likelihood, tilted = likelihood, likelihood.tilted(*cavities, tilted.mean)
        old, new = self.sites, matched(likelihood, cavities, tilted)
        before, after = (1 / cavities.variance + each.precisions for each in (old, new))
        move, narrowing = (tilted.mean - scores) * np.sqrt(before), np.log(after / before) / 2
        error = float(np.sqrt(np.mean(move**2 + narrowing**2)))
        # Renewing all sites at once can overshoot. Then the moves turn back without shrinking much.
        overshot = move @ self._last_move < 0 and error > self.error / 2
        self._step = max(self._step * 0.6, 0.05) if overshot else min(self._step * 1.2, 1.0)
        self.error, self._last_move = error, move
        # The caution vanishes with the error, so it moves no fixed point.
        new = matched(likelihood, cavities, tilted, caution=min(error, 1.0))
        kept, taken = (1 - self._step) * old.precisions, self._step * new.precisions
        self.sites = Sites((kept * old.y + taken * new.y) / (kept + taken), kept + taken)
        return gain + 100 * error**2

    def settle(self, prior: Prior, tol: float, equations: Equations | None = None) -> Equations:
        """Renew the sites under one prior until `error` is at most `tol`."""
        equations = equations or self.equations(prior)
        for count in range(MAX_SWEEPS):
            self._step = min(self._step, FULL_STEPS / (count + 1))
            self.renew(equations)
            equations = self.equations(prior)
            if self.error <= tol:
                break
        return equations
