"""The intercepts b, which are free, held at 0, or drawn together by (γ/2) Σ (bₖ − mean b)².

A feature may have an offset c that dwarfs its variation, as a timestamp has. Free intercepts absorb
it, so it is subtracted from the rows. With γ > 0, the intercepts of the shifted rows are
b′ = b + Wᵀc, and the ridge on b′ − Wᵀc has the curvature γccᵀ in W, up to 1e24 times the loss's.
`AugmentedIntercepts` then handles the ridge by the method of multipliers, with a smaller weight ρ.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ...data import Array, Data
from ...data.offsets import take_offsets
from ...models.problem import Problem, once_per_loss
from .cost_model import prefers_grams

MAX_CURVATURE_RATIO = 1e4
"""The most curvature that ρ may add, over the loss's.

A larger ratio needs fewer updates of the multipliers, and makes each round worse conditioned.
"""


class Shifted(NamedTuple):
    """The data less its large offsets, those of X and of y, and the intercepts that go with it."""

    data: Data
    x: Array
    y: Array
    intercepts: "Intercepts"

    def restored(self, b: Array, W: Array) -> Array:
        """The intercepts for the data as given."""
        return b + self.y - np.vecdot(self.x, W.T)


@once_per_loss
def shift(problem: Problem) -> Shifted:
    """Subtract large offsets from the data where that is possible, and choose the intercepts."""
    data, ridge = problem.data, problem.intercept_ridge
    intercepts = Intercepts(ridge, problem.fit_intercept)
    if problem.fit_intercept and not ridge:
        data, x, y = data.without_offsets(targets=problem.loss.residual)
        return Shifted(data, x, y, intercepts)
    if ridge and data.has_rows and prefers_grams(rows := data.as_rows()):
        X, offsets = take_offsets(rows.X, None)
        if offsets.any():
            variances = (centred := replace(rows, X=X)).feature_moments()[1]
            # A feature with little variance still has the penalty's curvature to overcome.
            typical = np.maximum(variances, min(np.median(variances), 1) or 1.0)
            if (rho := MAX_CURVATURE_RATIO / np.max(offsets**2 / typical)) < ridge:
                intercepts = AugmentedIntercepts(
                    rho, True, ridge, offsets[0], np.zeros(data.n_tasks)
                )
                return Shifted(centred, offsets, np.zeros(1), intercepts)
    return Shifted(data, np.zeros((1, data.n_features)), np.zeros(1), intercepts)


@dataclass(frozen=True)
class Intercepts:
    """The ridge on the intercepts, with the weight γ = `ridge`. Unless `fitted`, b is 0.

    In the methods, `mass` is the loss's second derivative in each task's intercept.
    """

    ridge: float
    fitted: bool

    def value(self, b: Array, W: Array) -> float:
        """The term that the engines minimise, which is nowhere above `true_value`."""
        return self.true_value(b, W)

    def true_value(self, b: Array, W: Array) -> float:
        """(γ/2) Σ (bₖ − mean b)², for the intercepts of the data as given."""
        return self.ridge and self.ridge / 2 * float(np.sum(_centred(b) ** 2))

    def gradient(self, b: Array, W: Array) -> Array:
        """The gradient of `value` in b."""
        return self.ridge * _centred(b) if self.ridge else np.zeros(len(b))

    def with_offsets(self, means: Array) -> Array:
        """The tasks' mean rows, with any offsets that the ridge depends on added back."""
        return means

    def through_offsets(self, gradient: Array, b: Array, W: Array) -> Array:
        """The loss's gradient in W, with that of the ridge added."""
        return gradient

    def updated(self, b: Array, W: Array) -> Self:
        """The term after one update of its multipliers, if it has any."""
        return self

    def primal_point(self, b: Array, W: Array) -> Array:
        """A point near W at which `value` equals `true_value`."""
        return W

    def newton_step(self, gradient: Array, mass: Array) -> Array:
        """Newton's step in b, for the Hessian diag(mass + γ) − (γ/K) 11ᵀ, by Sherman–Morrison."""
        if not self.fitted:
            return np.zeros(len(mass))
        total = mass + self.ridge
        step = -gradient / total
        if self.ridge:
            step += step.sum() / np.sum(mass / total) * self.ridge / total
        return step

    def retained_curvature(self, mass: Array) -> Array:
        """The curvature in each task's mean score that is left once its intercept is eliminated."""
        return mass * self.ridge / (mass + self.ridge) if self.fitted else mass


@dataclass(frozen=True)
class AugmentedIntercepts(Intercepts):
    """The ridge (γ/2)‖u‖² on the deviations u = b − mean b, replaced by a flatter lower bound.

    For the multipliers s and r = u − s/γ, the bound is ⟨s, r⟩ + ‖s‖²/2γ + (ρ/2)‖r‖². It is the
    ridge's affine minorant with the slope s, plus a quadratic with ρ < γ, and is tight at r = 0.
    Here ρ is `ridge` and γ is `true_ridge`. The methods take the intercepts of the shifted rows.
    """

    true_ridge: float
    offsets: Array
    multipliers: Array

    def value(self, b: Array, W: Array) -> float:
        s, residual = self.multipliers, self._residual(b, W)
        return float(
            s @ (residual + s / (2 * self.true_ridge)) + self.ridge / 2 * residual @ residual
        )

    def true_value(self, b: Array, W: Array) -> float:
        return self.true_ridge / 2 * float(np.sum(self._deviations(b, W) ** 2))

    def gradient(self, b: Array, W: Array) -> Array:
        return self.multipliers + self.ridge * self._residual(b, W)

    def with_offsets(self, means: Array) -> Array:
        return means + self.offsets

    def through_offsets(self, gradient: Array, b: Array, W: Array) -> Array:
        return gradient - np.outer(self.offsets, self.gradient(b, W))

    def updated(self, b: Array, W: Array) -> Self:
        return replace(self, multipliers=_centred(self.gradient(b, W)))

    def primal_point(self, b: Array, W: Array) -> Array:
        return W + np.outer(self.offsets / (self.offsets @ self.offsets), self._residual(b, W))

    def _residual(self, b: Array, W: Array) -> Array:
        return self._deviations(b, W) - self.multipliers / self.true_ridge

    def _deviations(self, b: Array, W: Array) -> Array:
        # Subtract the tasks' coefficients before the large offsets multiply their rounding errors.
        return _centred(b - self.offsets @ (W - W[:, :1]))


def _centred(b: Array) -> Array:
    return b - b.mean()
