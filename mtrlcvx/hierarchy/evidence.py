"""The hyperparameters that make the data likeliest, by Newton's method.

The deviance is −2 log of the targets' density, with all coefficients integrated out, plus the same
of the hyperprior. For a loss that is not quadratic it is that of a Gaussian approximation, which
is renewed after every step: the penalised quasi-likelihood of Breslow and Clayton (1993).
"""

from typing import NamedTuple

import numpy as np

from ..data import Array
from .gaussian import Gaussian
from .hyperprior import Hyperprior, Setting
from .information import deviance_derivatives
from .likelihood import LEAST_NOISE, Likelihood

MAX_STEPS = 60
SETTLED = 0.02
"""The gain in deviance at which to stop. A standard error of a hyperparameter is worth 1."""
LONGEST_STEP = 1.5
LEAST_TURN = 0.1
"""Fixed-point steps of the shape end once no variance changes by more than this share."""
KERNEL_COST = 3.0
"""More makes an attribute that says nothing cheaper, and one that says a little less useful."""


class Trial(NamedTuple):
    """A setting, with the posterior, the noise variance σ² and the deviance that it gives."""

    setting: Setting
    gaussian: Gaussian
    noise: float
    deviance: float


class MarginalLikelihood:
    """The deviance of one data set."""

    def __init__(self, likelihood: Likelihood, hyperprior: Hyperprior) -> None:
        self.likelihood, self.hyperprior = likelihood, hyperprior
        self.moments = likelihood.first_moments()

    def maximise(self, start: Setting | None = None) -> Trial:
        hyperprior, likelihood = self.hyperprior, self.likelihood
        first = hyperprior.setting(*start.free) if start else hyperprior.start
        trial, moved, turned = self.trial(first), 0.0, 0.0
        for _ in range(MAX_STEPS):
            setting = trial.setting
            if not hyperprior.shape.size:
                setting, turned = self._reshaped(trial)
            if not likelihood.is_exact:
                self.moments, moved = likelihood.renewed(trial.gaussian, trial.noise)
            if likelihood.rescales:
                setting = hyperprior.rescaled(setting, trial.noise)
            if setting is not trial.setting or not likelihood.is_exact:
                trial = self.trial(setting)
            trial, gain = self._step(trial)
            # While the shape turns, the spreads gain a little at every step by following it.
            if gain < (2 if turned else SETTLED) and moved < SETTLED and turned < LEAST_TURN:
                break
        return trial

    def trial(self, setting: Setting) -> Trial:
        gaussian, freedom = Gaussian(self.moments, setting.prior), self.likelihood.freedom
        noise = self.likelihood.noise(gaussian.misfit)
        misfit = gaussian.misfit + self.likelihood.prior_misfit
        deviance = gaussian.log_determinant + misfit / noise + freedom * np.log(noise)
        return Trial(setting, gaussian, noise, deviance + self.hyperprior.deviance(setting))

    def _reshaped(self, trial: Trial) -> tuple[Setting, float]:
        (setting, gaussian, noise, _), own = trial, trial.setting.prior.own
        pulls, expected = gaussian.mean.multipliers @ own, own.T @ gaussian.information.sum(0) @ own
        base, turned = setting.shape.improved(
            expected, pulls.T @ pulls / noise, self.hyperprior.freedom
        )
        return self.hyperprior.setting(setting.vector, base), turned

    def _step(self, trial: Trial) -> tuple[Trial, float]:
        """A Newton step, shortened until the deviance falls, and by how much it fell."""
        hyperprior, (setting, gaussian, noise, _) = self.hyperprior, trial
        is_free = noise != 1 and noise > LEAST_NOISE
        gradient, information = deviance_derivatives(hyperprior, setting, gaussian, noise, is_free)
        of_prior, curvature = hyperprior.derivatives(setting)
        tilt = _tilt(hyperprior, gaussian, information, information + curvature)
        gradient = gradient + of_prior + tilt
        # Far from the optimum the information is no guide, and this keeps the step short.
        damping = np.diag(np.abs(gradient) / LONGEST_STEP)
        step = -np.linalg.solve(information + curvature + damping, gradient)
        slope = gradient @ step
        for length in 0.3 ** np.arange(5 if -slope > SETTLED else 0):
            try:
                found = self.trial(
                    hyperprior.setting(setting.vector + length * step, setting.shape.base)
                )
            except np.linalg.LinAlgError:
                continue
            if (
                gain := trial.deviance - found.deviance - length * tilt @ step
            ) > -0.1 * length * slope:
                return found, gain
        return trial, 0.0


def _determined_entries(shares: Array, freedom: float) -> float:
    """That number when the shape is not in the vector, as if every slope were equally revealed.

    Counting both triangles of the matrix did better on synthetic tasks than counting one.
    """
    typical = np.einsum("kii->ki", shares).mean(axis=1)
    return float(shares[0].size * (typical @ typical) / (typical @ typical + freedom))


def _growth(shares: Array) -> Array:
    """The gradient of log Σₖ tr Rₖ² in each log spread."""
    squares = shares @ shares
    second, third = np.einsum("kii->i", squares), np.einsum("kij,kij->i", squares, shares)
    return 4 * (second - third) / (second.sum() or 1)


def _as_if_own(gaussian: Gaussian, through_omega: Array) -> Array:
    """Each Rₖ of the whole departure. δₖ's alone says nothing of it once δₖ is small."""
    whole = gaussian.prior.own / np.sqrt(1 - through_omega).clip(1e-8)[:, None]
    added = np.sqrt(through_omega)[:, None] * whole
    widened = np.eye(len(whole)) + gaussian.information @ (added @ added.T)
    return whole.T @ np.linalg.solve(widened, gaussian.information) @ whole


def _tilt(hyperprior: Hyperprior, gaussian: Gaussian, information: Array, hessian: Array) -> Array:
    """What integrating out the shape's entries would add to the gradient.

    At their mode they fit some of the noise, which makes the noise seem small and the tasks far
    apart. Laplace's approximation adds log det(Hessian) for that. Its gradient in a log spread is
    about the number of entries that the data determines, times that of log Σₖ tr Rₖ², where
    Rₖ = LᵀZᵀV⁻¹ZL is the share of δₖ's variance that the task's rows reveal. The kernel's rates
    fit noise in the same way, which costs log(1 + related variance / own variance). That is a
    ratio, so that it cannot be escaped by shrinking both.
    """
    tilt, prior, at = np.zeros(len(hessian)), gaussian.prior, hyperprior.shape
    determined = np.linalg.solve(hessian, information[:, at])[at].trace()
    shares = prior.own.T @ gaussian.information @ prior.own
    if not at.size:
        determined = _determined_entries(shares, hyperprior.freedom)
    related = prior.factor.var(axis=0).sum() * np.vecdot(prior.related, prior.related)
    through_omega = related / (related + np.vecdot(prior.own, prior.own)).clip(1e-300)
    # The intercept pays for the rates once, and so do the slopes between them.
    of_rates = KERNEL_COST * through_omega
    of_rates[1:] /= max(len(of_rates) - 1, 1)
    tilt[hyperprior.own] = hyperprior.scales @ (determined * _growth(shares) - of_rates)
    if not len(hyperprior.related):
        return tilt
    tilt[hyperprior.related] = hyperprior.scales[: len(hyperprior.related)] @ (
        determined * _growth(_as_if_own(gaussian, through_omega)) * through_omega + of_rates
    )
    return tilt
