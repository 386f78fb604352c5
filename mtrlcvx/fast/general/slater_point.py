"""Make a point of a program feasible, with the help of a strictly feasible one (a Slater point).

A program's constraints are equations, and convex sets Cᵢ that hold Aᵢx + bᵢ. An iterate x of the
splitting meets the equations but misses the sets slightly, and so could score below the optimum. If
x₀ meets the equations and is strictly inside every set, then by convexity

    x + t(x₀ − x)

is feasible for a *share* t of about x's violation over x₀'s depth. Bisection finds that t.

x₀ is the *anchor*. It is found when first needed, by Douglas–Rachford splitting between the graph
of the affine maps and the sets, which are shrunk by a margin.

References
----------
Renegar (2016), "Efficient" subgradient methods for general convex optimization.
Lions and Mercier (1979), Splitting algorithms for the sum of two nonlinear operators.
"""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...compiler.affine import stacked
from ...compiler.functions import ConvexSet
from ...compiler.program import Program
from ...data import Array
from ...tolerances import MET_IN_SEARCH, ROUNDING
from .. import douglas_rachford as dr
from ..numerics.saddle_point import SaddlePointSystem
from .emptiness import proves_empty
from .graph import Graph, GraphPoint

MARGINS = 0.3 * 0.2 ** np.arange(8)
"""The margins that are tried in turn, in the units of x. A deeper anchor needs a smaller share."""
STEPS, STEPS_TO_BOUNDARY = 10, 500
"""The limits on steps: n times `STEPS` at the n-th margin, and `STEPS_TO_BOUNDARY` at margin 0."""
WEIGHT_GROWTH = 20.0
"""The factor on the linear inequalities' weight, from each margin to the next."""
DOUBT = 10.0
"""Margins up to this many times the estimate of the deepest are still tried."""
BISECTIONS = 7
"""They find the anchor's share to within 30%, and each costs a test of every set."""
REFINEMENTS = 4
"""The solves in a projection onto the equations. Each gains up to seven digits."""


class _Projections(NamedTuple):
    """A step of the search: the change in its state v, its point, and whether that is inside."""

    change: Array
    point: GraphPoint
    is_inside: bool


