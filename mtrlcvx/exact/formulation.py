"""Pose a problem in CVXPY."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..data import Array, Matrix, TaskData
from ..models.omega import Omega
from ..models.problem import Problem, Result
from ..terms import Penalty, SquaredLoss
from ..terms.cvxpy_form import form_in_units
from .covariance import covariance_block
from .knowledge import PosedKnowledge


@dataclass(frozen=True)
class Units:
    """The sizes of W, of the predictions and of the objective. Solvers want all three near 1."""

    W: float = 1.0
    y: float = 1.0
    objective: float = 1.0

    @classmethod
    def guess(cls, problem: Problem, like: Result | None) -> "Units":
        """From an earlier answer if there is one, or else from the spread of X and y."""
        data = problem.as_rows().data
        assert isinstance(data, TaskData)
        y = float(np.sqrt(problem.spread / data.n_tasks))
        x = float(np.sqrt((data.X * data.X).sum() / data.X.shape[0])) or 1.0
        if like is None or not np.isfinite(like.objective):
            return cls(y / x, y, problem.spread / data.n_tasks)
        # With ‖W‖_* = K, both diagonal blocks of the semidefinite forms have trace K.
        W = float(np.linalg.norm(like.W, "nuc")) / data.n_tasks
        W = max(W, 1e-4 * y / x)
        objective = max(like.objective, 1e-7 * problem.spread)
        if problem.omega is not None and problem.omega.weight:
            W = max(W, np.sqrt(problem.omega.epsilon))  # √ε·I is stacked under W.
            # SCS converges best when the block's multiplier is as large as the block.
            own = problem.omega.weight / 2 * (W * data.n_tasks) ** 2
            objective = float(np.clip(own, 1e-4 * objective, objective))
        return cls(W, y, objective / data.n_tasks)


class Formulation:
    """The CVXPY problem, with W, b, Ω and the components as expressions in the user's units.

    Without `units`, the variables and the objective are those of the model as written.
    """

    def __init__(self, problem: Problem, units: Units | None = None) -> None:
        problem = problem.as_rows()
        self.units = scale = units or Units()
        self.costs: list[Any] = []
        self.constraints: list[Any] = []
        variables = {name: cp.Variable(problem.shape, name=name) for name in problem.components}
        self.components = {name: _times(scale.W, part) for name, part in variables.items()}
        first, *others = self.components.values()
        self.W = sum(others, first)
        self._add_loss(problem, centre=units is not None)
        self.omega: Any = None
        self.variables: list[Any] = []  # Those that the terms make.
        for name, terms in problem.components.items():
            for term in terms:
                self._add_term(term, variables[name])
        for term in problem.on_sum:
            self._add_term(term, sum(variables.values()))
        if problem.omega is not None:
            self._add_omega(problem.omega, variables[problem.omega.component], problem.soft_unit)
        objective = cp.Minimize(_times(1 / scale.objective, sum(self.costs)))
        self.problem = cp.Problem(objective, self.constraints)

    def _add_loss(self, problem: Problem, centre: bool) -> None:
        data, unit = problem.data, self.units.y
        assert isinstance(data, TaskData)
        X = data.X[data.origin] if data.shared_design else data.X
        averages = data.task_sums(data.weights / data.mass[data.task])
        offsets = np.zeros(data.n_tasks)
        if centre and isinstance(problem.loss, SquaredLoss):
            offsets = averages @ data.y
        centred = _times(unit, cp.Variable(data.n_tasks, name="b"))
        self.b = centred + offsets if offsets.any() else centred
        if centre and not sparse.issparse(X):
            means = averages @ X
            X = X - means[data.task]
            self.b = self.b - cp.sum(cp.multiply(means.T, self.W), axis=0)
        p = _by_task(X, data) @ cp.vec(self.W, order="F") + centred[data.task]
        y = data.y - offsets[data.task]
        if isinstance(problem.loss, SquaredLoss):
            self.costs.append(unit**2 * problem.loss.cvxpy(p / unit, y / unit, problem.costs))
        else:
            self.costs.append(problem.loss.cvxpy(p, y, problem.costs))
        if problem.intercept_ridge:
            apart = self.b / unit - cp.Variable(name="common_intercept")
            self.costs.append(problem.intercept_ridge / 2 * unit**2 * cp.sum_squares(apart))

    def _add_term(self, term: Penalty, variable: Any) -> None:
        factor, form = form_in_units(term, variable, self.units.W)
        self.costs.append(factor * form.cost)
        self.constraints += form.constraints
        self.variables += form.variables

    def _add_omega(self, omega: Omega, variable: Any, soft_unit: float) -> None:
        self.covariance = covariance_block(omega, variable, self.units.W)
        self.block, self.omega, cost, trace, tie = self.covariance
        self.knowledge = PosedKnowledge(omega.terms, self.omega, omega.knowledge.tasks, soft_unit)
        self.costs += [cost, self.knowledge.cost]
        self.constraints += [trace, *tie, *self.knowledge.constraints]
        self.variables += self.knowledge.variables


def _by_task(X: Matrix, data: TaskData) -> Matrix:
    """The one sparse matrix that maps W, column after column, to every observation's score."""
    entries = sparse.coo_array(X)
    columns = data.task[entries.row] * data.n_features + entries.col
    shape = data.n_rows, data.n_tasks * data.n_features
    return sparse.csr_array((entries.data, (entries.row, columns)), shape=shape)


def _times(factor: float | Array, expression: Any) -> Any:
    return expression if factor == 1 else factor * expression
