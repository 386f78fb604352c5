"""The feasibility tolerances, from the tightest to the loosest, and those for rounding error.

A step that produces a point has a tighter tolerance than the check that the point must then pass.
Ω is the K × K task covariance. Its trace is 1, so its entries are of the order of 1/K.
"""

RESTORED = 1e-13
"""The violation of a normalised linear constraint at which restoring feasibility stops."""
RESTORED_DISTANCE = 1e-11
"""The same for Ω's distance from a set. A projection loses more digits than a sum does."""
REPAIRED = 1e-11
"""The accuracy to which a first-order conic solver's point is projected onto the constraints."""
MET_IN_SEARCH = 1e-10
"""The violation, in units of 1/K, at which the search for a feasible Ω has found one."""
MET = 1e-9
"""The violation below which `Solution.account`, the report on the constraints, calls one met."""
MET_BY_SOLVER = 1e-8
"""The violation, in units of 1/K, at which a conic solver has found a feasible Ω."""
FEASIBLE = 1e-7
"""The violation that is allowed of a conic solver's point, and of anybody's candidate."""

ROUNDING = 1e-14
"""The relative rounding error that is assumed of a long inner product: 45 machine epsilons."""
UNRESOLVED = 1e-12
"""A relative difference, as between an objective and its bound, that counts as rounding error."""
BOUND_ABOVE_OBJECTIVE = 1e-9
"""The relative amount by which a lower bound may exceed a feasible objective, from rounding."""
