"""Find an Ω = RRᵀ that meets the hard constraints, or a Farkas certificate that there is none.

The constraints are rows ⟨Aᵢ, Ω⟩ ≥ cᵢ (or = cᵢ), scaled to unit size, and convex regions Cⱼ. L-BFGS
minimises their squared violations over the Burer–Monteiro factor R, with ‖R‖ = 1:

    φ = (Σ vᵢ² + Σ ‖Nⱼ‖²)/2,

where vᵢ is the violation of row i, and Nⱼ leads from Ω to its projection onto Cⱼ. If φ reaches 0,
Ω is feasible. Otherwise the violations serve as multipliers. With M = Σ vᵢAᵢ + Σ Nⱼ, every
feasible Ω′ has

    ⟨M, Ω′⟩ ≥ ⟨M, Ω⟩ + 2φ,

while any Ω′ ⪰ 0 with trace 1 has ⟨M, Ω′⟩ ≤ λ_max(M). So there is no feasible point if the *excess*
⟨M, Ω⟩ + 2φ − λ_max(M) is above what rounding can explain. At the minimum of φ, the excess is 2φ.

The *margin* is added to the cᵢ of the statements whose own margin is left open. The excess falls
linearly with it, so a certificate also gives a *ceiling* on the margins that are feasible.

Ω is the covariance matrix of the K tasks. In a `FeasibilityProblem`, the rows with an open margin
are those with `least` above 0, and `compact` merges the tasks that no row touches into one.

References
----------
Burer and Monteiro (2003), A nonlinear programming algorithm for solving semidefinite programs via
low-rank factorization.
Pataki (1998), On the rank of extreme matrices in semidefinite programs and the multiplicity of
optimal eigenvalues.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from ...data import Array, Matrix
from ...knowledge.feasibility import FeasibilityProblem, Finding
from ...tolerances import MET_IN_SEARCH, ROUNDING
from ..numerics.lbfgs import descend
from ..numerics.spectrum import Spectrum
from .jacobian import Jacobian

STEPS_PER_ROUND, MAX_ROUNDS = 25, 40
"""A certificate is tried after each round of L-BFGS steps, at the cost of a top eigenvalue."""
CHEAP_ROUNDS, QUICK = 2, 0.01
"""Most searches end within these rounds. Later ones are worth a Gauss–Newton factorisation each,
once a round has left more than the share `QUICK` of the largest violation."""
DENSE = 0.15
"""Past this share of entries, products of the Jacobian are quicker as dense ones."""
MAX_RANK, MAX_NEWTON_ROWS = 60, 1500
"""Limits on the cost of a step. Past them, the search may take more steps or stay undecided."""
NUDGE = 1e-3
"""The relative size of the noise that leaves a saddle point without undoing a round's work."""


class Violations(NamedTuple):
    """φ and its gradient at a factor R with ‖R‖ = 1, and their parts.

    Attributes
    ----------
    missed, multipliers : arrays
        For each row: minus its slack at unit size, and its multiplier in M.
    distances : array
        Ω's distance from each region.
    matrix, level
        M, and ⟨M, Ω⟩.
    worst : float
        The largest violation or distance.
    """

    value: float
    gradient: Array
    R: Array
    missed: Array
    multipliers: Array
    distances: Array
    matrix: Matrix
    level: float
    worst: float


def search(hard: FeasibilityProblem, margin: float, R: Array) -> tuple[Finding, Array]:
    """Search at this margin, from the factor R. Return the finding and the last factor."""
    evaluate = partial(_violations, hard, margin, R.shape)
    # A variance of only m² allows a covariance of m, so the tolerance must be below margin².
    met = min(MET_IN_SEARCH, (0.03 * hard.n_tasks * margin or 1) ** 2) / hard.n_tasks + 1e-16
    finding, random = Finding(False), np.random.default_rng(0)
    worst, is_slow = np.inf, False
    for done in range(MAX_ROUNDS):
        at = evaluate(R.ravel())
        is_slow, worst = is_slow or (done >= CHEAP_ROUNDS and at.worst > QUICK * worst), at.worst
        precondition = _gauss_newton_preconditioner(hard, at) if is_slow else None
        precondition = precondition or _diagonal_preconditioner(hard, at.R)
        for point in descend(evaluate, at.R.ravel(), precondition, STEPS_PER_ROUND):
            if (at := point.at).worst <= met:
                return Finding(True), at.R
        R = at.R
        if (excess := _excess(at) - hard.rows.rounding_cost(at.multipliers)) > 0:
            blame = np.zeros(len(hard.knowledge.constraints))
            blame[[region.owner for region in hard.regions]] = at.distances
            before = finding.ceiling
            finding = hard.refutation(margin, excess, at.multipliers, blame)
            stalled = abs(finding.ceiling - before) <= 1e-3 * (margin - finding.ceiling)
            # More steps raise the excess to 2φ at most. Stop if that would hardly move the ceiling.
            squares = 2 * at.value
            remaining = margin * at.multipliers[hard.least > 0].sum() - squares
            is_tight = squares - excess <= 0.1 * min(squares, remaining)
            if finding.ceiling < hard.floor or stalled or is_tight:
                break
        if np.linalg.norm(at.gradient) <= 1e-9 * np.sqrt(at.value):  # A saddle, as I/K can be.
            R = R + NUDGE * random.normal(size=R.shape) / np.sqrt(R.size)
    return finding, R


