"""The constraints on Ω that need no compiling, as parts of a `Program`.

The given entries of every program on Ω are x = svec(KΩ): the upper triangle of KΩ, which has
entries near 1 since tr Ω = 1. With w = `SOFT_WIDTH` and c a constraint's weight, the parts are

- Ω ⪰ 0 and tr Ω = 1;
- linear rows with a slack s: s = 0, s ≥ 0, or the cost c log(1 + exp(−Ks/w)) of a soft one;
- a set C that is known by its projection: Ω in C, or the cost (c/2)(K dist(Ω, C)/w)² of a soft one.

c is the constraint's confidence times `soft_unit`, which puts it into the units of the loss.

Ω is the covariance matrix of the K tasks.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse

from ..compiler.affine import Affine
from ..compiler.cones import Orthant, Semidefinite
from ..compiler.functions import ConvexSet, Function, Margin
from ..compiler.packing import packing
from ..compiler.program import Block, Program
from ..compiler.separable import Softplus
from ..data import Array, Indices
from ..terms.constraint import SOFT_WIDTH
from ..tolerances import RESTORED_DISTANCE
from .rows import Rows

PROBES = 3
"""The pairs of far points whose projections are averaged to find a point inside a set. More would
centre it better, and each costs a projection."""


def covariance_program(size: int, unit_trace: bool) -> Program:
    """Ω ⪰ 0, as the first block, and perhaps tr Ω = 1."""
    packed = packing(size)
    identity = Affine(sparse.eye_array(packed.length, format="csr"), np.zeros(packed.length))
    trace = Affine(sparse.csr_array(packed.identity[None]), np.array([-float(size)]))
    blocks = [Block(Semidefinite(size), identity), *[Block(None, trace)] * unit_trace]
    return Program(packed.length, np.zeros(packed.length), blocks=blocks)


def row_program(rows: Rows, soft_unit: float, owner: int | None = None) -> Program:
    """A block for the equations, one for the hard inequalities, and one for the soft ones.

    Each is labelled with `owner` or, if that is None, with the positions of its rows.
    """
    size, packed = rows.n_tasks, packing(rows.n_tasks)
    columns = packed.place[rows.first, rows.second]
    coefficients = rows.coefficient / (size * packed.weights[columns])
    matrix = sparse.csr_array((coefficients, (rows.row, columns)), shape=(len(rows), packed.length))
    slacks, blocks = Affine(matrix, -rows.bound, constant_error=rows.error), []
    for kind in _row_kinds(rows):
        slack = slacks.take(kind)
        if rows.confidence[kind[0]]:
            scaled = slack.scaled(-size / SOFT_WIDTH)
            block = Block(Softplus(soft_unit * rows.confidence[kind]), scaled)
        else:
            block = Block(None if rows.equality[kind[0]] else Orthant(), slack)
        blocks.append(block._replace(rows=kind) if owner is None else block._replace(owner=owner))
    return Program(packed.length, np.zeros(packed.length), blocks=blocks)


def _row_kinds(rows: Rows) -> list[Indices]:
    """The positions of the equations, of the hard inequalities and of the soft ones, if any."""
    soft = rows.confidence > 0
    masks = rows.equality, ~rows.equality & ~soft, soft
    return [np.flatnonzero(mask) for mask in masks if mask.any()]


class Projected(ConvexSet):
    """A convex set of matrices that is known only by its projection, as a set of x.

    For a margin m, the set C is shrunk towards a point p inside it, to mp + (1 − m)C.
    """

    entrywise = False

    def __init__(self, project: Callable[[Array], Array], size: int) -> None:
        self._project, self.packing, self.size = project, packing(size), size

    def nearest(self, x: Array) -> Array:
        omega = self._project(self.packing.unpack(x) / self.size)
        return self.size * self.packing.pack((omega + omega.T) / 2)

    def project(self, v: Array, margin: Margin) -> Array:
        if (share := float(np.max(margin))) <= 0:
            return self.nearest(v)
        shift = share * self._interior_point
        return shift + (1 - share) * self.nearest((v - shift) / (1 - share))

    def contains(self, u: Array, margin: Margin) -> bool:
        allowed = max(RESTORED_DISTANCE, -float(np.max(margin)))
        return bool(np.linalg.norm(self.project(u, margin) - u) <= self.size * allowed)

    def multiplier(self, y: Array) -> float:
        return self.size * float(np.linalg.norm(y))

    @cached_property
    def _interior_point(self) -> Array:
        """The mean of the projections of far points on opposite sides.

        It is in the set by convexity, and strictly inside unless they all land on one face.
        """
        noise = np.random.default_rng(0).normal(size=(PROBES, self.packing.length))
        probes = self.packing.identity + self.size * np.vstack([noise, -noise])
        return np.mean([self.nearest(probe) for probe in probes], axis=0)


class SquaredDistance(Function):
    """weight/2 times the squared distance from a set: the cost of a soft constraint.

    Its prox moves v towards its projection, by the share t/(1 + t) for t = weight · step.
    """

    entrywise = False

    def __init__(self, region: Projected, weight: float) -> None:
        self.region, self.weight = region, weight

    def value(self, u: Array) -> float:
        return self.weight / 2 * float(np.sum((u - self.region.nearest(u)) ** 2))

    def prox(self, v: Array, step: Array) -> Array:
        return v + (self.region.nearest(v) - v) / (1 + 1 / (self.weight * step[0]))

    def multiplier(self, y: Array) -> float:
        return self.region.multiplier(y)
