"""A feasible point and a lower bound, from any iterate of the general engine's splitting.

    minimise  f(W) + (λ₂/2) tr(VΩ⁻¹Vᵀ) + h(Ω) + the terms on W and on its components

Here f is the loss, W is the sum of the components, V is the one whose covariance Ω is learnt, and h
is the sum of the terms on Ω, which is positive semidefinite with trace 1.

For the point, each component and Ω are moved towards a strictly feasible point until they meet
their constraints (`slater_point`).

If some term sees several variables, all of them move together, towards one such point (`joint`).

For the bound, take an affine minorant of the loss and of every term (`minorants`). Let G be the sum
of the slopes in V, and h(Ω) ≥ a − ⟨M, Ω⟩. Then V and Ω are minimised out in closed form:

    min ⟨G, V⟩ + (λ₂/2) tr(VΩ⁻¹Vᵀ) − ⟨M, Ω⟩  =  −λ_max(GᵀG/(2λ₂) + M),

since the best V is −GΩ/λ₂, and the best Ω lies along the top eigenvector. If the constraints imply
ΩN = 0 (see `face`), the eigenvalue is taken on the complement of N. The other components are left
to `fast.duality.dual_bound`.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.
λ₂ is the weight of that name in `KMTRL`.

References
----------
Boyd and Vandenberghe (2004), Convex Optimization, sections 5.1 and 5.5.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, null_space, solve_triangular

from ...compiler.packing import packing
from ...data import Array
from ...models.omega import Omega
from ...models.result import Result
from ...terms.cvxpy_form import values_by_name
from ..constraints.dykstra import nearest_factor
from ..duality import (
    DAMPING,
    LowerBound,
    Minorant,
    assumed_radius,
    can_absorb,
    corrected_minorant,
    dual_bound,
)
from ..loss import Linearization
from .component_terms import FeasiblePart, within_box
from .joint import JointTerms
from .minorants import ProgramMinorant
from .nodes import CompiledNode, CompiledStep
from .splitting import TreeSplitting, TreeStep

LEAST_SHARE = 2e-13
"""The least share of the strictly feasible point in Ω. It keeps Ω's eigenvalues above rounding."""
CONE_SHARE = 0.01
"""The least share in the cone's Ω, which is singular, as a multiple of the tolerance. More takes up
some of the gap. With less, a user who inverts Ω loses the objective's last digits."""
SHARE_FACTORS = 3.0 ** np.arange(28)
"""The multiples of the least feasible share that are tried in turn. The last always reaches 1."""


class _Covariance(NamedTuple):
    """A feasible x of the program on Ω, R with Ω = RRᵀ, and h(Ω) + (λ₂/2) tr(VΩ⁻¹Vᵀ)."""

    x: Array
    factor: Array
    cost: float


class _Near(NamedTuple):
    """An x of the program on Ω, and the least share of the strictly feasible point that it needs.

    The share is None if none makes it feasible.
    """

    x: Array
    share: float | None


class _Completed(NamedTuple):
    """An x of the program on Ω, the V that goes with it, and any other cost that changes with x."""

    x: Array
    V: Array
    cost: float = 0.0


def certify(splitting: TreeSplitting, iterate: TreeStep, tol: float) -> tuple[Result, LowerBound]:
    """The point, whose objective is inf if it could not be made feasible, and the bound."""
    if splitting.scores is not None and iterate.scores is not None:
        splitting.scores.prepare_certificate(iterate.scores)
    result = (
        _joint_point(splitting, iterate)
        if iterate.joint
        else _feasible_point(splitting, iterate, tol)
    )
    step, omega, compiled = iterate.joint or iterate.on_omega, splitting.problem.omega, None
    if step is not None:
        # Ω ⪰ 0 has trace 1, so no entry of x = svec(KΩ) exceeds K.
        limits = [omega.size] * packing(omega.size).length if omega else []
        if (compiled := step.minorant(limits)) is None:
            return result, LowerBound(-np.inf)
        if omega is not None:
            result.multipliers, result.totals = _multipliers(omega, compiled)
    return result, _bound(splitting, iterate, compiled, result.objective, tol)


