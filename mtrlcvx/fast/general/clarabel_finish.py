"""Finish a slow splitting with a conic solver, and certify that answer as our own.

The whole tree of the splitting is posed for Clarabel: each graph with its functions in cones, the
semidefinite block that ties Ω to W, and the loss by its second-order model at the best point. For
the squared loss that is the loss itself, and for another smooth one this is a step of the proximal
Newton method. A nonsmooth loss is compiled first.

The solver gives each edge of the tree a value u, and the multiplier y of the functions on it. Then
v = u ± y/ρ is a fixed point of the splitting, with the sign + where those functions come first. The
general engine starts there. So the point and the bound come from its certificate, and nothing rests
on the solver's word.

W holds the coefficients, of d features by K tasks, Ω is the tasks' covariance, and ρ is the
splitting's penalty parameter.

References
----------
Goulart and Chen (2024), Clarabel: an interior-point solver for conic programs with quadratic
objectives.
Lee, Sun and Saunders (2014), Proximal Newton-type methods for minimizing composite functions.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import clarabel
import cvxpy as cp
import numpy as np
from scipy import sparse

from ...data import Array, Indices
from ...terms import Loss, Penalty, SquaredNorm
from ...terms.cvxpy_adapter import domain_of, in_cones
from ...terms.cvxpy_form import Item, Returned, call_jointly, call_on_w
from ...terms.cvxpy_types import CvxpyForm, Expression
from ...terms.joint import JointTerm, Variables
from ...terms.loss import asked_by_loss
from ...terms.protocols import PenaltyLike, Proximable
from .. import douglas_rachford as dr
from ..driver import drive
from ..duality import can_absorb
from ..monitor import Certificate, Monitor, Status
from .clarabel_problem import ClarabelProblem
from .component_terms import ComponentTerms, is_constraint
from .engine import GeneralEngine, Iterate, State
from .joint import loss_outside
from .nodes import CompiledNode, ProxNode
from .splitting import TreeSplitting

NEWTON_STEPS = 4
"""The most solves for a loss that is not quadratic. Near the optimum, each doubles the digits."""
SPLITTING_STEPS = 30
"""The iterations after a solve. One usually closes the gap, and more refine an inexact answer."""


def _as_cones(returned: Returned, added: set[str]) -> list[Item]:
    """A term as an affine cost and cone constraints. `added` gets the variables of that form.

    One variable is always added, so that the compiler does not find a prox for the term again.
    """
    form, items = returned.checked(), [cp.Variable() == 0]
    domains = [part for penalty in form.penalties for part in domain_of(penalty)]
    for item in [*form.penalties, *form.constraints, *domains]:
        affine, cones = in_cones(item)
        items += [affine, *cones]
    known = {variable.id for variable in [*form.variables, *returned.argument.variables()]}
    added.update(v.name() for item in items for v in item.variables() if v.id not in known)
    return items


@dataclass
class _InCones(Penalty):
    term: PenaltyLike
    added: set[str]

    def cvxpy(self, W: Expression) -> CvxpyForm:
        return _as_cones(call_on_w(self.term, W), self.added)


@dataclass(frozen=True, eq=False, kw_only=True)
class _JointlyInCones(JointTerm):
    added: set[str]

    def cvxpy(self, variables: Variables) -> CvxpyForm:
        term = JointTerm(self.function, self.data, self.component)
        return _as_cones(call_jointly(term, variables), self.added)


@dataclass
class _WrittenLoss(Loss):
    """A loss without its NumPy form, so that it is compiled."""

    loss: Loss

    def cvxpy(  # type: ignore[override]
        self, p: Expression, y: Array, costs: Array, task: Indices, row: Indices
    ) -> Expression:
        labels = {"task": task, "row": row}
        return self.loss.cvxpy(p, y, costs, **{k: labels[k] for k in asked_by_loss(self.loss)})


class ClarabelFinish(GeneralEngine):
    """The general engine on the cone form of a splitting's problem, started by Clarabel.

    Raises
    ------
    NotCompiled
        If some term has no form in Clarabel's cones.
    """

    def __init__(self, tree: TreeSplitting, monitor: Monitor) -> None:
        assert monitor.best is not None
        self.monitor, self.added = monitor, set[str]()
        problem, loss = tree.problem, tree.loss
        components = {k: self._in_cones(own, tree.shape) for k, own in problem.components.items()}
        # Terms on Ω stay as they are compiled, since the account reports their own multipliers.
        joint = [
            term
            if term.owner >= 0
            else _JointlyInCones(term.function, term.data, term.component, added=self.added)
            for term in problem.joint
        ]
        on_sum = self._in_cones(problem.on_sum, tree.shape)
        problem = replace(problem, components=components, on_sum=on_sum, joint=joint)
        if tree.scores is not None:
            problem = replace(problem, loss=_WrittenLoss(problem.loss))
            loss = loss_outside(problem)
        parts = np.array([monitor.best.components[name] for name in components])
        super().__init__(problem, loss, parts)
        self.conic = ClarabelProblem(
            self.tree, [self._twin(node) for _, node, _ in self.tree.proxed]
        )
        self._pose(parts.sum(axis=0))

    @property
    def factor_size(self) -> tuple[int, int, int]:
        """The order of Clarabel's linear system, its nonzeros, and those of its factor."""
        system = self.solver.get_info().linsolver
        return sum(self.conic.rows.matrix.shape), system.nnzA, system.nnzL

    def finish(self) -> None:
        """Solve and certify. Whatever that proves is in the monitor."""
        for count in range(1 if self.tree.loss.is_quadratic else NEWTON_STEPS):
            if count:
                self._pose(self.W)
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
            point.variables = {k: x for k, x in point.variables.items() if k not in self.added}
        return found

    def _in_cones(self, terms: Sequence[Penalty], shape: tuple[int, int]) -> list[Penalty]:
        """The terms, of which those keep their prox whose conjugate the certificate can use."""

        def stays(term: Penalty) -> bool:
            has_node = len(terms) == 1 or not is_constraint(term, shape)
            return isinstance(term, Proximable) and can_absorb(term) and has_node

        return [t if type(t) is SquaredNorm or stays(t) else _InCones(t, self.added) for t in terms]

    def _twin(self, node: ProxNode) -> CompiledNode | None:
        """The same terms as a program in cones, or None if there are none."""
        terms, tree = [_InCones(term, set()) for term in node.sum.terms], self.tree
        return ComponentTerms(terms, tree.units, tree.units, tree.problem, tree.by_task).compiled

    def _pose(self, W: Array) -> None:
        """Set Clarabel up for the loss's quadratic model at W."""
        tree, (P, q), rows = self.tree, self.conic.objective(W), self.conic.rows
        settings = clarabel.DefaultSettings()
        settings.verbose, settings.max_threads = False, 1
        settings.chordal_decomposition_enable = False  # It only approximates the multipliers.
        problem, tol = self.monitor.problem, self.monitor.tol
        size = min(abs(self.monitor.objective), problem.null_loss)
        settings.tol_gap_abs = problem.allowed_excess(size, tol / 30) / tree.level
        settings.tol_gap_rel, settings.tol_feas = 0.0, tol / 1000
        A, P = sparse.csc_array(-rows.matrix), sparse.triu(P, format="csc")
        self.solver = clarabel.DefaultSolver(P, q, A, rows.constant, self.conic.cones, settings)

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
        self.W, self.v = self.conic.coefficients(x), self.conic.fixed_point(x, z)
        return True
