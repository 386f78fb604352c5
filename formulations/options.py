"""What any model's page can be joined with: row weighting, a shared part, no intercept, W ≥ 0.

The example below uses three of them on ridge regression, with N rows in all:

    minimise    (K/N) Σₖ ‖Xₖ(w₀ + vₖ) + b₀ + uₖ − yₖ‖² + ‖V‖² + 0.05‖w₀‖² + 0.5‖u‖²
    subject to  V ≥ 0,  w₀ ≥ 0

Each page's ``formulate`` takes a ``loss(X, y, w, b)`` for one task, such as those of losses.py.

In mtrlcvx:

    shared = mx.Shared(alpha=0.1, intercept=1.0)
    mx.solve(mx.Ridge(2.0, weighting="rows", shared=shared, nonnegative=True), data)
"""

from collections.abc import Callable

import cvxpy as cp
import numpy as np


def without_intercept(loss: Callable) -> Callable:
    return lambda X, y, w, b: loss(X, y, w, 0 * b)


def weigh_rows(loss: Callable, ys: list) -> Callable:
    """Every row weighs K/N, in place of 1/nₖ."""
    K, N = len(ys), sum(map(len, ys))
    return lambda X, y, w, b: len(y) * K / N * loss(X, y, w, b)


def with_shared(
    formulate: Callable, loss: Callable, d: int, alpha: float, intercept: float
) -> cp.Problem:
    """wₖ = w₀ + vₖ and bₖ = b₀ + uₖ, at a cost of (alpha/2)‖w₀‖² + (intercept/2)‖u‖².

    The page's own variables become V and u. `formulate` lacks only its loss.
    """
    w0, b0 = cp.Variable(d, name="w0"), cp.Variable(name="b0")
    own = formulate(loss=lambda X, y, v, u: loss(X, y, w0 + v, b0 + u))
    cost = alpha / 2 * cp.sum_squares(w0) + intercept / 2 * cp.sum_squares(own.var_dict["b"])
    return cp.Problem(own.objective + cp.Minimize(cost), own.constraints)


def nonnegative(problem: cp.Problem, parts: list[str]) -> cp.Problem:
    """Hold the named components of W at or above 0."""
    signs = [problem.var_dict[name] >= 0 for name in parts]
    return cp.Problem(problem.objective, problem.constraints + signs)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    Xs = [rng.normal(size=(n, 5)) for n in (10, 20, 40)]  # Three synthetic tasks.
    ys = [X[:, 0] + rng.normal(size=len(X)) for X in Xs]

    def squared(X: np.ndarray, y: np.ndarray, w: cp.Expression, b: cp.Expression) -> cp.Expression:
        return cp.sum_squares(X @ w + b - y) / len(y)

    def ridge(loss: Callable) -> cp.Problem:
        V, u = cp.Variable((5, 3), name="W"), cp.Variable(3, name="b")
        L = sum(loss(Xs[k], ys[k], V[:, k], u[k]) for k in range(3))
        return cp.Problem(cp.Minimize(L + cp.sum_squares(V)))

    problem = with_shared(ridge, weigh_rows(squared, ys), d=5, alpha=0.1, intercept=1.0)
    print(f"optimum {nonnegative(problem, ['W', 'w0']).solve(cp.CLARABEL):.6f}")
