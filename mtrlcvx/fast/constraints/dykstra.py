"""Project a matrix S onto the feasible task covariances, by Dykstra's method.

    minimise ‖Ω − S‖²/2 over Ω ⪰ 0 with tr Ω = 1,
    subject to rows ⟨Aᵢ, Ω⟩ ≥ cᵢ (or = cᵢ), and to Ω lying in some convex regions.

A *sweep* projects onto the constraints and then onto {Ω ⪰ 0, tr Ω = 1}, each with its correction
from the sweep before. The corrections are the dual variables: a multiplier μᵢ for each row, and a
matrix Zⱼ for each region. They give

    Ω = P(S + Σ μᵢAᵢ + Σ Zⱼ),

where P is the projection onto {Ω ⪰ 0, tr Ω = 1}. A sweep is then a proximal gradient step on the
dual problem (Han, 1988). So its steps can be lengthened, and extrapolated by Anderson's method,
with the dual objective as a safeguard. A soft constraint has a penalty in place of its indicator.
If the trace is left free, P projects onto {Ω ⪰ 0}, as in the method of Higham (2002).

References
----------
Boyle and Dykstra (1986), A method for finding projections onto the intersection of convex sets in
Hilbert spaces.
Han (1988), A successive projection method.
Higham (2002), Computing the nearest correlation matrix: a problem from finance.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky, solve_triangular

from ...data import Array, Indices, Matrix
from ...knowledge.compiled import Knowledge
from ...knowledge.feasibility import divisors
from ...knowledge.rows import Rows
from ...models.callback import Callback, Iterate
from ...terms.constraint import SOFT_WIDTH
from ...terms.proxes import simplex_threshold
from ...terms.soft import SoftPenalty
from ...tolerances import ROUNDING
from ..numerics.anderson import Anderson
from ..numerics.nonnegative_qp import solve_nonnegative_qp

MEMORY = 20
"""The sweeps from which Anderson's method extrapolates. More cost time in each sweep."""
MAX_STEP = 1e12
"""Keeps the step on the dual problem finite where that problem has no curvature."""
MAX_JOINT_ROWS = 500
"""Projecting onto m rows at once takes time in m³. Past this many, more sweeps are cheaper."""


class Projection(NamedTuple):
    """A factor R of Ω = RRᵀ, and the largest entry of the dual problem's gradient mapping."""

    factor: Array
    residual: float


class _DualPoint(NamedTuple):
    """The dual variables as one vector, and what follows from them.

    Attributes
    ----------
    factor, shifted : arrays
        R with RRᵀ = P(shifted), and S + Σ μᵢAᵢ + Σ Zⱼ.
    value, gradient
        Minus the dual objective, up to a constant, and the gradient of its smooth part.
    """

    corrections: Array
    factor: Array
    shifted: Array
    value: float
    gradient: Array


def project_dykstra(
    matrix: Array, knowledge: Knowledge, tol: float, max_iter: int, callback: Callback | None = None
) -> Projection:
    """Sweep until the residual is at most `tol`. A sweep that worsens the dual is taken back."""
    sweep = _Sweep(matrix, knowledge)
    anderson, step_size = Anderson(sweep.size, MEMORY), _StepSize()
    point, change, residual = sweep.run(np.zeros(sweep.size), 1.0), None, np.inf
    if callback:
        callback(Iterate(1, "eigenvalues", point.factor @ point.factor.T))
    for n_iter in range(2, max_iter + 2):
        step = step_size.value
        plain = point.corrections - step * point.gradient
        moved = plain if change is None else anderson.step(plain, change)
        trial, change = sweep.run(moved, step), None
        rounding = ROUNDING * float(np.linalg.norm(trial.shifted))
        # A plain step of length 1 is Dykstra's own, which always converges.
        if trial.value <= point.value + rounding or (moved is plain and step == 1):
            step_size.update(trial.corrections - point.corrections, trial.gradient - point.gradient)
            if callback:
                corrected = point.factor @ point.factor.T + trial.shifted - point.shifted
                callback(Iterate(n_iter, "constraints", corrected))
                callback(Iterate(n_iter, "eigenvalues", trial.factor @ trial.factor.T))
            point, change = trial, trial.corrections - step * trial.gradient - moved
            if (residual := float(np.abs(change).max(initial=0)) / step) <= tol:
                break
        elif moved is plain:
            step_size.shorten()
        if change is None or step_size.value != step:
            anderson.reset()
            change = None
    return Projection(point.factor, residual)


