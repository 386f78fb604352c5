"""A covariance of the tasks and one of the features at once (after Zhang and Schneider, 2010).

    minimise  L(W, b) + (λ/2) [tr(Σ⁻¹WΩ⁻¹Wᵀ) + ε tr(Σ⁻¹) + ε tr(Ω⁻¹)]   over tr Σ = tr Ω = 1

The first term is that of a matrix normal prior on W, and ε keeps both covariances invertible. The
objective is not convex. But for a fixed Σ it is kMTRL in V = Σ^(-½) W, on the features XΣ^½, and
so is convex in W and Ω together. For those, the best Σ is (WΩ⁻¹Wᵀ + εI)^½ over its trace.

Proved: each W and Ω are optimal for their Σ, within the duality gap, and each Σ for them. Not
proved: that the last triple is the global optimum.
"""

import numpy as np
from scipy.linalg import sqrtm

import mtrlcvx as mx

LAMBDA, EPSILON = 0.005, 0.1

# Five synthetic tasks, in which features 0 and 1 act together and the others do nothing.
rng = np.random.default_rng(0)
Xs = [rng.normal(size=(12, 4)) for _ in range(5)]
ys = [rng.normal() * X[:, :2].sum(axis=1) + rng.normal(0, 0.5, size=12) for X in Xs]
model = mx.KMTRL(0.0, LAMBDA, epsilon=EPSILON)  # Constraints on Ω may be added here.

sigma, solution, objectives = np.eye(4) / 4, None, []
for _ in range(6):
    root = sqrtm(sigma)
    data = mx.TaskData.from_arrays([X @ root for X in Xs], ys)
    solution = mx.solve(model, data, start=solution)
    objectives.append(solution.objective + LAMBDA / 2 * EPSILON * np.trace(np.linalg.inv(sigma)))
    W = root @ solution.W
    sigma = sqrtm(W @ np.linalg.solve(solution.omega, W.T) + EPSILON * np.eye(4))
    sigma /= np.trace(sigma)

if __name__ == "__main__":
    print(mx.verify(model, data))
    print("objective by round:", np.round(objectives, 4))
    print(sigma.round(2))
