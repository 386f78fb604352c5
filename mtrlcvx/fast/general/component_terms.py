"""The terms on one component of W, or on W itself: those with a prox, and the others compiled."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...compiler.affine import Affine
from ...compiler.functions import Function, Zero
from ...compiler.program import Block, Program
from ...data import Array
from ...terms import Penalty, SquaredNorm
from ...terms.cvxpy_form import call_on_w, penalty_name
from ...tolerances import MET_IN_SEARCH
from ..proximal.certificate import Tangent
from ..proximal.penalties import PenaltySum, nearest_allowed
from .nodes import CompiledNode


def flat(W: Array) -> Array:
    return W.T.ravel()


def unflat(v: Array, n_features: int) -> Array:
    return v.reshape(-1, n_features).T


class ProxNode(Function):
    """Terms with one exact prox, as a function of W taken column after column."""

    def __init__(self, terms: list[Penalty], n_features: int, by_task: bool) -> None:
        self.sum, self.n_features = PenaltySum(terms), n_features
        self.entrywise = self.sum.entrywise and by_task

    def matrix(self, v: Array) -> Array:
        return unflat(v, self.n_features)

    def value(self, u: Array) -> float:
        return self.sum.value(self.matrix(u))

    def prox(self, v: Array, step: Array) -> Array:
        self.last = self.sum.prox(self.matrix(v), self.matrix(step))
        return flat(self.last.W)

    def pooled(self, values: Array) -> Array:
        if self.entrywise or not self.sum.rowwise:
            return super().pooled(values)
        return np.tile(self.matrix(values).mean(axis=1), len(values) // self.n_features)


class FeasiblePart(NamedTuple):
    """A matrix that meets a place's constraints, and the compiled terms' x there."""

    W: Array
    x: Array | None = None


class BoxedPlane(NamedTuple):
    """A plane, confined to a box that is known to hold the optimum. It can absorb a mismatch."""

    plane: Tangent
    radii: Array

    def conjugate(self, G: Array) -> float:
        return float(np.sum(self.radii * np.abs(G - self.plane.gradient))) - self.plane.offset


class ComponentTerms:
    """The terms on one matrix, sorted into the nodes of the splitting.

    The ridge joins the loss. A prox that constrains W is kept only if nothing else does.

    Attributes
    ----------
    units : array
        The size of each entry of W, by which it is divided in the compiled terms' x.
    """

    def __init__(
        self, terms: Sequence[Penalty], start: Array, units: Array, spread: float, by_task: bool
    ) -> None:
        self.units, self.spread = units, spread
        self.ridge = sum(term.weight for term in terms if type(term) is SquaredNorm)
        others = [term for term in terms if type(term) is not SquaredNorm]
        proxed = [term for term in others if has_prox(term)]
        compiled = [term for term in others if not has_prox(term)]
        groups = [proxed] if proxed or not (compiled or self.ridge) else []
        self.limits = [term for term in proxed if self._constrains(term, start)]
        if compiled or not PenaltySum(proxed).one_sweep:
            groups = [[term] for term in proxed if not any(term is t for t in self.limits)]
            if compiled or len(self.limits) > 1:
                compiled, self.limits = compiled + self.limits, []
            groups = [[term] for term in self.limits] + groups
        self.proxed = [ProxNode(group, len(start), by_task) for group in groups]
        self.compiled = None
        if compiled:
            program = Program.joined(
                [_link(flat(units))] + [compile_on_w(t, units) for t in compiled]
            )
            self.compiled = CompiledNode(program, flat(start / units))

    def feasible(self, near: Array) -> FeasiblePart | None:
        """The point of the last steps. `near` serves if the place has only a ridge."""
        if (node := self.compiled) is None:
            return FeasiblePart(self.proxed[0].last.W if self.proxed else near)
        if (share := node.interior.share(node.point.x)) is None:
            return None
        x = node.interior.mixed(node.point.x, share)
        sparser = x.copy()
        sparser[node.zeros()] = 0
        for proxed in self.proxed:
            sparser[np.flatnonzero(flat(proxed.last.W) == 0)] = 0
        # A zero can be feasible and yet cost without limit, as the t in w²/t does.
        if node.interior.admits(sparser) and np.isfinite(node.program.value(sparser)):
            x = sparser
        return FeasiblePart(unflat(x[: near.size], len(near)) * self.units, x)

    def shifted(self, point: FeasiblePart, change: Array) -> FeasiblePart | None:
        """The point with a small change, if it is still feasible."""
        W, x = point.W + change, point.x
        if self.compiled is not None and x is not None:
            x = np.concatenate([flat(W / self.units), x[W.size :]])
            return FeasiblePart(W, x) if self.compiled.interior.admits(x) else None
        missed = (np.abs(nearest_allowed(t, W, self.spread) - W) / self.units for t in self.limits)
        return FeasiblePart(W) if all(miss.max() <= MET_IN_SEARCH for miss in missed) else None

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

    def tangents(self, near: Array, budget: float) -> list[Tangent] | None:
        """Planes below the terms, which cost at most `budget` at the optimum."""
        tangents = [tangent for node in self.proxed for tangent in node.sum.tangents(node.last)]
        if self.ridge:
            tangents.append(Tangent.at(SquaredNorm(self.ridge), near, self.ridge * near))
        if self.compiled is None:
            return tangents
        if (plane := self.compiled.plane()) is None:
            return None
        own = Tangent(plane.offset, unflat(plane.gradient, len(near)) / self.units)
        radii = unflat(self.compiled.program.radii(max(budget, 0)), len(near)) * self.units
        return [
            *tangents,
            own._replace(term=BoxedPlane(own, radii)) if np.isfinite(radii).all() else own,
        ]

    def _constrains(self, term: Any, start: Array) -> bool:
        probes = 1e6 * self.units * np.random.default_rng(0).normal(size=start.shape), 0 * start
        return any(
            np.abs(nearest_allowed(term, probe, self.spread) - probe).max()
            > 1e-9 * np.abs(probe).max()
            for probe in (*probes, -probes[0])
        )


def has_prox(term: Penalty) -> bool:
    return hasattr(term, "prox") and hasattr(term, "value")


def compile_on_w(term: Penalty, units: Array) -> Program:
    """The program of a term's CVXPY form, for an x that is W over the units."""
    import cvxpy as cp

    from ...compiler.compile import compile_form
    from ...compiler.equilibration import balanced

    W = cp.Variable(units.shape, name="W")
    entries = sparse.diags_array(flat(units), format="csr")
    return balanced(compile_form(call_on_w(term, W).checked(), W, entries, penalty_name(term)))


def _link(units: Array) -> Program:
    link = Affine(sparse.diags_array(units, format="csr"), np.zeros(len(units)))
    return Program(len(units), np.zeros(len(units)), blocks=[Block(Zero(), link)])
