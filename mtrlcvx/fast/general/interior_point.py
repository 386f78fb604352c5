"""A primal-dual interior-point method, for terms on W that couple the tasks little or not at all.

    minimise  f(W) + ⟨cost, x⟩ + ‖Rx + r‖²/2    subject to  s = Gx + g in the cones,  Ex + e = 0

f is the smooth loss plus the ridge, and the rest is the `ConeForm` of the compiled terms. x holds W
and the terms' own variables. The steps are those of `numerics.predictor_corrector`, and their
linear system is a sparse `NewtonSystem`.

It takes 10 to 20 steps where a splitting may take hundreds. Each factorises about one d × d block
for each task, so it pays for budgets, variational norms and other terms with many small cones. The
last iterate goes to the splitting's certificate, so a failure costs only time. That iterate is
strictly feasible as a rule, which spares the search for such a point.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...compiler.cone_form import cone_form
from ...data import Array
from ...errors import NotCompiled
from ..driver import Engine
from ..loss.softmax import ProfiledSoftmax
from ..monitor import Certificate, GapEstimate, Status
from ..numerics.cone_algebra import Cones, Scaling, joined
from ..numerics.predictor_corrector import NewtonStep, Point, following
from .certificate import certify
from .component_terms import ComponentStep
from .graph import GraphPoint
from .newton_system import NewtonSystem
from .nodes import CompiledStep, flat, unflat
from .splitting import TreeSplitting, TreeStep

MAX_STEPS, MAX_CERTIFICATES = 50, 4
"""After this many steps, or certificates that leave the gap open, the splitting takes over."""
TO_BOUNDARY, SHORTEST_STEP = 0.99, 0.01
"""A step goes this share of the way to the cones' boundary. One shorter than the second ends the
run, which is how a problem without an optimum shows."""
COST_SHARE = 0.3
"""The first multipliers lie deeper in their cones by this share of the largest cost, which they
must come to balance. From far below their final size, the steps are short."""
REFINEMENTS = 3
"""The most further solves that correct the error of one. Each gains several digits."""


class Iterate(NamedTuple):
    """A point, and what it leaves of the optimality conditions.

    Attributes
    ----------
    multipliers : array
        Those of all rows: −z, and Rx + r.
    dual, primal, of_equations : arrays
        The Lagrangian's gradient, Gx + g − s, and Ex + e.
    is_stuck : bool
        The step from it has failed.
    """

    point: Point
    multipliers: Array
    dual: Array
    primal: Array
    of_equations: Array
    estimate: GapEstimate
    is_stuck: bool = False


@dataclass(frozen=True)
class _Solved(CompiledStep):
    """A compiled node's step whose projection is known."""

    known: GraphPoint

    @property
    def point(self) -> GraphPoint:
        return self.known


