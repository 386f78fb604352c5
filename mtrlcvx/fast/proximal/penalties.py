"""All the terms on one component of W, as one prox and one gradient."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ...data import Array
from ...terms import Penalty, SquaredNorm

MAX_SWEEPS = 20
MAX_PROJECTIONS = 200


class Tangent(NamedTuple):
    """A subgradient of a term at a point."""

    term: Any
    point: Array
    slope: Array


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
        self.entrywise = all(term.entrywise for term in proximal)
        self._slopes: list[Any] = [0.0] * len(proximal)

    def value(self, W: Array) -> float:
        return sum(term.value(W) for term in self.terms)

    def gradient(self, W: Array) -> Array | float:
        """The gradient of the terms that have no prox."""
        return sum(term.gradient(W) for term in self.smooth)

    def prox(self, V: Array, steps: Array) -> Array:
        """The prox, for steps that differ between rows or entries only where the terms allow."""
        step: Any = steps if self.entrywise else steps[:, :1] if self.rowwise else steps.item(0)
        if self.ridge:
            shrink = 1 / (1 + step * self.ridge)
            V, step = V * shrink, step * shrink
        if self.one_sweep:
            points = [V]
            for term in self.proximal:
                points.append(term.prox(points[-1], step))
            self._last = points, step
            return points[-1]
        return self._dykstra(V, step)

    def tangents(self) -> list[Tangent]:
        """A subgradient of every term, at or near the result of the last prox."""
        points, step = self._last
        W = points[-1]
        if self.one_sweep:
            self._slopes = [(points[j] - points[j + 1]) / step for j in range(len(self.proximal))]
        found = list(map(Tangent, self.proximal, points[1:], self._slopes))
        smooth = [*self.smooth, SquaredNorm(self.ridge)] if self.ridge else self.smooth
        return found + [Tangent(term, W, term.gradient(W)) for term in smooth]

    def feasible(self, W: Array, spread: float) -> Array | None:
        """The result of a prox, moved onto all constraints, which Dykstra's method only nears."""
        if self.one_sweep:
            return W
        for _ in range(MAX_PROJECTIONS):
            points = [W]
            for term in self.proximal:
                points.append(W := nearest_allowed(term, W, spread))
            if _spread(points) <= 1e-12 * np.abs(W).max():
                return W
        return None

    def _dykstra(self, V: Array, step: Any) -> Array:
        W = V - step * sum(self._slopes)
        first_spread = None
        for _ in range(MAX_SWEEPS):
            points = []
            for j, term in enumerate(self.proximal):
                shifted = W + step * self._slopes[j]
                W = term.prox(shifted, step)
                self._slopes[j] = (shifted - W) / step
                points.append(W)
            first_spread = first_spread or _spread(points)
            if _spread(points) <= max(1e-3 * first_spread, 1e-13 * np.abs(V).max()):
                break
        self._last = [V, *points], step
        return W


def nearest_allowed(term: Any, W: Array, spread: float) -> Array:
    """Project onto a term's domain, by a prox with a step too short to do anything else."""
    return term.prox(W, 1e-30 * (float(np.sum(W * W)) or 1.0) / spread)


def onto_domains(terms: Iterable[Any], W: Array, spread: float) -> Array:
    """Project onto the domain of each term that has a prox, once and in turn."""
    for term in terms:
        if hasattr(term, "prox"):
            W = nearest_allowed(term, W, spread)
    return W


def _spread(points: list[Array]) -> float:
    return max(float(np.abs(point - points[-1]).max()) for point in points)
