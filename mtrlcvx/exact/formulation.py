"""Pose a problem in CVXPY."""

from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..data import Array, Matrix, TaskData
from ..models.omega import Omega
from ..models.problem import Problem
from ..terms import Penalty
from ..terms.cvxpy_form import Form, form_in_units, form_on_w, penalty_name
from .covariance import covariance_block
from .knowledge import KnowledgeForm
from .units import Units


class Formulation:
    """The CVXPY problem, with W, b, Ω and the components as expressions in the user's units.

    Without `units`, the variables and the objective are those of the model as written.

    Attributes
    ----------
    forms : list
        The name and the form of each term. The loss is the first.
    variables : list
        The variables that the user's terms made.
    sizes : list
        The variables that stand for W and b, each with the expected size of its entries.
    """

    def __init__(self, problem: Problem, units: Units | None = None) -> None:
        problem, self.units = problem.as_rows(), units
        self.forms: list[tuple[str, Form]] = []
        self.variables: list[Any] = []
        scaled = {name: cp.Variable(problem.shape, name=name) for name in problem.components}
        self.sizes = [(part, units.entries / units.W) for part in scaled.values()] if units else []
        self.components = {name: units.W * v if units else v for name, v in scaled.items()}
        self.W = _total(self.components)
        self._add_loss(problem)
        for name, terms in problem.components.items():
            for term in terms:
                self._add_term(term, scaled[name])
        for term in problem.on_sum:
            self._add_term(term, _total(scaled))
        self.omega: Any = None
        if problem.omega is not None:
            self._add_omega(problem.omega, scaled[problem.omega.component], problem.soft_unit)
        cost = sum(penalty for _, form in self.forms for penalty in form.penalties)
        self.problem = cp.Problem(
            cp.Minimize(cost / units.objective if units else cost),
            [item for _, form in self.forms for item in form.constraints],
        )

    def _add_loss(self, problem: Problem) -> None:
        """With units and intercepts, each task's rows are centred, which only shifts b."""
        data, loss, units = problem.data.as_rows(), problem.loss, self.units
        X, y = data.X[data.origin] if data.shared_design else data.X, data.y
        unit = units.scores if units else 1.0
        self.b = at_centre = cp.Constant(np.zeros(data.n_tasks))
        if problem.fit_intercept:
            self.b = at_centre = cp.Variable(data.n_tasks, name="b")
        if problem.fit_intercept and units:
            self.sizes.append((at_centre, np.ones(1)))
            self.b = at_centre = unit * at_centre
            averages = data.task_sums(data.weights / data.mass[data.task])
            if loss.residual:
                self.b, y = self.b + averages @ y, y - (averages @ y)[data.task]
            if not sparse.issparse(X):
                self.b = self.b - cp.sum(cp.multiply((averages @ X).T, self.W), axis=0)
                X = X - (averages @ X)[data.task]
        p = _by_task(X, data) @ cp.vec(self.W, order="F") + at_centre[data.task]
        if units and loss.degree is not None:
            costs = [unit**loss.degree * loss.cvxpy(p / unit, y / unit, problem.costs)]
        else:
            costs = [loss.cvxpy(p, y, problem.costs)]
        if isinstance(problem.intercept_ridge, cp.Parameter) or problem.intercept_ridge:
            apart = self.b / unit - cp.Variable(name="common_intercept")
            if units and loss.residual:
                apart -= float(data.target_moments()[0].mean()) / unit
            costs.append(problem.intercept_ridge / 2 * unit**2 * cp.sum_squares(apart))
        self.forms.append((type(loss).__name__, Form(costs, [], [])))

    def _add_term(self, term: Penalty, scaled: Any) -> None:
        if self.units is None:
            form = form_on_w(term, scaled)
        else:
            factor, form = form_in_units(term, scaled, self.units.W)
            form = form._replace(penalties=[factor * penalty for penalty in form.penalties])
        self.forms.append((penalty_name(term), form))
        if term.degree is None:  # The variables of any other are in the solver's units.
            self.variables += form.variables

    def _add_omega(self, omega: Omega, scaled: Any, soft_unit: float) -> None:
        self.covariance = covariance_block(omega, scaled, self.units.W if self.units else 1.0)
        _, self.omega, cost, cone, trace, tie = self.covariance
        self.knowledge = KnowledgeForm(omega.terms, self.omega, omega.knowledge.tasks, soft_unit)
        self.forms += [
            ("the covariance", Form([cost], [cone, trace, *tie], [])),
            *self.knowledge.forms,
        ]
        self.variables += [v for _, form in self.knowledge.forms for v in form.variables]


def _total(parts: dict[str, Any]) -> Any:
    first, *others = parts.values()
    return sum(others, first)


def _by_task(X: Matrix | Array, data: TaskData) -> Matrix:
    """The one sparse matrix that maps W, column after column, to every observation's score."""
    entries = sparse.coo_array(X)
    columns = data.task[entries.row] * data.n_features + entries.col
    shape = data.n_rows, data.n_tasks * data.n_features
    return sparse.csr_array((entries.data, (entries.row, columns)), shape=shape)
