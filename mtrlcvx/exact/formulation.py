"""Pose a problem in CVXPY: the loss and all the terms.

Its variables are the coefficients W (features × tasks), which are a sum of components, the
intercepts b and, if the model learns one, the tasks' covariance Ω.

The cost (λ/2) tr(VΩ⁻¹Vᵀ) that ties Ω to a component V of W becomes (λ/2) tr T, with the constraint

    [[Ω, Vᵀ], [V, T]] ⪰ 0.

By the Schur complement this says T ⪰ VΩ⁻¹Vᵀ, and it has a meaning also where Ω is singular (Boyd
and Vandenberghe, 2004, section A.5.5).
"""

from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..data import Array
from ..models.omega import Omega
from ..models.problem import Problem
from ..terms import Penalty
from ..terms.cvxpy_form import Form, call_jointly, call_loss, form_in_units, form_on_w, penalty_name
from ..terms.cvxpy_types import CvxpyConstraint, Expression, Variable
from ..terms.joint import Variables
from .knowledge import KnowledgeForm
from .units import Units

COVARIANCE = "the covariance"


class Formulation:
    """The CVXPY problem, with W, b, Ω and the components as expressions in the user's units.

    With `units`, the solver's variables and objective are divided by them, and so are near 1.
    Without, they are those of the model as written.

    Attributes
    ----------
    forms : list
        The name and the form of each term. The loss is the first.
    variables : list
        The variables that the user's terms made.
    joint : list
        The forms of the terms that see several variables, in the order of `Problem.joint`.
    sizes : list
        The variables that stand for W, b and Ω, each with the expected size of its entries.
    """

    def __init__(self, problem: Problem, units: Units | None = None) -> None:
        problem, self.units = problem.as_rows(), units
        self.forms: list[tuple[str, Form]] = []
        self.variables: list[Variable] = []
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
        self.omega: Expression | None = None
        if problem.omega is not None:
            self._add_omega(problem.omega, scaled[problem.omega.component], problem.soft_unit)
        given = Variables(self.components, self.b, self.omega)
        self.joint = [call_jointly(term, given).for_solver() for term in problem.joint]
        self.forms += zip(map(str, problem.joint), self.joint, strict=True)
        self.variables += [variable for form in self.joint for variable in form.variables]
        cost = sum(penalty for _, form in self.forms for penalty in form.penalties)
        self.problem = cp.Problem(
            cp.Minimize(cost / units.objective if units else cost),
            [item for _, form in self.forms for item in form.constraints],
        )

    def _add_loss(self, problem: Problem) -> None:
        """Add the loss, and the ridge on the intercepts' differences from their mean.

        With units and intercepts, each task's rows are centred. The solver's variable is then the
        score at the task's mean row, from which b follows.
        """
        data, loss, units = problem.data.as_rows(), problem.loss, self.units
        y, centres = data.y, None
        unit = units.scores if units else 1.0
        self.b = mean_score = cp.Constant(np.zeros(data.n_tasks))
        if problem.fit_intercept:
            self.b = mean_score = cp.Variable(data.n_tasks, name="b")
        if problem.fit_intercept and units:
            self.sizes.append((mean_score, np.ones(1)))
            self.b = mean_score = unit * mean_score
            if loss.residual:
                means = data.target_moments()[0]
                self.b, y = self.b + means, y - means[data.task]
            if not sparse.issparse(data.X):
                centres = data.mean_rows()
                self.b = self.b - cp.sum(cp.multiply(centres.T, self.W), axis=0)
        p = data.score_matrix(centres) @ cp.vec(self.W, order="F") + mean_score[data.task]
        factor = 1.0
        if units and loss.degree is not None:
            factor, p, y = unit**loss.degree, p / unit, y / unit
        returned = call_loss(loss, p, y, problem.costs, data)
        form = Form.of(returned.items, []) if problem.has_numpy_loss else returned.checked()
        costs = [cost if factor == 1 else factor * cost for cost in form.penalties]
        if loss.degree is None:  # A homogeneous loss's variables are in the solver's units.
            self.variables += form.variables
        if isinstance(problem.intercept_ridge, cp.Parameter) or problem.intercept_ridge:
            deviations = self.b / unit - cp.Variable(name="common_intercept")
            if units and loss.residual:
                deviations -= float(data.target_moments()[0].mean()) / unit
            costs.append(problem.intercept_ridge / 2 * unit**2 * cp.sum_squares(deviations))
        self.forms.append((type(loss).__name__, form._replace(penalties=costs)))

    def _add_term(self, term: Penalty, scaled: Expression) -> None:
        if self.units is None:
            form = form_on_w(term, scaled)
        else:
            factor, form = form_in_units(term, scaled, self.units.W)
            form = form._replace(penalties=[factor * penalty for penalty in form.penalties])
        self.forms.append((penalty_name(term), form))
        if term.degree is None:  # A homogeneous term's variables are in the solver's units.
            self.variables += form.variables

    def _add_omega(self, omega: Omega, scaled: Expression, soft_unit: float) -> None:
        self.covariance = covariance_block(omega, scaled, self.units.W if self.units else 1.0)
        block, self.omega, cost, cone, trace, tie = self.covariance
        if self.units:
            self.sizes.append((block, np.ones(())))
        self.knowledge = KnowledgeForm(omega.terms, self.omega, omega.knowledge.tasks, soft_unit)
        self.forms += [
            (COVARIANCE, Form([cost], [cone, trace, *tie], [])),
            *self.knowledge.forms,
        ]
        self.variables += [v for _, form in self.knowledge.forms for v in form.variables]


