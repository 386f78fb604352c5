"""Prove that no x meets a program's constraints, Ax + b ∈ C and Ex + e = 0.

If none does, a splitting between the graph of the affine maps and the set C has no fixed point. Its
steps tend to the shortest vector from one to the other (Banjac and others, 2019). That is a normal
y of C at some point c, and with the multipliers λ of the equations, every feasible x has

    0 ≥ yᵀ(Ax + b − c) + λᵀ(Ex + e) = gᵀx + offset,    g = Aᵀy + Eᵀλ.

So g = 0 and offset > 0 is a contradiction (Farkas's lemma). The shortest vector is found here by
alternating projections, which do have a fixed point, so that Anderson's method speeds them up.
For linear inequalities, Newton's method on the squared violations finishes the search (Han, 1980).

Where x begins with a semidefinite matrix of a given trace, as Ω is, that part of x has at most this
norm. Its part of g then need not vanish, but only be small against the offset.

Applied to the constraints on a program's multipliers, the same proof shows that a feasible program
has no lower limit.

References
----------
Banjac, Goulart, Stellato and Boyd (2019), Infeasibility detection in the alternating direction
method of multipliers for convex optimization.
Cheney and Goldstein (1959), Proximity maps for convex sets.
Han (1980), Least-squares solution of linear inequalities.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...compiler.cones import Semidefinite
from ...compiler.sublevel import Sublevel
from ...data import Array
from ...tolerances import FEASIBLE
from .. import douglas_rachford as dr
from .graph import Graph, GraphPoint

CANCELLED = 1e-11
"""The share of its summands that may be left of an entry of g. The proof is then exact for
coefficients that differ from the given ones by this share."""
NEGLIGIBLE = 1e-9
"""Multipliers below this share of the largest are set to 0, since they cannot cancel so exactly."""
RADIUS = 1e3
"""The proof must hold, despite rounding and what is left of g, for points up to this many times the
size of the iterate x. More is safer, and proves fewer sets empty."""
ROUNDS = 3, 7, 10, 20, 20
"""The steps before each test. More prove harder cases, and delay a set that has no interior."""
NEWTON_STEPS, IDLE = 30, 1e-6
"""The most Newton steps after those, and the weight that they give an inequality which holds."""


class _Step(NamedTuple):
    """From v to the nearest point of the sets, and from there to the graph."""

    change: Array
    in_sets: Array
    point: GraphPoint


def proves_empty(graph: Graph, v: Array, unit: float) -> bool:
    """Search from v, on the graph of a program that has only sets. `unit` is the usual size of x.

    The search goes on for as long as the distance between the graph and the sets barely falls.
    """
    for region, at in zip(graph.functions, graph.spans, strict=True):
        radius = RADIUS * float(np.max(np.abs(v[at]) + unit * graph.sizes[at]))
        if isinstance(region, Sublevel) and region.has_empty_set(v[at], radius):
            return True
    state = dr.start(v, rho := 1 / graph.sizes**2)
    graph.factorise(rho)

    def onto_sets(v: Array) -> Array:
        pairs = zip(graph.functions, graph.spans, strict=True)
        return np.concatenate([region.prox(v[at], 1 / rho[at]) for region, at in pairs])

    def operator(v: Array) -> _Step:
        point = graph.project(in_sets := onto_sets(v), refinements=2)
        return _Step(point.u - v, in_sets, point)

    def meets(step: _Step) -> bool:
        return bool((np.abs(step.point.u - step.in_sets) <= FEASIBLE * unit * graph.sizes).all())

    before = np.inf
    for limit in ROUNDS:
        round_ = dr.iterate(operator, state, limit, until=meets)
        state, last = round_.state, round_.last
        distance = float(rho @ (last.point.u - last.in_sets) ** 2)
        if meets(last) or 2 * distance < before < np.inf:
            return False
        # A projection whose argument has not moved since its last call is computed in full.
        before, c = distance, onto_sets(round_.v)
        if _is_proof(graph, rho * (round_.v - c), c, last.point.of_equations, last.point.x, unit):
            return True
    # Along a chain of inequalities, those steps are short. Newton's hold only the violated ones.
    point = last.point
    for _ in range(NEWTON_STEPS if all(region.entrywise for region in graph.functions) else 0):
        y = rho * (point.u - (c := onto_sets(point.u)))
        if meets(_Step(y, c, point)):
            break
        if _is_proof(graph, y, c, point.of_equations, point.x, unit):
            return True
        graph.factorise(rho * np.where(y == 0, IDLE, 1))
        point = graph.project(c, refinements=3)
    return False


def equations_conflict(graph: Graph, target: Array) -> bool:
    """Whether the equations alone are proved to have no solution.

    Each refinement of a projection then adds the same λ to their multipliers.
    """
    if not len(graph.equations.constant):
        return False
    first, second = graph.project(target, refinements=3), graph.project(target)
    zeros = np.zeros(len(target))
    return _is_proof(graph, zeros, zeros, second.of_equations - first.of_equations, second.x, 1.0)


def _is_proof(graph: Graph, y: Array, c: Array, of_equations: Array, x: Array, unit: float) -> bool:
    """Whether g is 0 but for rounding, and the offset is clearly positive. `unit` is that of x."""
    rows, equations = graph.map, graph.equations
    # The entries of one cone's multiplier are computed together, and share their rounding.
    sizes, lengths = np.sqrt(graph.pooled(y**2)), abs(equations.matrix) @ graph.columns
    shares = sizes * graph.sizes, np.abs(of_equations) * np.where(lengths > 0, lengths, 1.0)
    least = NEGLIGIBLE * max(share.max(initial=0) for share in shares)
    y, sizes = y * (shares[0] > least), sizes * (shares[0] > least)
    of_equations = of_equations * (shares[1] > least)
    magnitudes = np.abs(of_equations)
    g = np.abs(y @ rows.matrix + of_equations @ equations.matrix)
    length, trace = _bounded_matrix(graph)
    doubt, g[:length] = trace * np.linalg.norm(g[:length]), 0
    if (g > CANCELLED * (sizes @ abs(rows.matrix) + magnitudes @ abs(equations.matrix))).any():
        return False
    radius = RADIUS * (np.abs(x) + unit * graph.columns)
    doubt += g @ radius + sizes @ rows.error(radius) + magnitudes @ equations.error(radius)
    doubt += FEASIBLE * sizes @ (np.abs(rows.constant) + np.abs(c))
    doubt += FEASIBLE * magnitudes @ np.abs(equations.constant)
    return bool(y @ (rows.constant - c) + of_equations @ equations.constant > doubt)


def _bounded_matrix(graph: Graph) -> tuple[int, float]:
    """The length and trace of x's first entries, if the first set and equation make them as Ω."""
    if not graph.functions or not isinstance(cone := graph.functions[0], Semidefinite):
        return 0, 0.0
    length, width = cone.packing.length, graph.program.width
    if length > width or not len(graph.equations.constant):
        return 0, 0.0
    copy, first = graph.blocks[0].map, graph.equations.matrix[:1].toarray()[0]
    is_copy = not (copy.matrix != sparse.eye_array(length, width)).nnz and not copy.constant.any()
    is_trace = np.array_equal(first, np.pad(cone.packing.identity, (0, width - length)))
    return (length, abs(float(graph.equations.constant[0]))) if is_copy and is_trace else (0, 0.0)
