"""The hyperparameters that minimise the objective, by Newton's method.

The objective is the deviance: −2 log of the targets' density with all effects integrated out, plus
−2 log of the hyperparameters' prior. Each round renews the Gaussian observations, and takes one
step with the average information.
"""

from collections.abc import Sequence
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
MANY_ROWS, FIXED_POINT_ALLOWANCE = 2000, 25
"""Past these many rows that gain grows in proportion. It is this much larger if the shape takes
fixed-point steps, which go on gaining a little long after the predictions have settled."""
SHORTER, ROUNDING = (0.5, 0.15, 0.03, 0.005), 1e-6
"""The step lengths that are tried after a full step fails, and the rise that counts as none."""
LONGEST_STEP = 1.5
"""About the longest step in a log hyperparameter. Far from the optimum, the information is no
guide."""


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
        n_rows = hyperprior.tasks.n_rows * hyperprior.structure.n_tasks
        enough = SETTLED * max(1, n_rows / MANY_ROWS)
        enough *= 1 if hyperprior.shape.size else FIXED_POINT_ALLOWANCE
        for _ in range(MAX_ROUNDS):
            vector, base = trial.setting.vector, trial.setting.shape.base
            if isinstance(observations, Propagated):
                # The merit of other sites cannot be compared, so the step starts from the new ones.
                unsettled = observations.renew(trial.equations)
                trial = self.trial(vector, base)
                before, step = self._merit(trial), self._step(trial)
            else:
                before, step = self._merit(trial), self._step(trial)
                unsettled = observations.renew(trial.equations, hyperprior.rho(vector))
            found = self._along(trial, step, before, [1.0])
            if found is None and observations.task_precisions is not None:
                trial = self.trial(vector, base)  # The limit on the precisions can cost a little.
                before = self._merit(trial)
            trial = found or self._along(trial, step, before, SHORTER) or trial
            if max(before - self._merit(trial), unsettled) < enough:
                return trial, True
        return trial, False

    def _merit(self, trial: Trial) -> float:
        """The objective of the line search: the deviance, at fixed Gaussian observations."""
        return self.observations.merit(trial.equations) + self.hyperprior.deviance(trial.setting)

    def _step(self, trial: Trial) -> tuple[Array, Array]:
        """Newton's step in the vector, and the fixed-point step in the shape's base."""
        gradient, information, base = self.derivatives(trial)
        damping = np.diag(np.abs(gradient) / LONGEST_STEP)
        return -np.linalg.solve(information + damping, gradient), base - trial.setting.shape.base

    def _along(
        self, trial: Trial, step: tuple[Array, Array], merit: float, lengths: Sequence[float]
    ) -> Trial | None:
        """The first trial below this merit, among these multiples of the step."""
        vector, shape, _ = trial.setting
        for length in lengths:
            try:
                found = self.trial(vector + length * step[0], shape.base + length * step[1])
            except np.linalg.LinAlgError:
                continue
            if self._merit(found) < merit + ROUNDING:
                return found
        return None
