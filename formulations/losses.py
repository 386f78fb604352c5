"""One task's mean loss, for the ``loss`` of any model's page. The score is p = x·w + b.

    logistic  log(1 + exp(−y p))  for labels −1 and +1
    hinge     max(0, 1 − y p)  for the same
    poisson   exp(p) − y p + y log y − y  for counts
    huber     r²  where |r| ≤ δ,  and 2δ|r| − δ²  elsewhere,  for r = p − y
    quantile  q(y − p)  where y ≥ p,  and (1 − q)(p − y)  elsewhere

In mtrlcvx:

    mx.solve(mx.Ridge(0.2, loss="poisson"), mx.TaskData.from_arrays([X], [y]))
"""

import cvxpy as cp
import numpy as np


def logistic(X: np.ndarray, y: np.ndarray, w: cp.Expression, b: cp.Expression) -> cp.Expression:
    return cp.sum(cp.logistic(-cp.multiply(y, X @ w + b))) / len(y)


def hinge(X: np.ndarray, y: np.ndarray, w: cp.Expression, b: cp.Expression) -> cp.Expression:
    return cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b))) / len(y)


def poisson(X: np.ndarray, y: np.ndarray, w: cp.Expression, b: cp.Expression) -> cp.Expression:
    p, counts = X @ w + b, y[y > 0]
    return (cp.sum(cp.exp(p)) - y @ p + np.sum(counts * np.log(counts) - counts)) / len(y)


def huber(
    X: np.ndarray, y: np.ndarray, w: cp.Expression, b: cp.Expression, delta: float = 1.0
) -> cp.Expression:
    # Each residual is split into a part that costs its square, and an outlying part.
    outlying = cp.Variable(len(y))
    return (cp.sum_squares(X @ w + b - y - outlying) + 2 * delta * cp.norm1(outlying)) / len(y)


def quantile(
    X: np.ndarray, y: np.ndarray, w: cp.Expression, b: cp.Expression, q: float = 0.5
) -> cp.Expression:
    above = y - (X @ w + b)
    return cp.sum(q * cp.pos(above) + (1 - q) * cp.neg(above)) / len(y)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 3))  # One synthetic task.
    y = rng.poisson(np.exp(X[:, 0]))
    w, b = cp.Variable(3), cp.Variable()
    problem = cp.Problem(cp.Minimize(poisson(X, y, w, b) + 0.1 * cp.sum_squares(w)))
    print(f"optimum {problem.solve(cp.CLARABEL):.6f}")
