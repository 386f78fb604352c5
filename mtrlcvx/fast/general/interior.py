"""Feasible points of a program, from one that lies strictly inside (a Slater point).

An iterate meets the equations, but misses the cones slightly, and so could score below the optimum.
Moving it a little towards an interior point makes it feasible.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ...compiler.program import Program
from ...data import Array
from ...tolerances import MET_IN_SEARCH, ROUNDING
from ..numerics.anderson import Anderson
from .graph import Graph, GraphPoint

MARGINS = 0.3 * 0.2 ** np.arange(8)
"""The depths that are tried in turn, in the units of x."""
STEPS, STEPS_TO_BOUNDARY = 10, 500
"""A depth is soon given up for the next. The boundary is the last hope, and gets more steps."""
STIFFENING = 20.0
"""The factor on the linear inequalities' weight, from each depth to the next."""
BISECTIONS = 6
"""They find the anchor's share to within 30%, and each costs a test of every cone."""


class Interior:
    """The domain of a program, with a point in it.

    Attributes
    ----------
    slack : float
        The violation that is allowed, which is 0 if the domain has an interior.
    anchor : array or None
        A point strictly inside or, if none was found, one on the boundary up to rounding.
    """

    def __init__(self, program: Program, start: Array, unit: float = 1.0) -> None:
        program = replace(program, cost=0 * program.cost, blocks=program.domain())
        blocks = program.blocks
        self.equations = [block.map for block in blocks if block.function is None]
        self.regions: list[Any] = [block.function for block in blocks if block.function is not None]
        self.slack, self.unit = 0.0, unit
        self.anchor: Array | None = start
        if self.regions:
            graph = Graph(program)  # It is large, and only the search needs all of it.
            self.map, self.spans, self.sizes = graph.map, graph.spans, unit * graph.sizes
            self.anchor = self._search(graph, start)

    def contains(self, x: Array) -> bool:
        """Whether a point that meets the equations is feasible."""
        return not self.regions or self._holds(self.map(x), -self.slack)

    def admits(self, x: Array) -> bool:
        """Whether any point is feasible."""
        return self.meets_equations(x) and self.contains(x)

    def share(self, x: Array) -> float | None:
        """About the least share of the anchor that makes x feasible, or None if there is none."""
        if not self.meets_equations(x):
            return None
        if self.contains(x):
            return 0.0
        if self.anchor is None:
            return None
        u, inner = self.map(x), self.map(self.anchor)
        low, high = 1e-14, 1.0
        for _ in range(BISECTIONS + 1):
            middle = np.sqrt(low * high)
            holds = self._holds(u + middle * (inner - u), -self.slack)
            low, high = (low, middle) if holds else (middle, high)
        return float(high)

    def mixed(self, x: Array, share: float) -> Array:
        return x + share * (self.anchor - x) if share else x

    def _holds(self, u: Array, margin: float) -> bool:
        pairs = zip(self.regions, self.spans, strict=True)
        return all(
            region.contains(u[at], margin and margin * self.sizes[at]) for region, at in pairs
        )

    def _search(self, graph: Graph, start: Array) -> Array | None:
        """Look for a point in the regions, shrunk by ever less, and at last not at all.

        Long chains of inequalities must weigh heavily to be met soon, but that holds back any
        other variable that they touch. So a search with such weights runs beside one without.
        """
        if self.meets_equations(start, ROUNDING) and self._holds(self.map(start), MARGINS[1]):
            return start
        lengths = [span.stop - span.start for span in self.spans]
        linear = np.repeat([region.entrywise for region in self.regions], lengths)
        states = [self.map(start)] * 2
        for level, margin in enumerate([*MARGINS, 0.0]):
            weights = [1.0, STIFFENING ** min(level, 5)] if level and linear.any() else [1.0]
            for at, weight in enumerate(weights):
                graph.factorise(np.where(linear, weight, 1) / self.sizes**2)
                limit = STEPS * (level + 1) if margin else STEPS_TO_BOUNDARY
                point, found = self._approach(graph, states[at], margin, limit)
                if found:
                    self.slack = 0.0 if margin else MET_IN_SEARCH
                    return point.x if self.meets_equations(point.x) else None
                states[at] = point.u
        return None

    def _approach(
        self, graph: Graph, state: Array, margin: float, limit: int
    ) -> tuple[GraphPoint, bool]:
        """Douglas–Rachford steps between the graph and the shrunk regions. Tell if they met."""
        anderson, weights = Anderson(0 if margin else len(state)), np.sqrt(graph.rho)
        for _ in range(limit):
            point = graph.project(state, refinements=2)
            if self._holds(point.u, margin / 5 or -MET_IN_SEARCH):
                return point, True
            reflected, pairs = 2 * point.u - state, zip(self.regions, self.spans, strict=True)
            inside = [
                region.project(reflected[at], margin * self.sizes[at]) for region, at in pairs
            ]
            change = np.concatenate(inside) - point.u
            # Shrunk regions may miss the graph, and then there is no fixed point to extrapolate to.
            state = state + change if margin else anderson.step(state + change, weights * change)
        return point, False

    def meets_equations(self, x: Array, tol: float = MET_IN_SEARCH) -> bool:
        """Whether each equation holds to this share of its summands."""
        return all(
            (np.abs(matrix @ x + constant) <= tol * (abs(matrix) @ (np.abs(x) + self.unit))).all()
            for matrix, constant, *_ in self.equations
        )
