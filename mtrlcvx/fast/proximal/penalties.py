"""All the terms on one component of W, as one prox and one gradient."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ...data import Array
from ...terms import Penalty, SquaredNorm
from ...tolerances import UNRESOLVED
from .certificate import Tangent, can_absorb

MAX_SWEEPS = 20
MAX_PROJECTIONS = 200


class Prox(NamedTuple):
    """The result W of a prox at V, and each proximal term's own result and move on the way."""

    V: Array
    W: Array
    step: Any
    points: list[Array]
    moves: list[Array] | None = None  # None if the terms were simply applied in turn.

    @property
    def subgradient(self) -> Array:
        return (self.V - self.W) / self.step


class PenaltySum:
    """The sum of a component's terms.

    The ridge folds into any prox. Several proxes are combined by Dykstra's method, whose first
    sweep is already exact when their stages differ.
    """

    def __init__(self, terms: list[Penalty]) -> None:
        self.terms: list[Any] = terms
        self.ridge = sum(term.weight for term in terms if type(term) is SquaredNorm)
        others: list[Any] = [term for term in terms if type(term) is not SquaredNorm]
        self.smooth = [term for term in others if not hasattr(term, "prox")]
        proximal = [term for term in others if hasattr(term, "prox")]
        stages = {term.stage for term in proximal} - {None}
        self.one_sweep = len(proximal) <= 1 or len(stages) == len(proximal)
        self.proximal = sorted(proximal, key=lambda term: -1 if term.stage is None else term.stage)
        self.rowwise = all(term.rowwise for term in proximal)
        self.entrywise = all(term.entrywise or term.entry_steps for term in proximal)
        self.absorbs = any(map(can_absorb, terms))
        self._warm: list[Any] = [0.0] * len(proximal)  # Dykstra's last subgradients.

    def value(self, W: Array) -> float:
        return sum(term.value(W) for term in self.terms)

    def gradient(self, W: Array) -> Array | float:
        """The gradient of the terms that have no prox."""
        return sum(term.gradient(W) for term in self.smooth)

    def prox(self, V: Array, steps: Array) -> Prox:
        """The prox, for steps that differ between rows or entries only where the terms allow."""
        step: Any = steps if self.entrywise else steps[:, :1] if self.rowwise else steps.item(0)
        if self.ridge:
            shrink = 1 / (1 + step * self.ridge)
            V, step = V * shrink, step * shrink
        if not self.one_sweep:
            return self._dykstra(V, step)
        W, points = V, []
        for term in self.proximal:
            points.append(W := term.prox(W, step))
        return Prox(V, W, step, points)

    def tangents(self, prox: Prox) -> list[Tangent]:
        """A tangent of every term, at or near the result of a prox."""
        moves = prox.moves or map(np.subtract, [prox.V, *prox.points], prox.points)
        found = map(Tangent.at, self.proximal, prox.points, (move / prox.step for move in moves))
        smooth = [*self.smooth, SquaredNorm(self.ridge)] if self.ridge else self.smooth
        return [*found, *(Tangent.at(term, prox.W, term.gradient(prox.W)) for term in smooth)]

    def least(self, shape: tuple[int, int]) -> float:
        """The sum of the terms' least values, or −inf if one of them is not found."""
        return sum(_least(term, np.zeros(shape)) for term in self.terms)

    def allows(self, W: Array, spread: float) -> bool:
        """Whether W meets all constraints."""
        moved = onto_domains(self.proximal, W, spread)
        return _spread([moved, W]) <= UNRESOLVED * np.abs(W).max()

    def feasible(self, W: Array, spread: float) -> Array | None:
        """The result of a prox, moved onto all constraints, which Dykstra's method only nears."""
        if self.one_sweep:
            return W
        for _ in range(MAX_PROJECTIONS):
            points = [W]
            for term in self.proximal:
                points.append(W := nearest_allowed(term, W, spread))
            if _spread(points) <= UNRESOLVED * np.abs(W).max():
                return W
        return None

    def _dykstra(self, V: Array, step: Any) -> Prox:
        moves, first_spread = [step * subgradient for subgradient in self._warm], None
        W = V - sum(moves)
        for _ in range(MAX_SWEEPS):
            points = []
            for j, term in enumerate(self.proximal):
                shifted = W + moves[j]
                points.append(W := term.prox(shifted, step))
                moves[j] = shifted - W
            first_spread = first_spread or _spread(points)
            if _spread(points) <= max(1e-3 * first_spread, 1e-13 * np.abs(V).max()):
                break
        self._warm = [move / step for move in moves]
        return Prox(V, W, step, points, moves)


def nearest_allowed(term: Any, W: Array, spread: float) -> Array:
    """Project onto a term's domain, by a prox with a step too short to do anything else."""
    return term.prox(W, 1e-30 * (float(np.sum(W * W)) or 1.0) / spread)


def onto_domains(terms: Iterable[Any], W: Array, spread: float) -> Array:
    """Project onto the domain of each term that has a prox, once and in turn."""
    for term in terms:
        if hasattr(term, "prox"):
            W = nearest_allowed(term, W, spread)
    return W


def _least(term: Any, zeros: Array) -> float:
    if hasattr(term, "dual_norm") or term.degree == 2:
        return 0.0
    if not hasattr(term, "prox"):
        return -np.inf if term.gradient(zeros).any() else term.value(zeros)
    # A point that the prox leaves alone is a minimum, and ever longer steps lead to one.
    point = zeros
    for step in (1.0, 1e4, 1e8, 1e12):
        before, point = point, term.prox(point, step)
        if _spread([before, point]) <= UNRESOLVED * np.abs(point).max():
            return term.value(point)
    return -np.inf


def _spread(points: list[Array]) -> float:
    return max(float(np.abs(point - points[-1]).max()) for point in points)
