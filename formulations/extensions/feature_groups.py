"""A new penalty, which selects whole groups of features.

    minimise  L(W, b) + α Σₘ ‖rows of W in group m‖

It is the group lasso of Yuan and Lin (2006), across the tasks.

All tasks take a group or leave it, as one wants for the dummies of one categorical variable.
"""

from typing import Any

import cvxpy as cp
import numpy as np

import mtrlcvx as mx


class FeatureGroups(mx.Penalty):
    """`groups` gives each feature's group, numbered from 0."""

    def __init__(self, alpha: float, groups: list[int]) -> None:
        self.alpha, self.groups = alpha, np.array(groups)

    def cvxpy(self, W: Any) -> Any:
        """This alone is enough, for both routes."""
        return self.alpha * sum(cp.norm(W[self.groups == g], "fro") for g in set(self.groups))

    def value(self, W: np.ndarray) -> float:
        return self.alpha * self.sizes(W).sum()

    def prox(self, V: np.ndarray, step: float) -> np.ndarray:
        """Optional: with `value`, it spares the fast route the compiling."""
        kept = 1 - step * self.alpha / np.maximum(self.sizes(V), step * self.alpha)
        return V * kept[self.groups, None]

    def dual_norm(self, G: np.ndarray) -> float:
        """Optional: it tightens the certificate."""
        return self.sizes(G).max() / self.alpha

    def sizes(self, W: np.ndarray) -> np.ndarray:
        return np.sqrt(np.bincount(self.groups, np.sum(W**2, axis=1)))


# Four synthetic tasks, which use only the first of three groups.
rng = np.random.default_rng(0)
Xs = [rng.normal(size=(30, 6)) for _ in range(4)]
ys = [X[:, :2] @ rng.normal(1, 0.3, size=2) + rng.normal(0, 0.5, size=30) for X in Xs]
data = mx.TaskData.from_arrays(Xs, ys)
penalty = FeatureGroups(alpha=1.0, groups=[0, 0, 1, 1, 1, 2])
model = mx.Composite([penalty])

if __name__ == "__main__":
    print(mx.check_term(penalty, shape=(6, 4)))
    print(mx.verify(model, data))
    print("selected features:", mx.solve(model, data).selected_features)
