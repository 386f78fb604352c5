"""The W-step for the squared loss as one linear system, in its primal or its dual form.

At a fixed Ω the two penalties are ½ tr(W C⁻¹ Wᵀ) with C = Ω(λ₁Ω + λ₂I)⁻¹, which exists also where
Ω is singular. Both forms take a factor F with C = FFᵀ, and work on rows centred within each task.
"""

import numpy as np
from scipy import linalg, sparse

from ..data import Array, TaskData, TaskStatistics
from ..models import Problem


def system_sizes(problem: Problem) -> tuple[int, float]:
    """The number of unknowns in the primal form, and in the dual form."""
    data = problem.data
    return data.n_features * data.n_tasks, data.n_rows if isinstance(data, TaskData) else np.inf


def make_system(problem: Problem) -> "PrimalSystem | DualSystem":
    """The smaller form: the dual one where the features outnumber a task's rows."""
    primal, dual = system_sizes(problem)
    return DualSystem(problem) if dual < primal else PrimalSystem(problem)


class PrimalSystem:
    """One equation for each entry of U, where W = UFᵀ."""

    def __init__(self, problem: Problem) -> None:
        data = problem.data
        statistics = data if isinstance(data, TaskStatistics) else TaskStatistics.from_data(data)
        scale = 2 * statistics.task_scale(problem.weighting)
        self.grams = scale[:, None, None] * statistics.scatter
        self.cross = scale[:, None] * statistics.cross

    def solve(self, F: Array, penalised: bool) -> Array:
        right = F.T @ self.cross
        blocks = np.tensordot(F[:, :, None] * F[:, None, :], self.grams, axes=(0, 0))
        matrix = blocks.transpose(0, 2, 1, 3).reshape(right.size, right.size)
        return (F @ _solved(matrix, right.ravel(), penalised).reshape(right.shape)).T


class DualSystem:
    """One equation for each row, with the kernel C[k, l] x·x′ between rows of tasks k and l."""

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
    """Solve (matrix + I)x = right or, without any penalty, take the shortest x of matrix alone."""
    if not penalised:
        return linalg.pinvh(matrix) @ right
    return linalg.cho_solve(linalg.cho_factor(matrix + np.eye(len(matrix))), right)