def _joint_point(splitting: TreeSplitting, iterate: TreeStep) -> Result:
    """The point of the program on all variables, which holds every constraint."""
    problem, joint, step = splitting.problem, splitting.joint, iterate.joint
    assert joint is not None
    assert step is not None
    zeros = [
        joint.spans[name].start + at
        for name, place in zip(problem.components, iterate.places, strict=True)
        for at in place.zeros
    ]

    def point_at(x: Array) -> Result:
        """Its objective has only the terms outside the program."""
        parts = joint.parts(x)
        loss, b = splitting.loss.linearize(np.sum(parts, axis=0)), joint.intercepts(x)
        pairs = zip(splitting.places, parts, strict=True)
        cost = loss.value + sum(place.value(FeasiblePart(part)) for place, part in pairs)
        components = dict(zip(problem.components, parts, strict=True))
        return Result(components, loss.intercepts if b is None else b, cost)

    def completed(x: Array) -> _Completed:
        assert problem.omega is not None
        point = point_at(x := step.sparsified(x, zeros, joint.n_omega))
        return _Completed(x, point.components[problem.omega.component], point.objective)

    x, interior = step.point.x, step.node.interior
    if problem.omega is not None:
        near = _Near(x, interior.share(x))
        x, factor, objective = _feasible_covariance(problem.omega, step.node, near, completed)
        result = replace(point_at(x), objective=objective, factor=factor)
    elif (share := interior.share(x)) is not None:
        result = point_at(x := step.sparsified(interior.mixed(x, share), zeros))
        result.objective += joint.program.value(x)
    else:
        result = replace(point_at(x), objective=np.inf)
    result.variables = values_by_name(joint.program.variables(x))
    return result


def _feasible_point(splitting: TreeSplitting, iterate: TreeStep, tol: float) -> Result:
    """The splitting's `places` are the components and then, if it has terms of its own, W."""
    problem, places = splitting.problem, splitting.places
    found = [place.feasible(step) for place, step in zip(places, iterate.places, strict=True)]
    points = [own or FeasiblePart(step.W) for own, step in zip(found, iterate.places, strict=True)]
    feasible = all(found) and (not problem.on_sum or _restore_sum(splitting, points))
    near = None
    if iterate.on_omega is not None:
        near, V = _nearer_covariance(splitting, iterate, iterate.on_omega, CONE_SHARE * tol)
        if V is not None:
            points[splitting.tied] = FeasiblePart(V)
    components = {name: point.W for name, point in zip(problem.components, points, strict=False)}
    loss = splitting.loss.linearize(np.sum(list(components.values()), axis=0))
    result = Result(components, loss.intercepts, loss.value if feasible else np.inf)
    variables = []
    for place, point in zip(places, points, strict=True):
        result.objective += place.value(point) if feasible else 0
        if place.compiled is not None and point.x is not None:
            variables += place.compiled.program.variables(point.x)
    if (node := splitting.on_omega) is not None and problem.omega is not None and near is not None:
        tied = points[splitting.tied].W
        x, result.factor, cost = _feasible_covariance(
            problem.omega, node, near, lambda x: _Completed(x, tied)
        )
        result.objective += cost
        variables += node.program.variables(x)
    result.variables = values_by_name(variables)
    return result


