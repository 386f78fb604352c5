"""An affine minorant of a program, as a function of Ω or W alone, from any multipliers.

The program is F(x) = cᵀx + Σ fᵢ(Aᵢx + bᵢ), where an equation has the indicator of 0 as its fᵢ. By
Fenchel's inequality, any multipliers y give

    F(x) ≥ gᵀx + Σ (bᵢᵀyᵢ − fᵢ*(yᵢ)),    g = c + Aᵀy.

x holds the given entries, Ω or W, and then the terms' own variables. In those g must be 0, or the
minorant would fall without limit. The y with that property and a finite f*(y) form the domain of a
second program, so `slater_point` restores them just as it does a primal point.

The stored c, A and b differ by rounding from those of the terms as written, and the own part of g
is 0 only to rounding. A large y magnifies both errors. Over a box |x| ≤ r that holds the optimum,
with Δ the difference from the terms as written, the minorant is therefore lowered by

    max |Δcᵀx| + |y|ᵀ max |ΔAx + Δb| + |g_own|ᵀ r_own.

So a row that is all rounding costs more than it can gain (Jansson, Chaykin and Keil, 2007). For Ω
the box follows from the trace. For other variables see `RADIUS`.

Ω is the covariance matrix of the K tasks.

References
----------
Jansson, Chaykin and Keil (2007), Rigorous error bounds for the optimal value in semidefinite
programming.
"""

from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
from scipy import sparse

from ...compiler.affine import Affine, picking
from ...compiler.functions import Dualizable
from ...compiler.program import Block, Program
from ...data import Array
from ...tolerances import ROUNDING
from .graph import Graph, GraphPoint
from .slater_point import Interior

RADIUS = 100.0
"""Where no limit on an entry of x is known, the box reaches this many times the sum of its present
size and its unit. A wider box costs digits of the gap. Outside it, the minorant still holds for
coefficients that differ from the given ones in their last digits."""
STATIONARY = 1e-12
"""The share of its summands that may be left of g in an own variable. More could hide a direction
in which nearly dependent variables lower the cost, far outside the box."""


class ProgramMinorant(NamedTuple):
    """offset + ⟨gradient, x⟩ over the given entries, and each block with its multipliers."""

    offset: float
    gradient: Array
    multipliers: list[tuple[Block, Array]]


