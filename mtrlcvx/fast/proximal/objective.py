"""The problem of the proximal engines, and the certificate that they share.

    minimise  loss(Σ parts) + Σ penalties(part)

The result of the penalties' prox is a feasible point, and it comes with a subgradient of each
penalty. These and the loss's gradient define affine minorants of all terms, from which
`fast.duality.dual_bound` gets a lower bound by Fenchel duality.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.
The *parts* are the components whose sum is W.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ...data import Array
from ...models.problem import Problem
from ...models.result import Result
from ...terms.protocols import Norm, Proximable
from ..duality import LowerBound, Minorant, assumed_radius, corrected_minorant, dual_bound
from ..large_units import FeatureScales, inexact_rows
from ..loss import Linearization, ProfiledLoss
from ..loss.cost_model import steps_per_factorisation
from ..loss.curvature import Curvature
from ..monitor import Certificate, Status
from .penalties import PenaltySum, Prox, with_numpy_forms

CORRECTION = 1e-14
"""The share of the loss's curvature that holds a correction back where the loss is flat."""
PATIENCE = 200
"""The iterations after which even a well-scaled problem is certified with care for rounding."""


class CompositeObjective:
    """loss(Σ parts) + Σ penalties(part). Arrays of components are stacked.

    Attributes
    ----------
    scales : FeatureScales
        The loss's curvature in each feature, at the start. The caller may know that `diagonal`.
    metric : array of components × d × 1
        The curvature that the steps follow. It differs between rows only where the terms allow.
    """

    def __init__(
        self, problem: Problem, loss: ProfiledLoss, start: Array, diagonal: Array | None = None
    ) -> None:
        self.problem, self.loss, self._start = problem, loss, start
        self.penalties = [PenaltySum(with_numpy_forms(t)) for t in problem.components.values()]
        diagonal = self.first_curvature.diagonal() if diagonal is None else diagonal
        self.scales = FeatureScales(diagonal)
        by_row, typical = self.scales.curvature, self.scales.typical
        self.metric = np.array(
            [by_row if own.rowwise else np.full_like(by_row, typical) for own in self.penalties]
        )
        # Care for rounding costs time, so it starts only once there is a sign that it is needed.
        self._rounding_matters, self._next_correction = self.scales.is_ill_scaled, 0.0

    @cached_property
    def first_curvature(self) -> Curvature:
        return self.loss.curvature(self._start.sum(axis=0), damping=1.0)

    def prox(self, V: Array, steps: Array) -> tuple[Array, list[Prox]]:
        """The prox of every component, stacked and then with its subgradients."""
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

    def certify(
        self, proxes: list[Prox], status: Status, solved: Array | None = None
    ) -> Certificate:
        """The result of the penalties' prox as a feasible point, with a bound.

        `solved` is a splitting's other copy of W, from the prox of the loss. The loss's gradient
        is more accurate there.
        """
        moved = [
            own.feasible(prox.W, self.problem.null_loss)
            for own, prox in zip(self.penalties, proxes, strict=True)
        ]
        feasible = all(part is not None for part in moved)
        parts = np.array(moved if feasible else [prox.W for prox in proxes])
        W = parts.sum(axis=0)
        minorant = at = self.loss.linearize(W)
        point = self.point(parts, at)
        self._rounding_matters |= status.n_iter > PATIENCE
        if not feasible:
            point.objective = np.inf
        elif (improved := self._improved(parts, solved, proxes)) is not parts:
            other = self.point(improved, self.loss.linearize(improved.sum(axis=0)))
            # Exact zeros and ranks are worth more than a gain that the tolerance does not need.
            if self.problem.gap(point.objective, other.objective) > status.tol / 3:
                point = other
        if solved is not None:
            W, minorant = solved, self.loss.linearize(solved)
        return self.with_bound(point, proxes, W, minorant, status)

    def with_bound(
        self, point: Result, proxes: list[Prox], W: Array, minorant: Linearization, status: Status
    ) -> Certificate:
        """Add the bound from the loss's minorant at W or, now and then, from a corrected one.

        The dual residual is *unabsorbed* if no penalty's conjugate or dual norm can account for it,
        so that the bound is only assumed. A correction (`_corrected`) costs a factorisation. So it
        is tried only for such a residual, for badly scaled features or late in a run, and then at
        geometrically growing intervals.
        """
        minorants = list(map(PenaltySum.minorants, self.penalties, proxes))
        parts = np.array([prox.W for prox in proxes])

        def bound_at(minorant: Linearization, rounding: Array | float) -> LowerBound:
            radius = assumed_radius(W, self.scales.curvature, self.problem.null_loss)
            return dual_bound(
                minorant, minorants, parts, self._floor, radius, rounding, minorant.bulge
            )

        rounding = self.loss.rounding(W) if self._rounding_matters else 0.0
        bound = max(
            bound_at(own, rounding) for own in [minorant, *self._scaled_by_task(W, minorant)]
        )
        self._rounding_matters |= (unabsorbed := bound.assumed > -np.inf)
        wanted = self.scales.is_ill_scaled or unabsorbed or status.n_iter > self._patience
        if unabsorbed and status.n_iter < PATIENCE:
            wanted = self.problem.gap(point.objective, bound.assumed) <= status.tol
        if wanted and status.n_iter >= self._next_correction + self._correction_cost:
            self._next_correction = 1.2 * status.n_iter
            bound = bound.best_with(bound_at(*self._corrected(W, minorants, unabsorbed)))
        # A component without terms can be of any size, so no radius may be assumed for it.
        return Certificate(point, *(bound if all(minorants) else LowerBound(bound.proved)))

    def _scaled_by_task(self, W: Array, minorant: Linearization) -> Iterator[Linearization]:
        """Minorants whose gradient is scaled into the dual norm's ball task by task.

        Under an entrywise norm, a task that lags then does not weaken the others' bounds.
        """
        for norm, *others in filter(None, (own.terms for own in self.penalties)):
            if (
                not others
                and norm.entrywise
                and isinstance(norm, Norm)
                and isinstance(norm, Proximable)
            ):
                outside = norm.prox(G := minorant.gradient, 1.0) / np.where(G == 0, 1, G)
                yield self.loss.scaled_minorant(W, minorant, 1 - outside.max(axis=0))

    def _corrected(
        self, W: Array, minorants: list[list[Minorant]], unabsorbed: bool
    ) -> tuple[Linearization, Array]:
        """A minorant of the loss whose gradient cancels the penalties', and its rounding error.

        It touches the loss at the result of a proximal step from W. If no penalty can absorb the
        dual residual (`unabsorbed`), the step is as long as rounding allows.
        """
        least_able = min(range(len(minorants)), key=lambda at: self.penalties[at].absorbs)
        target = -sum((each.gradient for each in minorants[least_able]), np.zeros_like(W))
        own = 0.0 if unabsorbed else np.linalg.norm(target) / (np.linalg.norm(W) + 1e-150)
        rho = CORRECTION * self.scales.curvature + own
        return corrected_minorant(self.loss, W, target, rho, refine=unabsorbed)

    def with_exact_rows(self, parts: Array, solved: Array, proxes: list[Prox]) -> Array:
        """The parts, with the rows of features in huge units taken from `solved`."""
        if not self._rounding_matters:
            return parts
        error = solved - parts.sum(axis=0)
        slope = max(np.abs(prox.subgradient).max() for prox in proxes)
        return self._plus(parts, error * inexact_rows(self.scales.curvature, error, slope)[:, None])

    def _improved(self, parts: Array, solved: Array | None, proxes: list[Prox]) -> Array:
        """Parts nearby that may have a lower loss, or the same array if there are none."""
        if solved is not None:
            parts = self.with_exact_rows(parts, solved, proxes)
        return self._plus(parts, self.loss.primal_point(W := parts.sum(axis=0)) - W)

    def _plus(self, parts: Array, change: Array) -> Array:
        """Add a change to the first component whose constraints allow it."""
        for at, own in enumerate(self.penalties if change.any() else ()):
            if own.allows(parts[at] + change, self.problem.null_loss):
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
