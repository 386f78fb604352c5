"""A lower bound on the optimum by Fenchel duality, from an affine minorant of each term.

    minimise  f(Σ Wⱼ) + Σ gⱼₜ(Wⱼ)

Here f is the loss, the Wⱼ are the components of W, and gⱼₜ is term t on component j. Given the
minorants f ≥ a + ⟨G, ·⟩ and gⱼₜ ≥ aⱼₜ + ⟨Gⱼₜ, ·⟩, the objective is at least

    a + Σ aⱼₜ + Σ ⟨Rⱼ, Wⱼ⟩,    Rⱼ = G + Σₜ Gⱼₜ.

The dual residuals Rⱼ vanish at the optimum, and the offsets' sum is then a bound. Elsewhere one
term of each component must *absorb* its residual, by a minorant with the slope S = Gⱼₜ − Rⱼ:

- If the term's conjugate is known, that minorant has the offset −g*(S).
- If the term is a norm, the offset is 0 as long as S is in the dual norm's unit ball. So all slopes
  are scaled by θ = min(1, 1/‖S‖_*), and the bound is θ times the offsets' sum plus 1 − θ times the
  *floor*, a number that the objective never falls below. A loss of bounded curvature adds
  θ(1 − θ) times its *bulge*, without which a weak fit would pay for θ with nearly its whole loss.
- If no term can, the loss can: `corrected_minorant` moves to where its gradient cancels the terms'.
  Until then, the bound is only *assumed*, on the condition that the optimum lies within a radius.

References
----------
Rockafellar (1970), Convex Analysis, section 31.
Ndiaye, Fercoq, Gramfort and Salmon (2017), Gap Safe screening rules for sparsity enforcing
penalties.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from ..data import Array
from ..data.duck_types import Structural
from ..terms.protocols import Evaluable, Norm
from ..tolerances import ROUNDING
from .loss import Linearization, ProfiledLoss

RADIUS_FACTOR = 1e3
"""How wide `assumed_radius` is. A wider one is safer, and needs a smaller dual residual."""
DAMPING = 1e-10
"""A ρ for `corrected_minorant`, relative to the loss's curvature. Less leaves a smaller residual,
but the step goes further where the loss is flat, and rounding then weakens the minorant."""


@runtime_checkable
class Conjugable(Protocol, metaclass=Structural):
    """Any convex function with a known conjugate, whether or not it is a penalty."""

    def conjugate(self, G: Array, /) -> float: ...


class Minorant(NamedTuple):
    """offset + ⟨gradient, W⟩, which is nowhere above `term`. Without that it absorbs nothing."""

    offset: float
    gradient: Array
    term: Evaluable | Conjugable | None = None

    @classmethod
    def at(cls, term: Evaluable, point: Array, subgradient: Array) -> Self:
        """The minorant that touches the term at a point."""
        return cls(term.value(point) - float(np.vdot(subgradient, point)), subgradient, term)


class LowerBound(NamedTuple):
    """A bound that is proved, and one that holds if the optimum is within the assumed radius."""

    proved: float
    assumed: float = -np.inf

    def best_with(self, other: Self) -> Self:
        """The higher of each kind."""
        return type(self)(*map(max, self, other))


class _Absorbed(NamedTuple):
    """θ, and the sum of the offsets, once dual residuals are absorbed."""

    scale: float
    offset: float

    def bound(self, floor: float, further_offset: float = 0.0) -> float:
        total = self.offset + further_offset
        return total if self.scale == 1 else self.scale * total + (1 - self.scale) * floor


def dual_bound(
    of_loss: Linearization,
    minorants: Sequence[Sequence[Minorant]],
    parts: Array,
    floor: float,
    radius: Array,
    rounding: Array | float = 0.0,
    bulge: float = 0.0,
) -> LowerBound:
    """The bound from the loss's minorant and, for each component, those of its terms.

    `parts` are the current components, and `radius` is from `assumed_radius`. If `rounding` is an
    array, from `ProfiledLoss.rounding`, a dual residual within it counts as 0. The bound then holds
    for data that differ from the given in their last digits. `bulge` may be the loss's, if `floor`
    is the sum of the loss's floor and the terms'.
    """
    scale, total, is_assumed = 1.0, of_loss.offset, False
    for own, part in zip(minorants, parts, strict=True):
        offset = sum(minorant.offset for minorant in own)
        residual = sum((minorant.gradient for minorant in own), of_loss.gradient)
        options = [_absorbed_by(minorant, offset, residual, part, rounding) for minorant in own]
        options = [option for option in options if option.bound(floor) > -np.inf]
        if not options or np.ndim(rounding):
            allowed = rounding + ROUNDING * sum(np.abs(minorant.gradient) for minorant in own)
            left = np.maximum(np.abs(residual) - allowed, 0)
            if not options or not left.any():
                # The least of ⟨residual, ·⟩ over the ellipsoid of these radii around the part.
                is_assumed |= bool(left.any())
                offset += float(np.sum(residual * part)) - float(np.linalg.norm(radius * left))
                options.append(_Absorbed(1.0, offset))
        best = max(options, key=lambda option: option.bound(floor, of_loss.offset))
        scale, total = min(scale, best.scale), total + best.offset
    bound = float(
        np.fmax(_Absorbed(scale, total).bound(floor) + scale * (1 - scale) * bulge, floor)
    )
    return LowerBound(floor, bound) if is_assumed else LowerBound(bound)


def corrected_minorant(
    loss: ProfiledLoss, W: Array, slope: Array, rho: Array, refine: bool = False
) -> tuple[Linearization, Array]:
    """A minorant of the loss with nearly this slope, and the rounding in its gradient.

    It touches the loss at the Z that minimises f(Z) − ⟨slope, Z⟩ + Σ ρ(Z − W)²/2, where the
    gradient is slope − ρ(Z − W). With `refine`, a second step corrects the rounding of the first.
    """
    local, change, origin = loss, W, np.zeros_like(W)
    for _ in range(1 + refine):
        local, origin = local.around(change), origin + change
        change = local.prox(np.zeros_like(W), slope, rho)
    minorant = local.linearize(change)
    offset = minorant.offset - float(np.sum(minorant.gradient * origin))
    return minorant._replace(offset=offset), local.rounding(change)


def assumed_radius(W: Array, curvature: Array, null_loss: float) -> Array:
    """For each feature, how far the optimum's coefficients are assumed to lie from W's at the most.

    With h the loss's curvature in the feature, it is `RADIUS_FACTOR` · (√null_loss + ‖√h W‖)/√h.
    The first part is about the coefficient with which that feature alone would explain all of y.
    """
    root = np.sqrt(curvature)
    return RADIUS_FACTOR * (np.sqrt(null_loss) + np.linalg.norm(root * W)) / root


def can_absorb(term: object) -> bool:
    """Whether a term can absorb a dual residual."""
    return isinstance(term, Norm | Conjugable)


def _absorbed_by(
    own: Minorant, offset: float, residual: Array, part: Array, rounding: Array | float
) -> _Absorbed:
    """Let one term absorb the residual of a component whose minorants' offsets sum to `offset`."""
    term = own.term
    if not isinstance(term, Norm | Conjugable):
        return _Absorbed(1.0, -np.inf)
    slope, others = own.gradient - residual, offset - own.offset
    if np.ndim(rounding):
        negligible = np.sign(slope) * np.clip(rounding, 0, np.abs(slope))
        slope, others = slope - negligible, others - float(np.sum(negligible * part))
    if isinstance(term, Norm):
        return _Absorbed(1 / max(term.dual_norm(slope), 1.0), others)
    return _Absorbed(1.0, others - term.conjugate(slope))
