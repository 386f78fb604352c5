"""Douglas–Rachford splitting: per-task linear systems, then the penalties' prox.

It is indifferent to how the features are correlated. A loss that is not quadratic is replaced by
its second-order model, round by round, which makes this a proximal Newton method. Terms with only
a gradient enter as in Davis and Yin's three-operator splitting.
"""

import numpy as np

from ..data import Array
from .anderson import Anderson
from .certificate import Composition
from .curvature import Curvature
from .monitor import Monitor

ROUND = 30


def run_splitting(composition: Composition, parts: Array, monitor: Monitor) -> None:
    fit = composition.fit
    splitting = Splitting(composition, parts)
    fresh = True
    while not monitor.done:
        value, gradient = fit.evaluate(parts.sum(axis=0))
        if fresh or not fit.is_quadratic:
            curvature = composition.first_curvature if fresh else fit.curvature()
            splitting.set_model(curvature, parts.sum(axis=0), gradient, fresh)
        else:
            splitting.centre, splitting.gradient = parts.sum(axis=0), gradient
        # The gap falls with the residual, so aim just past the point where it should close.
        fall = np.clip(0.5 * monitor.tol / max(monitor.gap, 1e-300), 1e-3, 0.5)
        fall = fall if fit.is_quadratic else max(fall, 0.03)
        monitor.n_iter += splitting.iterate(fall, min(ROUND, monitor.remaining))
        answer, bound = composition.check(splitting.parts, splitting.solved.sum(axis=0))
        monitor.record(answer, bound)
        if monitor.done:
            break
        if fit.is_quadratic or fresh:
            parts = splitting.parts if fit.is_quadratic else _damped(composition, parts, splitting)
        elif fit.tighten(answer.objective - bound):
            parts = splitting.parts
        else:
            parts = _damped(composition, parts, splitting, value)
        splitting.adapt(refactorise=fit.is_quadratic)
        fresh = False


class Splitting:
    """The iteration for one quadratic model of the loss. Arrays are stacked by component."""

    def __init__(self, composition: Composition, parts: Array) -> None:
        self.composition, self.parts = composition, parts
        self.anderson = Anderson(parts.size)
        self.floor = _smoothness(composition, parts)
        self.rho = np.maximum(0.1 * composition.metric, self.floor)
        self.slopes = np.zeros_like(parts)
        self.past: tuple[Array, Array] | None = None

    def set_model(self, curvature: Curvature, centre: Array, gradient: Array, fresh: bool) -> None:
        self.curvature, self.centre, self.gradient = curvature, centre, gradient
        if fresh and self.parts.any():
            self.slopes = -gradient - self.composition.smooth_gradient(self.parts)
        self._factorise()

    def _factorise(self) -> None:
        self.steps = 1 / self.rho
        self.joint = 1 / self.steps.sum(axis=0)
        self.solve = self.curvature.solver(self.joint.ravel())
        self.state = self.parts + self.steps * self.slopes
        self.anderson.reset()

    def iterate(self, fall: float, limit: int) -> int:
        """Iterate until the residual has fallen by a factor. Return the number of iterations."""
        composition, weights = self.composition, np.sqrt(self.rho)
        shares, smooth = self.steps * self.joint, composition.has_smooth_terms
        target, count = -1.0, 0
        while count < max(limit, 1):
            count += 1
            state = self.state
            parts = composition.prox(state, self.steps)
            solved = 2 * parts - state
            if smooth:
                solved -= self.steps * composition.smooth_gradient(parts)
            offset = solved.sum(axis=0) - self.centre
            solved += shares * (self.solve(self.joint * offset - self.gradient) - offset)
            change = solved - parts
            residual = (weights * change).ravel()
            self.state = self.anderson.step((state + change).ravel(), residual).reshape(state.shape)
            size = residual @ residual
            if size <= target:
                break
            if count == 1:
                target = size * fall**2
        self.parts, self.solved, self.slopes = parts, solved, self.rho * (state - parts)
        return count

    def adapt(self, refactorise: bool) -> None:
        """Set each component's ρ to the ratio at which its slope and its value are changing."""
        past, self.past = self.past, (self.parts, self.slopes)
        moved, turned = (self.parts, self.slopes) if past is None else np.subtract(self.past, past)
        primal = np.sqrt(np.sum(self.rho * moved**2, axis=(1, 2), keepdims=True))
        dual = np.sqrt(np.sum(self.steps * turned**2, axis=(1, 2), keepdims=True))
        ratio = np.clip((dual + 1e-150) / (primal + 1e-150), 1e-2, 1e2)
        ratio = ratio if past is None else np.sqrt(ratio)
        metric = self.composition.metric
        rho = np.clip(
            self.rho * ratio, np.maximum(1e-9 * metric, self.floor), 1e6 * metric + self.floor
        )
        if not refactorise:
            self.rho = rho
        elif np.abs(np.log(rho / self.rho)).max() > np.log(2):
            self.rho = rho
            self._factorise()


def _smoothness(composition: Composition, parts: Array) -> Array:
    """Each component's curvature in its gradient-only terms, below which ρ must not go."""
    sizes = np.zeros((len(parts), 1, 1))
    if composition.has_smooth_terms:
        base = composition.smooth_gradient(parts)
        length = 1e-3 * np.sqrt(composition.problem.spread / composition.metric.mean())
        probe = np.random.default_rng(0).normal(size=parts.shape)
        for _ in range(20):
            probe /= np.linalg.norm(probe, axis=(1, 2), keepdims=True) + 1e-150
            probe = (composition.smooth_gradient(parts + length * probe) - base) / length
        sizes = np.linalg.norm(probe, axis=(1, 2), keepdims=True)
    return 0.7 * sizes


def _damped(
    composition: Composition, parts: Array, splitting: Splitting, value: float | None = None
) -> Array:
    """Backtrack from the model's minimiser until the true objective falls."""
    if value is None:
        value = composition.fit.evaluate(parts.sum(axis=0))[0]
    before = value + composition.penalty(parts)
    for halvings in range(12):
        trial = parts + (splitting.parts - parts) / 2**halvings
        after = composition.fit.evaluate(trial.sum(axis=0))[0] + composition.penalty(trial)
        if after <= before * (1 + 1e-9):
            return trial
    return parts
