"""All the terms on one component of W, as one prox and one gradient.

A ridge (λ/2)‖W‖² folds into any prox: prox_{t(g + ridge)}(V) = prox_{sg}(sV/t) for s = t/(1 + tλ).
The prox of a sum of terms with different `stage`s is the composition of their proxes. That of any
other sum is found by a Dykstra-like iteration, which for each term j in turn sets

    W⁺ = prox_j(W + pⱼ),    pⱼ ← W + pⱼ − W⁺.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.

References
----------
Yu (2013), On decomposing the proximal map.
Bauschke and Combettes (2008), A Dykstra-like algorithm for two monotone operators.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ...data import Array
from ...terms import SquaredNorm
from ...terms.protocols import Norm, PenaltyLike, Proximable, Smooth, Step
from ...tolerances import UNRESOLVED
from ..duality import Minorant, can_absorb

MAX_SWEEPS = 20
"""Dykstra's sweeps start from the last call's result, so a few in each call are enough."""
MAX_PROJECTIONS = 200
"""The most cycles of projections that make a point feasible. Nearly parallel sets need many."""

NumpyPenalty: TypeAlias = Proximable | Smooth
"""What the proximal engines need of a penalty."""


class Prox(NamedTuple):
    """The result W of a prox at V, and each proximal term's own result and move on the way."""

    V: Array
    W: Array
    step: Step
    points: list[Array]
    moves: list[Array] | None = None  # None if the terms were simply applied in turn.

    @property
    def subgradient(self) -> Array:
        return (self.V - self.W) / self.step


class PenaltySum:
    """The sum of a component's terms.

    Attributes
    ----------
    ridge, smooth, proximal
        The ridges' total weight, the terms with only a gradient, and those with a prox.
    one_sweep : bool
        The prox of the sum is the composition of the terms' proxes.
    rowwise, entrywise : bool
        The prox can take a step for each row, or for each entry.
    absorbs : bool
        Some term has a conjugate or a dual norm, and so gives a bound at any gradient.
    """

    def __init__(self, terms: Sequence[NumpyPenalty]) -> None:
        self.terms, self.ridge = terms, ridge_weight(terms)
        others = [term for term in terms if type(term) is not SquaredNorm]
        self.smooth: list[Smooth] = [term for term in others if not isinstance(term, Proximable)]
        proximal = [term for term in others if isinstance(term, Proximable)]
        stages = {term.stage for term in proximal} - {None}
        self.one_sweep = len(proximal) <= 1 or len(stages) == len(proximal)
        self.proximal = sorted(proximal, key=lambda term: -1 if term.stage is None else term.stage)
        self.rowwise = all(term.rowwise or term.row_steps for term in proximal)
        self.entrywise = all(term.entrywise or term.entry_steps for term in proximal)
        self.absorbs = any(map(can_absorb, terms))
        self._warm_start: list[Array] = []  # The subgradients from Dykstra's last sweep.

    def value(self, W: Array) -> float:
        return sum(term.value(W) for term in self.terms)

    def gradient(self, W: Array) -> Array | float:
        """The gradient of the terms that have no prox."""
        return sum(term.gradient(W) for term in self.smooth)

    def prox(self, V: Array, steps: Array) -> Prox:
        """The prox, for steps that differ between rows or entries only where the terms allow."""
        step: Step = steps if self.entrywise else steps[:, :1] if self.rowwise else steps.item(0)
        if self.ridge:
            shrink = 1 / (1 + step * self.ridge)
            V, step = V * shrink, step * shrink
        if not self.one_sweep:
            return self._dykstra(V, step)
        W, points = V, []
        for term in self.proximal:
            points.append(W := term.prox(W, step))
        return Prox(V, W, step, points)

    def minorants(self, prox: Prox) -> list[Minorant]:
        """An affine minorant of every term, which touches it at or near the result of a prox."""
        moves = prox.moves or map(np.subtract, [prox.V, *prox.points], prox.points)
        found = map(Minorant.at, self.proximal, prox.points, (move / prox.step for move in moves))
        smooth: list[Smooth] = (
            [*self.smooth, SquaredNorm(self.ridge)] if self.ridge else self.smooth
        )
        return [*found, *(Minorant.at(term, prox.W, term.gradient(prox.W)) for term in smooth)]

    def least(self, shape: tuple[int, int]) -> float:
        """The sum of the terms' least values, or −inf if one of them is not found."""
        return sum(_least(term, np.zeros(shape)) for term in self.terms)

    def allows(self, W: Array, null_loss: float) -> bool:
        """Whether W meets all constraints."""
        moved = onto_domains(self.proximal, W, null_loss)
        return _diameter([moved, W]) <= UNRESOLVED * np.abs(W).max()

    def feasible(self, W: Array, null_loss: float) -> Array | None:
        """The result of a prox, moved onto all constraints, which Dykstra's method only nears."""
        if self.one_sweep:
            return W
        for _ in range(MAX_PROJECTIONS):
            points = [W]
            for term in self.proximal:
                points.append(W := nearest_allowed(term, W, null_loss))
            if _diameter(points) <= UNRESOLVED * np.abs(W).max():
                return W
        return None

    def _dykstra(self, V: Array, step: Step) -> Prox:
        subgradients = self._warm_start or [np.zeros_like(V)] * len(self.proximal)
        moves, first_diameter = [step * subgradient for subgradient in subgradients], None
        W = V - sum(moves)
        for _ in range(MAX_SWEEPS):
            points = []
            for j, term in enumerate(self.proximal):
                shifted = W + moves[j]
                points.append(W := term.prox(shifted, step))
                moves[j] = shifted - W
            first_diameter = first_diameter or _diameter(points)
            if _diameter(points) <= max(1e-3 * first_diameter, 1e-13 * np.abs(V).max()):
                break
        self._warm_start = [move / step for move in moves]
        return Prox(V, W, step, points, moves)


