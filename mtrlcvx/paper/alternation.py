"""Algorithm 1 of Lin and Zhou (2016), which alternates between W and Ω. From Ω = I/K, repeat:

1. Minimise over W and b at this Ω.
2. Set Ω = (WᵀW + εI)^½ over its trace (Eq. 9), which is the best Ω without constraints.
3. Move Ω towards the orders, which are constraints Ω[i, j] ≥ Ω[k, l] + margin, by Algorithm 2.

The result of step 3 is not the best Ω that meets the orders, so with orders this does not reach the
optimum. At ε = 0, the rows of W also never leave the range of the Ω before, which can stall it even
without an order if there are more tasks than features.

W holds the coefficients, of d features by K tasks, and Ω is the K × K covariance of the tasks.
"""

from dataclasses import replace

import numpy as np

from ..data import Array
from ..errors import InputError
from ..fast import obstacle
from ..fast.monitor import Progress
from ..models import EMTRL, Model
from ..models.callback import Callback, Iterate
from ..models.omega import Omega
from ..models.problem import Problem
from ..models.result import Result
from ..terms import FixedCovariance
from ..terms.covariance import closed_form_factor
from ..terms.cvxpy_form import penalty_name
from ..terms.penalty import has_numpy_form
from .projection import PaperOrder, paper_orders, project_paper
from .w_step import WStep

ROUNDS = 100
"""The most alternations between W and Ω, unless `max_iter` is given."""


def require_applicable(model: Model, problem: Problem) -> None:
    """Refuse, by name, what the paper's algorithm was not made for."""
    if problem.is_joint:
        name = problem.joint[0] if problem.joint else type(problem.loss).__name__
        raise InputError(f"The paper's step for W cannot take {name}, which has only a CVXPY form.")
    if problem.omega is not None and not problem.omega.over_features:
        paper_orders(problem.omega.terms, problem.data.names)
    elif not isinstance(model, EMTRL):
        raise InputError(
            f"The method 'paper' is for KMTRL, MTRL and EMTRL, not for {type(model).__name__}."
        )
    for term in problem.terms:
        if not has_numpy_form(term) or any(term is other for other in problem.on_sum):
            raise InputError(f"The paper's step for W cannot take the term {penalty_name(term)}.")
    if reason := obstacle(problem):
        raise InputError(f"The method 'paper' is measured against the fast route, but {reason}.")


def solve_paper(
    problem: Problem,
    w_step: WStep,
    lower_bound: float,
    tol: float,
    max_iter: int | None = None,
    progress: Progress | None = None,
    callback: Callback | None = None,
) -> Result:
    """Alternate from Ω = I/K until W and Ω move by less than `tol`. A given Ω takes one step.

    The last step is one for W, so that the objective is finite also where Ω is singular.
    `lower_bound` is only for the record: the algorithm never sees it.
    """
    covariance = problem.omega
    if covariance is None:
        answer = w_step(problem)
        if callback:
            callback(Iterate(1, "W", np.array(_given_omega(problem)), answer.W))
        history = [(1, answer.objective, lower_bound)]
        return replace(answer, lower_bound=lower_bound, n_iter=1, history=history)
    orders = paper_orders(covariance.terms, problem.data.names)
    omega, history = np.eye(problem.data.n_tasks) / problem.data.n_tasks, []
    W = np.zeros(problem.shape)
    for n_iter in range(1, (max_iter or ROUNDS) + 1):
        fixed = FixedCovariance(covariance.weight, omega)
        answer = w_step(problem.with_omega_replaced(fixed))
        objective = answer.objective + _perturbation(covariance, fixed)
        history.append((n_iter, objective, lower_bound))
        if progress is not None:
            progress(n_iter, problem.gap(objective, lower_bound))
        closed, omega = _next_omega(answer.components[covariance.component], covariance, orders)
        if callback:
            for step, matrix in (
                ("W", fixed.omega),
                ("closed form", closed),
                ("projection", omega),
            ):
                callback(Iterate(n_iter, step, matrix.copy(), answer.W))
        if _is_near(omega, fixed.omega, tol) and (n_iter == 1 or _is_near(answer.W, W, tol)):
            break
        W = answer.W
    found = Result(answer.components, answer.b, objective, lower_bound, fixed.factor)
    return replace(found, n_iter=n_iter, history=history)


def _given_omega(problem: Problem) -> Array:
    return next((t.omega for t in problem.terms if isinstance(t, FixedCovariance)), np.empty(0))


def _perturbation(covariance: Omega, fixed: FixedCovariance) -> float:
    """(λ₂/2) ε tr Ω⁻¹, the part of Eq. 8 that does not depend on W."""
    return covariance.weight / 2 * covariance.epsilon * float(np.sum(1 / fixed.spectrum[0]))


def _next_omega(W: Array, covariance: Omega, orders: list[PaperOrder]) -> tuple[Array, Array]:
    """Ω after step 2, which is Eq. 9, and after step 3, which is Algorithm 2."""
    R = closed_form_factor(W, covariance.epsilon)
    closed = R @ R.T
    # Eq. 8 is infinite at a singular Ω, so for ε > 0 clip to Eq. 9's least eigenvalue, not to 0.
    floor = float(np.sum(R * R, axis=0).min()) if covariance.epsilon else 0.0
    return closed, project_paper(closed, orders, floor=floor) if orders else closed


def _is_near(new: Array, old: Array, tol: float) -> bool:
    return bool(np.linalg.norm(new - old) <= tol * np.linalg.norm(new))
