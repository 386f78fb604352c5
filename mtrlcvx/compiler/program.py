"""A compiled term, or a sum of several: the function

    F(x) = cᵀx + constant + Σ fᵢ(Aᵢx + bᵢ),

where each fᵢ has a cheap prox, or is the indicator of 0 for an equation. x begins with the *given*
entries, which stand for Ω or W. The rest are *own* variables: those that a user's function made,
and the epigraph variables of atoms. The terms' value at Ω or W is the least F over the own ones.

W holds the coefficients, of d features by K tasks, and Ω is the K × K covariance of the tasks.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from ..data import Array, Indices
from ..terms.cvxpy_types import Variable
from .affine import Affine, stacked
from .functions import ConvexSet, Function


class Block(NamedTuple):
    """One summand function(map(x)) of a program. An equation map(x) = 0 has no function.

    Attributes
    ----------
    owner : int
        The position of its term among the constraints on Ω, or −1 if it has none.
    auxiliary : bool
        It only bounds a penalty from above, as an epigraph does, so a point need not meet it.
    rows : array or None
        If it pools the linear constraints of many terms, their positions among those constraints.
    defines : bool
        Each row is an equation that names a long sum of given entries by an own variable. Its
        multiplier can cancel any slope in that variable, so functions of it need no conjugate.
    """

    function: Function | None
    map: Affine
    owner: int = -1
    auxiliary: bool = False
    rows: Indices | None = None
    defines: bool = False

    @property
    def is_penalty(self) -> bool:
        return self.function is not None and not isinstance(self.function, ConvexSet)


@dataclass(frozen=True)
class Program:
    """⟨cost, x⟩ + constant + the blocks, over vectors x.

    Attributes
    ----------
    n_given : int
        The number of given entries at the start of x.
    variables : callable
        The CVXPY variables that the user's function made, holding their values at x.
    evaluate : callable or None
        The penalties at x as they were written, if some are only bounded by epigraph variables.
    floor : float
        0 if no part of the sum can be negative, and otherwise −inf.
    cost_rows : tuple of Affine
        Single rows that sum to the cost and the constant, with bounds on their rounding errors.
    """

    n_given: int
    cost: Array
    constant: float = 0.0
    blocks: list[Block] = field(default_factory=list)
    variables: Callable[[Array], list[Variable]] = lambda x: []
    evaluate: Callable[[Array], float] | None = None
    floor: float = 0.0
    cost_rows: tuple[Affine, ...] = ()

    @classmethod
    def joined(cls, programs: Sequence[Self]) -> Self:
        """Their sum. They share the given entries, and each keeps its own variables."""
        n_given = programs[0].n_given
        cost = np.concatenate(
            [sum(program.cost[:n_given] for program in programs)]
            + [program.cost[n_given:] for program in programs]
        )
        places, blocks, rows = list(_places(programs)), [], []
        for program, place in zip(programs, places, strict=True):
            blocks += [b._replace(map=b.map.in_columns(place, len(cost))) for b in program.blocks]
            rows += [row.in_columns(place, len(cost)) for row in program.cost_rows]

        def variables(x: Array) -> list[Variable]:
            return [
                v for p, place in zip(programs, places, strict=True) for v in p.variables(x[place])
            ]

        def evaluate(x: Array) -> float:
            return sum(p.value(x[place]) for p, place in zip(programs, places, strict=True))

        offset, floor = sum(p.constant for p in programs), sum(p.floor for p in programs)
        return cls(n_given, cost, offset, blocks, variables, evaluate, floor, tuple(rows))

    def plus(self, function: Function, centre: Array | None = None, owner: int = -1) -> Self:
        """The program plus function(given entries − centre)."""
        zeros = np.zeros(self.n_given)
        identity = Affine(
            sparse.eye_array(self.n_given, format="csr"), zeros if centre is None else -centre
        )
        return self.joined(
            [self, type(self)(self.n_given, zeros, blocks=[Block(function, identity, owner)])]
        )

    def in_units(self, units: Array) -> Self:
        """The program of the x that stands for units · x. Entries past the units keep theirs."""
        units = np.concatenate([units, np.ones(self.width - len(units))])
        evaluate = self.evaluate

        def scaled(rows: Affine) -> Affine:
            return rows.in_units(units)._replace(roundings=rows.roundings + 1)

        return replace(
            self,
            cost=self.cost * units,
            cost_rows=tuple(map(scaled, self.cost_rows)),
            blocks=[block._replace(map=scaled(block.map)) for block in self.blocks],
            variables=lambda x: self.variables(x * units),
            evaluate=evaluate and (lambda x: evaluate(x * units)),
        )

    @property
    def width(self) -> int:
        """The length of x."""
        return len(self.cost)

    def cost_error(self, radius: Array | float) -> float:
        """The most that rounding has changed ⟨cost, x⟩ + constant, over |x| ≤ radius."""
        return sum(float(row.error(radius)[0]) for row in self.cost_rows)

    def equations(self) -> Affine:
        """The map that must be 0."""
        maps = [block.map for block in self.blocks if block.function is None]
        return stacked(maps or [Affine(sparse.csr_array((0, self.width)), np.zeros(0))])

    def value(self, x: Array) -> float:
        """The value at an x that is feasible."""
        if self.evaluate is not None:
            return self.evaluate(x)
        total = self.constant + float(self.cost @ x)
        for block in self.blocks:
            if block.function is not None and block.is_penalty:
                total += block.function.value(block.map(x))
        return total

    @property
    def has_cost(self) -> bool:
        """Whether it is more than a constraint."""
        return bool(self.cost.any()) or any(block.is_penalty for block in self.blocks)

    def radii(self, level: float) -> Array:
        """Limits on the given entries' sizes where the value is at most `level`, or inf.

        They come from the rows that hold one entry: |ax + b| ≤ r gives |x| ≤ (r + |b|)/|a|.
        """
        radii = np.full(self.width, np.inf)
        for function, (matrix, constant, *_), *_ in self.blocks:
            if function is not None:
                single = np.diff(matrix.indptr) == 1
                at = matrix.indptr[:-1][single]
                limits = function.radius(level - self.floor) + abs(constant)
                np.minimum.at(radii, matrix.indices[at], limits[single] / abs(matrix.data[at]))
        return radii[: self.n_given]

    def domain(self) -> list[Block]:
        """The equations, the sets and the functions' domains that a point must meet."""
        return [
            block if block.function is None else block._replace(function=block.function.domain)
            for block in self.blocks
            if not block.auxiliary and (block.function is None or block.function.domain)
        ]


def _places(programs: Sequence[Program]) -> Iterator[Indices]:
    """Where each program's entries lie in the x of their sum."""
    start = n_given = programs[0].n_given
    for program in programs:
        end = start + program.width - n_given
        yield np.concatenate([np.arange(n_given), np.arange(start, end)], dtype=np.int32)
        start = end
