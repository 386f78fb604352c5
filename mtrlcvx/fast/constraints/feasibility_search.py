"""Search for an Ω = RRᵀ that meets the hard constraints, or prove that there is none.

L-BFGS minimises the sum of the squared violations over the Burer–Monteiro factor R. If that stays
above 0, the violations are the multipliers of a combination ⟨M, Ω⟩ ≥ c of the constraints with
λ_max(M) < c, which no Ω with trace 1 can meet: a Farkas certificate.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from ...data import Array
from ...knowledge.feasibility import FeasibilityProblem, Finding
from ...tolerances import MET_IN_SEARCH, ROUNDING
from ..numerics.lbfgs import descend
from ..numerics.spectrum import Spectrum
from .jacobian import Jacobian

ROUND, MAX_ROUNDS = 25, 40
CHEAP_ROUNDS = 2
"""Most searches end within these. Later rounds are worth a Gauss–Newton factorisation each."""
MAX_RANK, MAX_NEWTON_ROWS = 60, 1500
NUDGE = 1e-3
"""The share of noise that breaks a symmetry without undoing a round's work."""


class Violations(NamedTuple):
    """Half the sum of the squared violations at a factor with ‖R‖ = 1, and its parts.

    Attributes
    ----------
    missed, multipliers : arrays
        For each row: by how much it is missed, or minus its room; and its weight in `matrix`.
    distances : array
        Ω's distance from each region.
    matrix, level
        M, and ⟨M, Ω⟩.
    """

    value: float
    gradient: Array
    R: Array
    missed: Array
    multipliers: Array
    distances: Array
    matrix: Any
    level: float
    worst: float


def search(hard: FeasibilityProblem, margin: float, R: Array) -> tuple[Finding, Array]:
    """What was found at this margin from the factor R, and the factor at which that ended."""
    evaluate = partial(_violations, hard, margin, R.shape)
    # A variance of m² allows a covariance of m, so a violation must be small beside that.
    met = min(MET_IN_SEARCH, (0.03 * hard.n_tasks * margin or 1) ** 2) / hard.n_tasks + 1e-16
    finding, random = Finding(False), np.random.default_rng(0)
    for done in range(MAX_ROUNDS):
        at = evaluate(R.ravel())
        precondition = (done >= CHEAP_ROUNDS and _gauss_newton(hard, at)) or _diagonal(hard, at.R)
        for point in descend(evaluate, at.R.ravel(), precondition, ROUND):
            if (at := point.at).worst <= met:
                return Finding(True), at.R
        R = at.R
        if (excess := _excess(at) - hard.rows.rounding_cost(at.multipliers)) > 0:
            blame = np.zeros(len(hard.knowledge.constraints))
            blame[[region.owner for region in hard.regions]] = at.distances
            before, finding = (
                finding.ceiling,
                hard.refutation(margin, excess, at.multipliers, blame),
            )
            stalled = abs(finding.ceiling - before) <= 1e-3 * (margin - finding.ceiling)
            # More steps can raise the excess only as far as the sum of squares.
            squares = 2 * at.value
            remaining = margin * at.multipliers[hard.least > 0].sum() - squares
            sharp = squares - excess <= 0.1 * min(squares, remaining)
            if finding.ceiling < hard.floor or stalled or sharp:
                break
        if np.linalg.norm(at.gradient) <= 1e-9 * np.sqrt(at.value):  # A saddle, as I/K can be.
            R = R + NUDGE * random.normal(size=R.shape) / np.sqrt(R.size)
    return finding, R


