"""A feasible point and a lower bound, from any iterate of the splitting.

Put a plane below the loss and below every term. With G the sum of their gradients in V, and −M
that in Ω, the least of ⟨G, V⟩ + (λ₂/2) tr(VΩ⁻¹Vᵀ) − ⟨M, Ω⟩ is −λ_max(GᵀG/(2λ₂) + M).
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from ...compiler.packing import packing
from ...data import Array
from ...knowledge.row_program import row_kinds
from ...models.result import Result
from ...terms.cvxpy_form import values_by_name
from ..constraints.dykstra import nearest_factor
from ..loss import Linearization
from ..proximal.certificate import LowerBound, Tangent, assumed_reach, can_absorb, dual_bound
from .component_terms import FeasiblePart
from .minorants import Plane
from .splitting import TreeSplitting, TreeStep

LEAST_SHARE = 2e-13
"""It keeps Ω's eigenvalues above rounding, so that what inverts Ω is evaluated soundly."""
SHARES = 3.0 ** np.arange(28)


class Covariance(NamedTuple):
    """A feasible x for the program on Ω, its factor, and its cost with that of the tie to V."""

    x: Array
    factor: Array
    cost: float


def certify(splitting: TreeSplitting, iterate: TreeStep, tol: float) -> tuple[Result, LowerBound]:
    if splitting.scores is not None and iterate.scores is not None:
        splitting.scores.prepare_certificate(iterate.scores)
    result = _feasible(splitting, iterate)
    step, omega = iterate.on_omega, splitting.problem.omega
    # Ω ⪰ 0 has trace 1, so no entry of x = svec(KΩ) exceeds K.
    plane = None if step is None or omega is None else step.plane(given_radius=omega.size)
    if plane is not None:
        _add_multipliers(splitting, plane, result)
    return result, _bound(splitting, iterate, plane, result.objective, tol)


def _feasible(splitting: TreeSplitting, iterate: TreeStep) -> Result:
    problem, places, names = splitting.problem, splitting.places, splitting.problem.components
    found = [place.feasible(step) for place, step in zip(places, iterate.places, strict=True)]
    points = [own or FeasiblePart(step.W) for own, step in zip(found, iterate.places, strict=True)]
    feasible = all(found) and (not problem.on_sum or _make_sum(splitting, points))
    components = {name: point.W for name, point in zip(names, points, strict=False)}
    loss = splitting.loss.linearize(np.sum(list(components.values()), axis=0))
    result = Result(components, loss.intercepts, loss.value if feasible else np.inf)
    variables = []
    for place, point in zip(places, points, strict=True):
        result.objective += place.value(point) if feasible else 0
        if place.compiled is not None and point.x is not None:
            variables += place.compiled.program.variables(point.x)
    if iterate.on_omega is not None:
        x, result.factor, cost = _covariance(
            splitting, iterate.on_omega.point.x, points[splitting.tied].W
        )
        result.objective += cost
        variables += iterate.on_omega.node.program.variables(x)
    result.variables = values_by_name(variables)
    return result


def _make_sum(splitting: TreeSplitting, points: list[FeasiblePart]) -> bool:
    """Let W or a component take up the difference between the components' sum and W."""
    difference = points[-1].W - np.sum([point.W for point in points[:-1]], axis=0)
    last = len(points) - 1
    for at in sorted(range(last + 1), key=lambda at: (at == splitting.tied, at != last)):
        change = -difference if at == last else difference
        if (moved := splitting.places[at].shifted(points[at], change)) is not None:
            points[at] = moved
            return True
    return False


def _covariance(splitting: TreeSplitting, near: Array, V: Array) -> Covariance:
    """Move Ω towards the interior point: until it is feasible, and further while that pays.

    V lies in Ω's range only nearly, so an Ω that is all but singular would cost much.
    """
    node, omega = splitting.on_omega, splitting.problem.omega
    assert node is not None
    assert omega is not None
    packed, interior, V = packing(omega.size), node.interior, omega.oriented(V)
    best, least = None, interior.share(near)
    shares = SHARES[:0] if least is None else np.minimum((least + LEAST_SHARE) * SHARES, 1)
    for share in shares[: 1 if interior.anchor is None else None]:
        x = interior.mixed(near, 0 if interior.anchor is None else share)
        matrix = packed.unpack(x[: packed.length] + 2 * interior.slack * packed.identity)
        root, failed = lapack.dpotrf(matrix / np.trace(matrix), lower=1)
        if failed:
            continue
        inverted = solve_triangular(root, V.T, lower=True, check_finite=False)
        cost = node.program.value(x) + omega.weight / 2 * float(np.sum(inverted**2))
        if best is not None and not cost < best.cost:
            break
        best = Covariance(x, root, cost)
    if best is None:
        return Covariance(
            near,
            nearest_factor(packed.unpack(near[: packed.length]) / omega.size),
            np.inf,
        )
    return best


