"""The softmax loss with `L21`, on 600 synthetic rows, 30 features and 20 classes, against SCS.

Our time is that of a whole `solve` to a proved gap of 1e-6. SCS gets the page in formulations/ and
the loosest tolerance, in powers of ten, at which its point is within 1e-6 of the optimum. Its time
includes CVXPY's compilation, and is also given without.
"""

from collections.abc import Iterator
from functools import partial

import cvxpy as cp
import numpy as np

import mtrlcvx as mx
from formulations.softmax import formulate

from .timing import best_time, print_table

N_ROWS, N_FEATURES, N_CLASSES, N_USED = 600, 30, 20, 10
ALPHAS = 0.03, 0.01, 0.003
TOL = 1e-6


def synthetic() -> tuple[np.ndarray, np.ndarray]:
    """X and a one-hot Y, drawn from a softmax model that uses a third of the features."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N_ROWS, N_FEATURES))
    scores = X[:, :N_USED] @ rng.normal(size=(N_USED, N_CLASSES))
    return X, np.eye(N_CLASSES)[np.argmax(scores + rng.gumbel(size=scores.shape), axis=1)]


def by_scs(X: np.ndarray, Y: np.ndarray, alpha: float, eps: float) -> cp.Problem:
    problem = formulate(X, Y, alpha)
    problem.solve(cp.SCS, eps=eps)
    return problem


def rows() -> Iterator[list[object]]:
    X, Y = synthetic()
    data = mx.TaskData.from_matrix(X, Y)
    for alpha in ALPHAS:
        ours, solution = best_time(partial(mx.solve, mx.L21(alpha, loss="softmax"), data, tol=TOL))
        assert solution.converged
        assert solution.proved
        for eps in 10.0 ** -np.arange(3, 9):
            theirs, problem = best_time(partial(by_scs, X, Y, alpha, eps), repeats=3)
            if (excess := problem.objective.value / solution.objective - 1) <= TOL:
                break
        alone = problem.solver_stats.solve_time
        times = (f"{seconds:.3f}" for seconds in (ours, theirs, alone))
        yield [alpha, *times, f"{eps:.0e}", f"{excess:.0e}", f"{theirs / ours:.0f}x"]


if __name__ == "__main__":
    header = ["alpha", "ours, s", "SCS, s", "without CVXPY", "its eps", "its excess", "speed-up"]
    print_table("Softmax with L21, synthetic, gap 1e-6", header, rows())