class CovarianceBlock(NamedTuple):
    """The variable [[KΩ, Vᵀ], [V, T]] for K tasks, with Ω and the cost as expressions in it.

    Its constraints are that it is semidefinite (`cone`), that tr Ω = 1 (`trace`), and that its V
    is the component of W (`tie`, which is empty if the cost has no weight).
    """

    block: Variable
    omega: Expression
    cost: Expression
    cone: CvxpyConstraint
    trace: CvxpyConstraint
    tie: list[CvxpyConstraint]


def covariance_block(omega: Omega, V: Expression, unit: float = 1.0) -> CovarianceBlock:
    """The block for the component ``unit * V``.

    For ε = `omega.epsilon` > 0, √ε·I is stacked under V, which adds (λε/2) tr Ω⁻¹ to the cost.
    Solvers take far fewer steps with KΩ, whose entries are near 1, than with Ω.
    """
    V, size = omega.oriented(V), omega.size
    if omega.epsilon > 0:
        V = cp.vstack([V, np.sqrt(omega.epsilon) / unit * np.eye(size)])
    block = cp.Variable((size + V.shape[0],) * 2, symmetric=True, name="covariance_block")
    scaled = block[:size, :size]
    cost = omega.weight / 2 * unit**2 * size * cp.trace(block[size:, size:])
    tied = isinstance(omega.weight, cp.Parameter) or omega.weight > 0
    tie = [block[size:, :size] == V] if tied else []
    return CovarianceBlock(block, scaled / size, cost, block >> 0, cp.trace(scaled) == size, tie)


def read_factor(covariance: CovarianceBlock) -> Array:
    """R with Ω = RRᵀ, after a solve.

    V may leave the range of Ω by the solver's error, and its cost would then be infinite. So Ω gets
    a multiple of I that makes the block semidefinite at that V, which is as small as that error.
    """
    block, size = np.array(covariance.block.value), covariance.omega.shape[0]
    for tie in covariance.tie:
        block[size:, :size] = tie.args[1].value
    shift = 2 * max(-np.linalg.eigvalsh(block, "L")[0], 0.0) + 1e-14
    values, vectors = np.linalg.eigh(block[:size, :size])
    values = np.maximum(values[::-1] + min(shift, 1.0), 0)
    return vectors[:, ::-1] * np.sqrt(values / values.sum())


def _total(parts: dict[str, Expression]) -> Expression:
    first, *others = parts.values()
    return sum(others, first)
