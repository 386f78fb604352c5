"""Where the factored engine starts."""

from dataclasses import replace

import numpy as np

from ...data import Array
from ...models.problem import SHARED, Problem
from ...models.result import Result
from ...terms import SquaredNuclearNorm
from ...terms.covariance import closed_form_factor
from ..loss import ProfiledLoss
from ..monitor import Monitor
from ..proximal.engines import first_parts, run_engine
from .lagrangian import Factors, ridge_on_related

ROUGH_STEPS = 15


def first_factors(
    problem: Problem, loss: ProfiledLoss, monitor: Monitor, start: Result | None
) -> tuple[Factors, Array]:
    """The factors and the rows' multipliers: from `start` if it suits this λ₂, or else afresh."""
    assert problem.omega is not None
    name = problem.omega.component
    lambda2, multipliers, level = problem.omega.weight, np.zeros(len(problem.knowledge.rows)), 0.0
    if start is not None and start.factor is not None and name in start.components:
        factors = _factors_of(problem, start, start.factor)
        multipliers = multipliers if start.multipliers is None else start.multipliers
        V = start.components[problem.omega.component]
        # At an optimum, −⟨gradient, V⟩ / 2 and λ₂‖U‖² / 2 are equal. Multipliers scale alike.
        level = -np.sum(V * (loss.evaluate(start.W)[1] + ridge_on_related(problem) * V)) / 2
        if level / 2 < lambda2 * np.sum(factors.U**2) / 2 < 2 * level:
            return factors, multipliers
    # A rough solution without the constraints shows the rank, and costs only a few steps.
    unconstrained = SquaredNuclearNorm(lambda2)
    plain = problem.with_omega_replaced(unconstrained)
    rough = Monitor(plain, 1e-2, max(min(ROUGH_STEPS, monitor.remaining - 1), 1))
    run_engine(plain, loss, first_parts(problem, start), rough)
    monitor.n_iter += rough.n_iter
    result = rough.result()
    # Constraints and ε only raise the optimum, so its bound holds.
    monitor.record(replace(result, objective=np.inf), rough.lower_bound)
    rescale = unconstrained.value(result.components[name]) / level if level > 0 else 0.0
    return _factors_of(problem, result, None), multipliers * rescale


def _factors_of(problem: Problem, result: Result, R: Array | None) -> Factors:
    assert problem.omega is not None
    V, epsilon = result.components[problem.omega.component], problem.omega.epsilon
    if R is None or (epsilon and R.shape[1] < len(R)):
        R = closed_form_factor(V, epsilon)
    shared = np.empty(0)
    if SHARED in problem.components:
        shared = result.components.get(SHARED, np.zeros(problem.shape))[:, 0]
    return Factors(np.linalg.lstsq(R, V.T)[0].T, R, shared)
