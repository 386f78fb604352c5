"""Finish a slow splitting with an interior-point method, and certify that answer as our own.

The terms on W are expanded into cones, and the loss f is replaced by its second-order model at the
best point so far, which for the squared loss is f itself. Clarabel solves

    minimise  f(W) + (ridge/2)‖W‖² + ⟨cost, x⟩    subject to  u = Ax + a ∈ cones,  Ex + e = 0.

Its u and multipliers y give v = u − y/ρ, a fixed point of the splitting on the same cones. The
general engine starts there, so the point and the bound come from its certificate, and nothing rests
on the solver's word. For another smooth loss this is a step of the proximal Newton method.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.
x holds W and the terms' auxiliary variables, as in `graph`, and ρ is the splitting's penalty.

References
----------
Goulart and Chen (2024), Clarabel: an interior-point solver for conic programs with quadratic
objectives.
Lee, Sun and Saunders (2014), Proximal Newton-type methods for minimizing composite functions.
"""

from dataclasses import dataclass, field, replace

import clarabel
import numpy as np
from scipy import sparse

from ...compiler.affine import stacked
from ...compiler.cones import Exponential, Orthant, SecondOrder, Semidefinite
from ...data import Array, Indices
from ...errors import NotCompiled
from ...terms import Penalty, SquaredNorm
from ...terms.cvxpy_adapter import domain_of, in_cones
from ...terms.cvxpy_form import call_on_w
from ...terms.cvxpy_types import CvxpyForm, Expression
from ...terms.protocols import PenaltyLike
from .. import douglas_rachford as dr
from ..driver import drive
from ..monitor import Certificate, Monitor, Status
from .engine import GeneralEngine, Iterate, State
from .graph import Graph
from .nodes import flat, unflat
from .splitting import TreeSplitting

NEWTON_STEPS = 4
"""The most solves for a loss that is not quadratic. Near the optimum, each doubles the digits."""
SPLITTING_STEPS = 30
"""The iterations after a solve. One usually closes the gap, and more refine an inexact answer."""


@dataclass
class _InCones(Penalty):
    """A term as an affine cost and cone constraints. `added` names the variables of that form."""

    term: PenaltyLike
    added: set[str] = field(default_factory=set)

    def cvxpy(self, W: Expression) -> CvxpyForm:
        form, items = call_on_w(self.term, W).checked(), []
        domains = [part for penalty in form.penalties for part in domain_of(penalty)]
        for item in [*form.penalties, *form.constraints, *domains]:
            affine, cones = in_cones(item)
            items += [affine, *cones]
        known = {variable.id for variable in [*form.variables, *W.variables()]}
        self.added |= {v.name() for item in items for v in item.variables() if v.id not in known}
        return items


