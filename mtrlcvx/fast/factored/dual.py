"""A lower bound on kMTRL's optimum, from any plane below the loss and any multipliers.

Put planes below the loss, the ridge and the constraints' cost. With G the gradient in V and −M the
gradient in Ω, what is left to minimise is ⟨G, V⟩ + (λ₂/2) tr(VΩ⁻¹Vᵀ) − ⟨M, Ω⟩, and its minimum over
V and all covariances with trace 1 is minus the top eigenvalue of GᵀG/(2λ₂) + M.
The bound is then lowered by what rounding in the constraints can have added: `Rows.rounding_cost`.
"""

from collections.abc import Iterator

import numpy as np

from ...data import Array
from ...knowledge.rows import Rows
from ...tolerances import ROUNDING
from ..loss import Linearization
from ..numerics.spectrum import DENSE_UP_TO, Spectrum
from .lagrangian import Evaluation, Lagrangian

MAX_FITTED_FEATURES = 200
"""The second-order bound takes a d × d eigendecomposition, which is too dear beyond this."""
HEADROOM = 1e-3, 1e-4, 3e-5
"""How far below the level M is brought. Less gives away less, but magnifies the error in G."""
POWER_STEPS = 400


class DualBound:
    """The bound without the shared component's part.

    Attributes
    ----------
    estimate : float
        Cheap, and a little too high unless `vectors` span the top eigenvector.
    """

    def __init__(
        self, lagrangian: Lagrangian, at: Evaluation, plane: Linearization, V: Array, vectors: Array
    ) -> None:
        lambda1, constraints = lagrangian.lambda1, lagrangian.constraints
        G = plane.gradient + lambda1 * V
        offset = plane.offset - lambda1 / 2 * float(np.sum(V * V))

        def fitted(multipliers: Array) -> float:
            priced = at.constraints._replace(multipliers=multipliers)
            spectrum = lagrangian.spectrum(at._replace(G=G, constraints=priced))
            cost = _cost_of_fitting(spectrum, at.level, G, V, lambda1)
            return offset + constraints.dual_offset(priced) - cost

        self.fitted, multipliers = -np.inf, at.constraints.multipliers
        if lambda1 and len(V) <= MAX_FITTED_FEATURES and not lagrangian.barrier:
            self.fitted = fitted(multipliers)
            if self.fitted == -np.inf and V.shape[1] > DENSE_UP_TO and at.level > 0:
                self.fitted = max(map(fitted, _shrunk(constraints.rows, multipliers, at.level)))
        self.spectrum = lagrangian.spectrum(at._replace(G=G))
        self.offset = offset + constraints.dual_offset(at.constraints)
        self.rounding_cost = constraints.rows.rounding_cost(multipliers)
        self.barrier = lagrangian.barrier
        if self.barrier:
            self.top = _top_with_barrier(np.linalg.eigvalsh(self.spectrum.dense()), self.barrier)
        else:
            self.top = self.spectrum.estimate(vectors)
        self.estimate = max(self.offset - self.top, self.fitted)

    def proved(self, slack: float) -> float:
        """A valid bound, which may give away about `slack` for a quicker proof."""
        bound = self.estimate
        if not self.barrier and self.fitted != self.estimate:
            top = self.spectrum.upper_bound(self.top, slack + ROUNDING * abs(self.top))
            bound = max(self.offset - top, self.fitted)
        # Multipliers that have run away leave the bound a small difference of huge numbers.
        return bound - self.rounding_cost - ROUNDING * (abs(self.offset) + abs(self.top))


def _cost_of_fitting(spectrum: Spectrum, level: float, G: Array, V: Array, lambda1: float) -> float:
    """Stretch G so that the top eigenvalue is the level, and let the ridge pay for the change.

    That errs by the square of G's error over λ₁, where the eigenvalue errs by the error itself.
    """
    relative = spectrum.relative_to(level)
    if relative is None:
        return np.inf
    values, vectors = np.linalg.eigh(relative)
    G, V = vectors.T @ G, vectors.T @ V
    along, size = np.vecdot(G, V), np.vecdot(G, G) / lambda1 + 1e-300
    # Rounding blurs the small eigenvalues, so none counts as less than 1e-6 of the largest.
    room = 1 / np.sqrt(values.clip(1e-6 * values[-1] + 1e-300) + ROUNDING * values[-1])
    stretch = np.clip(-along / size, -1, room - 1)
    return level + float(stretch @ along + stretch**2 @ size / 2)


def _shrunk(rows: Rows, multipliers: Array, level: float) -> Iterator[Array]:
    """Multipliers whose M lies below the level, shrunk only around the tasks where it does not.

    Rows that bind hard lift an eigenvalue of M to the level, in a direction with few tasks and
    little of Ω's trace. For any x > 0, no eigenvalue exceeds the largest (|M|x)ₖ / xₖ (the
    Collatz–Wielandt bound), and the power method makes these ratios tight in each neighbourhood.
    """
    size, x = abs(rows.combination(multipliers) / level), np.ones(rows.n_tasks)
    for _ in range(POWER_STEPS):
        x = (size @ x + 0.3 * x).clip(1e-100, 1e200) / 1.3  # The shift damps the eigenvalue −1.
    ratios, worst = size @ x / x, np.zeros(len(rows))
    np.maximum.at(worst, rows.row, np.maximum(ratios[rows.first], ratios[rows.second]))
    for headroom in HEADROOM:
        yield multipliers / np.maximum(worst / (1 - headroom), 1)


def _top_with_barrier(values: Array, barrier: float) -> float:
    """The largest ⟨T, Ω⟩ − barrier · tr Ω⁻¹ over trace 1. Any shift above 0 gives a bound on it."""
    below, shift = values[-1] - values, barrier
    for _ in range(100):  # Newton's method on 1 / (tr Ω)², which is concave and nearly linear.
        variances = np.sqrt(barrier / (below + shift))
        trace = variances.sum()
        shift += (trace**3 - trace) * barrier / np.sum(variances**3)
        if abs(trace - 1) < 1e-10:
            break
    return float(values[-1] + shift - 2 * np.sum(np.sqrt(barrier * (below + shift))))
