"""One step of a primal–dual interior-point method, for any problem that solves its Newton system.

A problem has unknowns x, multipliers y for its equations, and slacks s and multipliers z in the
cones. The *central path* has s ∘ z = μc, where c is the cones' `centre`, and reaches the optimum as
μ falls to 0. With the Nesterov–Todd scaling T, Newton's method makes that condition

    z + Δz = aim − T² Δs.

The problem adds its own conditions, linearised, and solves for the step. Mehrotra's *predictor* has
the aim 0, which heads for the optimum. How far it can go decides μ. The *corrector* aims at the
path at that μ, less the predictor's second-order error. Both use one factorisation.

References
----------
Mehrotra (1992), On the implementation of a primal-dual interior point method.
Vandenberghe (2010), The CVXOPT linear and quadratic cone program solvers.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...data import Array
from .cone_algebra import Cones, Scaling


class Point(NamedTuple):
    """x and the equations' multipliers y, and the cones' s and z. A step has the same parts."""

    x: Array
    y: Array
    s: Array
    z: Array


NewtonStep = Callable[[Array, float], Point]
"""The step for an aim. Its error need only be far below the given gap, which may be infinite."""


@np.errstate(all="ignore")
def following(
    cones: Cones,
    point: Point,
    factorised: Callable[[Scaling], NewtonStep],
    to_boundary: float,
    shortest: float = 0.0,
    is_linear: bool = False,
) -> Point | None:
    """The next point, or None if there is no useful step.

    Parameters
    ----------
    factorised : callable
        Prepares the Newton system at this point. It raises `LinAlgError` if that is singular.
    to_boundary : float
        The step goes at most this share of the way to the cones' boundary.
    shortest : float
        A step is useful if it takes more than this share of Newton's.
    is_linear : bool
        The objective is linear. No condition but the path's then holds both x and z, so the primal
        and the dual step may differ in length.
    """
    x, y, s, z = point
    scaling, gap = Scaling(cones, s, z), cones.gap(s, z)

    def lengths(step: Point, share: float) -> Array:
        both = share / np.maximum(scaling.shrinkages(step.s, step.z), share)
        return both if is_linear else np.full(2, both.min())

    try:
        newton = factorised(scaling)
    except np.linalg.LinAlgError:
        return None
    predictor = newton(np.zeros_like(z), np.inf)
    primal, dual = lengths(predictor, 1.0)
    left = min(cones.gap(s + primal * predictor.s, z + dual * predictor.z) / gap, 1)
    target = left**3 * gap / cones.degree * cones.centre
    step = newton(scaling.aim(target, predictor.s, predictor.z), left * gap)
    primal, dual = lengths(step, to_boundary)
    if not (min(primal, dual) > shortest and np.isfinite(step.x.sum())):
        return None
    return Point(x + primal * step.x, y + dual * step.y, s + primal * step.s, z + dual * step.z)
