"""A problem as the proximal engines see it: a smooth loss, and a prox for each component."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ...data import Array
from ...models.problem import Problem
from ...models.result import Result
from ..loss import Linearization, ProfiledLoss
from ..loss.cost_model import steps_per_factorisation
from ..loss.curvature import usable
from ..monitor import Monitor
from .certificate import LowerBound, Tangent, assumed_reach, dual_bound
from .penalties import PenaltySum, Prox

OUTLYING = 1e3
"""A feature whose curvature is this many times the median sets no other feature's step."""
CORRECTION = 1e-14
"""The share of the loss's curvature that holds a correction back where the loss is flat."""
PATIENCE = 200
"""The iterations after which even a well-scaled problem is checked as a delicate one."""


class CompositeObjective:
    """loss(Σ parts) + Σ penalties(part). Arrays of components are stacked.

    Attributes
    ----------
    h : array of d × 1
        The loss's curvature in each feature, at the start.
    metric : array of components × d × 1
        The curvature that the steps follow. It differs between rows only where the terms allow.
    delicate : bool
        Rounding may matter, so that the checks allow for it and mend the steep rows.
    ill_scaled : bool
        The features' sizes differ so much that the planes are corrected from the start.
    """

    def __init__(self, problem: Problem, loss: ProfiledLoss, start: Array) -> None:
        self.problem, self.loss = problem, loss
        self.penalties = [PenaltySum(terms) for terms in problem.components.values()]
        self.first_curvature = loss.curvature(start.sum(axis=0), damping=1.0)
        h = self.first_curvature.diagonal()[:, None]
        self.h = usable(h)
        self.cap = OUTLYING * np.median(self.h)
        typical = np.mean(h[h <= self.cap]) or 1.0
        self.metric = np.array(
            [self.h if own.rowwise else np.full_like(h, typical) for own in self.penalties]
        )
        self.ill_scaled = self.delicate = h.max() > OUTLYING**2 * self.h.min()
        self.next_correction = 0.0

    def prox(self, V: Array, steps: Array) -> tuple[Array, list[Prox]]:
        """The prox of every component, and what it takes to find the terms' tangents there."""
        found = list(map(PenaltySum.prox, self.penalties, V, steps))
        return (found[0].W[None] if len(V) == 1 else np.array([own.W for own in found])), found

    @cached_property
    def has_smooth_terms(self) -> bool:
        return any(own.smooth for own in self.penalties)

    def smooth_gradient(self, parts: Array) -> Array:
        gradient = np.zeros_like(parts)
        for own, part, total in zip(self.penalties, parts, gradient, strict=True):
            total += own.gradient(part)
        return gradient

    def penalty(self, parts: Array) -> float:
        return sum(map(PenaltySum.value, self.penalties, parts))

    def point(self, parts: Array, at: Linearization) -> Result:
        """Feasible components as a result, given the loss there."""
        components = dict(zip(self.problem.components, parts.copy(), strict=True))
        return Result(components, at.intercepts, at.value + self.penalty(parts))

    def check(self, monitor: Monitor, proxes: list[Prox], solved: Array | None = None) -> None:
        """Record the result of a prox, and a bound. `solved` is a W that suits the loss better."""
        moved = [
            own.feasible(prox.W, self.problem.spread)
            for own, prox in zip(self.penalties, proxes, strict=True)
        ]
        feasible = all(part is not None for part in moved)
        parts = np.array(moved if feasible else [prox.W for prox in proxes])
        W = parts.sum(axis=0)
        plane = at = self.loss.linearize(W)
        point = self.point(parts, at)
        self.delicate |= monitor.n_iter > PATIENCE
        if not feasible:
            point.objective = np.inf
        elif (mended := self._mended(parts, solved, proxes)) is not parts:
            other = self.point(mended, self.loss.linearize(mended.sum(axis=0)))
            # Exact zeros and ranks are worth more than a gain that the tolerance does not need.
            if self.problem.gap(point.objective, other.objective) > monitor.tol / 3:
                point = other
        if solved is not None:
            W, plane = solved, self.loss.linearize(solved)
        self.record(monitor, point, proxes, W, plane)

    def record(
        self, monitor: Monitor, point: Result, proxes: list[Prox], W: Array, plane: Linearization
    ) -> None:
        """With the bound from the loss's plane at W and, now and then, from a corrected one."""
        tangents = list(map(PenaltySum.tangents, self.penalties, proxes))
        parts = np.array([prox.W for prox in proxes])

        def bound_at(plane: Linearization, rounding: Array | float) -> LowerBound:
            reach = assumed_reach(W, self.h, self.problem.spread)
            return dual_bound(plane, tangents, parts, self._floor, reach, rounding)

        rounding = self.loss.rounding(W) if self.delicate else 0.0
        bound = max(bound_at(own, rounding) for own in [plane, *self._flattened(W, plane)])
        self.delicate |= (unabsorbed := bound.assumed > -np.inf)
        wanted = self.ill_scaled or unabsorbed or monitor.n_iter > self._patience
        if unabsorbed and monitor.n_iter < PATIENCE:
            wanted = self.problem.gap(point.objective, bound.assumed) <= monitor.tol
        if wanted and monitor.n_iter >= self.next_correction + self._correction_cost:
            self.next_correction = 1.2 * monitor.n_iter
            bound = LowerBound(
                *map(max, bound, bound_at(*self._corrected(W, tangents, unabsorbed)))
            )
        # Nothing at all holds the coefficients of a component without terms within any reach.
        monitor.record(point, *(bound if all(tangents) else LowerBound(bound.proved)))

    def _flattened(self, W: Array, plane: Linearization) -> Iterator[Linearization]:
        """Under a norm on single entries, a task that lags need not shrink the others' planes."""
        for norm, *others in filter(None, (own.terms for own in self.penalties)):
            if not others and norm.entrywise and hasattr(norm, "dual_norm"):
                outside = norm.prox(G := plane.gradient, 1.0) / np.where(G == 0, 1, G)
                yield self.loss.flattened(W, plane, 1 - outside.max(axis=0))

    def _corrected(
        self, W: Array, tangents: list[list[Tangent]], unabsorbed: bool
    ) -> tuple[Linearization, Array]:
        """The plane, with its rounding, at which the loss absorbs its share of the mismatch."""
        neediest = min(range(len(tangents)), key=lambda at: self.penalties[at].absorbs)
        target = -sum((tangent.gradient for tangent in tangents[neediest]), np.zeros_like(W))
        own = 0.0 if unabsorbed else np.linalg.norm(target) / (np.linalg.norm(W) + 1e-150)
        local, change, origin = self.loss, W, np.zeros_like(W)
        for _ in range(1 + unabsorbed):  # The second corrects the rounding of the first.
            local, origin = local.around(change), origin + change
            change = local.prox(np.zeros_like(W), target, CORRECTION * self.h + own)
        plane = local.linearize(change)
        offset = plane.offset - float(np.sum(plane.gradient * origin))
        return plane._replace(offset=offset), local.rounding(change)

    def with_rows_of(self, parts: Array, solved: Array, proxes: list[Prox]) -> Array:
        """Take from `solved` the rows in which an error costs the loss more than the penalty.

        A feature in huge units has coefficients that no prox resolves beside the others.
        """
        error = solved - parts.sum(axis=0)
        price = max(np.abs(prox.subgradient).max() for prox in proxes)
        error *= self.h * np.abs(error).max(axis=1, keepdims=True) > price
        return self._plus(parts, error)

    def _mended(self, parts: Array, solved: Array | None, proxes: list[Prox]) -> Array:
        if solved is not None and self.delicate:
            parts = self.with_rows_of(parts, solved, proxes)
        return self._plus(parts, self.loss.mended(W := parts.sum(axis=0)) - W)

    def _plus(self, parts: Array, change: Array) -> Array:
        """Add a change to the first component whose constraints allow it."""
        for at, own in enumerate(self.penalties if change.any() else ()):
            if own.allows(parts[at] + change, self.problem.spread):
                return np.array([*parts[:at], parts[at] + change, *parts[at + 1 :]])
        return parts

    @property
    def _patience(self) -> int:
        """A correction is one linear system for the squared loss, and many for any other."""
        return PATIENCE if self.loss.is_quadratic else 10 * PATIENCE

    @cached_property
    def _floor(self) -> float:
        return self.loss.floor + sum(own.least(self.problem.shape) for own in self.penalties)

    @cached_property
    def _correction_cost(self) -> float:
        return 3 * steps_per_factorisation(self.problem.data, self.loss.is_quadratic)