class InteriorPoint(GeneralEngine):
    """The general engine on the cone form of a splitting's problem, started by Clarabel.

    Raises
    ------
    NotCompiled
        If the terms need more than Clarabel's cones.
    """

    def __init__(self, tree: TreeSplitting, monitor: Monitor) -> None:
        assert monitor.best is not None
        ((name, terms),) = tree.problem.components.items()
        own: list[Penalty] = [
            term if type(term) is SquaredNorm else _InCones(term) for term in terms
        ]
        self.in_cones = [term for term in own if isinstance(term, _InCones)]
        self.monitor, self.W = monitor, monitor.best.W
        super().__init__(replace(tree.problem, components={name: own}), tree.loss, self.W[None])
        if self.tree.proxed or not self.tree.graphs:
            raise NotCompiled("its cones have proxes of their own")
        self.graph = self.tree.graphs[0][1].graph
        self.cones, self.order = _for_clarabel(self.graph)
        self._pose()

    @property
    def factor_size(self) -> tuple[int, int, int]:
        """The order of Clarabel's linear system, its nonzeros, and those of its factor."""
        system = self.solver.get_info().linsolver
        rows = len(self.order) + len(self.graph.equations.constant)
        return self.graph.program.width + rows, system.nnzA, system.nnzL

    def finish(self) -> None:
        """Solve and certify. Whatever that proves is in the monitor."""
        for count in range(1 if self.tree.loss.is_quadratic else NEWTON_STEPS):
            if count:
                self._pose()
            if not self._solve():
                return
            drive(self, self.monitor, budget=SPLITTING_STEPS)
            if self.monitor.done:
                return

    def init(self) -> State:
        self.tree.iteration(self.v)  # The graph's linear system is refined from its last solution.
        return State(dr.start(self.v, self.tree.rho), self.monitor.n_iter + 1)

    def certify(self, iterate: Iterate, status: Status) -> Certificate | None:
        found = super().certify(iterate, status)
        if found is not None and (point := found.point) is not None:
            added = set().union(*(term.added for term in self.in_cones))
            point.variables = {k: x for k, x in point.variables.items() if k not in added}
        return found

    def _pose(self) -> None:
        """Set Clarabel up for the loss's quadratic model at `W`, divided by `tree.level`."""
        tree, graph, place = self.tree, self.graph, self.tree.places[0]
        identity, units = np.eye(len(self.W)), sparse.diags_array(flat(place.units))
        blocks = tree.loss.curvature(self.W).along(identity) + place.ridge * identity
        blocks = np.broadcast_to(blocks, (self.W.shape[1], *identity.shape))
        places = np.arange(len(blocks) + 1)
        self.hessian = sparse.csr_array(sparse.bsr_array((blocks.copy(), places[:-1], places)))
        self.slope = flat(tree.loss.evaluate(self.W)[1] + place.ridge * self.W)
        self.slope = self.slope - self.hessian @ flat(self.W)
        P, q = sparse.triu(units @ self.hessian @ units, format="csc"), graph.program.cost.copy()
        P.resize(len(q), len(q))
        q[: self.W.size] += units @ self.slope
        rows = stacked([graph.map.take(self.order), graph.equations])
        settings = clarabel.DefaultSettings()
        settings.verbose, settings.max_threads = False, 1
        settings.chordal_decomposition_enable = False  # It only approximates the multipliers.
        size = min(self.monitor.objective, tree.problem.null_loss)
        settings.tol_gap_abs = tree.problem.allowed_excess(size, self.monitor.tol / 30) / tree.level
        settings.tol_gap_rel, settings.tol_feas = 0.0, self.monitor.tol / 1000
        A = sparse.csc_array(-rows.matrix)
        self.solver = clarabel.DefaultSolver(
            P / tree.level, q / tree.level, A, rows.constant, self.cones, settings
        )

    def _solve(self) -> bool:
        """Run the solver, and set `W` and `v` from its answer. Tell if it has one."""
        raised: list[BaseException] = []

        def report(_: object) -> bool:
            try:
                self.monitor.n_iter += 1
                self.monitor.record(Certificate(None))
            except BaseException as error:  # Clarabel would swallow it, even Ctrl-C.
                raised.append(error)
            return bool(raised)

        self.solver.set_termination_callback(report)
        answer = self.solver.solve()
        self.solver.unset_termination_callback()
        if raised:
            raise raised[0]
        x, z = np.array(answer.x), np.array(answer.z)
        if "Infeasible" in str(answer.status) or not np.isfinite(x.sum() + z.sum()):
            return False
        u: Array = self.graph.map(x)
        y, link = np.zeros(len(u)), self.graph.spans[0]
        y[self.order] = -self.tree.level * z[: len(self.order)]
        y[link] = self.hessian @ u[link] + self.slope
        self.W, self.v = unflat(u[link], len(self.W)), u - y / self.tree.rho
        return True


def _for_clarabel(graph: Graph) -> tuple[list[object], Indices]:
    """Clarabel's cones, the last for the equations, and the graph's rows in their order."""
    cones, order = [], [np.empty(0, dtype=int)]
    for cone, span in zip(graph.functions[1:], graph.spans[1:], strict=True):
        rows = np.arange(span.start, span.stop)
        if isinstance(cone, Orthant):
            cones.append(clarabel.NonnegativeConeT(len(rows)))
        elif isinstance(cone, SecondOrder):
            cones += [clarabel.SecondOrderConeT(cone.length)] * (len(rows) // cone.length)
        elif isinstance(cone, Exponential):
            cones += [clarabel.ExponentialConeT()] * (len(rows) // 3)
        elif isinstance(cone, Semidefinite):
            cones.append(clarabel.PSDTriangleConeT(cone.packing.size))
            rows = rows[np.lexsort((cone.packing.first, cone.packing.second))]  # By columns.
        else:
            raise NotCompiled(f"Clarabel has no cone for {type(cone).__name__}")
        order.append(rows)
    return [*cones, clarabel.ZeroConeT(len(graph.equations.constant))], np.concatenate(order)
