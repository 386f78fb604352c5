"""Make an almost feasible Ω = RRᵀ feasible. An almost feasible Ω can score below the optimum.

With s the slacks of the linear constraints and J their Jacobian in R, each Gauss–Newton step is

    minimise ‖ΔR‖² subject to s + JΔR ≥ 0 (or = 0).

Its solution is ΔR = Jᵀμ, where μ ≥ 0 minimises μᵀJJᵀμ/2 + sᵀμ. Levenberg–Marquardt damping, in
proportion to the violation, allows redundant constraints and keeps the convergence quadratic
(Fan and Yuan, 2005). A set that is known by its projection enters as a cutting plane. RRᵀ is
positive semidefinite throughout, and dividing R by its norm keeps the trace at 1.

Ω is the covariance matrix of the K tasks.

References
----------
Fan and Yuan (2005), On the quadratic convergence of the Levenberg–Marquardt method without
nonsingularity assumption.
"""

from collections.abc import Sequence

import numpy as np

from ...data import Array
from ...knowledge.compiled import Knowledge, Region
from ...knowledge.rows import Rows
from ...tolerances import RESTORED, RESTORED_DISTANCE
from ..numerics.nonnegative_qp import solve_nonnegative_qp
from .jacobian import Jacobian

MAX_ROWS = 4000
"""A step takes time in the cube of its rows. With more, it is cheaper to wait for a better R."""
MAX_STEP = 0.5
"""The longest step from ‖R‖ = 1. Further away, the linearisation says little."""


def restore(R: Array, knowledge: Knowledge, max_steps: int = 12) -> Array | None:
    """A nearby R with ‖R‖ = 1 that meets the hard rows and regions, or None if none was found."""
    hard = knowledge.rows.take(knowledge.rows.confidence == 0)
    regions = [region for region in knowledge.regions if not region.confidence]
    working_set = hard.equality.copy()
    for _ in range(max_steps):
        R = R / np.linalg.norm(R)
        slack = hard.slack_at_factor(R) / hard.sizes
        worst = hard.violation(slack).max(initial=0)
        cuts = _cutting_planes(R, regions)
        if worst <= RESTORED and not cuts:
            return R
        working_set |= slack < 2 * worst  # The step may break a row that has so little slack.
        rows = sum(cuts, hard.take(working_set))
        if len(rows) > MAX_ROWS:
            return None
        jacobian, slack = Jacobian(rows, R).matrix, rows.slack_at_factor(R)
        # Renormalising R takes 2aR from the gradient of a row whose value is a.
        values = slack + rows.bound
        gram = (jacobian @ jacobian.T).toarray() - 4 * np.outer(values, values)
        damping = (1e-12 + 1e-2 * np.abs(np.minimum(slack / rows.sizes, 0)).max()) / len(R)
        gram[np.diag_indices(len(rows))] += damping * rows.sizes**2
        multipliers = solve_nonnegative_qp(gram, -slack, rows.equality)
        step = (jacobian.T @ multipliers).reshape(R.shape) - 2 * (multipliers @ values) * R
        R = R + step * min(1.0, MAX_STEP / (np.linalg.norm(step) + 1e-300))
    return None


def _cutting_planes(R: Array, regions: Sequence[Region]) -> list[Rows]:
    """For each region that Ω lies outside, the supporting halfspace at Ω's projection."""
    cuts = []
    for region in regions:
        omega = R @ R.T
        nearest = region.project(omega)
        if (distance := np.linalg.norm(nearest - omega)) > RESTORED_DISTANCE:
            normal = (nearest - omega) / distance
            i, j = np.nonzero(normal)
            terms = np.column_stack([0 * i, i, j, normal[i, j]])
            bound = float(np.sum(normal * nearest))
            cuts.append(Rows.from_lists(len(R), terms, [(bound, False, 0.0, region.owner)]))
    return cuts