class ProgramDual:
    """Turns a splitting's multipliers into minorants of its program.

    The program's first `n_copies` functions are left out: they belong to the copies of Ω and W,
    which the caller minimises over. The minorant is a function of the first `n_held` entries of x.
    Any other given entries count as own variables.

    Attributes
    ----------
    free : array
        The own variables, but for those that only name a sum of given entries.
    on_own : list of bool
        For each function, whether its argument holds any of them.
    own_rows : array
        The positions of those arguments in the graph's u.
    interior : Interior or None
        The feasible multipliers of those rows and of the equations, in `_units`. It is found when
        first needed, near the multipliers of that time.
    """

    def __init__(self, graph: Graph, n_held: int, n_copies: int = 1) -> None:
        self.graph, n_given = graph, graph.program.n_given
        self.n_held, self.n_copies = n_held, n_copies
        equations = [block for block in graph.program.blocks if block.function is None]
        defines = np.repeat(
            [b.defines for b in equations], [len(b.map.constant) for b in equations]
        )
        self._defining = np.flatnonzero(defines)
        # Each of these rows has one entry in an own variable, which no other of them has.
        self._named = sparse.csr_array(graph.equations.matrix[self._defining][:, n_given:])
        is_free = np.arange(graph.program.width) >= n_held
        is_free[n_given + self._named.indices] = False
        self.free = np.flatnonzero(is_free)
        self.on_own = [bool(is_free[block.map.matrix.indices].any()) for block in graph.blocks]
        self.on_own[:n_copies] = [False] * n_copies
        lengths = [span.stop - span.start for span in graph.spans]
        self.own_rows = np.flatnonzero(np.repeat(self.on_own, lengths))
        self.interior: Interior | None = None

    def minorant(
        self, point: GraphPoint, u: Array, subgradients: Array, limits: Array
    ) -> ProgramMinorant | None:
        """The minorant for the point's multipliers, or None if they could not be restored.

        `subgradients` are the functions' at `u`. `limits` are known limits on the sizes of the
        first entries of x.
        """
        graph, program, n_given = self.graph, self.graph.program, self.graph.program.n_given
        y, of_equations = subgradients.copy(), point.of_equations.copy()
        y[: graph.spans[self.n_copies - 1].stop] = 0
        if len(self.free):
            dual = np.concatenate([point.multipliers[self.own_rows], of_equations])
            if (restored := self._restored(dual)) is None:
                return None
            y[self.own_rows], of_equations = np.split(restored, [len(self.own_rows)])
        if len(self._defining):
            slopes = program.cost + y @ graph.map.matrix + of_equations @ graph.equations.matrix
            of_equations[self._defining] -= slopes[n_given + self._named.indices] / self._named.data
        offset = program.constant + y @ graph.map.constant + of_equations @ graph.equations.constant
        functions = list(zip(graph.functions, graph.spans, self.on_own, strict=True))
        for function, span, on_own in functions[self.n_copies :]:
            if on_own:
                offset -= cast(Dualizable, function).conjugate(y[span])
            elif not function.has_exact_prox:
                return None
            else:  # For a subgradient y at u, f*(y) = yᵀu − f(u).
                offset += function.value(u[span]) - y[span] @ u[span]
        gradient = program.cost + y @ graph.map.matrix + of_equations @ graph.equations.matrix
        radius = RADIUS * (np.abs(point.x) + graph.columns)
        radius[: len(limits)] = limits
        offset -= np.abs(gradient[self.n_held :]) @ radius[self.n_held :]
        offset -= self._rounding_cost(y, of_equations, radius)
        return ProgramMinorant(
            float(offset), gradient[: self.n_held], self._by_block(y, of_equations)
        )

    def _by_block(self, y: Array, of_equations: Array) -> list[tuple[Block, Array]]:
        graph = self.graph
        pairs = [(block, y[span]) for block, span in zip(graph.blocks, graph.spans, strict=True)]
        equations = [block for block in graph.program.blocks if block.function is None]
        ends = np.cumsum([len(block.map.constant) for block in equations], dtype=int)
        return [*pairs, *zip(equations, np.split(of_equations, ends), strict=False)]

    def _rounding_cost(self, y: Array, of_equations: Array, radius: Array) -> float:
        """The most by which rounding has raised the minorant anywhere in the box |x| ≤ radius."""
        graph = self.graph
        cost = graph.program.cost_error(radius)
        for multipliers, rows in (y, graph.map), (of_equations, graph.equations):
            errors = rows.error(radius) + ROUNDING * _largest(rows, radius)
            cost += float(np.abs(multipliers) @ errors)
        if self.interior is not None and self.interior.slack:
            # The multipliers' domain has no interior, and they may lie just outside it.
            outside = self.interior.slack * self.interior.unit * self._units[: len(self.own_rows)]
            cost += float(outside @ _largest(graph.map.take(self.own_rows), radius))
        return cost

    def _restored(self, dual: Array) -> Array | None:
        """Nearby multipliers with g_own = 0 and a finite f*(y), or None if none are found."""
        x = dual / self._units
        if self.interior is None:
            # Where no constraint binds the multipliers are 0, but ρ still tells their scale.
            typical = np.exp(np.mean(np.log(self.graph.rho * self.graph.sizes**2)))
            unit = max(float(np.sqrt(x @ x / max(len(x), 1))), typical / 10)
            self.interior = Interior(self._dual_constraints(), x, unit)
        x = self.interior.onto_equations(x, STATIONARY)
        if (share := self.interior.share(x)) is None:
            return None
        x = self.interior.mixed(x, share)
        return self._units * x if self.interior.meets_equations(x, STATIONARY) else None

    @cached_property
    def _units(self) -> Array:
        """The unit of each multiplier that is restored: one over the size of its row."""
        matrix = self.graph.equations.matrix
        equations = np.sqrt(matrix.power(2) @ self.graph.columns**2) + 1e-100
        return 1 / np.concatenate([self.graph.sizes[self.own_rows], equations])

    def _dual_constraints(self) -> Program:
        """g_own = 0 and y ∈ dom f*, as a program in the multipliers over their units."""
        graph, width = self.graph, len(self._units)
        rows = sparse.vstack(
            [graph.map.matrix[self.own_rows], graph.equations.matrix], format="csc"
        )
        transposed = sparse.csr_array(rows[:, self.free].T * self._units)
        blocks, start = [Block(None, Affine(transposed, graph.program.cost[self.free]))], 0
        for function, span, on_own in zip(graph.functions, graph.spans, self.on_own, strict=True):
            size = span.stop - span.start
            if on_own and (domain := cast(Dualizable, function).dual_domain(size)):
                (region, linear, centre), columns = domain, np.arange(start, start + size)
                y = Affine(picking(columns, width, self._units[columns]), np.zeros(size) - centre)
                blocks.append(Block(region, y if linear is None else y.then(linear)))
            start += size * on_own
        return Program(width, np.zeros(width), blocks=blocks)


def _largest(rows: Affine, radius: Array) -> Array:
    """The largest size of each row's value over the box |x| ≤ radius."""
    return abs(rows.matrix) @ radius + np.abs(rows.constant)
