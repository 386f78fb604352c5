"""The terms as nodes of the splitting. Each owns a span of the state, and a step for each entry."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...compiler.functions import Function, Zero
from ...compiler.program import Program
from ...data import Array
from .graph import Graph, GraphPoint
from .interior import Interior
from .minorants import Plane, Planes

MAX_CHANGE, MAX_RANGE, CONTRAST = 5.0, 1e5, 5.0
"""The factors by which ρ may change at once, differ from its neighbour's, and vary by entry."""


class Movement(NamedTuple):
    """The squared change in each entry and in its multiplier, both in the metric of ρ."""

    primal: Array
    dual: Array

    @classmethod
    def between(
        cls, past: tuple[Array, Array] | None, now: tuple[Array, Array], rho: Array
    ) -> "Movement":
        """From pairs of entries and multipliers. Without a past one, their sizes stand in."""
        moved, turned = now if past is None else np.subtract(now, past)
        return cls(rho * moved**2, turned**2 / rho)

    def at(self, span: slice) -> "Movement":
        return Movement(self.primal[span], self.dual[span])

    def ratio(self) -> float:
        """Half way, on a logarithmic scale, to the factor on ρ that would make the two equal."""
        ratio = ((self.dual.sum() + 1e-200) / (self.primal.sum() + 1e-200)) ** 0.25
        return float(np.clip(ratio, 1 / MAX_CHANGE, MAX_CHANGE))

    def contrasts(self, power: float, limit: float) -> Array:
        """Factors around 1, which are large where the multiplier moved and the entry did not."""
        tiny = 1e-6 * (self.primal + self.dual).mean() + 1e-300
        logarithms = (power * np.log((self.dual + tiny) / (self.primal + tiny))).clip(
            -np.log(limit), np.log(limit)
        )
        return np.exp(logarithms - logarithms.mean())


def adapted(function: Function, rho: Array, base: Array, movement: Movement) -> Array:
    """New ρ for a function, near `base`. An entry that is held gets more, and a free one less."""
    level = np.exp(np.mean(np.log(rho / base))) * movement.ratio()
    level = float(np.clip(level, 1 / MAX_RANGE, MAX_RANGE))
    if isinstance(function, Zero):
        return level * base
    return level * base * Movement(*map(function.pooled, movement)).contrasts(0.5, CONTRAST)


class CompiledNode:
    """A program, as two nodes: the projection onto its graph, and the proxes of its functions.

    Its first block is the link to Ω or to W. With `linked`, another node takes that block's prox.
    """

    def __init__(self, program: Program, start: Array, linked: bool = True) -> None:
        self.program, self.graph = program, Graph(program)
        self.start = np.concatenate([start, np.zeros(program.width - len(start))])
        self.first = self.graph.map(self.start)
        self.planes = Planes(self.graph)
        self.pieces = list(zip(self.graph.functions, self.graph.spans, strict=True))
        self.linked = linked
        self._point: GraphPoint | None = None

    @cached_property
    def interior(self) -> Interior:
        return Interior(self.program, self.start)

    def factorise(self, rho: Array) -> None:
        self.step = 1 / rho
        self.graph.factorise(rho.copy())

    def project(self, v: Array) -> Array:
        self._target, self._point = v, None
        return self.graph.project(v).u

    @property
    def point(self) -> GraphPoint:
        """The last projection, solved to full accuracy."""
        if self._point is None:
            self._point = self.graph.project(self._target, refinements=2)
        return self._point

    def prox(self, v: Array, out: Array) -> None:
        self._proxed = v, out
        for function, span in self.pieces[self.linked :]:
            out[span] = function.prox(v[span], self.step[span])

    def base(self, given: Array | float) -> Array:
        """The ρ that suits each row, if the given entries of x have these in the next node."""
        graph = self.graph
        variances = graph.columns**2 / np.exp(np.mean(np.log(given)))
        variances[: self.program.n_given] = 1 / given
        sizes = graph.pooled(graph.map.matrix.power(2) @ variances)
        return 1 / np.where(sizes > 0, sizes, variances.mean())

    def adapted(self, rho: Array, given: Array | float, movement: Movement) -> Array:
        base = self.base(given)
        parts = [adapted(f, rho[at], base[at], movement.at(at)) for f, at in self.pieces]
        return np.concatenate(parts)

    def plane(self, given_radius: float | None = None) -> Plane | None:
        """A plane below the program, from the last steps."""
        v, out = self._proxed
        return self.planes.below(self.point, out, (v - out) / self.step, given_radius)

    def zeros(self) -> Array:
        """The entries of x that the last proxes set to exactly 0."""
        matrix, constant, *_ = self.graph.map
        single = (np.diff(matrix.indptr) == 1) & (constant == 0) & (self._proxed[1] == 0)
        single[self.graph.spans[0]] = False
        return matrix.indices[matrix.indptr[:-1][single]]