def _nearer_covariance(
    splitting: TreeSplitting, iterate: TreeStep, step: CompiledStep, least: float
) -> tuple[_Near, Array | None]:
    """The graph's copy of Ω or the cone's, whichever needs less of the strictly feasible point.

    The graph's copy meets the equations, but misses Ω ⪰ 0. The cone's meets that, and comes with a
    V in its range, which is returned too. So it is tried only if no term but a ridge holds V. It
    gets the share `least` in any case. On a face of the cone, the cone's V serves either copy.
    """
    interior, x, place = step.node.interior, step.point.x, splitting.places[splitting.tied]
    is_free = not (place.compiled or place.proxed or splitting.problem.on_sum)
    if splitting.cone is not None and is_free and interior.anchor is not None:
        omega, V, _ = (iterate.x[span] for span in splitting.cone_spans)
        if (trace := float(splitting.cone.packed.identity @ omega)) > 0:
            on_cone = np.concatenate([omega * (splitting.cone.size / trace), x[len(omega) :]])
            on_cone = interior.mixed(on_cone, min(least, 1.0))
            share = interior.share(on_cone)
            if share is not None and not interior.contains(interior.mixed(x, share + least)):
                return _Near(on_cone, share), splitting.matrix(V)
        if splitting.null.size:
            return _Near(x, interior.share(x)), splitting.matrix(V)
    return _Near(x, interior.share(x)), None


def _restore_sum(splitting: TreeSplitting, points: list[FeasiblePart]) -> bool:
    """Make the last point, W, the sum of the others by changing one of them. Tell if one could.

    W is tried first and V last, since a change of V may leave the range of Ω.
    """
    difference = points[-1].W - np.sum([point.W for point in points[:-1]], axis=0)
    last = len(points) - 1
    for at in sorted(range(last + 1), key=lambda at: (at == splitting.tied, at != last)):
        change = -difference if at == last else difference
        if (moved := splitting.places[at].shifted(points[at], change)) is not None:
            points[at] = moved
            return True
    return False


def _feasible_covariance(
    omega: Omega, node: CompiledNode, near: _Near, complete: Callable[[Array], _Completed]
) -> _Covariance:
    """Move Ω towards a strictly feasible point: until it is feasible, and on while the cost falls.

    V lies only nearly in the range of Ω, so tr(VΩ⁻¹Vᵀ) is huge at an Ω that is almost singular.
    """
    packed, interior = packing(omega.size), node.interior
    best, shares = None, np.empty(0)
    if (least := near.share) is not None:
        can_move = interior.anchor is not None
        shares = np.minimum((least + LEAST_SHARE) * SHARE_FACTORS, 1) if can_move else np.zeros(1)
    for share in shares:
        x, V, cost = complete(interior.mixed(near.x, share))
        matrix = packed.unpack(x[: packed.length] + 2 * interior.slack * packed.identity)
        root, failed = lapack.dpotrf(matrix / np.trace(matrix), lower=1)
        if failed:
            continue
        whitened = solve_triangular(root, omega.oriented(V).T, lower=True, check_finite=False)
        cost += node.program.value(x) + omega.weight / 2 * float(np.sum(whitened**2))
        if best is not None and not cost < best.cost:
            break
        best = _Covariance(x, root, cost)
    if best is not None:
        return best
    factor = nearest_factor(packed.unpack(near.x[: packed.length]) / omega.size)
    return _Covariance(near.x, factor, np.inf)