def first_factor(hard: FeasibilityProblem) -> Array:
    """A factor near I/K, projected onto the regions, or near 11ᵀ/K if that violates much less."""
    size = hard.compact.n_tasks
    if hard.regions:
        omega = np.eye(size) / size
        for region in hard.regions:
            omega = region.project(omega)
        values, vectors = np.linalg.eigh(omega)
        R = vectors * np.sqrt(values.clip(ROUNDING))
    else:
        # Some solution has a rank r with r(r + 1)/2 at most the number of constraints (Pataki).
        rank = min(size, int(np.sqrt(2 * len(hard.rows))) + 4, MAX_RANK)
        R = np.eye(size) if rank == size else np.random.default_rng(0).normal(size=(size, rank))
        R /= np.linalg.norm(R, axis=1, keepdims=True)
        R[-1] *= np.sqrt(hard.n_tasks - size + 1)  # It stands for all tasks that no row touches.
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
    matrix = rows.combination(multipliers)
    if hard.regions or matrix.nnz > len(R) ** 2:  # Entries that repeat are then summed only once.
        matrix = matrix.toarray()
    if hard.regions:
        omega = R @ R.T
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
    """A lower bound on ⟨M, Ω⟩ + 2φ − λ_max(M)."""
    spectrum, squares = Spectrum(np.zeros((1, len(at.R))), at.matrix), 2 * at.value
    estimate = at.level if spectrum.is_dense else spectrum.estimate(at.R)
    top = spectrum.upper_bound(estimate, 1e-4 * squares)
    return squares + at.level - top - 1e-14 * np.sqrt(squares)


def _diagonal_preconditioner(hard: FeasibilityProblem, R: Array) -> Callable[[Array], Array]:
    """A diagonal preconditioner: φ's curvature in each task, if half the rows were violated."""
    # Each term is listed at (i, j) and at (j, i), with half of its coefficient.
    row, i, j, half = hard.compact.mirrored
    variances = np.vecdot(R, R)
    parts = (2 * half / hard.sizes[row]) ** 2 * variances[j]
    curvature = np.bincount(i, parts, len(R)) / 2 + len(hard.regions) * variances
    curvature = np.repeat(curvature + 0.3 * curvature.mean() + 1e-12, R.shape[1])
    return lambda gradient: gradient / curvature


def _gauss_newton_preconditioner(
    hard: FeasibilityProblem, at: Violations
) -> Callable[[Array], Array] | None:
    """The preconditioner (JᵀJ + damping · I)⁻¹ by Woodbury's identity, or None if it is too dear.

    J is the Jacobian of the rows that are violated or nearly so. It cannot model a violated region.
    """
    near = hard.compact.equality | (at.missed > -0.1 * at.worst)
    if at.distances.any() or not 0 < near.sum() <= MAX_NEWTON_ROWS:
        return None
    x, jacobian = at.R.ravel(), Jacobian(hard.compact.take(near), at.R).matrix
    along = jacobian @ x  # Rescaling R changes nothing, so this part of each row is removed.
    damping = 0.3 * at.worst + 1e-12 / hard.n_tasks
    if jacobian.nnz > DENSE * np.prod(jacobian.shape):
        gram = (jacobian := jacobian.toarray()) @ jacobian.T
    else:
        gram = (jacobian @ jacobian.T).toarray()
    gram -= np.outer(along, along)
    factor = lu_factor(gram + np.diag(damping * hard.sizes[near] ** 2))

    def precondition(gradient: Array) -> Array:
        weights = lu_solve(factor, jacobian @ gradient - along * (x @ gradient))
        return (gradient - jacobian.T @ weights + (along @ weights) * x) / damping

    return precondition
