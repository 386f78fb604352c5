"""Multinomial logistic regression with joint feature selection. The tasks are the classes.

minimise  (1/n) Σᵢ (log Σₖ exp Pᵢₖ − Σₖ Yᵢₖ Pᵢₖ) + α Σⱼ ‖row j of W‖,   P = XW + 1bᵀ

Y is one-hot: row i has a 1 in the column of its class.

In mtrlcvx:

    mx.solve(mx.L21(alpha=0.05, loss="softmax"), mx.TaskData.from_matrix(X, Y))
"""

import cvxpy as cp
import numpy as np


def softmax(X: np.ndarray, Y: np.ndarray, W: cp.Expression, b: cp.Expression) -> cp.Expression:
    P = X @ W + cp.outer(np.ones(len(X)), b)
    return (cp.sum(cp.log_sum_exp(P, axis=1)) - cp.sum(cp.multiply(Y, P))) / len(X)


def formulate(X: np.ndarray, Y: np.ndarray, alpha: float) -> cp.Problem:
    W, b = cp.Variable((X.shape[1], Y.shape[1]), name="W"), cp.Variable(Y.shape[1], name="b")
    return cp.Problem(cp.Minimize(softmax(X, Y, W, b) + alpha * cp.sum(cp.norm(W, axis=1))))


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 5))  # Three synthetic classes, told apart by three of the features.
    Y = np.eye(3)[np.argmax(X[:, :3] + rng.gumbel(size=(60, 3)), axis=1)]
    print(f"optimum {formulate(X, Y, alpha=0.05).solve(cp.CLARABEL):.6f}")
