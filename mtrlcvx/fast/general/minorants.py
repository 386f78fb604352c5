"""A plane below a program, as a function of Ω or W alone, from the splitting's multipliers.

By Fenchel's inequality, any multipliers give a plane in all of x. It must be level in the terms'
own variables, or it would fall without limit there. The multipliers for which it is form the
domain of a second program, so they are restored just as a point is.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...compiler.affine import Affine, picking
from ...compiler.program import Block, Program
from ...data import Array
from .graph import Graph, GraphPoint
from .interior import Interior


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

    def below(self, point: GraphPoint, proxed: Array, subgradients: Array) -> Plane | None:
        """`subgradients` are the functions' at `proxed`. None means that no plane was found."""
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
        parts, by_block = iter(graph.spans), []
        for block in program.blocks:
            if block.function is None:
                own, of_equations = np.split(of_equations, [len(block.map.constant)])
            by_block.append(own if block.function is None else y[next(parts)])
        return Plane(float(offset), gradient[: program.n_given], by_block)

    def _restored(self, dual: Array) -> Array | None:
        x = dual / self._units
        if self.interior is None:
            # Where no constraint binds the multipliers are 0, but ρ still tells their scale.
            typical = np.exp(np.mean(np.log(self.graph.rho * self.graph.sizes**2)))
            unit = max(float(np.sqrt(x @ x / max(len(x), 1))), typical / 10)
            self.interior = Interior(self._program(), x, unit)
        share = self.interior.share(x)
        return None if share is None else self._units * self.interior.mixed(x, share)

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
