"""The intercepts: free, drawn together by (ridge/2) Σ (bₖ − mean b)², or held at 0.

Free intercepts take up any offset c of the features, which is therefore taken out. Under the ridge
they do not. With the centred rows' intercepts b + Wᵀc as the variables, the ridge then ties the
tasks' cᵀwₖ together with a curvature that can be 1e24 times the loss's. So it is eased to one that
the engines can take, and the method of multipliers makes up the difference.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ...data import Array, Data
from ...data.offsets import take_offsets
from ...models import Problem
from .cost_model import prefers_grams

STEEPEST = 1e4
"""The eased ridge's curvature over the loss's. More saves updates, and makes the steps harder."""


class Shifted(NamedTuple):
    """The data less its large offsets, those of X and of y, and the intercepts that go with it."""

    data: Data
    x: Array
    y: Array
    intercepts: "Intercepts"

    def restored(self, b: Array, W: Array) -> Array:
        """The intercepts for the data as given."""
        return b + self.y - np.vecdot(self.x, W.T)


def shift(problem: Problem) -> Shifted:
    data, ridge = problem.data, problem.intercept_ridge
    intercepts = Intercepts(ridge, problem.fit_intercept)
    if problem.fit_intercept and not ridge:
        data, x, y = data.without_offsets(targets=problem.loss.residual)
        return Shifted(data, x, y, intercepts)
    if ridge and data.has_rows and prefers_grams(rows := data.as_rows()):
        X, offsets = take_offsets(rows.X, None)
        if offsets.any():
            variances = (centred := replace(rows, X=X)).feature_moments()[1]
            # A feature with little spread still has the penalty's curvature to overcome.
            usual = np.maximum(variances, min(np.median(variances), 1) or 1.0)
            if (eased := STEEPEST / np.max(offsets**2 / usual)) < ridge:
                intercepts = EasedIntercepts(eased, True, ridge, offsets[0], np.zeros(data.n_tasks))
                return Shifted(centred, offsets, np.zeros(1), intercepts)
    return Shifted(data, np.zeros((1, data.n_features)), np.zeros(1), intercepts)


@dataclass(frozen=True)
class Intercepts:
    """What it takes to minimise over them. `mass` is the loss's curvature in each."""

    ridge: float
    fitted: bool

    def value(self, b: Array, W: Array) -> float:
        """The ridge that the engines work on, which is nowhere above the true one."""
        return self.true_value(b, W)

    def true_value(self, b: Array, W: Array) -> float:
        return self.ridge / 2 * float(np.sum(_centred(b) ** 2))

    def gradient(self, b: Array, W: Array) -> Array:
        return self.ridge * _centred(b)

    def with_offsets(self, means: Array) -> Array:
        """The tasks' mean rows as the ridge sees them."""
        return means

    def through_offsets(self, gradient: Array, b: Array, W: Array) -> Array:
        """The loss's gradient in W, with that of the ridge added."""
        return gradient

    def updated(self, b: Array, W: Array) -> Self:
        return self

    def mended(self, b: Array, W: Array) -> Array:
        """A W nearby at which `value` is the true one."""
        return W

    def newton_step(self, gradient: Array, mass: Array) -> Array:
        """Solve with the Hessian diag(mass + ridge) − (ridge/K) 11ᵀ."""
        if not self.fitted:
            return np.zeros(len(mass))
        total = mass + self.ridge
        step = -gradient / total
        if self.ridge:
            step += step.sum() / np.sum(mass / total) * self.ridge / total
        return step

    def unexplained(self, mass: Array) -> Array:
        """The curvature in each task's mean score that its own intercept does not remove."""
        return mass * self.ridge / (mass + self.ridge) if self.fitted else mass


@dataclass(frozen=True)
class EasedIntercepts(Intercepts):
    """The true ridge's tangent whose gradient is `multipliers`, bent up by the eased `ridge`."""

    true_ridge: float
    offsets: Array
    multipliers: Array

    def value(self, b: Array, W: Array) -> float:
        s, apart = self.multipliers, self._apart(b, W)
        return float(s @ (apart + s / (2 * self.true_ridge)) + self.ridge / 2 * apart @ apart)

    def true_value(self, b: Array, W: Array) -> float:
        return self.true_ridge / 2 * float(np.sum(self._deviations(b, W) ** 2))

    def gradient(self, b: Array, W: Array) -> Array:
        return self.multipliers + self.ridge * self._apart(b, W)

    def with_offsets(self, means: Array) -> Array:
        return means + self.offsets

    def through_offsets(self, gradient: Array, b: Array, W: Array) -> Array:
        return gradient - np.outer(self.offsets, self.gradient(b, W))

    def updated(self, b: Array, W: Array) -> Self:
        return replace(self, multipliers=_centred(self.gradient(b, W)))

    def mended(self, b: Array, W: Array) -> Array:
        return W + np.outer(self.offsets / (self.offsets @ self.offsets), self._apart(b, W))

    def _apart(self, b: Array, W: Array) -> Array:
        return self._deviations(b, W) - self.multipliers / self.true_ridge

    def _deviations(self, b: Array, W: Array) -> Array:
        # The tasks' differences come first, while they are still exact.
        return _centred(b - self.offsets @ (W - W[:, :1]))


def _centred(b: Array) -> Array:
    return b - b.mean()