def nearest_factor(matrix: Array, unit_trace: bool = True) -> Array:
    """A factor R of P(matrix). The eigenvalues are projected onto the simplex, or clipped at 0."""
    values, vectors = np.linalg.eigh(matrix)
    shift = 0.0
    if unit_trace:
        values -= values[-1]  # Beside a huge eigenvalue, the trace of 1 would be lost in rounding.
        shift = simplex_threshold(values, 1.0).item()
    kept = values > shift
    return vectors[:, kept] * np.sqrt(values[kept] - shift)


class _Sweep:
    """The prox step on the dual variables, and the Ω that they give.

    The vector of corrections holds the rows' and then a K × K matrix for each region. They are
    scaled so that a step of length 1 is safe. For that, the rows together and each region, which
    all step at once, get an equal `weight`, and the weights sum to 1.
    """

    def __init__(self, matrix: Array, knowledge: Knowledge) -> None:
        self.matrix, self.regions = matrix, knowledge.regions
        self.unit_trace = knowledge.has_unit_trace
        self.rows = rows = knowledge.rows
        self.size = len(rows) + len(self.regions) * matrix.size
        self.weight = 1 / max(len(self.regions) + (len(rows) > 0), 1)
        is_joint = 0 < len(rows) <= MAX_JOINT_ROWS and not rows.confidence.any()
        self.row_step = (_JointRowStep if is_joint else _ParallelRowStep)(rows, self.weight)

    def run(self, moved: Array, step: float) -> _DualPoint:
        """From corrections that have just `moved` by a gradient step of this length."""
        n_rows, root = len(self.rows), np.sqrt(self.weight)
        corrections, value = self.row_step.prox(moved[:n_rows], step)
        multipliers, parts = self.row_step.multipliers(corrections), [corrections]
        shifted = self.matrix + self.rows.combination(multipliers).toarray()
        blocks = moved[n_rows:].reshape(-1, *self.matrix.shape)
        for region, block in zip(self.regions, blocks, strict=True):
            # By Moreau's identity, the prox of a support function comes from the projection. A soft
            # region costs its squared distance, whose conjugate adds a squared norm.
            nearest = region.project(-block / (step * root))
            softness = self.weight / (region.confidence or np.inf)
            part = (block + step * root * (nearest + nearest.T) / 2) / (1 + step * softness)
            value += float(np.vdot(part, softness / 2 * part - root * nearest))
            shifted += root * part
            parts.append(part.ravel())
        R = nearest_factor(shifted, self.unit_trace)
        omega = R @ R.T
        value += float(np.vdot(shifted - omega / 2, omega) - multipliers @ self.rows.bound)
        gradients = [
            self.row_step.gradient(self.rows.slack(omega)),
            *[root * omega.ravel()] * len(blocks),
        ]
        return _DualPoint(np.concatenate(parts), R, shifted, value, np.concatenate(gradients))


