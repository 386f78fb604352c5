"""The hyperparameters that minimise the objective, by Newton's method.

The objective is the deviance: −2 log of the targets' density with all effects integrated out, plus
−2 log of the hyperparameters' prior. Each round renews the Gaussian observations, and takes one
step with the average information.
"""

from typing import NamedTuple

import numpy as np

from ..data import Array
from .derivatives import deviance_derivatives
from .equations import Equations
from .hyperprior import Hyperprior, Setting
from .observations import LEAST_NOISE, Gaussian, Propagated

MAX_ROUNDS = 100
SETTLED = 0.02
"""The gain in deviance at which to stop. A standard error of a hyperparameter is worth 1."""
LONGEST_STEP = 1.5
"""In a logarithm. Far from the optimum, the information is no guide."""


class Trial(NamedTuple):
    """A setting, and the equations that it gives."""

    setting: Setting
    equations: Equations


class Objective:
    """The deviance of one data set under one structure."""

    def __init__(self, observations: Gaussian | Propagated, hyperprior: Hyperprior) -> None:
        self.observations, self.hyperprior = observations, hyperprior

    def trial(self, vector: Array, base: Array) -> Trial:
        setting = self.hyperprior.setting(vector, base, self.observations.task_precisions)
        return Trial(setting, self.observations.equations(setting.prior))

    def value(self, trial: Trial) -> float:
        return self.observations.deviance(trial.equations) + self.hyperprior.deviance(trial.setting)

    def derivatives(self, trial: Trial) -> tuple[Array, Array, Array]:
        """The gradient, the information, and the shape's next base by a fixed-point step."""
        hyperprior, (setting, equations) = self.hyperprior, trial
        noise = self.observations.noise(equations)
        freedom = self.observations.freedom if noise > LEAST_NOISE else np.inf
        found = deviance_derivatives(hyperprior, setting, equations, noise, freedom)
        gradient, curvature = hyperprior.derivatives(setting)
        base = setting.shape.base
        if not hyperprior.shape.size:
            expected = found.in_shape + found.observed
            base = setting.shape.improved(expected, found.observed, hyperprior.freedom)
        return gradient + found.gradient, curvature + found.information, base

    def minimise(self, start: Setting | None = None) -> tuple[Trial, bool]:
        """The last trial, and whether it has converged."""
        observations, hyperprior = self.observations, self.hyperprior
        trial = self.trial(*((start.vector, start.shape.base) if start else hyperprior.start()))
        for _ in range(MAX_ROUNDS):
            vector, base = trial.setting.vector, trial.setting.shape.base
            if unsettled := observations.renew(trial.equations, hyperprior.rho(vector)):
                trial = self.trial(vector, base)
            trial, gain = self._step(trial)
            if max(gain, unsettled) < SETTLED:
                return trial, True
        return trial, False

    def _merit(self, trial: Trial) -> float:
        return self.observations.merit(trial.equations) + self.hyperprior.deviance(trial.setting)

    def _step(self, trial: Trial) -> tuple[Trial, float]:
        """A Newton step, shortened until the deviance falls, and by how much it fell."""
        gradient, information, base = self.derivatives(trial)
        damping = np.diag(np.abs(gradient) / LONGEST_STEP)
        step = -np.linalg.solve(information + damping, gradient)
        vector, shape, before = trial.setting.vector, trial.setting.shape, self._merit(trial)
        if -gradient @ step < SETTLED and base is shape.base:
            return trial, 0.0
        for length in 0.4 ** np.arange(6):
            try:
                found = self.trial(
                    vector + length * step, shape.base + length * (base - shape.base)
                )
            except np.linalg.LinAlgError:
                continue
            if (gain := before - self._merit(found)) > 0:
                return found, gain
        return trial, 0.0
