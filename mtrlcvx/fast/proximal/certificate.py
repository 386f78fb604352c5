"""A lower bound on the optimum of a model with proxes, from one plane below each term.

The planes' slopes sum to 0 at the optimum. Elsewhere they leave a mismatch, and one term of each
component absorbs it: through its conjugate or, if it is a norm, by shrinking all planes until
its slope fits its dual ball. Shrinking is valid because no term is negative.
"""

import numpy as np

from ...data import Array
from ...errors import InputError
from ...models.problem import Problem, Result
from ..loss.profiled import Linearization, ProfiledLoss
from .penalties import PenaltySum, Tangent

REACH = 1e3
"""Where no term can absorb the mismatch, the optimum is taken to lie within this many times the
coefficient with which one feature would span the whole spread of y."""


class Composition:
    """A problem in the form that the proximal engines use: a fit, and each component's prox."""

    def __init__(self, problem: Problem, fit: ProfiledLoss, start: Array) -> None:
        self.problem, self.fit, self.is_feasible = problem, fit, True
        self.penalties = [PenaltySum(terms) for terms in problem.components.values()]
        self.first_cut = fit.linearize(start.sum(axis=0))
        self.first_curvature = fit.curvature(damping=1.0)
        diagonal = self.first_curvature.diagonal()
        typical = diagonal.mean() or 1.0
        self.feature_curvature = usable(diagonal)[:, None]
        self.metric = np.array(
            [
                self.feature_curvature if own.rowwise else np.full((len(diagonal), 1), typical)
                for own in self.penalties
            ]
        )

    def prox(self, V: Array, steps: Array) -> Array:
        """The prox of every component. Both arguments are stacked by component."""
        parts = [
            own.prox(part, step) for own, part, step in zip(self.penalties, V, steps, strict=True)
        ]
        return parts[0][None] if len(parts) == 1 else np.array(parts)

    @property
    def has_smooth_terms(self) -> bool:
        return any(own.smooth for own in self.penalties)

    def smooth_gradient(self, parts: Array) -> Array:
        gradient = np.zeros_like(parts)
        for own, part, total in zip(self.penalties, parts, gradient, strict=True):
            total += own.gradient(part)
        return gradient

    def penalty(self, parts: Array) -> float:
        total = sum(own.value(part) for own, part in zip(self.penalties, parts, strict=True))
        if not total >= 0:
            raise InputError(f"A penalty must not be negative, but the penalties sum to {total}.")
        return total

    def feasible(self, parts: Array) -> Array:
        """The result of a prox, moved onto all constraints. `is_feasible` tells if that worked."""
        spread = self.problem.spread
        moved = [
            own.feasible(part, spread) for own, part in zip(self.penalties, parts, strict=True)
        ]
        self.is_feasible = all(part is not None for part in moved)
        return np.array(moved) if self.is_feasible else parts

    def check(self, parts: Array, near: Array | None = None) -> tuple[Result, float]:
        """Score the result of the last prox, and bound the optimum from the loss's slope `near`."""
        parts = self.feasible(parts)
        other = None if near is None else self.fit.linearize(near)
        cut = self.fit.linearize(parts.sum(axis=0))
        if other is not None:
            cut = cut._replace(offset=other.offset, slope=other.slope)
        return self.score(parts, cut)

    def score(self, parts: Array, cut: Linearization) -> tuple[Result, float]:
        """The same, given the loss at `parts` and any plane below the loss."""
        objective = cut.value + self.penalty(parts) if self.is_feasible else np.inf
        components = dict(zip(self.problem.components, parts.copy(), strict=True))
        return Result(components, cut.intercepts, objective), self._bound(cut, parts)

    def _bound(self, cut: Linearization, parts: Array) -> float:
        shrink, total = 1.0, cut.offset
        for own, part in zip(self.penalties, parts, strict=True):
            tangents = own.tangents()
            mismatch = cut.slope + sum(tangent.slope for tangent in tangents)
            options = [_absorbed_by(tangent, tangents, mismatch) for tangent in tangents]
            if not any(np.isfinite(offset) for _, offset in options):
                offset = sum(map(_offset, tangents)) + float(np.sum(mismatch * part))
                offset -= unabsorbed(mismatch, part, self.feature_curvature, self.problem.spread)
                options = [(1.0, offset)]
            own_shrink, offset = max(options, key=lambda pair: pair[0] * (cut.offset + pair[1]))
            shrink, total = min(shrink, own_shrink), total + offset
        return shrink * total


def usable(diagonal: Array) -> Array:
    """Give a feature without curvature a typical one, since any step suits it."""
    typical = diagonal.mean() or 1.0
    return np.where(diagonal > 1e-24 * typical, diagonal, typical)


def unabsorbed(mismatch: Array, W: Array, curvature: Array, spread: float) -> float:
    """The most that a leftover slope can gain within `REACH` of W."""
    root = np.sqrt(curvature)
    distance = REACH * (np.sqrt(spread) + np.linalg.norm(root * W))
    return float(distance * np.linalg.norm(mismatch / root))


def _absorbed_by(own: Tangent, tangents: list[Tangent], mismatch: Array) -> tuple[float, float]:
    """The shrinkage and the offset that result when this term absorbs the mismatch."""
    term, slope = own.term, own.slope - mismatch
    if not hasattr(term, "dual_norm") and not hasattr(term, "conjugate"):
        return 1.0, -np.inf
    others = sum(_offset(tangent) for tangent in tangents if tangent is not own)
    if hasattr(term, "dual_norm"):
        return 1 / max(term.dual_norm(slope), 1.0), others
    return 1.0, others - term.conjugate(slope)


def _offset(tangent: Tangent) -> float:
    return tangent.term.value(tangent.point) - float(np.sum(tangent.slope * tangent.point))