class _ParallelRowStep:
    """Project onto each row by itself. Rows that share entries of Ω take shorter steps.

    The scales are a diagonal bound on the rows' Gram matrix, from Gershgorin's theorem.
    """

    def __init__(self, rows: Rows, weight: float) -> None:
        self.rows = rows
        A = abs(_unit_rows(rows))
        self.scales = np.sqrt(weight / (A @ A.sum(axis=0)).clip(1e-3)) / divisors(rows)

    def multipliers(self, corrections: Array) -> Array:
        return self.scales * corrections

    def gradient(self, slack: Array) -> Array:
        return self.scales * slack

    def prox(self, moved: Array, step: float) -> tuple[Array, float]:
        """The next corrections, and the conjugate of the soft rows' penalty there."""
        corrections, conjugate = np.where(self.rows.equality, moved, moved.clip(0)), 0.0
        if (soft := np.flatnonzero(self.rows.confidence)).size:
            corrections[soft], conjugate = self._soft_prox(moved[soft], soft, step)
        return corrections, conjugate

    def _soft_prox(self, moved: Array, soft: Indices, step: float) -> tuple[Array, float]:
        """Find by bisection the multiplier that equals the penalty's slope at its own slack."""
        scales, size = self.scales[soft], self.rows.n_tasks
        penalty = SoftPenalty(self.rows.confidence[soft] * (SOFT_WIDTH / size) ** 2, size)
        multipliers = np.zeros(len(soft))
        for bit in 0.5 ** np.arange(1, 53):
            trial = multipliers + bit * penalty.steepest
            slack = (trial / scales - moved) / (step * scales)
            multipliers = np.where(trial < penalty.multipliers(slack), trial, multipliers)
        return multipliers / scales, -penalty.offset(multipliers)


class _JointRowStep:
    """Project onto all rows at once, if all are hard. A chain of m then takes m times fewer sweeps.

    The corrections are the multipliers times the Cholesky factor of the rows' Gram matrix.
    """

    def __init__(self, rows: Rows, weight: float) -> None:
        self.rows = rows
        A = _unit_rows(rows)
        # The added diagonal allows redundant rows. It only shortens the steps a little.
        self.gram = ((A @ A.T).toarray() + 1e-3 * np.eye(len(rows))) / weight
        self.root = cholesky(self.gram)
        self.inverse = solve_triangular(self.root, np.eye(len(rows))) / divisors(rows)[:, None]

    def multipliers(self, corrections: Array) -> Array:
        return self.inverse @ corrections

    def gradient(self, slack: Array) -> Array:
        return slack @ self.inverse

    def prox(self, moved: Array, step: float) -> tuple[Array, float]:
        """The nearest corrections whose multipliers have the right signs, and no penalty."""
        multipliers = solve_nonnegative_qp(self.gram, moved @ self.root, self.rows.equality)
        return self.root @ multipliers, 0.0


class _StepSize:
    """The length of the gradient steps, from the dual's curvature along the last few.

    Where Ω has a low rank it barely responds to the multipliers, and the steps must be long.
    """

    def __init__(self) -> None:
        self.value, self.period = 1.0, 3
        self.curvatures: list[float] = []

    def update(self, move: Array, gradient_change: Array) -> None:
        """Note the curvature along a step. Once in a period, aim at half its median's inverse."""
        self.curvatures.append(float(move @ gradient_change) / max(float(move @ move), 1e-300))
        if len(self.curvatures) >= self.period:
            growth = 0.5 / max(self.value * float(np.median(self.curvatures)), 0.05)
            # A change resets Anderson's memory, so it is rare unless the step is far too short.
            self.curvatures, self.period = [], 3 if growth > 9 else MEMORY
            if growth > 2:
                self.value = min(growth * self.value, MAX_STEP)

    def shorten(self) -> None:
        self.value, self.curvatures, self.period = max(self.value / 3, 1.0), [], MEMORY


def _unit_rows(rows: Rows) -> Matrix:
    """Each Aᵢ over its size, flattened, on the entries of Ω that some row touches."""
    row, i, j, half = rows.mirrored
    entries, column = np.unique(i * rows.n_tasks + j, return_inverse=True)
    values = half / divisors(rows)[row]
    return sparse.csr_array((values, (row, column)), shape=(len(rows), len(entries)))