def _bound(
    splitting: TreeSplitting,
    iterate: TreeStep,
    on_omega: Plane | None,
    objective: float,
    tol: float,
) -> LowerBound:
    problem, W, loss = splitting.problem, iterate.W, splitting.loss
    floor = loss.floor + sum(place.floor for place in splitting.places)
    floor += 0 if splitting.on_omega is None else splitting.on_omega.program.floor
    steps = zip(splitting.places, iterate.places, strict=True)
    found = [place.tangents(step, budget=objective - floor) for place, step in steps]
    if any(own is None for own in found) or (problem.omega is not None and on_omega is None):
        return LowerBound(-np.inf)
    tangents, parts = [own or [] for own in found], list(iterate.parts)
    on_sum, tied = tangents.pop() if problem.on_sum else [], []
    if splitting.cone is not None:
        tied, _ = tangents.pop(splitting.tied), parts.pop(splitting.tied)

    def bound_at(W: Array) -> LowerBound:
        plane = _tilted(loss.linearize(W), on_sum)
        if on_omega is not None:
            with_tied = _tilted(plane, tied)
            plane = plane._replace(
                offset=with_tied.offset + _least(splitting, with_tied.gradient, on_omega)
            )
        reach = assumed_reach(W, splitting.metric, problem.null_loss)
        return dual_bound(plane, tangents, np.array(parts), floor, reach, loss.rounding(W))

    bound = bound_at(W)
    if problem.gap(objective, bound.assumed) <= tol:
        # No term could absorb a mismatch. Move to where the loss does, if it is curved enough.
        neediest = min(tangents, key=lambda own: any(can_absorb(t.term) for t in own))
        target = -sum((tangent.gradient for tangent in [*neediest, *on_sum]), 0 * W)
        bound = LowerBound(
            *map(max, bound, bound_at(loss.prox(W, target, 1e-10 * splitting.metric[:, :1])))
        )
    # Nothing at all holds the coefficients of a component without terms within any reach.
    return bound if all(tangents) or on_sum else LowerBound(bound.proved)


def _least(splitting: TreeSplitting, G: Array, on_omega: Plane) -> float:
    """The least of the plane on Ω and, if there is a tie, of ⟨G, V⟩ and the tie's cost."""
    omega = splitting.problem.omega
    assert omega is not None
    matrix = -omega.size * packing(omega.size).unpack(on_omega.gradient)
    if omega.weight:
        matrix += omega.oriented(G).T @ omega.oriented(G) / (2 * omega.weight)
    return on_omega.offset - float(np.linalg.eigvalsh(matrix)[-1])


def _tilted(plane: Linearization, tangents: list[Tangent]) -> Linearization:
    offset = plane.offset + sum(tangent.offset for tangent in tangents)
    gradient = plane.gradient + sum(tangent.gradient for tangent in tangents)
    return plane._replace(offset=offset, gradient=gradient)


def _add_multipliers(splitting: TreeSplitting, plane: Plane, result: Result) -> None:
    """Those of each row, and the summed size of each other term's."""
    knowledge = splitting.problem.knowledge
    assert splitting.on_omega is not None
    result.multipliers = np.zeros(len(knowledge.rows))
    result.totals = np.zeros(len(knowledge.constraints))
    kinds = row_kinds(knowledge.rows)
    blocks = list(zip(splitting.on_omega.program.blocks, plane.multipliers, strict=True))[2:]
    for kind, (_, multipliers) in zip(kinds, blocks, strict=False):
        result.multipliers[kind] = -multipliers
    for (function, _, owner, auxiliary), multipliers in blocks[len(kinds) :]:
        if owner >= 0 and not auxiliary:  # The term in epsilon belongs to no constraint.
            own = (
                np.abs(multipliers).sum() if function is None else function.multiplier(multipliers)
            )
            result.totals[owner] += own