def _bound(
    splitting: TreeSplitting,
    iterate: TreeStep,
    compiled: ProgramMinorant | None,
    objective: float,
    tol: float,
) -> LowerBound:
    """The bound, given a feasible point's objective, and the minorant of h or the joint program."""
    problem, W, loss = splitting.problem, iterate.W, splitting.loss
    floor = loss.floor + sum(place.floor for place in splitting.places)
    floor += 0 if (node := splitting.joint or splitting.on_omega) is None else node.program.floor
    steps = zip(splitting.places, iterate.places, strict=True)
    found = [place.minorants(step, budget=objective - floor) for place, step in steps]
    if any(own is None for own in found):
        return LowerBound(-np.inf)
    minorants, parts = [own or [] for own in found], list(iterate.parts)
    on_sum, on_v, on_omega = minorants.pop() if len(minorants) > len(parts) else [], [], compiled
    if (joint := splitting.joint) is not None and compiled is not None:
        for terms, part in zip(minorants, _slopes(joint, compiled, objective - floor), strict=True):
            terms.append(part)
        on_sum = [Minorant(compiled.offset, 0 * W)]
        on_omega = compiled._replace(offset=0.0, gradient=compiled.gradient[: joint.n_omega])
    if splitting.cone is not None:  # V is minimised out together with Ω.
        on_v, _ = minorants.pop(splitting.tied), parts.pop(splitting.tied)
    radius = assumed_radius(W, splitting.metric, problem.null_loss)

    def bound_from(of_loss: Linearization, rounding: Array) -> LowerBound:
        on_w = _plus(of_loss, on_sum)
        if problem.omega is not None and on_omega is not None:
            in_v = _plus(on_w, on_v)
            least = _least_over_omega(problem.omega, in_v.gradient, on_omega, splitting.null)
            on_w = on_w._replace(offset=in_v.offset + least)
        return dual_bound(on_w, minorants, np.array(parts), floor, radius, rounding)

    bound = bound_from(loss.linearize(W), loss.rounding(W))
    if problem.gap(objective, bound.assumed) <= tol:
        # Some component's terms cannot absorb its dual residual, so let the loss cancel them.
        unable = min(minorants, key=lambda own: any(can_absorb(each.term) for each in own))
        slope = -sum((each.gradient for each in [*unable, *on_sum]), 0 * W)
        corrected = corrected_minorant(loss, W, slope, DAMPING * splitting.metric[:, :1])
        bound = bound.best_with(bound_from(*corrected))
    # A component without terms can be of any size, so no radius may be assumed for it.
    return bound if all(minorants) or on_sum else LowerBound(bound.proved)


def _slopes(joint: JointTerms, minorant: ProgramMinorant, budget: float) -> list[Minorant]:
    """The joint minorant's part in each component, where the program's value is within `budget`."""
    gradient = np.pad(minorant.gradient, (0, joint.program.n_given - joint.n_held))
    pairs = zip(
        joint.by_component(gradient), joint.parts(joint.program.radii(max(budget, 0))), strict=True
    )
    return [within_box(Minorant(0.0, slope / joint.units), radii) for slope, radii in pairs]


def _least_over_omega(omega: Omega, G: Array, on_omega: ProgramMinorant, null: Array) -> float:
    """a − λ_max(GᵀG/(2λ₂) + M). At λ₂ = 0, Ω has nothing to do with V, and G is left out."""
    matrix = -omega.size * packing(omega.size).unpack(on_omega.gradient)
    G = omega.oriented(G)
    if null.size:
        basis = null_space(null.T)
        matrix, G = basis.T @ matrix @ basis, G @ basis
    if omega.weight:
        matrix += G.T @ G / (2 * omega.weight)
    return on_omega.offset - float(np.linalg.eigvalsh(matrix)[-1])


def _plus(of_loss: Linearization, minorants: list[Minorant]) -> Linearization:
    offset = of_loss.offset + sum(each.offset for each in minorants)
    gradient = of_loss.gradient + sum(each.gradient for each in minorants)
    return of_loss._replace(offset=offset, gradient=gradient)


def _multipliers(omega: Omega, on_omega: ProgramMinorant) -> tuple[Array, Array]:
    """`Result.multipliers`, of the linear constraints on Ω, and `Result.totals`, of the others."""
    of_rows = np.zeros(len(omega.knowledge.rows))
    totals = np.zeros(len(omega.knowledge.constraints))
    for block, y in on_omega.multipliers:
        if block.rows is not None:
            of_rows[block.rows] = -y
        elif block.owner >= 0 and not block.auxiliary:
            totals[block.owner] += (
                np.abs(y).sum() if block.function is None else block.function.multiplier(y)
            )
    return of_rows, totals
