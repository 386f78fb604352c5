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
from .graph import Graph

MARGINS = 0.3 * 0.2 ** np.arange(8)
"""The depths that are tried in turn, in the units of x."""
STEPS, STEPS_TO_BOUNDARY = 10, 500
STIFFENING = 20.0
BISECTIONS = 6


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
        return self._meets_equations(x) and self.contains(x)

    def share(self, x: Array) -> float | None:
        """About the least share of the anchor that makes x feasible, or None if there is none."""
        if not self._meets_equations(x):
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
        """Douglas–Rachford steps between the graph and the cones, shrunk by ever less."""
        state = graph.map(start)
        if self._meets_equations(start, ROUNDING) and self._holds(state, MARGINS[1]):
            return start
        linear = np.repeat(
            [r.entrywise for r in self.regions], [at.stop - at.start for at in self.spans]
        )
        for level, margin in enumerate([*MARGINS, 0.0]):
            # Long chains of inequalities leave little room, and must weigh more to be met soon.
            graph.factorise(np.where(linear, STIFFENING ** min(level, 5), 1) / self.sizes**2)
            anderson = Anderson(len(state))
            wanted = margin / 5 or -MET_IN_SEARCH
            for _ in range(STEPS * (level + 1) if margin else STEPS_TO_BOUNDARY):
                point = graph.project(state, refinements=2)
                if self._holds(point.u, wanted):
                    self.slack = max(-wanted, 0.0)
                    return point.x if self._meets_equations(point.x) else None
                reflected = 2 * point.u - state
                pairs = zip(self.regions, graph.spans, strict=True)
                inside = [
                    region.project(reflected[at], margin * self.sizes[at]) for region, at in pairs
                ]
                change = np.concatenate(inside) - point.u
                state = (
                    state + change
                    if margin
                    else anderson.step(state + change, change * np.sqrt(graph.rho))
                )
            state = point.u
        return None

    def _meets_equations(self, x: Array, tol: float = MET_IN_SEARCH) -> bool:
        return all(
            (np.abs(matrix @ x + constant) <= tol * (abs(matrix) @ (np.abs(x) + self.unit))).all()
            for matrix, constant in self.equations
        )
