"""Every tolerance that decides whether a constraint is met, from the tightest to the loosest.

Each step of a fit must leave room for the check that follows it.
"""

RESTORED = 1e-13
"""The violation of a linear constraint of unit size at which restoring feasibility stops."""
RESTORED_DISTANCE = 1e-11
"""The same for Ω's distance from a set. A projection loses more digits than a sum does."""
REPAIRED = 1e-11
"""The accuracy to which a first-order conic solver's point is projected onto the constraints."""
MET_IN_SEARCH = 1e-10
"""The violation, in units of 1/K, at which the search for a feasible Ω has found one."""
MET = 1e-9
"""The violation below which a solution's account calls a constraint met."""
MET_BY_SOLVER = 1e-8
"""The violation, in units of 1/K, at which a conic solver has found a feasible Ω."""
FEASIBLE = 1e-7
"""The violation that is allowed of a conic solver's point, and of anybody's candidate."""

ROUNDING = 1e-14
"""The relative error that a sum of many products may have."""
UNRESOLVED = 1e-12
"""The share of the objective below which a gap is no longer held against a small task."""
BOUND_ABOVE_OBJECTIVE = 1e-9
"""The share by which a lower bound may exceed a feasible objective before it counts as false."""