class InteriorPoint(Engine[Iterate, Iterate]):
    """The method on a splitting's problem. The objective is divided by the splitting's `level`.

    Raises
    ------
    NotCompiled
        If the problem is not of the form above.
    """

    def __init__(self, tree: TreeSplitting) -> None:
        if not has_one_program(tree):
            raise NotCompiled("it is not a smooth loss with one program on W")
        self.tree, self.place, self.node = tree, tree.places[0], tree.graphs[0][1]
        graph, self.units = self.node.graph, flat(self.place.units)
        program, equations = graph.program, graph.equations
        self.form = cone_form(graph.functions, graph.spans, graph.map, graph.sizes, program.cost)
        if not self.form.shapes:
            raise NotCompiled("it has no cone")
        self.cones = Cones(self.form.shapes, has_exponential=self.form.has_exponential)
        rows = self.form.rows
        self.G, self.g, self._Gt = rows.matrix, rows.constant, rows.matrix.T
        lengths = np.sqrt(equations.matrix.power(2).sum(axis=1))
        self.equation_units = 1 / np.where(lengths > 0, lengths, 1)
        self.E = sparse.csr_array(sparse.diags_array(self.equation_units) @ equations.matrix)
        self.E.resize(self.E.shape[0], self.G.shape[1])
        self.e, self._Et = self.equation_units * equations.constant, self.E.T
        self.n_squares = len(self.g) - self.cones.size
        self.system = NewtonSystem(self.G, self._cone_of_each_row(), self.E, *tree.shape)
        self._blocks: Array | None = None
        self._n_steps = self._n_certificates = 0

    def init(self) -> Iterate:
        return self.start

    @cached_property
    def start(self) -> Iterate:
        """The minimum with ‖s‖²/2 in the place of the cones, and then s and z = −s moved inside."""
        x, zeros = np.zeros(self.G.shape[1]), np.zeros(self.cones.size)
        x[: len(self.units)] = self.node.start[: len(self.units)]
        first = self._at(Point(x, 0 * self.e, zeros, zeros))
        with np.errstate(all="ignore"):
            try:
                self._factorise(x, zeros + 1, zeros, zeros)
            except np.linalg.LinAlgError:
                return first._replace(is_stuck=True)
            step, y = self._solve(first, -first.primal)
            s = first.primal + (self.G @ step)[: len(zeros)]
        cost = np.abs(self.form.cost).max() / self.tree.level
        z = self.cones.lifted(-s) + COST_SHARE * cost * self.cones.lifted(zeros)
        return self._at(Point(x + step, y, self.cones.lifted(s), z))

    def step(self, state: Iterate, status: Status) -> tuple[Iterate, int]:
        self._n_steps += 1
        if state.is_stuck:
            return state, 1
        newton = partial(self._newton, state)
        point = following(self.cones, state.point, newton, TO_BOUNDARY, SHORTEST_STEP)
        with np.errstate(all="ignore"):
            found = point and self._at(point)
        if found is None or not np.isfinite(found.estimate).all():
            return state._replace(is_stuck=True), 1
        return found, 1

    def certify(self, iterate: Iterate, status: Status) -> Certificate:
        if iterate.is_stuck or not self.tree.problem.gap(*iterate.estimate) <= status.tol:
            return Certificate(None, estimate=iterate.estimate)
        self._n_certificates += 1
        point, bound = certify(self.tree, self._as_splitting(iterate), status.tol)
        return Certificate(point, *bound)

    def adapt(self, iterate: Iterate, status: Status) -> Iterate:
        return iterate

    def is_exhausted(self, iterate: Iterate) -> bool:
        is_spent = self._n_steps >= MAX_STEPS or self._n_certificates >= MAX_CERTIFICATES
        return iterate.is_stuck or is_spent

    def _newton(self, now: Iterate, scaling: Scaling) -> NewtonStep:
        self._scaling = scaling
        self._factorise(now.point.x, *scaling.outer_form())
        offset = now.point.z + scaling.squared(now.primal)
        return lambda aim, gap: self._refined(now, aim - offset, gap)

    def _solve(self, now: Iterate, of_cones: Array) -> tuple[Array, Array]:
        """dx and dy, for the step with dz = `of_cones` − T²G dx."""
        right = self._Gt @ np.append(of_cones, np.zeros(self.n_squares)) - now.dual
        return self.system.solve(right, -now.of_equations)

    def _refined(self, now: Iterate, of_cones: Array, gap: float) -> Point:
        """That step, refined until its error in the Lagrangian's gradient is far below a gap.

        T² magnifies the solve's error, by a factor that grows as the gap falls.
        """
        assert self._blocks is not None
        (dx, dy), n_cones = self._solve(now, of_cones), len(of_cones)
        rows = self.G @ dx
        multipliers = self._weighted(rows)
        multipliers[:n_cones] -= of_cones
        for _ in range(REFINEMENTS if gap < np.inf else 0):
            error = now.dual + self._Gt @ multipliers + self._Et @ dy
            by_task = dx[: len(self.units)].reshape(self.tree.shape[::-1])
            error[: by_task.size] += np.matvec(self._blocks, by_task).ravel()
            if np.abs(error) @ np.abs(now.point.x) <= gap / 100:
                break
            in_x, in_y = self.system.solve(-error, -now.of_equations - self.E @ dx)
            dx, dy, rows = dx + in_x, dy + in_y, rows + (in_rows := self.G @ in_x)
            multipliers += self._weighted(in_rows)
        return Point(dx, dy, rows[:n_cones] + now.primal, -multipliers[:n_cones])

    def _weighted(self, rows: Array) -> Array:
        """How the rows' multipliers follow a change in the rows: by T², in the cones."""
        size = self.cones.size
        return np.append(self._scaling.squared(rows[:size]), rows[size:] / self.tree.level)

    def _factorise(self, x: Array, diagonal: Array, plus: Array, minus: Array) -> None:
        tree, ones = self.tree, np.ones(self.n_squares)
        if self._blocks is None or not tree.loss.is_quadratic:
            identity, units = np.eye(tree.shape[0]), self.place.units.T
            blocks = tree.loss.curvature(self._W(x)).along(identity) + self.place.ridge * identity
            self._blocks = blocks * (units[:, :, None] * units[:, None, :] / tree.level)
        self.system.factorise(
            self._blocks,
            np.append(diagonal, ones / tree.level),
            *(np.append(v, 0 * ones) for v in (plus, minus)),
        )

    def _at(self, point: Point) -> Iterate:
        x, y, s, z = point
        level, ridge, W = self.tree.level, self.place.ridge, self._W(x)
        rows, (loss, slope) = self.G @ x + self.g, self.tree.loss.evaluate(W)
        squared, primal, of_equations = rows[len(s) :], rows[: len(s)] - s, self.E @ x + self.e
        multipliers = np.append(-z, squared / level)
        dual = self._slopes(multipliers, y)
        dual[: W.size] += self.units * flat(slope + ridge * W) / level
        objective = loss + (ridge * np.sum(W * W) + squared @ squared) / 2 + self.form.cost @ x
        objective += self.node.program.constant
        excess = s @ z + np.abs(dual) @ np.abs(x) + abs(z @ primal) + abs(y @ of_equations)
        estimate = GapEstimate(objective, objective - level * excess)
        return Iterate(point, multipliers, dual, primal, of_equations, estimate)

    def _as_splitting(self, iterate: Iterate) -> TreeStep:
        """The iterate as an iteration of the splitting that has nearly reached its fixed point."""
        node, level = self.node, self.tree.level
        x, of_equations, multipliers = self._polished(iterate)
        x = node.interior.onto_equations(x[: node.program.width])
        u, y = node.graph.map(x), level * (multipliers @ self.form.in_arguments)
        known = GraphPoint(x, u, y, level * self.equation_units * of_equations)
        node.prox(v := u + node.step * y, proxed := u.copy())
        W, step = self._W(x), _Solved(node, v, v, proxed, known)
        return TreeStep(u, proxed - u, W[None], W, [ComponentStep(W, [], step)], None, None)

    def _polished(self, iterate: Iterate) -> tuple[Array, Array, Array]:
        """x, y and the rows' multipliers, with the equations and the own variables' slopes at 0.

        The certificate needs both to rounding. The last factorisation gives them in the barrier's
        metric, in which a small change stays inside the cones. Before that, x moves so that Gx + g
        is nearest to s in the same metric, and so inside the cones as well.
        """
        (x, y, *_), multipliers = iterate.point, iterate.multipliers
        missed = self._weighted(np.append(iterate.primal, np.zeros(self.n_squares)))
        x = x + self.system.solve(-self._Gt @ missed, -iterate.of_equations)[0]
        for _ in range(REFINEMENTS):
            slopes = self._slopes(multipliers, y)
            slopes[: len(self.units)] = 0
            dx, dy = self.system.solve(-slopes, -(self.E @ x + self.e))
            x, y, multipliers = x + dx, y + dy, multipliers + self._weighted(self.G @ dx)
        return x, y, multipliers

    def _slopes(self, multipliers: Array, y: Array) -> Array:
        """The Lagrangian's gradient, but for that of f."""
        return self.form.cost / self.tree.level + self._Gt @ multipliers + self._Et @ y

    def _W(self, x: Array) -> Array:
        return unflat(self.units * x[: len(self.units)], self.tree.shape[0])

    def _cone_of_each_row(self) -> Array:
        """The number of the cone that each row is in, or −1 for a linear inequality."""
        runs, start = [], 0
        for length, count in self.form.shapes:
            runs.append(
                np.tile(start + np.arange(count), length) if length > 1 else np.full(count, -1)
            )
            start += count * (length > 1)
        return joined([*runs, np.full(self.n_squares, -1)])


def has_one_program(tree: TreeSplitting) -> bool:
    """Whether it is a smooth loss that is a sum over tasks, a ridge, and one program on W alone."""
    problem = tree.problem
    is_plain = problem.omega is None and len(tree.places) == 1 and not problem.intercept_ridge
    is_plain = is_plain and tree.scores is None and not problem.is_joint
    is_compiled = bool(tree.graphs) and not tree.proxed
    return is_plain and is_compiled and not isinstance(tree.loss, ProfiledSoftmax)