def with_numpy_forms(terms: Sequence[PenaltyLike]) -> list[NumpyPenalty]:
    """The terms, each of which `dispatch` has found to have a prox or a gradient."""
    found = [term for term in terms if isinstance(term, Proximable | Smooth)]
    assert len(found) == len(terms)
    return found


def ridge_weight(terms: Iterable[PenaltyLike]) -> float:
    """The total weight of the plain ridges. A subclass may be any function, and is not counted."""
    return sum(term.weight for term in terms if type(term) is SquaredNorm)


def nearest_allowed(term: Proximable, W: Array, null_loss: float) -> Array:
    """Project onto a term's domain, by a prox with a step too short to do anything else."""
    return term.prox(W, 1e-30 * (float(np.sum(W * W)) or 1.0) / null_loss)


def onto_domains(terms: Iterable[PenaltyLike], W: Array, null_loss: float) -> Array:
    """Project onto the domain of each term that has a prox, once and in turn."""
    for term in terms:
        if isinstance(term, Proximable):
            W = nearest_allowed(term, W, null_loss)
    return W


def _least(term: NumpyPenalty, zeros: Array) -> float:
    """A term's least value, or −inf if it is not found."""
    if isinstance(term, Norm) or term.degree == 2:
        return 0.0
    if not isinstance(term, Proximable):
        return -np.inf if term.gradient(zeros).any() else term.value(zeros)
    # A point that the prox leaves alone is a minimum, and ever longer steps lead to one.
    point = zeros
    for step in (1.0, 1e4, 1e8, 1e12):
        before, point = point, term.prox(point, step)
        if _diameter([before, point]) <= UNRESOLVED * np.abs(point).max():
            return term.value(point)
    return -np.inf


def _diameter(points: list[Array]) -> float:
    """The largest difference in any entry between the last point and the others."""
    return max(float(np.abs(point - points[-1]).max()) for point in points)
