"""One iteration of Douglas–Rachford splitting on a tree of nodes, each with a cheap prox.

    functions of Ω — graph on Ω — Schur cone — loss — graph on W — functions of W
                                      │          ├—— terms with a prox of their own
                                  cost of T      └—— scores, if the loss is nonsmooth

If some term sees several variables, one graph on all of them takes the place of those on Ω and on W
(`joint`). It is linked to the loss, and to the cone through a node that only averages Ω's copies.

Each edge holds a copy of a variable, on which its two ends must agree. Nodes at an even distance
from the cone take their proxes first, x = prox(v), and the others second, z = prox(2x − v). No two
nodes of a group are neighbours, so this is two-block ADMM (Eckstein and Bertsekas, 1992). The
vectors v, x, z and ρ, the penalty parameters, are flat, with a span (a slice) for each edge.

A *graph* node projects onto {(x, u): u = Ax + a}, for the affine maps of compiled terms, whose
functions then act on u. The *Schur cone* ties Ω, the tasks' covariance, to a component V of W
through an auxiliary matrix T (see `schur_cone`). The *scores* are the rows' linear predictions.
A *place* is a component of W, or W itself, with the terms on it.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...compiler.packing import packing
from ...compiler.program import Program
from ...compiler.separable import Reciprocal
from ...compiler.spectral import OfEigenvalues
from ...data import Array
from ...errors import InputError
from ...models.omega import Omega
from ...models.problem import Problem
from ...terms.protocols import PenaltyLike
from ..douglas_rachford import Movement
from ..loss import RowLoss
from ..loss.curvature import positive_diagonal
from ..loss.profiled import ProfiledLoss
from ..proximal.penalties import Prox, ridge_weight
from ..score_splitting import ScoreProx, ScoreSplitting
from .component_terms import ComponentStep, ComponentTerms
from .face import on_face
from .joint import JointTerms, StandIn, split_terms, stand_in
from .nodes import CompiledNode, CompiledStep, LossNode, ProxNode, balanced_rho, flat, unflat
from .schur_cone import SchurCone

CURVATURE_RANGE = 100.0
"""With several components, ρ follows the loss's curvature only up to this many times the least.
More would suit the loss better, and slow the moves from one component to another."""
MAX_WORK_BY_TASK = 3e7
"""Past this d³K, the tasks of a shared design keep one ρ, and so share one factorisation."""
UNITS_RANGE = 8.0
"""An earlier solve's units are kept within this factor, and with them its compiled programs.
A wider range compiles less often, and scales the terms' own variables worse."""

LEAST_JOINT_LEVEL = 0.1
"""A joint program's units follow the size of W, but let it explain at least this share of the null
loss. With less, a W that is shrunk to nearly 0 would set the scale of the residuals too."""
JOINT = -1
"""The place of the graph on all variables."""


class TreeStep(NamedTuple):
    """One iteration.

    Attributes
    ----------
    x, change : arrays
        The result of the first proxes, and that of the second less x.
    parts, W : arrays
        The loss's copies of the components, and their sum.
    places, on_omega, scores, joint
        The results of the other nodes, from which a certificate is made.
    """

    x: Array
    change: Array
    parts: Array
    W: Array
    places: list[ComponentStep]
    on_omega: CompiledStep | None
    scores: ScoreProx | None
    joint: CompiledStep | None = None

    @property
    def compiled(self) -> list[CompiledStep]:
        """The steps of all compiled nodes."""
        steps = [self.on_omega, self.joint, *(place.compiled for place in self.places)]
        return [step for step in steps if step is not None]


