"""Move a factor of Ω onto the constraints. An almost feasible Ω can score below the optimum."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from ...data import Array
from ...knowledge.compiled import Knowledge, Region
from ...knowledge.rows import Rows
from ...tolerances import RESTORED, RESTORED_DISTANCE
from .jacobian import Jacobian

MAX_ROWS = 4000


def restore(R: Array, knowledge: Knowledge, max_steps: int = 12) -> Array | None:
    """A nearby factor with trace 1 that meets every hard constraint, or None if none was found.

    Each Gauss–Newton step is the shortest that meets the linearised constraints. Near a feasible
    point this converges quadratically, and RRᵀ is positive semidefinite throughout.
    """
    hard = knowledge.rows.take(knowledge.rows.confidence == 0)
    regions = [region for region in knowledge.regions if not region.confidence]
    watched = hard.equality.copy()
    for _ in range(max_steps):
        R = R / np.linalg.norm(R)
        slack = hard.slack_at_factor(R) / hard.sizes
        worst = hard.violation(slack).max(initial=0)
        cuts = _separating_planes(R, regions)
        if worst <= RESTORED and not cuts:
            return R
        watched |= slack < 2 * worst
        rows = sum(cuts, hard.take(watched))
        if len(rows) > MAX_ROWS:
            return None
        jacobian, slack = Jacobian(rows, R).matrix, rows.slack_at_factor(R)
        # Renormalising R takes 2aR from the gradient of a row whose value is a.
        values = slack + rows.bound
        gram = (jacobian @ jacobian.T).toarray() - 4 * np.outer(values, values)
        damping = (1e-12 + 1e-2 * np.abs(np.minimum(slack / rows.sizes, 0)).max()) / len(R)
        gram[np.diag_indices(len(rows))] += damping * rows.sizes**2
        multipliers = solve_bounded(gram, -slack, rows.equality)
        step = (jacobian.T @ multipliers).reshape(R.shape) - 2 * (multipliers @ values) * R
        R = R + step * min(1.0, 0.5 / (np.linalg.norm(step) + 1e-300))
    return None


def solve_bounded(gram: Array, target: Array, free: NDArray[np.bool_]) -> Array:
    """Minimise yᵀ gram y / 2 − target · y with y ≥ 0 except where `free`, by block pivoting."""
    inside = free | (target > 0)
    for _ in range(30):
        y = np.zeros(len(target))
        if inside.any():
            _, y[inside], failed = lapack.dposv(gram[np.ix_(inside, inside)], target[inside])
            if failed:
                return np.zeros(len(target))
        missed = gram @ y < target - 1e-10 * np.abs(target).max()
        wanted = free | np.where(inside, y > 0, missed)
        if (wanted == inside).all():
            break
        inside = wanted
    return np.where(free, y, np.maximum(y, 0))


def _separating_planes(R: Array, regions: Sequence[Region]) -> list[Rows]:
    """For each region that Ω lies outside, the halfspace that touches it nearest to Ω."""
    planes = []
    for region in regions:
        omega = R @ R.T
        nearest = region.project(omega)
        if (distance := np.linalg.norm(nearest - omega)) > RESTORED_DISTANCE:
            normal = (nearest - omega) / distance
            i, j = np.nonzero(normal)
            terms = np.column_stack([0 * i, i, j, normal[i, j]])
            head = (float(np.sum(normal * nearest)), False, 0.0, region.owner)
            planes.append(Rows.from_lists(len(R), terms, [head]))
    return planes