def first_factor(hard: FeasibilityProblem) -> Array:
    """Near I/K or where the regions send that, unless the Ω of identical tasks is much nearer."""
    size = hard.compact.n_tasks
    if hard.regions:
        omega = np.eye(size) / size
        for region in hard.regions:
            omega = region.project(omega)
        values, vectors = np.linalg.eigh(omega)
        R = vectors * np.sqrt(values.clip(ROUNDING))
    else:
        # Some solution has a rank r with r(r + 1)/2 at most the number of constraints.
        rank = min(size, int(np.sqrt(2 * len(hard.rows))) + 4, MAX_RANK)
        R = np.eye(size) if rank == size else np.random.default_rng(0).normal(size=(size, rank))
        R /= np.linalg.norm(R, axis=1, keepdims=True)
        R[-1] *= np.sqrt(hard.n_tasks - size + 1)
    # Must-links leave only a thin set around the Ω of identical tasks, hard to find from afar.
    alike = NUDGE * R
    alike[:, -1] += np.linalg.norm(R, axis=1)
    near, far = (_violations(hard, 0.0, R.shape, x.ravel()).value for x in (alike, R))
    return alike if near < 0.1 * far else R


def _violations(
    hard: FeasibilityProblem, margin: float, shape: tuple[int, ...], x: Array
) -> Violations:
    rows, length = hard.compact, np.linalg.norm(x)
    R = x.reshape(shape) / length
    missed = (margin * (hard.least > 0) - rows.slack_at_factor(R)) / hard.sizes
    violated = np.where(rows.equality, missed, missed.clip(0))
    multipliers, distances = violated / hard.sizes, np.zeros(len(hard.regions))
    matrix: Any = rows.combination(multipliers)
    if hard.regions:
        omega, matrix = R @ R.T, matrix.toarray()
        for at, region in enumerate(hard.regions):
            normal = region.project(omega) - omega
            matrix += (normal + normal.T) / 2
            distances[at] = np.linalg.norm(normal)
    product = matrix @ R
    level = float(np.vdot(product, R))
    value = float(violated @ violated + distances @ distances) / 2
    gradient = 2 * (level * R - product).ravel() / length
    worst = max(np.abs(violated).max(initial=0), distances.max(initial=0))
    return Violations(value, gradient, R, missed, multipliers, distances, matrix, level, worst)


def _excess(at: Violations) -> float:
    """c − λ_max(M), less its rounding error. At the current Ω, c − ⟨M, Ω⟩ is the sum of squares."""
    spectrum, squares = Spectrum(np.zeros((1, len(at.R))), at.matrix), 2 * at.value
    estimate = at.level if spectrum.is_dense else spectrum.estimate(at.R)
    top = spectrum.upper_bound(estimate, 1e-4 * squares)
    return squares + at.level - top - 1e-14 * np.sqrt(squares)


def _diagonal(hard: FeasibilityProblem, R: Array) -> Callable[[Array], Array]:
    """Divide by the curvature in each task's row of R, as if half the rows were violated."""
    row, i, j, half = hard.compact.mirrored
    variances = np.vecdot(R, R)
    parts = (2 * half / hard.sizes[row]) ** 2 * variances[j]
    curvature = np.bincount(i, parts, len(R)) / 2 + len(hard.regions) * variances
    curvature = np.repeat(curvature + 0.3 * curvature.mean() + 1e-12, R.shape[1])
    return lambda gradient: gradient / curvature


def _gauss_newton(hard: FeasibilityProblem, at: Violations) -> Callable[[Array], Array] | None:
    """Invert the curvature of the rows that are violated or nearly so, unless they are many."""
    near = hard.compact.equality | (at.missed > -0.1 * at.worst)
    if at.distances.any() or not 0 < near.sum() <= MAX_NEWTON_ROWS:
        return None
    x, jacobian = at.R.ravel(), Jacobian(hard.compact.take(near), at.R).matrix
    along = jacobian @ x  # Rescaling R changes nothing, so this part of each row is removed.
    damping = 0.3 * at.worst + 1e-12 / hard.n_tasks
    gram = (jacobian @ jacobian.T).toarray() - np.outer(along, along)
    factor = lu_factor(gram + np.diag(damping * hard.sizes[near] ** 2))

    def precondition(gradient: Array) -> Array:
        weights = lu_solve(factor, jacobian @ gradient - along * (x @ gradient))
        return (gradient - jacobian.T @ weights + (along @ weights) * x) / damping

    return precondition
