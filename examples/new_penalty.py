"""Add a penalty on W, without editing the package: first for CVXPY, and then for the fast route."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

import mtrlcvx as mx

# Three synthetic tasks that follow last year's coefficients, but for one change.
rng = np.random.default_rng(0)
last_year = rng.normal(size=(6, 3))
this_year = last_year.copy()
this_year[2, 1] += 2
X = rng.normal(size=(25, 6))
data = mx.TaskData.from_matrix(X, X @ this_year + rng.normal(0, 0.3, size=(25, 3)))


@dataclass(eq=False)
class FewChanges(mx.Penalty):
    """weight Σ|W − earlier|: a coefficient stays as it was unless the data insists."""

    weight: float
    earlier: np.ndarray

    def cvxpy(self, W: Any) -> Any:
        return self.weight * cp.sum(cp.abs(W - self.earlier))


class FastFewChanges(FewChanges):
    """The same penalty with its NumPy form: a value and a proximal step."""

    def value(self, W: np.ndarray) -> float:
        return self.weight * np.abs(W - self.earlier).sum()

    def prox(self, V: np.ndarray, step: float) -> np.ndarray:
        return V - np.clip(V - self.earlier, -step * self.weight, step * self.weight)


for penalty in (FewChanges(0.4, last_year), FastFewChanges(0.4, last_year)):
    solution = mx.solve(mx.Composite([penalty]), data)
    changed = np.argwhere(np.abs(solution.W - last_year) > 1e-4).tolist()
    print(f"{solution.method:>5} route: objective {solution.objective:.6f}, changes at {changed}")

# The two forms share no arithmetic, so each is a check on the other.
print(f"\nThe penalty alone\n{mx.check_term(penalty, shape=last_year.shape)}")
print(f"\nThe whole model\n{mx.verify(mx.Composite([penalty]), data)}")