class TreeSplitting:
    """The nodes of a problem and their spans, factorised for one ρ.

    Attributes
    ----------
    start : array
        The first v.
    places : list of ComponentTerms
        The terms on each component and last, if there are any, those on W itself.
    joint : JointTerms or None
        The program on all variables. It then has every constraint, and the terms on W itself.
    tied : int
        The place of V, the component whose covariance is Ω.
    null : array
        Orthonormal columns N for which the constraints imply ΩN = 0. There are seldom any.
    metric, level
        The loss's curvature in each entry of W, and the mean of W² in that metric.
    units : array
        The size of each entry of W, in which terms are compiled.
    """

    def __init__(
        self, problem: Problem, loss: ProfiledLoss, start: Array | None, units: Array | None = None
    ) -> None:
        self.problem, self.shape = problem, problem.shape
        omega, work = problem.omega, problem.shape[0] ** 3 * problem.shape[1]
        self.by_task = by_task = not problem.data.is_uniform or work <= MAX_WORK_BY_TASK
        guide = stand_in(problem, loss) if problem.is_joint else StandIn(loss, problem.null_loss)
        parts, self.metric = _first_parts(problem, guide, start)
        W = parts.sum(axis=0)
        least = LEAST_JOINT_LEVEL if problem.is_joint else 1e-6
        self.level = max(float(np.mean(self.metric * W**2)), least * guide.null_loss / W.size)
        natural = np.sqrt(self.level / self.metric)
        if units is None or np.abs(np.log(units / natural)).max() > np.log(UNITS_RANGE):
            units = natural
        self.units = units
        listed: list[tuple[Sequence[PenaltyLike], Array]]
        if problem.is_joint:
            outside = (split.outside for split in split_terms(problem).values())
            listed = list(zip(outside, parts, strict=True))
        else:
            listed = list(zip(problem.components.values(), parts, strict=True))
            listed += [(problem.on_sum, W)] if problem.on_sum else []
        self.places = [
            ComponentTerms(terms, part, units, problem, by_task) for terms, part in listed
        ]
        self.loss, self.scores = loss, None
        if isinstance(loss, RowLoss) and loss.smoothed is not None:
            self.scores = ScoreSplitting(loss, W)
        self.loss_node = LossNode(loss, self.scores, W, by_task)
        self._starts: list[Array] = []
        self._rhos: list[Array] = []
        # Each entry of these three begins with its place, and ends with its span.
        self.links: list[tuple[int, slice]] = []  # The loss's edges.
        self.proxed: list[tuple[int, ProxNode, slice]] = []
        self.graphs: list[tuple[int, CompiledNode, slice]] = []
        for at, place in enumerate(self.places):
            self._add_place(at, place, listed[at][1])
        self.cone: SchurCone | None = None
        self.on_omega: CompiledNode | None = None
        self.joint: JointTerms | None = None
        self.tied, on_omega, first_omega = -1, None, np.empty(0)
        self.null = np.empty((0, 0))
        if omega is not None:
            self.tied = list(problem.components).index(omega.component)
            V = parts[self.tied] if parts[self.tied].any() else units
            on_omega, self.null = on_face(_program_on_omega(problem, omega), omega.size)
            if self.null.size and omega.weight * omega.epsilon:
                raise InputError(
                    "The constraints make Ω singular, so the term ε tr Ω⁻¹ is infinite. "
                    "Set epsilon=0, or relax them."
                )
            self.cone = SchurCone.starting_at(omega, self.null, V) if omega.weight else None
            first_omega = self.cone.best_for(V)[0] if self.cone else packing(omega.size).identity
        if problem.is_joint:
            b_unit = guide.length * np.sqrt(self.level * self.shape[1] / guide.null_loss)
            self.joint = JointTerms(problem, units, guide.scores, b_unit, on_omega)
            self._add_joint(self.joint, first_omega, parts)
        elif on_omega is not None:
            self._add_omega(on_omega, first_omega)
        if self.cone is not None:
            self._add_cone(self.cone, V)
        scores = self.scores
        self.score_span = self._add_edge(scores.start, scores.rho) if scores else slice(0)
        self.start = np.concatenate(self._starts)
        self.factorise(np.concatenate(self._rhos), self.cone)

    def factorise(self, rho: Array, cone: SchurCone | None) -> None:
        """Take a new ρ, and the cone that goes with it."""
        self.rho, self.step, self.cone = rho, 1 / rho, cone
        for node, span in self.compiled_nodes:
            node.factorise(rho[span])
        totals = self._gathered(rho)
        for total, place in zip(totals, self.places, strict=False):
            total += place.ridge
        self.loss_node.factorise(totals[:-1], totals[-1])

    def iteration(self, v: Array) -> TreeStep:
        """The Douglas–Rachford operator."""
        x, z = np.empty((2, len(v)))
        proxes: list[list[Prox]] = [[] for _ in self.places]
        for at, terms, span in self.proxed:
            proxes[at].append(prox := terms.prox(v[span], self.step[span]))
            x[span] = flat(prox.W)
        for _, node, span in self.graphs:
            x[span] = node.project(v[span])
        if self.on_omega is not None:
            self.on_omega.prox(v[self.omega_span], x[self.omega_span])
        if self.cone is not None:
            omega, V, T = self.cone_spans
            x[omega], x[V], x[T] = self.cone.project(v[omega], v[V], v[T])
        scores = on_omega = None
        if self.scores is not None:
            scores = self.scores.prox(v[self.score_span])
            x[self.score_span] = scores.z

        reflected = 2 * x - v
        weighted = self._gathered(self.rho * reflected)
        parts, W = self.loss_node.prox(weighted[:-1], weighted[-1], reflected[self.score_span])
        copies, compiled = [*parts, W], {}
        if self.scores is not None:
            z[self.score_span] = self.scores.scores(W, reflected[self.score_span])
        for at, span in self.links:
            z[span] = flat(copies[at])
        for at, node, span in self.graphs:
            node.prox(reflected[span], z[span])
            compiled[at] = CompiledStep(node, v[span], reflected[span], z[span])
        if self.on_omega is not None:
            span = self.omega_span
            z[span] = self.on_omega.project(reflected[span])
            on_omega = CompiledStep(self.on_omega, reflected[span], v[span], x[span])
        if self.cone is not None:
            z[T] = self.cone.cost_prox(reflected[T])
            if self.joint is not None:
                pair = self.omega_span, omega
                total = sum(self.rho[span] * reflected[span] for span in pair)
                z[pair[0]] = z[pair[1]] = total / sum(self.rho[span] for span in pair)
        places = [ComponentStep(copies[at], own, compiled.get(at)) for at, own in enumerate(proxes)]
        return TreeStep(x, z - x, parts, W, places, on_omega, scores, compiled.get(JOINT))

    def lagrangian(self, v: Array, last: TreeStep) -> float:
        """f(x) + g(z) + ⟨y, z − x⟩ for the step from v, where y = ρ(v − x) are the multipliers.

        It estimates the optimum to second order in the step's errors. The loss must be smooth.
        """
        total = self.loss.evaluate(last.W)[0] + float((self.rho * (v - last.x)) @ last.change)
        for place, step in zip(self.places, last.places, strict=True):
            total += place.ridge / 2 * float(np.sum(step.W**2))
            pairs = zip(place.proxed, step.proxes, strict=True)
            total += sum(node.sum.value(prox.W) for node, prox in pairs)
        total += sum(step.value for step in last.compiled)
        if self.cone is not None:
            T = self.cone_spans[2]
            total += self.cone.cost(last.x[T] + last.change[T])
        return total

    def balanced(
        self, last: TreeStep, movement: Movement, cone_only: bool, gap: float
    ) -> tuple[Array, SchurCone | None]:
        """A ρ under which the entries and their multipliers would have moved equally.

        With `cone_only`, the other nodes keep their ρ relative to their neighbours'. The scores
        have their own rule, which follows the `gap`, and they take their new ρ at once.
        """
        rho, cone = self.rho.copy(), self.cone
        if cone is not None:
            cone = cone.balanced(*map(movement.at, self.cone_spans), by_task=self.by_task)
        if self.scores is not None and last.scores is not None:
            self.scores.reweigh(last.scores, gap)
            rho[self.score_span] = self.scores.rho
        if cone_only:
            movement = Movement(*np.ones((2, len(rho))))
        for _, terms, span in self.proxed:
            natural = self._natural_rho(terms)
            rho[span] = balanced_rho(rho[span], natural, movement.at(span), terms.pooled)
        for at, node, span in self.graphs:
            given = self._joint_level(cone) if at == JOINT else self.level
            rho[span] = node.balanced(rho[span], given, movement.at(span))
        if self.on_omega is not None:
            span = self.omega_span
            rho[span] = self.on_omega.balanced(
                rho[span], self._omega_level(cone), movement.at(span)
            )
        if cone is not None:
            for span, value in zip(self.cone_spans, cone.rhos, strict=True):
                rho[span] = value
        return rho, cone

    @property
    def compiled_nodes(self) -> list[tuple[CompiledNode, slice]]:
        """Each compiled node with the span of its edges. That of the terms on Ω is last."""
        nodes = [(node, span) for _, node, span in self.graphs]
        return [*nodes, (self.on_omega, self.omega_span)] if self.on_omega else nodes

    @property
    def spans(self) -> list[slice]:
        """The spans of the edges that each have one level of ρ."""
        inner = [
            slice(at.start + span.start, at.start + span.stop)
            for node, at in self.compiled_nodes
            for span in node.graph.spans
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

    def _natural_rho(self, terms: ProxNode) -> Array:
        """The loss's curvature as ρ, in geometric mean over the entries that share a step."""
        return np.exp(terms.pooled(np.log(flat(self.metric))))

    def _add_edge(self, v: Array, rho: Array | float) -> slice:
        """Append an edge with this first v and ρ, and return its span."""
        start = sum(map(len, self._starts))
        self._starts.append(v)
        self._rhos.append(np.broadcast_to(rho, v.shape))
        return slice(start, start + len(v))

    def _add_place(self, at: int, place: ComponentTerms, part: Array) -> None:
        for terms in place.proxed:
            span = self._add_edge(flat(part), self._natural_rho(terms))
            self.proxed.append((at, terms, span))
            self.links.append((at, span))
        if (node := place.compiled) is not None:
            span = self._add_edge(node.first_u, node.natural_rho(self.level))
            self.graphs.append((at, node, span))
            self.links.append((at, slice(span.start, span.start + part.size)))

    def _omega_level(self, cone: SchurCone | None) -> Array | float:
        """The ρ of the copy of Ω."""
        omega = self.problem.omega
        return cone.rhos[0] if cone else self.problem.soft_unit / (omega.size if omega else 1)

    def _joint_level(self, cone: SchurCone | None) -> Array:
        """The ρ that suits each given entry of the joint program."""
        assert self.joint is not None
        level = np.full(self.joint.program.n_given, self.level)
        level[: self.joint.n_omega] = self._omega_level(cone)
        return level

    def _add_joint(self, joint: JointTerms, omega: Array, parts: Array) -> None:
        """The program on all variables, whose u begins with the components and then Ω."""
        linked, n_copies = 1 + (self.cone is not None), 1 + bool(joint.n_omega)
        # Where the search for a strictly feasible point begins, Ω is far from singular.
        centre = packing(self.problem.omega.size).identity if self.problem.omega else omega
        start = joint.start(centre, list(parts))
        node = CompiledNode(joint.program, start, linked, n_copies, joint.n_held)
        v = node.graph.map(np.concatenate([omega, node.start[len(omega) :]]))
        span = self._add_edge(v, node.natural_rho(self._joint_level(self.cone)))
        self.graphs.append((JOINT, node, span))
        ends = (span.start + parts[0].size * np.arange(len(parts) + 1)).tolist()
        self.links += [(at, slice(*ends[at : at + 2])) for at in range(len(parts))]
        self.omega_span = slice(ends[-1], ends[-1] + joint.n_omega)

    def _add_omega(self, program: Program, omega: Array) -> None:
        """The program of the terms on Ω, whose u begins with Ω."""
        assert self.problem.omega is not None
        identity = packing(self.problem.omega.size).identity
        self.on_omega = node = CompiledNode(program, identity, self.cone is not None)
        v = node.graph.map(np.concatenate([omega, node.start[len(omega) :]]))
        self.omega_span = self._add_edge(v, node.natural_rho(self._omega_level(self.cone)))

    def _add_cone(self, cone: SchurCone, V: Array) -> None:
        """The edges of the cone that ties Ω to V. There is none if λ₂ = 0."""
        omega, T = cone.best_for(V)
        on_omega = slice(self.omega_span.start, self.omega_span.start + len(omega))
        self.cone_spans = (
            on_omega if self.joint is None else self._add_edge(omega, cone.rhos[0]),
            self._add_edge(flat(V), cone.rhos[1]),
            self._add_edge(T, cone.rhos[2]),
        )
        self.links.append((self.tied, self.cone_spans[1]))


def _program_on_omega(problem: Problem, omega: Omega) -> Program:
    """The terms on Ω alone, with (λ₂ε/2) tr Ω⁻¹."""
    program = omega.knowledge.as_program(problem.soft_unit)
    if weight := omega.weight / 2 * omega.epsilon * omega.size:
        return program.plus(OfEigenvalues(Reciprocal(weight), omega.size))
    return program


def _first_parts(problem: Problem, guide: StandIn, start: Array | None) -> tuple[Array, Array]:
    """Where to start, which by default is one Newton step under a ridge, and W's curvature."""
    n_parts, zero = len(problem.components), np.zeros(problem.shape)
    gradient = guide.loss.evaluate(zero)[1]
    curvature = guide.loss.curvature(zero, damping=1.0)
    diagonal = guide.weight * positive_diagonal(curvature.diagonal())[:, None]
    ridge = ridge_weight(problem.terms)
    ridge += problem.omega.weight * min(problem.shape) / 2 if problem.omega else 0
    if start is None:
        W = curvature.solver((ridge + 1e-2 * diagonal) / guide.weight)(-gradient)
        start = np.array([W / n_parts] * n_parts)
    if n_parts > 1:  # The loss is constant along a move from one component to another.
        diagonal = np.minimum(diagonal, CURVATURE_RANGE * (ridge or diagonal.min()))
    return start, zero + (diagonal + ridge) / 2
