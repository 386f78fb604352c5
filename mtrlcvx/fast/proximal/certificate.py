"""A lower bound on the optimum by Fenchel duality, from one plane below each term.

The planes' gradients sum to 0 at the optimum. Elsewhere they leave a mismatch, and one term of each
component absorbs it: through its conjugate or, if it is a norm, by mixing all planes with the
objective's floor until its gradient fits its dual ball. Where no term can, the loss does: its
plane is taken from the point at which nothing but rounding is left of the mismatch.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...data import Array
from ...tolerances import ROUNDING
from ..loss import Linearization

REACH = 1e3
"""Until a mismatch is absorbed, the optimum is taken to lie within this many times the
coefficient with which one feature would span the whole spread of y. That is not a proof."""


class Tangent(NamedTuple):
    """A plane below a term, offset + ⟨gradient, W⟩. Without its `term` it absorbs nothing."""

    offset: float
    gradient: Array
    term: Any = None

    @classmethod
    def at(cls, term: Any, point: Array, gradient: Array) -> "Tangent":
        return cls(term.value(point) - float(np.sum(gradient * point)), gradient, term)


class LowerBound(NamedTuple):
    """What is proved, and what holds if the optimum lies within `REACH`."""

    proved: float
    assumed: float = -np.inf


def dual_bound(
    plane: Linearization,
    tangents: Sequence[Sequence[Tangent]],
    parts: Array,
    floor: float,
    reach: Array,
    rounding: Array | float = 0.0,
) -> LowerBound:
    """The bound from a plane below the loss, and the tangents of each component's terms.

    `floor` is the sum of all terms' least values, and `reach` is that of `assumed_reach`. A
    mismatch within `rounding` counts as none: the bound then holds for data that differ from the
    given in their last digits.
    """
    shrink, total, assumed = 1.0, plane.offset, False
    for own, part in zip(tangents, parts, strict=True):
        offset = sum(tangent.offset for tangent in own)
        mismatch = plane.gradient + sum(tangent.gradient for tangent in own)
        options = [_absorbed_by(tangent, offset, mismatch, part, rounding) for tangent in own]
        options = [pair for pair in options if _mixed(*pair, floor) > -np.inf]
        if not options or np.ndim(rounding):
            slack = rounding + ROUNDING * sum(np.abs(tangent.gradient) for tangent in own)
            left = np.maximum(np.abs(mismatch) - slack, 0)
            if not options or not left.any():
                assumed |= bool(left.any())
                offset += float(np.sum(mismatch * part)) - float(np.linalg.norm(reach * left))
                options.append((1.0, offset))
        best = max(options, key=lambda pair: _mixed(pair[0], plane.offset + pair[1], floor))
        shrink, total = min(shrink, best[0]), total + best[1]
    bound = float(np.fmax(_mixed(shrink, total, floor), floor))
    return LowerBound(floor, bound) if assumed else LowerBound(bound)


def assumed_reach(W: Array, curvature: Array, spread: float) -> Array:
    """How far each row of the optimum is taken to lie from that of W, at the most."""
    root = np.sqrt(curvature)
    return REACH * (np.sqrt(spread) + np.linalg.norm(root * W)) / root


def can_absorb(term: Any) -> bool:
    return hasattr(term, "dual_norm") or hasattr(term, "conjugate")


def _absorbed_by(
    own: Tangent, offset: float, mismatch: Array, part: Array, rounding: Array | float
) -> tuple[float, float]:
    """The shrinkage and the component's offset that result when this term absorbs the mismatch."""
    if not can_absorb(own.term):
        return 1.0, -np.inf
    gradient, others = own.gradient - mismatch, offset - own.offset
    if np.ndim(rounding):
        forgiven = np.sign(gradient) * np.clip(rounding, 0, np.abs(gradient))
        gradient, others = gradient - forgiven, others - float(np.sum(forgiven * part))
    if hasattr(own.term, "dual_norm"):
        return 1 / max(own.term.dual_norm(gradient), 1.0), others
    return 1.0, others - own.term.conjugate(gradient)


def _mixed(shrink: float, total: float, floor: float) -> float:
    return total if shrink == 1 else shrink * total + (1 - shrink) * floor
