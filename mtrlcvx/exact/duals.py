"""Lagrange multipliers for a given point V₀, from one step of the proximal point method.

The step minimises the objective plus (ρ/2)‖V − V₀‖². It returns V₀ if that is optimal. In general
ρ(V₀ − V) is a subgradient of the objective, and so the residual of stationarity.
V stands for the components of the coefficients W and for the intercepts b. A loss such as the worst
task's leaves some intercepts free within a range, so they too must be held. Ω is the covariance of
the K tasks.
"""

from dataclasses import dataclass, field, replace

import cvxpy as cp
import numpy as np

from ..data import Array
from ..models.problem import Problem
from ..models.result import Result
from ..terms import Penalty
from ..terms.cvxpy_types import CvxpyConstraint, CvxpyForm, Expression
from ..terms.joint import JointTerm
from ..terms.penalty import FunctionOfW
from .route import solve_exact
from .units import Units

ACCURACY = 1e-9
"""The tolerance of the conic solves that give multipliers."""


@dataclass
class _OnCopy(Penalty):
    """A term on a copy of its argument. The multiplier of copy = W is the term's subgradient."""

    term: Penalty
    ties: list[tuple[CvxpyConstraint, float]] = field(default_factory=list)

    def cvxpy(self, W: Expression) -> CvxpyForm:
        return self.cvxpy_in_units(W, 1.0)[1]

    def cvxpy_in_units(self, W: Expression, unit: float) -> tuple[float, CvxpyForm]:
        copy = cp.Variable(W.shape)
        factor, items = self.term.cvxpy_in_units(copy, unit)
        tie = copy == W
        self.ties.append((tie, unit))
        return factor, [
            tie,
            *([items] if isinstance(items, cp.Expression | cp.Constraint) else items),
        ]


def proximal_step(problem: Problem, point: Result) -> tuple[float, float, list[Array | float]]:
    """The residuals of stationarity and of complementary slackness, and the dual variables.

    These are a subgradient of each term on W and, with Ω, the multipliers of its terms, of
    tr Ω = 1 and of Ω ⪰ 0.
    """
    rho = problem.null_loss / (float(np.sum(point.W**2)) or 1.0)

    def proximal_term(V: Array) -> Penalty:
        return FunctionOfW(lambda W: rho / 2 * cp.sum_squares(W - V))

    copies = {name: [_OnCopy(term) for term in terms] for name, terms in problem.components.items()}
    on_sum = [_OnCopy(term) for term in problem.on_sum]
    components = {
        name: [*own, proximal_term(point.components[name])] for name, own in copies.items()
    }
    rho_of_b = problem.null_loss / (len(point.b) * Units.guess(problem).scores ** 2)
    on_b = JointTerm(lambda W, b: rho_of_b / 2 * cp.sum_squares(b - point.b), problem.data)
    held = replace(problem, components=components, on_sum=on_sum, joint=[*problem.joint, on_b])
    result, _, form = solve_exact(held, ACCURACY)
    assert form.units is not None
    scale, used = form.units.objective, {item.id for item in form.problem.constraints}
    duals = [
        -scale / unit * tie.dual_value
        for terms in [*copies.values(), on_sum]
        for term in terms
        for tie, unit in term.ties
        if tie.id in used
    ]
    moves = (np.abs(V - point.components[name]).max() for name, V in result.components.items())
    stationarity = max(rho * float(max(moves)), rho_of_b * float(np.abs(result.b - point.b).max()))
    if point.factor is None or result.factor is None:
        return stationarity, 0.0, duals
    # The block is [[KΩ, Vᵀ], [V, T]], and eliminating V and T leaves a Schur complement.
    size = len(point.factor)
    S = scale * size * form.covariance.cone.dual_value
    trace = scale * size * float(form.covariance.trace.dual_value)
    coupling = S[size:, :size]
    Z = S[:size, :size] - coupling.T @ np.linalg.pinv(S[size:, size:], hermitian=True) @ coupling
    normal = trace * np.eye(size) - S[:size, :size]
    slackness = np.vdot(normal, point.factor @ point.factor.T - result.factor @ result.factor.T)
    on_omega = [scale * dual for dual in form.knowledge.multipliers()]
    return stationarity, abs(float(slackness)), [*duals, *on_omega, trace, Z]
