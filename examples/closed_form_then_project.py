"""Why "closed form, then project" misses the optimum. It writes closed_form_then_project.png here.

For a fixed W, Algorithm 1 of Lin and Zhou takes the best Ω without constraints and moves to the
nearest Ω that meets them. But the cost of Ω is tr(WΩ⁻¹Wᵀ), whose level sets are not spheres, so
the nearest point is not the cheapest.
"""

import warnings

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from scipy.linalg import sqrtm

import mtrlcvx as mx

# Three synthetic tasks. The data relates a to c, and the knowledge says that a is nearer to b.
rng = np.random.default_rng(0)
X = rng.normal(size=(30, 3))
Y = X @ [[1, 0, 2], [0, 1, 1], [0.3, 0, 0]] + rng.normal(0, 0.3, size=(30, 3))
data = mx.TaskData.from_matrix(X, Y, names=["a", "b", "c"])
order = mx.Order(("a", "b"), ("a", "c"), margin=1e-4)
model = mx.KMTRL(lambda1=0.01, lambda2=0.1, constraints=[order])

# Give the paper's step every advantage: the optimal W, and an exact projection.
best = mx.solve(model, data)
root = sqrtm(best.W.T @ best.W)
closed_form = root / np.trace(root)
projected = mx.project_omega(closed_form, [order], names=data.names)
points = {"closed form": closed_form, "projected": projected, "optimum": best.omega}


def cost(omega: np.ndarray) -> float:
    is_covariance = np.linalg.eigvalsh(omega)[0] > 0
    return np.trace(best.W @ np.linalg.solve(omega, best.W.T)) if is_covariance else np.nan


def draw_plane(ax: Axes) -> None:
    """The plane through the three matrices, with true distances and angles."""
    offsets = np.array([(omega - closed_form).ravel() for omega in points.values()])
    basis, _ = np.linalg.qr(offsets[1:].T)
    spots = offsets @ basis
    steps = 0.85 * np.ptp(spots, axis=0).max() * np.linspace(-1, 1, 70)
    x, y = np.meshgrid(*(steps + middle for middle in (spots.min(0) + spots.max(0)) / 2))
    omegas = closed_form + (np.dstack([x, y]) @ basis.T).reshape(*x.shape, 3, 3)
    costs = [[cost(omega) for omega in row] for row in omegas]
    ax.contourf(x, y, omegas[..., 0, 1] - omegas[..., 0, 2], [order.margin, 1], colors="#dcefdc")
    free, high, low = map(cost, points.values())
    ax.contour(x, y, costs, [*np.linspace(free, low, 5)[1:], high], colors="0.6", linewidths=0.8)
    ax.annotate("", spots[1], spots[0], arrowprops={"arrowstyle": "->", "shrinkB": 5})
    for (name, omega), spot in zip(points.items(), spots, strict=True):
        ax.plot(*spot, "o", label=f"{name}: cost {cost(omega):.1f}")
    ax.set(aspect="equal", xticks=[], yticks=[], xlabel="In the green part, the order holds.")
    ax.legend(loc="lower right", fontsize="small")


for name, omega in points.items():
    print(f"{name:>11}: cost {cost(omega):.3f}, Ω[a,b] − Ω[a,c] = {omega[0, 1] - omega[0, 2]:.4f}")

# Repeating the step does not mend it: the algorithm drifts off, and `solve` says so.
with warnings.catch_warnings(record=True, action="always") as caught:
    paper = mx.solve(model, data, method="paper")
print(caught[0].message)

figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4.5), layout="constrained")
draw_plane(left)
left.set_title("One step: level sets of tr(WΩ⁻¹Wᵀ)")
mx.plots.convergence({"fast route": best, "paper's algorithm": paper}, right)
right.set_title("All steps")
figure.savefig("closed_form_then_project.png")
print("Wrote closed_form_then_project.png")
