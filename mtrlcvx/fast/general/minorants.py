"""An affine minorant of a program, as a function of Ω or W alone, from any multipliers.

The program is F(x) = cᵀx + Σ fᵢ(Aᵢx + bᵢ), where an equation has the indicator of 0 as its fᵢ. By
Fenchel's inequality, any multipliers y give

    F(x) ≥ gᵀx + Σ (bᵢᵀyᵢ − fᵢ*(yᵢ)),    g = c + Aᵀy.

x holds the given entries, Ω or W, and then the terms' own variables. In those g must be 0, or the
minorant would fall without limit. The y with that property and a finite f*(y) form the domain of a
second program, so they are restored just as a feasible point is.

The stored c, A and b differ by rounding from those of the terms as written, and the own part of g
is 0 only to rounding. A large y magnifies both errors. Over a box |x| ≤ r that holds the optimum,
with Δ the difference from the terms as written, the minorant is therefore lowered by

    max |Δcᵀx| + |y|ᵀ max |ΔAx + Δb| + |g_own|ᵀ r_own.

So a row that is all rounding costs more than it can gain (Jansson, Chaykin and Keil, 2007). For Ω
the box follows from the trace. For other variables see `RADIUS`.

References
----------
Jansson, Chaykin and Keil (2007), Rigorous error bounds for the optimal value in semidefinite
programming.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...compiler.affine import Affine, picking
from ...compiler.program import Block, Program
from ...data import Array
from ...tolerances import ROUNDING
from .graph import Graph, GraphPoint
from .interior import Interior

RADIUS = 100.0
"""Where no limit on an entry of x is known, the box reaches this many times the sum of its present
size and its unit. A wider box costs digits of the gap. Outside it, the minorant still holds for
coefficients that differ from the given ones in their last digits."""
STATIONARY = 1e-12
"""The share of its summands that may be left of g in an own variable. More could hide a direction
in which nearly dependent variables lower the cost, far outside the box."""


class Plane(NamedTuple):
    """offset + ⟨gradient, x⟩, and the multipliers of each block that it comes from."""

    offset: float
    gradient: Array
    multipliers: list[Array]


class Planes:
    """The planes of a graph whose first block only links it to Ω or W."""

    def __init__(self, graph: Graph) -> None:
        self.graph, n_given = graph, graph.program.n_given
        self.on_own = [bool((b.map.matrix.indices >= n_given).any()) for b in graph.blocks]
        lengths = [span.stop - span.start for span in graph.spans]
        self.own_rows = np.flatnonzero(np.repeat(self.on_own, lengths))
        self.interior: Interior | None = None

    def below(
        self, point: GraphPoint, proxed: Array, subgradients: Array, given_radius: float | None
    ) -> Plane | None:
        """The minorant for the point's multipliers, or None if they could not be restored.

        `subgradients` are the functions' at `proxed`. `given_radius` is a limit on the size of the
        given entries, if one is known.
        """
        graph, program = self.graph, self.graph.program
        y, of_equations = subgradients.copy(), point.of_equations
        y[graph.spans[0]] = 0
        if program.width > program.n_given:
            dual = np.concatenate([point.multipliers[self.own_rows], of_equations])
            if (restored := self._restored(dual)) is None:
                return None
            y[self.own_rows], of_equations = np.split(restored, [len(self.own_rows)])
        offset = program.constant + y @ graph.map.constant + of_equations @ graph.equations.constant
        functions: list[Any] = graph.functions
        for function, span, on_own in list(zip(functions, graph.spans, self.on_own, strict=True))[
            1:
        ]:
            if on_own:
                offset -= function.conjugate(y[span])
            else:
                offset += function.value(proxed[span]) - y[span] @ proxed[span]
        gradient = program.cost + y @ graph.map.matrix + of_equations @ graph.equations.matrix
        radius = RADIUS * (np.abs(point.x) + graph.columns)
        if given_radius is not None:
            radius[: program.n_given] = given_radius
        offset -= np.abs(gradient[program.n_given :]) @ radius[program.n_given :]
        offset -= self._rounding_cost(y, of_equations, radius)
        parts, by_block = iter(graph.spans), []
        for block in program.blocks:
            if block.function is None:
                own, of_equations = np.split(of_equations, [len(block.map.constant)])
            by_block.append(own if block.function is None else y[next(parts)])
        return Plane(float(offset), gradient[: program.n_given], by_block)

    def _rounding_cost(self, y: Array, of_equations: Array, radius: Array) -> float:
        """The most by which rounding has raised the plane anywhere in the box |x| ≤ radius."""
        graph, program = self.graph, self.graph.program
        cost = program.cost_error(radius)
        for multipliers, rows in (y, graph.map), (of_equations, graph.equations):
            summands = abs(rows.matrix) @ radius + np.abs(rows.constant)
            cost += np.abs(multipliers) @ (rows.error(radius) + ROUNDING * summands)
        if self.interior is not None and self.interior.slack:
            # The multipliers' domain has no interior, and they may lie just outside it.
            rows, outside = graph.map.take(self.own_rows), self.interior.slack * self.interior.unit
            summands = abs(rows.matrix) @ radius + np.abs(rows.constant)
            cost += outside * self._units[: len(summands)] @ summands
        return float(cost)

    def _restored(self, dual: Array) -> Array | None:
        x = dual / self._units
        if self.interior is None:
            # Where no constraint binds the multipliers are 0, but ρ still tells their scale.
            typical = np.exp(np.mean(np.log(self.graph.rho * self.graph.sizes**2)))
            unit = max(float(np.sqrt(x @ x / max(len(x), 1))), typical / 10)
            self.interior = Interior(self._program(), x, unit)
        if (share := self.interior.share(x)) is None:
            return None
        x = self.interior.mixed(x, share)
        return self._units * x if self.interior.meets_equations(x, STATIONARY) else None

    @cached_property
    def _units(self) -> Array:
        matrix = self.graph.equations.matrix
        equations = np.sqrt(matrix.power(2) @ self.graph.columns**2) + 1e-100
        return 1 / np.concatenate([self.graph.sizes[self.own_rows], equations])

    def _program(self) -> Program:
        """Over the multipliers of the blocks that hold own variables, and of the equations."""
        graph, n_given, width = self.graph, self.graph.program.n_given, len(self._units)
        rows = sparse.vstack(
            [graph.map.matrix[self.own_rows], graph.equations.matrix], format="csc"
        )
        level = sparse.csr_array(rows[:, n_given:].T * self._units)
        blocks, start = [Block(None, Affine(level, graph.program.cost[n_given:]))], 0
        functions: list[Any] = graph.functions
        for function, span, on_own in zip(functions, graph.spans, self.on_own, strict=True):
            size = span.stop - span.start
            if on_own and (domain := function.dual_domain(size)):
                columns = np.arange(start, start + size)
                own = Affine(picking(columns, width, self._units[columns]), np.zeros(size))
                blocks.append(Block(domain[0], own if domain[1] is None else own.then(domain[1])))
            start += size * on_own
        return Program(width, np.zeros(width), blocks=blocks)
