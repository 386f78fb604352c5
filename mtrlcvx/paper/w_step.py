"""Step 1 of Algorithm 1 in Lin and Zhou (2016): the best W and b for a fixed Ω, in three ways.

These are a linear system, FISTA (Beck and Teboulle, 2009), and a conic solver through CVXPY.

The linear system is for the squared loss. At a fixed Ω the two penalties are ½ tr(W C⁻¹ Wᵀ) with
C = Ω(λ₁Ω + λ₂I)⁻¹, which exists also where Ω is singular. With C = FFᵀ and W = UFᵀ this is ridge
regression in U, which is solved in its primal or its dual (kernel) form. Centring the rows within
each task eliminates the intercepts.

W holds the coefficients, of d features by K tasks, and Ω is the K × K covariance of the tasks.
"""

from typing import Any

import numpy as np
from scipy import linalg, sparse

from ..data import Array, TaskData, TaskStatistics
from ..errors import InputError, unknown
from ..fast.loss import profile_loss
from ..fast.monitor import Monitor
from ..fast.proximal.engines import run_engine
from ..models.problem import Problem
from ..models.result import Result
from ..terms import FixedCovariance, SquaredNorm

ALGORITHMS = ("linear", "fista", "cvxpy")
QUICK_SYSTEM, LARGEST_SYSTEM = 400, 6000
"""The most unknowns for which the linear system is the default, and for which it is allowed."""
MAX_STEPS = 20_000
"""The most iterations in one step for W. Fewer could leave it inexact, and more take longer."""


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
        penalty = fixed.penalty(dict.fromkeys(fixed.components, W))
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


def system_sizes(problem: Problem) -> tuple[int, float]:
    """The number of unknowns in the primal form, and in the dual form."""
    data = problem.data
    return data.n_features * data.n_tasks, data.n_rows if isinstance(data, TaskData) else np.inf


def make_system(problem: Problem) -> "PrimalSystem | DualSystem":
    """The smaller form: the dual one where the features outnumber a task's rows."""
    primal, dual = system_sizes(problem)
    return DualSystem(problem) if dual < primal else PrimalSystem(problem)


class PrimalSystem:
    """The normal equations, one for each entry of U, where W = UFᵀ."""

    def __init__(self, problem: Problem) -> None:
        data = problem.data
        statistics = TaskStatistics.from_data(data)
        scale = 2 * statistics.task_scale(problem.weighting)
        self.grams = scale[:, None, None] * statistics.scatter
        self.cross = scale[:, None] * statistics.cross

    def solve(self, F: Array, penalised: bool) -> Array:
        right = F.T @ self.cross
        blocks = np.tensordot(F[:, :, None] * F[:, None, :], self.grams, axes=(0, 0))
        matrix = blocks.transpose(0, 2, 1, 3).reshape(right.size, right.size)
        return (F @ _solved(matrix, right.ravel(), penalised).reshape(right.shape)).T


class DualSystem:
    """Kernel ridge regression, with the kernel C[k, l] x·x′ between rows of tasks k and l."""

    def __init__(self, problem: Problem) -> None:
        data = problem.data
        assert isinstance(data, TaskData)
        self.data, self.X = data, data.X[data.origin] if data.shared_design else data.X
        averages = data.task_sums(data.weights / data.mass[data.task])[data.task]
        root = sparse.diags_array(np.sqrt(2 * problem.costs))
        self.centring = root @ (sparse.eye_array(data.n_rows) - averages)
        products = self.X @ self.X.T
        products = products.toarray() if sparse.issparse(products) else products
        self.kernel = self.centring @ (self.centring @ products).T

    def solve(self, F: Array, penalised: bool) -> Array:
        data, C = self.data, F @ F.T
        matrix = C[np.ix_(data.task, data.task)] * self.kernel
        duals = self.centring.T @ _solved(matrix, self.centring @ data.y, penalised)
        return self.X.T @ (duals[:, None] * C[data.task])


def _solved(matrix: Array, right: Array, penalised: bool) -> Array:
    """Solve (matrix + I)x = right or, without a penalty, matrix · x = right with the least norm."""
    if not penalised:
        return linalg.pinvh(matrix) @ right
    return linalg.cho_solve(linalg.cho_factor(matrix + np.eye(len(matrix))), right)
