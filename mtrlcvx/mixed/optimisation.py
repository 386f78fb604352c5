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
from .observations import Gaussian, Propagated

MAX_ROUNDS = 100
SETTLED = 0.02
"""The gain in deviance at which to stop. A standard error of a hyperparameter is worth 1."""
MANY_ROWS, FIXED_POINT_ALLOWANCE = 2000, 25
"""Past these many rows that gain grows in proportion. It is this much larger if the shape takes
fixed-point steps, which go on gaining a little long after the predictions have settled."""
LENGTHS, ROUNDING = (1.0, 0.5, 0.15, 0.03, 0.005), 1e-6
"""The step lengths that are tried in turn, and the rise that counts as none."""
NOT_WORTH_A_STEP = 0.25
"""With many rows, a step is not taken if it promises less than this share of the gain at which to
stop. Taking it would be more exact, and cost one more factorisation."""
LONGEST_STEP = 2.0
"""About the longest step in a log hyperparameter. Far from the optimum, the information is no
guide."""


class Trial(NamedTuple):
    """A setting, and the equations that it gives."""

    setting: Setting
    equations: Equations


class Step(NamedTuple):
    """The changes of the vector and of the shape's base, and the gain that they promise."""

    vector: Array
    base: Array
    gain: float


class Objective:
    """The deviance of one data set under one structure.

    Attributes
    ----------
    fitted_freedom : float
        The degrees of freedom that the effects take, where the last step began. That step is within
        the tolerance, and counting them after it would take one more inverse.
    """

    def __init__(self, observations: Gaussian | Propagated, hyperprior: Hyperprior) -> None:
        self.observations, self.hyperprior = observations, hyperprior
        self.fitted_freedom = 0.0

    def trial(self, vector: Array, base: Array) -> Trial:
        setting = self.hyperprior.setting(vector, base, self.observations.task_precisions)
        return Trial(setting, self.observations.equations(setting.prior))

    def value(self, trial: Trial) -> float:
        return self.observations.deviance(trial.equations) + self.hyperprior.deviance(trial.setting)

    def derivatives(self, trial: Trial) -> tuple[Array, Array, Array]:
        """The first three of `Derivatives`, with the prior's added."""
        hyperprior, (setting, equations) = self.hyperprior, trial
        noise = self.observations.noise(equations)
        freedom = self.observations.freedom if noise > self.observations.least_noise else np.inf
        gradient, information, changes, shape = deviance_derivatives(
            hyperprior, setting, equations, noise, freedom
        )
        size, (slopes, curvature) = len(setting.vector), hyperprior.derivatives(setting)
        gradient[:size] += slopes
        information[:size, :size] += curvature
        if len(changes):
            slopes, curvature = shape.penalty_derivatives()
            gradient[size:] += hyperprior.freedom * slopes
            information[size:, size:] += hyperprior.freedom * curvature
        return gradient, information, changes

    def minimise(self, start: Setting | None = None) -> tuple[Trial, bool]:
        """The last trial, and whether it has converged."""
        observations, hyperprior = self.observations, self.hyperprior
        trial = self.trial(*((start.vector, start.shape.base) if start else hyperprior.start()))
        n_rows = hyperprior.tasks.n_rows * hyperprior.structure.n_tasks
        enough = SETTLED * max(1, n_rows / MANY_ROWS)
        enough *= 1 if hyperprior.shape.size else FIXED_POINT_ALLOWANCE
        # The tasks' noise levels are renewed after the equations, so they always need new ones.
        may_skip = n_rows > MANY_ROWS and observations.task_precisions is None
        merit, least_gain = self._merit(trial), NOT_WORTH_A_STEP * enough
        for _ in range(MAX_ROUNDS):
            vector, base = trial.setting.vector, trial.setting.shape.base
            if isinstance(observations, Propagated):
                # The merit of other sites cannot be compared, so the step starts from the new ones.
                unsettled = observations.renew(trial.equations)
                del trial  # Here and below, one set of equations at a time halves the memory.
                trial = self.trial(vector, base)
                merit, step = self._merit(trial), self._step(trial)
            else:
                step = self._step(trial)
                unsettled = observations.renew(trial.equations, hyperprior.rho(vector))
            if may_skip and max(step.gain, unsettled) < least_gain:
                return trial, True
            del trial
            trial, merit, before = self._searched(vector, base, step, merit, least_gain)
            if max(before - merit, unsettled) < enough:
                return trial, True
        return trial, False

    def _merit(self, trial: Trial) -> float:
        """The objective of the line search: the deviance, at fixed Gaussian observations."""
        return self.observations.merit(trial.equations) + self.hyperprior.deviance(trial.setting)

    def _step(self, trial: Trial) -> Step:
        """Newton's step, with the damping of Levenberg and Marquardt.

        What is damped is each change of the model, so hyperparameters that have the same effect
        share it as their prior prefers. Short steps are then damped less.
        """
        gradient, information, changes = self.derivatives(trial)
        self.fitted_freedom = float(np.sum(1 - trial.equations.variances))
        size, damping = len(trial.setting.vector), np.abs(gradient) / LONGEST_STEP
        damping[size:] *= np.abs(changes).max(initial=0)
        information[size:, size:] += ROUNDING  # A fixed-point step can be 0.
        effects = _effects(self.hyperprior, len(gradient))
        step = -np.linalg.solve(information + effects.T * damping @ effects, gradient)
        damping *= np.minimum(np.abs(effects @ step), 1)
        step = -np.linalg.solve(information + effects.T * damping @ effects, gradient)
        return Step(step[:size], changes.T @ step[size:], -float(gradient @ step) / 2)

    def _searched(
        self, vector: Array, base: Array, step: Step, merit: float, least_gain: float
    ) -> tuple[Trial, float, float]:
        """The first multiple of the step that lowers the merit, its merit, and the merit to beat.

        A step that promises less than `least_gain` is not shortened.
        """
        is_stale, start = self.observations.task_precisions is not None, None
        for length in LENGTHS if step.gain > least_gain else LENGTHS[:1]:
            try:
                found = self.trial(vector + length * step.vector, base + length * step.base)
            except np.linalg.LinAlgError:
                continue
            if not (new := self._merit(found)) < merit + ROUNDING and is_stale and not start:
                # The noise levels were renewed since `merit`, and their limit can cost a little.
                merit = self._merit(start := self.trial(vector, base))
            if new < merit + ROUNDING:
                return found, new, merit
            del found
        start = start or self.trial(vector, base)
        merit = self._merit(start)
        return start, merit, merit


def _effects(hyperprior: Hyperprior, size: int) -> Array:
    """From a step to its changes of the model, to first order. A diagonal entry of the shape has
    no effect of its own: it adds to the log standard deviations of its slope."""
    effects = np.eye(size)
    if hyperprior.shape.size:
        diagonal = hyperprior.shape[np.equal(*hyperprior.pairs)]
        effects[diagonal, diagonal] = 0
        effects[hyperprior.own, diagonal] = 2
        effects[hyperprior.related, diagonal[hyperprior.through_omega]] = 2
    return effects
