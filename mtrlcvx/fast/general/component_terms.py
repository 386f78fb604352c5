"""The terms on one component of W, or on W itself, as nodes of the splitting.

The terms are sorted three ways. A ridge joins the loss's node, terms with a prox get nodes that
call it, and the rest are compiled to one program. For the certificate, the nodes' last results give
a point that meets all the terms' constraints, and an affine minorant of each term.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...compiler.affine import Affine
from ...compiler.functions import Zero
from ...compiler.program import Block, Program
from ...data import Array, Indices
from ...models.problem import Problem
from ...terms import SquaredNorm
from ...terms.cvxpy_form import call_on_w
from ...terms.protocols import PenaltyLike, Proximable
from ...tolerances import MET_IN_SEARCH
from ..duality import Minorant
from ..proximal.penalties import PenaltySum, Prox, nearest_allowed, ridge_weight
from ..written_terms import with_proxes, written
from .nodes import CompiledNode, CompiledStep, ProxNode, flat, unflat


class SortedTerms(NamedTuple):
    """The terms of each `ProxNode`, the constraints among those, and the terms to compile."""

    groups: list[list[Proximable]]
    constraints: list[Proximable]
    compiled: list[PenaltyLike]


class ComponentStep(NamedTuple):
    """One iteration's results for a matrix: the loss's copy, and those of the terms' nodes."""

    W: Array
    proxes: list[Prox]
    compiled: CompiledStep | None

    @property
    def zeros(self) -> list[Indices]:
        """For each prox, the entries of the flat matrix that it set to exactly 0."""
        return [np.flatnonzero(flat(prox.W) == 0) for prox in self.proxes]


class FeasiblePart(NamedTuple):
    """A matrix that meets the terms' constraints, and the variables x of their `Program`."""

    W: Array
    x: Array | None = None


class BoxedMinorant(NamedTuple):
    """An affine minorant on a box that holds the optimum. The box makes its conjugate finite."""

    minorant: Minorant
    radii: Array

    def conjugate(self, G: Array) -> float:
        return float(np.sum(self.radii * np.abs(G - self.minorant.gradient))) - self.minorant.offset