class Interior:
    """A program's feasible set, and an anchor near `start`. `unit` is the usual size of x.

    Attributes
    ----------
    slack : float
        The violation that is allowed. It is 0 unless the search has found no interior.
    """

    def __init__(self, program: Program, start: Array, unit: float = 1.0) -> None:
        self._program = replace(program, cost=0 * program.cost, blocks=program.domain())
        blocks = self._program.blocks
        self.equations = [block.map for block in blocks if block.function is None]
        functions = (block.function for block in blocks)
        self.regions = [function for function in functions if isinstance(function, ConvexSet)]
        self.slack, self.unit, self._start, self._is_empty = 0.0, unit, start, False
        if maps := [block.map for block in blocks if block.function is not None]:
            ends = np.cumsum([0, *(len(each.constant) for each in maps)]).tolist()
            self.map, self.spans = stacked(maps), [slice(*pair) for pair in pairwise(ends)]

    @cached_property
    def anchor(self) -> Array | None:
        """A point strictly inside or, if none is found, one on the boundary up to rounding."""
        if not self.regions:
            return self._start
        graph = Graph(self._program)  # It is large, and only the search needs all of it.
        self.sizes = self.unit * graph.sizes
        return self._search(graph, self._start)

    @property
    def is_empty(self) -> bool:
        """Whether the search proves that there is no feasible point."""
        return self.anchor is None and self._is_empty

    def contains(self, x: Array) -> bool:
        """Whether a point that meets the equations is feasible."""
        return not self.regions or self._holds(self.map(x), -self.slack)

    def admits(self, x: Array) -> bool:
        """Whether x is feasible, the equations included."""
        return self.meets_equations(x) and self.contains(x)

    def share(self, x: Array) -> float | None:
        """About the least share of the anchor that makes x feasible, or None if there is none."""
        if not self.meets_equations(x):
            return None
        if self.contains(x):
            return 0.0
        if self.anchor is None:
            return None
        if self.slack and self.contains(x):  # The search may only now have allowed that.
            return 0.0
        u, inner = self.map(x), self.map(self.anchor)
        low, high = 1e-14, 1.0
        for _ in range(BISECTIONS):
            middle = np.sqrt(low * high)
            holds = self._holds(u + middle * (inner - u), -self.slack)
            low, high = (low, middle) if holds else (middle, high)
        return float(high)

    def mixed(self, x: Array, share: float) -> Array:
        """x + share · (anchor − x)."""
        return x + share * (self.anchor - x) if share else x

    def onto_equations(self, x: Array, tol: float = MET_IN_SEARCH) -> Array:
        """The nearest point that meets the equations, unless x already does to this tolerance.

        The splitting's own projection meets them only as well as its weights are conditioned.
        """
        if self.meets_equations(x, tol):
            return x
        system, constant = self._projection
        return system.solve(np.concatenate([x, -constant]), REFINEMENTS)[: len(x)]

    @cached_property
    def _projection(self) -> tuple[SaddlePointSystem, Array]:
        """The optimality conditions of that projection, and the equations' constants."""
        matrix, constant, *_ = stacked(self.equations)
        ones = np.ones(matrix.shape[1])
        system = SaddlePointSystem(sparse.eye_array(len(ones), format="csr"), matrix)
        system.factorise(ones, np.zeros(len(constant)), ones)
        return system, constant

    def _holds(self, u: Array, margin: float) -> bool:
        """Whether u = Ax + b is inside every set by this margin, which may be negative."""
        pairs = zip(self.regions, self.spans, strict=True)
        return all(
            region.contains(u[at], margin and margin * self.sizes[at]) for region, at in pairs
        )

    def _search(self, graph: Graph, start: Array) -> Array | None:
        """Look for an anchor at ever smaller margins, and at last on the boundary.

        Long chains of inequalities converge quickly only under large weights, which slow every
        other variable that they touch. So a search with such weights runs beside one without.
        """
        if self.meets_equations(start, ROUNDING) and self._holds(self.map(start), MARGINS[1]):
            return start
        lengths = [span.stop - span.start for span in self.spans]
        linear = np.repeat([region.entrywise for region in self.regions], lengths)
        states = [self.map(start)] * 2
        distances: list[tuple[float, float]] = []
        for level, margin in enumerate([*MARGINS, 0.0]):
            if margin > _deepest(distances):
                continue
            if level > 1 and proves_empty(graph, states[-1], self.unit):
                self._is_empty = True
                return None
            weights = [1.0, WEIGHT_GROWTH ** min(level, 5)] if level and linear.any() else [1.0]
            for at, weight in enumerate(weights):
                graph.factorise(np.where(linear, weight, 1) / self.sizes**2)
                limit = STEPS * (level + 1) if margin else STEPS_TO_BOUNDARY
                change, point, found = self._approach(graph, states[at], margin, limit)
                if found:
                    self.slack = 0.0 if margin else MET_IN_SEARCH
                    anchor = self.onto_equations(point.x, ROUNDING)
                    return next((x for x in (anchor, point.x) if self.admits(x)), None)
                states[at] = point.u
                if not at:
                    distances.append((margin, float(np.linalg.norm(change / self.sizes))))
        return None

    def _approach(self, graph: Graph, v: Array, margin: float, limit: int) -> _Projections:
        """The last of up to `limit` Douglas–Rachford steps from v."""

        def operator(v: Array) -> _Projections:
            point = graph.project(v, refinements=2)
            if self._holds(point.u, margin / 5 or -MET_IN_SEARCH):
                return _Projections(np.zeros_like(v), point, True)
            reflected, pairs = 2 * point.u - v, zip(self.regions, self.spans, strict=True)
            inside = [
                region.project(reflected[at], margin * self.sizes[at]) for region, at in pairs
            ]
            return _Projections(np.concatenate(inside) - point.u, point, False)

        # Shrunk sets may miss the graph, and then there is no fixed point to extrapolate to.
        state = dr.start(v, graph.rho, memory=0 if margin else 10)
        return dr.iterate(operator, state, limit, until=lambda last: last.is_inside).last

    def meets_equations(self, x: Array, tol: float = MET_IN_SEARCH) -> bool:
        """Whether each equation holds to this share of its summands."""
        return all(
            (np.abs(matrix @ x + constant) <= tol * (abs(matrix) @ (np.abs(x) + self.unit))).all()
            for matrix, constant, *_ in self.equations
        )


def _deepest(distances: list[tuple[float, float]]) -> float:
    """A generous limit on the margins that can be met, from those that failed and by how much.

    The distance between the graph and the shrunk sets is convex in the margin, so it reaches 0 no
    sooner than a secant does. Without an interior, the secant's root is 0. A negative root comes
    from an empty set or from steps that have not converged, so only its size is trusted.
    """
    if len(distances) < 2:
        return np.inf
    (wide, far), (narrow, near) = distances[-2:]
    return DOUBT * abs(narrow - near * (wide - narrow) / (far - near)) if far > near else np.inf
