"""Step 1 of Algorithm 1: the best W and b for a fixed Ω, in any of the paper's three ways."""

from typing import Any

import numpy as np

from ..errors import InputError, unknown
from ..fast.loss import profile_loss
from ..fast.monitor import Monitor
from ..fast.proximal.engines import run_engine
from ..models.problem import Problem
from ..models.result import Result
from ..terms import FixedCovariance, SquaredNorm
from .systems import make_system, system_sizes

ALGORITHMS = ("linear", "fista", "cvxpy")
QUICK_SYSTEM, LARGEST_SYSTEM = 400, 6000
MAX_STEPS = 20_000


class WStep:
    """Solves a series of problems that differ only in their fixed Ω, each from the last answer.

    Without an `algorithm`, a small linear system is solved at once, and any other step by
    whichever engine of the fast route is the quickest.
    """

    def __init__(
        self,
        problem: Problem,
        algorithm: str | None,
        tol: float,
        solver: str | None = None,
        solver_options: dict[str, Any] | None = None,
    ) -> None:
        algorithm = algorithm or ("cvxpy" if solver else None)
        if algorithm is not None and algorithm not in ALGORITHMS:
            raise unknown("algorithm for the method 'paper'", algorithm, ALGORITHMS)
        reason = _not_linear(problem)
        if algorithm == "linear" and reason:
            raise InputError(f"algorithm='linear' does not apply: {reason}. Use 'fista'.")
        if algorithm is None and not reason and min(system_sizes(problem)) <= QUICK_SYSTEM:
            algorithm = "linear"
        self.algorithm, self.tol, self.loss = algorithm, tol, profile_loss(problem)
        self.solver, self.solver_options = solver, solver_options
        self.system = make_system(problem) if algorithm == "linear" else None
        self.parts = np.zeros((len(problem.components), *problem.shape))

    def __call__(self, fixed: Problem) -> Result:
        if self.algorithm == "linear":
            return self._by_system(fixed)
        return self._by_cvxpy(fixed) if self.algorithm == "cvxpy" else self._by_engine(fixed)

    def _by_system(self, fixed: Problem) -> Result:
        assert self.system is not None
        ridge = sum(term.weight for term in fixed.terms if isinstance(term, SquaredNorm))
        F = np.eye(fixed.data.n_tasks) / np.sqrt(ridge or 1.0)
        for term in fixed.terms:
            if isinstance(term, FixedCovariance):
                values, vectors = term.spectrum
                F = vectors * np.sqrt(values / (ridge * values + term.weight))
        W = self.system.solve(F, penalised=bool(fixed.terms))
        at_W = self.loss.linearize(W)
        penalty = sum(term.value(W) for term in fixed.terms if hasattr(term, "value"))
        return Result(dict.fromkeys(fixed.components, W), at_W.intercepts, at_W.value + penalty)

    def _by_engine(self, fixed: Problem) -> Result:
        monitor = Monitor(fixed, self.tol, MAX_STEPS)
        run_engine(fixed, self.loss, self.parts, monitor, self.algorithm and "apg")
        answer = monitor.result()
        self.parts = np.array(list(answer.components.values()))
        return answer

    def _by_cvxpy(self, fixed: Problem) -> Result:
        from ..exact.route import solve_exact

        return solve_exact(fixed, 10 * self.tol, self.solver, self.solver_options).result


def _not_linear(problem: Problem) -> str | None:
    """Why the W-step cannot be one linear system, or None if it can."""
    if not problem.loss.quadratic:
        return "the loss is not the squared one"
    if not problem.fit_intercept:
        return "the model has no intercepts"
    covariances = [term for term in problem.terms if not isinstance(term, SquaredNorm)]
    plain = all(isinstance(term, FixedCovariance) for term in covariances)
    if (
        not plain
        or len(covariances) + (problem.omega is not None) > 1
        or len(problem.components) > 1
    ):
        return "the model has a shared component or a further term"
    if (size := min(system_sizes(problem))) > LARGEST_SYSTEM:
        return f"the system has {size:,} unknowns, and the limit is {LARGEST_SYSTEM:,}"
    return None
