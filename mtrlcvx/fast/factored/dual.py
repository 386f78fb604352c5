"""A lower bound on kMTRL's optimum, from any slope of the loss and any multipliers.

Put planes below the loss, the ridge and the constraints' cost. With G the slope in V and −M the
slope in Ω, what is left to minimise is ⟨G, V⟩ + (λ₂/2) tr(VΩ⁻¹Vᵀ) − ⟨M, Ω⟩, and its minimum over V
and all covariances with trace 1 is minus the top eigenvalue of GᵀG/(2λ₂) + M.
"""

import numpy as np

from ...data import Array
from ..loss.profiled import Linearization
from ..numerics.spectrum import Spectrum
from ..proximal.certificate import unabsorbed, usable
from .lagrangian import Lagrangian

MAX_FITTED_FEATURES = 200


class DualBound:
    """The bound at the multipliers that the Lagrangian saw last.

    Attributes
    ----------
    estimate : float
        Cheap, and a little too high unless `vectors` span the top eigenvector.
    """

    def __init__(
        self, lagrangian: Lagrangian, cut: Linearization, V: Array, shared: Array, vectors: Array
    ) -> None:
        slope = cut.slope + lagrangian.lambda1 * V
        self.spectrum = Spectrum(
            slope / np.sqrt(2 * lagrangian.lambda2), lagrangian.multipliers.matrix
        )
        self.offset = cut.offset - lagrangian.lambda1 / 2 * float(np.sum(V * V))
        self.offset += lagrangian.multipliers.dual_offset() + _shared(lagrangian, cut, shared)
        self.barrier = lagrangian.barrier
        if self.barrier:
            self.top = _top_with_barrier(np.linalg.eigvalsh(self.spectrum.dense()), self.barrier)
        else:
            self.top = self.spectrum.estimate(vectors)
        self.fitted = -np.inf
        if lagrangian.lambda1 and not self.barrier and len(V) <= MAX_FITTED_FEATURES:
            self.fitted = self.offset - self._cost_of_fitting(lagrangian, slope, V)
        self.estimate = max(self.offset - self.top, self.fitted)

    def proved(self, slack: float) -> float:
        """A valid bound, which may give away about `slack` for a quicker proof."""
        if self.barrier or self.fitted == self.estimate:
            return self.estimate
        top = self.spectrum.upper_bound(self.top, slack + 1e-14 * abs(self.top))
        return max(self.offset - top, self.fitted)

    def _cost_of_fitting(self, lagrangian: Lagrangian, G: Array, V: Array) -> float:
        """Stretch G so that the top eigenvalue is the level, and let the ridge pay for the change.

        That errs by the square of G's error over λ₁, where the eigenvalue errs by the error itself.
        """
        relative = self.spectrum.relative_to(lagrangian.level)
        if relative is None:
            return np.inf
        values, vectors = np.linalg.eigh(relative)
        G, V = vectors.T @ G, vectors.T @ V
        along, size = np.vecdot(G, V), np.vecdot(G, G) / lagrangian.lambda1 + 1e-300
        # Rounding blurs the small eigenvalues, so none counts as less than 1e-6 of the largest.
        room = 1 / np.sqrt(values.clip(1e-6 * values[-1] + 1e-300) + 1e-14 * values[-1])
        stretch = np.clip(-along / size, -1, room - 1)
        return lagrangian.level + float(stretch @ along + stretch**2 @ size / 2)


def _shared(lagrangian: Lagrangian, cut: Linearization, shared: Array) -> float:
    """The least of ⟨slope, w₀1ᵀ⟩ plus w₀'s ridge."""
    if lagrangian.common is None:
        return 0.0
    if lagrangian.common.weight:
        return -lagrangian.common.conjugate(cut.slope)
    mismatch = cut.slope.sum(axis=1)
    curvature = usable(lagrangian.fit.curvature().diagonal()) * cut.slope.shape[1]
    return float(mismatch @ shared) - unabsorbed(mismatch, shared, curvature, lagrangian.spread)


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
