"""One step of Douglas–Rachford splitting on a tree of nodes, each with a cheap prox.

    functions of Ω — graph on Ω — lifted cone — loss — graph on W — functions of W
                                                  └—— terms with a prox of their own

Each edge holds a copy of a variable, on which its two ends must agree. Nodes at an even distance
from the cone take their proxes first, and the others second, so that this is two-block ADMM
(Eckstein and Bertsekas, 1992). The state is a flat vector with a span for each edge.
"""

from typing import NamedTuple

import numpy as np

from ...compiler.packing import packing
from ...compiler.separable import Reciprocal
from ...compiler.spectral import OfEigenvalues
from ...data import Array
from ...models.problem import Problem
from ...terms import SquaredNorm
from ..loss.curvature import usable
from ..loss.profiled import ProfiledLoss
from .component_terms import ComponentTerms, ProxNode, flat, unflat
from .loss_step import LossStep
from .nodes import CompiledNode, Movement, adapted
from .schur_cone import SchurCone

MAX_CONTRAST = 100.0
MAX_WORK_BY_TASK = 3e7
"""Past this d³K, the tasks of a shared design keep one ρ, and so share one factorisation."""


class TreeStep(NamedTuple):
    """The results of the first proxes and of the second, and the loss's components."""

    first: Array
    second: Array
    parts: Array


