"""Check somebody else's solver: here scikit-learn's MultiTaskLasso, which fits the ℓ2,1 model."""

import warnings

import numpy as np
from sklearn.linear_model import MultiTaskLasso

import mtrlcvx as mx

# Four synthetic tasks that use three of ten correlated features.
rng = np.random.default_rng(0)
X = rng.normal(size=(40, 10)) + rng.normal(size=(40, 1))
Y = X[:, :3] @ rng.normal(size=(3, 4)) + rng.normal(size=(40, 4))
data = mx.TaskData.from_matrix(X, Y)


def check(title: str, lasso: MultiTaskLasso, model: mx.Model) -> None:
    """`verify` needs only the candidate's W, as features × tasks, and its intercepts."""
    with warnings.catch_warnings(action="ignore"):  # The verdict must not rest on their warnings.
        lasso.fit(X, Y)
    print(f"\n{title}\n{mx.verify(model, data, W=lasso.coef_.T, b=lasso.intercept_)}")


# scikit-learn halves the squared loss, so its alpha of 0.1 is our 0.2.
check("Run to the end", MultiTaskLasso(0.1, tol=1e-10), mx.L21(0.2))
check("Stopped after five iterations", MultiTaskLasso(0.1, max_iter=5), mx.L21(0.2))
check("Run to the end, but that factor of two forgotten", MultiTaskLasso(0.1), mx.L21(0.1))