class ComponentTerms:
    """The terms on one matrix.

    Attributes
    ----------
    units : array
        The size of each entry of W, by which it is divided in the compiled terms' x.
    """

    def __init__(
        self,
        terms: Sequence[PenaltyLike],
        start: Array,
        units: Array,
        problem: Problem,
        by_task: bool,
    ) -> None:
        self.units, self.null_loss, self.ridge = units, problem.null_loss, ridge_weight(terms)
        groups, self.constraints, compiled = sort_terms(with_proxes(problem, terms), start.shape)
        self.proxed = [ProxNode(group, len(start), by_task) for group in groups]
        self.compiled = None
        if compiled:
            programs = [written(problem, term).program(units) for term in compiled]
            program = Program.joined([_link(flat(units)), *programs])
            self.compiled = CompiledNode(program, flat(start / units))

    def feasible(self, step: ComponentStep) -> FeasiblePart | None:
        """A feasible point near the iterate, with the proxes' exact zeros where allowed."""
        if step.compiled is None:
            point = FeasiblePart(step.proxes[0].W if step.proxes else step.W)
            zeros = np.any([prox.W == 0 for prox in step.proxes[1:]], axis=0)
            return (zeros.any() and self.shifted(point, -point.W * zeros)) or point
        node, x = step.compiled.node, step.compiled.point.x
        if (share := node.interior.share(x)) is None:
            return None
        x = step.compiled.sparsified(node.interior.mixed(x, share), step.zeros)
        return FeasiblePart(unflat(x[: step.W.size], len(step.W)) * self.units, x)

    def shifted(self, point: FeasiblePart, change: Array) -> FeasiblePart | None:
        """The point with a small change, if it is still feasible."""
        W, x = point.W + change, point.x
        if self.compiled is not None and x is not None:
            x = np.concatenate([flat(W / self.units), x[W.size :]])
            return FeasiblePart(W, x) if self.compiled.interior.admits(x) else None
        violations = (
            np.abs(nearest_allowed(t, W, self.null_loss) - W) / self.units for t in self.constraints
        )
        return (
            FeasiblePart(W)
            if all(violation.max() <= MET_IN_SEARCH for violation in violations)
            else None
        )

    def value(self, point: FeasiblePart) -> float:
        total = self.ridge / 2 * float(np.sum(point.W**2))
        total += sum(node.sum.value(point.W) for node in self.proxed)
        if self.compiled is not None and point.x is not None:
            total += self.compiled.program.value(point.x)
        return total

    @cached_property
    def floor(self) -> float:
        """A value that the terms' sum never falls below."""
        own = sum(node.sum.least(self.units.shape) for node in self.proxed)
        return own + (0 if self.compiled is None else self.compiled.program.floor)

    def minorants(self, step: ComponentStep, budget: float) -> list[Minorant] | None:
        """Affine minorants of the terms, whose sum is known to be ≤ `budget` at the optimum."""
        near, pairs = step.W, zip(self.proxed, step.proxes, strict=True)
        minorants = [each for node, prox in pairs for each in node.sum.minorants(prox)]
        if self.ridge:
            minorants.append(Minorant.at(SquaredNorm(self.ridge), near, self.ridge * near))
        if step.compiled is None:
            return minorants
        if (in_x := step.compiled.minorant()) is None:
            return None
        own = Minorant(in_x.offset, unflat(in_x.gradient, len(near)) / self.units)
        radii = unflat(step.compiled.node.program.radii(max(budget, 0)), len(near)) * self.units
        return [*minorants, within_box(own, radii)]


def within_box(minorant: Minorant, radii: Array) -> Minorant:
    """The minorant, restricted to the box |W| ≤ `radii` if that is bounded.

    Its conjugate is then finite everywhere, so a dual residual costs the bound only a finite
    amount.
    """
    is_boxed = np.isfinite(radii).all()
    return minorant._replace(term=BoxedMinorant(minorant, radii)) if is_boxed else minorant


def sort_terms(terms: Sequence[PenaltyLike], shape: tuple[int, ...]) -> SortedTerms:
    """Sort the terms so that the result of one node meets every constraint on the matrix.

    That node is the compiled one, or else the first group. So a constraint keeps its prox only if
    nothing is compiled, and if it is the only one or all the proxes compose.
    """
    others = [term for term in terms if type(term) is not SquaredNorm]
    proximable = [term for term in others if isinstance(term, Proximable)]
    compiled = [term for term in others if not isinstance(term, Proximable)]
    constraints: list[Proximable] = []
    finite: list[Proximable] = []
    for term in proximable:
        (constraints if is_constraint(term, shape) else finite).append(term)
    if not compiled and PenaltySum(proximable).one_sweep:
        # A matrix without any term still needs a node, whose ρ keeps the loss's prox well-posed.
        return SortedTerms([proximable] if proximable or not terms else [], constraints, [])
    if compiled or len(constraints) > 1:
        compiled, constraints = [*compiled, *constraints], []
    return SortedTerms([[term] for term in constraints + finite], constraints, compiled)


def is_constraint(term: PenaltyLike, shape: tuple[int, ...]) -> bool:
    """Whether a term may be +∞ somewhere: as it declares, or else as its CVXPY form shows."""
    if term.constrains is not None:
        return term.constrains
    import cvxpy as cp

    return call_on_w(term, cp.Variable(shape, name="W")).checked().constrains


def _link(units: Array) -> Program:
    """A program whose only block is the copy of W that the loss's node sees."""
    link = Affine(sparse.diags_array(units, format="csr"), np.zeros(len(units)))
    return Program(len(units), np.zeros(len(units)), blocks=[Block(Zero(), link)])