class TreeSplitting:
    """The nodes of a problem, their spans, and ρ."""

    def __init__(self, problem: Problem, loss: ProfiledLoss, start: Array | None) -> None:
        self.problem, self.shape = problem, problem.shape
        omega, work = problem.omega, problem.shape[0] ** 3 * problem.shape[1]
        self.by_task = by_task = not problem.data.is_uniform or work <= MAX_WORK_BY_TASK
        parts, self.metric = _first_parts(problem, loss, start)
        W = parts.sum(axis=0)
        self.level = max(float(np.mean(self.metric * W**2)), 1e-6 * problem.spread / W.size)
        units = np.sqrt(self.level / self.metric)
        listed = [*zip(problem.components.values(), parts, strict=True), (problem.on_sum, W)]
        self.places = [
            ComponentTerms(terms, part, units, problem.spread, by_task)
            for terms, part in listed[: len(parts) + bool(problem.on_sum)]
        ]
        self.loss_step = LossStep(loss, W, by_task)
        self._states: list[Array] = []
        self._rhos: list[Array] = []
        self.links: list[tuple[int, slice]] = []  # The loss's edges: their place, and their span.
        self.proxed: list[tuple[ProxNode, slice]] = []
        self.graphs: list[tuple[CompiledNode, slice]] = []
        for at, place in enumerate(self.places):
            self._add_place(at, place, listed[at][1])
        self.cone: SchurCone | None = None
        self.on_omega: CompiledNode | None = None
        self.tied = -1  # The component that Ω is tied to.
        if omega is not None:
            self.tied = list(problem.components).index(omega.component)
            self._add_omega(parts[self.tied] if parts[self.tied].any() else units)
        rows = self.loss_step.rows
        self.row_span = self._add_edge(rows.state, rows.h) if rows else slice(0)
        self.state, self.rho = np.concatenate(self._states), np.concatenate(self._rhos)
        self.factorise(self.rho)

    def factorise(self, rho: Array) -> None:
        self.rho, self.step = rho, 1 / rho
        for node, span in self.graphs:
            node.factorise(rho[span])
        if self.on_omega is not None:
            self.on_omega.factorise(rho[self.omega_span])
        totals = self._gathered(rho)
        for total, place in zip(totals, self.places, strict=False):
            total += place.ridge
        self.loss_step.factorise(totals[:-1], totals[-1])

    def iterate(self, v: Array) -> TreeStep:
        first, second = np.empty((2, len(v)))
        for function, span in self.proxed:
            first[span] = function.prox(v[span], self.step[span])
        for node, span in self.graphs:
            first[span] = node.project(v[span])
        if self.on_omega is not None:
            self.on_omega.prox(v[self.omega_span], first[self.omega_span])
        if self.cone is not None:
            omega, V, T = self.lifted
            first[omega], projected, first[T] = self.cone.project(v[omega], self.matrix(v[V]), v[T])
            first[V] = flat(projected)
        if (rows := self.loss_step.rows) is not None:
            rows.prox(v[self.row_span])
            first[self.row_span] = rows.z

        reflected = 2 * first - v
        pulls = self._gathered(self.rho * reflected)
        parts = self.loss_step(pulls[:-1], pulls[-1], reflected[self.row_span])
        if rows is not None:
            second[self.row_span] = rows.scores(self.loss_step.W, reflected[self.row_span])
        for at, span in self.links:
            second[span] = flat(parts[at] if at < len(parts) else self.loss_step.W)
        for node, span in self.graphs:
            node.prox(reflected[span], second[span])
        if self.on_omega is not None:
            second[self.omega_span] = self.on_omega.project(reflected[self.omega_span])
        if self.cone is not None:
            second[T] = self.cone.cost_prox(reflected[T])
        return TreeStep(first, second, parts)

    def adapted(
        self, movement: Movement, cone_only: bool, gap: float
    ) -> tuple[Array, SchurCone | None]:
        """A ρ under which the entries and their multipliers would have moved equally."""
        rho, cone = self.rho.copy(), self.cone
        if cone is not None:
            cone = cone.adapted(*map(movement.at, self.lifted), by_task=self.by_task)
        if (rows := self.loss_step.rows) is not None:
            rows.reweigh(gap)
            rho[self.row_span] = rows.h
        if cone_only:
            movement = Movement(*np.ones((2, len(rho))))
        for function, span in self.proxed:
            rho[span] = adapted(function, rho[span], self._base(function), movement.at(span))
        for node, span in self.graphs:
            rho[span] = node.adapted(rho[span], self.level, movement.at(span))
        if self.on_omega is not None:
            span = self.omega_span
            level = self.omega_level if cone is None else cone.rhos[0]
            rho[span] = self.on_omega.adapted(rho[span], level, movement.at(span))
        if cone is not None:
            for span, value in zip(self.lifted, cone.rhos, strict=True):
                rho[span] = value
        return rho, cone

    @property
    def spans(self) -> list[slice]:
        """Those of the edges that each have one level of ρ."""
        nodes = self.graphs + ([(self.on_omega, self.omega_span)] if self.on_omega else [])
        inner = [
            slice(at.start + s.start, at.start + s.stop) for n, at in nodes for s in n.graph.spans
        ]
        return inner + [span for _, span in self.links]

    def matrix(self, v: Array) -> Array:
        return unflat(v, self.shape[0])

    def _gathered(self, values: Array) -> Array:
        """The sums over the loss's edges: for each component, and last for W."""
        totals = np.zeros((len(self.problem.components) + 1, *self.shape))
        for at, span in self.links:
            totals[at] += self.matrix(values[span])
        return totals

    def _base(self, function: ProxNode) -> Array:
        return np.exp(function.pooled(np.log(flat(self.metric))))

    def _add_edge(self, state: Array, rho: Array | float) -> slice:
        start = sum(map(len, self._states))
        self._states.append(state)
        self._rhos.append(np.broadcast_to(rho, state.shape))
        return slice(start, start + len(state))

    def _add_place(self, at: int, place: ComponentTerms, part: Array) -> None:
        for function in place.proxed:
            span = self._add_edge(flat(part), self._base(function))
            self.proxed.append((function, span))
            self.links.append((at, span))
        if (node := place.compiled) is not None:
            span = self._add_edge(node.first, node.base(self.level))
            self.graphs.append((node, span))
            self.links.append((at, slice(span.start, span.start + part.size)))

    def _add_omega(self, V: Array) -> None:
        omega, problem = self.problem.omega, self.problem
        assert omega is not None
        identity = packing(omega.size).identity
        program = omega.knowledge.as_program(problem.soft_unit)
        if weight := omega.weight / 2 * omega.epsilon * omega.size:
            inverse = OfEigenvalues(Reciprocal(weight), omega.size)  # (λ₂ε/2) tr Ω⁻¹
            program = program.plus(inverse)
        self.cone = cone = SchurCone.starting_at(omega, V) if omega.weight else None
        self.on_omega = node = CompiledNode(program, identity, cone is not None)
        self.omega_level: Array | float = (
            problem.soft_unit / omega.size if cone is None else cone.rhos[0]
        )
        state = node.first
        if cone is not None:
            first_omega, first_rest = cone.best_for(V)
            state = node.graph.map(np.concatenate([first_omega, node.start[len(identity) :]]))
        self.omega_span = span = self._add_edge(state, node.base(self.omega_level))
        if cone is not None:
            self.lifted = (
                slice(span.start, span.start + len(identity)),
                self._add_edge(flat(V), cone.rhos[1]),
                self._add_edge(first_rest, cone.rhos[2]),
            )
            self.links.append((self.tied, self.lifted[1]))


def _first_parts(problem: Problem, loss: ProfiledLoss, start: Array | None) -> tuple[Array, Array]:
    """Where to start, which by default is one Newton step under a ridge, and W's curvature."""
    n_parts, zero = len(problem.components), np.zeros(problem.shape)
    gradient = loss.evaluate(zero)[1]
    curvature = loss.curvature(zero, damping=1.0)
    diagonal = usable(curvature.diagonal())[:, None]
    ridge = sum(term.weight for term in problem.terms if type(term) is SquaredNorm)
    ridge += problem.omega.weight * min(problem.shape) / 2 if problem.omega else 0
    if start is None:
        W = curvature.solver(ridge + 1e-2 * diagonal)(-gradient)
        start = np.array([W / n_parts] * n_parts)
    if n_parts > 1:  # The loss does not curve a move from one component to another.
        diagonal = np.minimum(diagonal, MAX_CONTRAST * (ridge or diagonal.min()))
    return start, zero + (diagonal + ridge) / 2
