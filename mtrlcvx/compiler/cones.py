"""The cones that CVXPY's atoms expand into, each with its Euclidean projection.

They are the nonnegative orthant, and the second-order, semidefinite and exponential cones. The
conjugate of a cone's indicator is the indicator of its polar, {y: yᵀu ≤ 0 for all u in the cone}. A
point is inside by a margin m if it is still in the cone after m times an interior point is taken
from it.

References
----------
Parikh and Boyd (2014), Proximal algorithms, section 6.3.
Friberg (2023), Projection onto the exponential cone: a univariate root-finding problem.
"""

import math
from abc import abstractmethod
from collections.abc import Hashable

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from ..data import Array
from .functions import NEWTON_STEPS, ConvexSet, DualDomain, Dualizable, Margin, group_means
from .packing import packing
from .positive_part import PositivePart

MAX_RATIO, BRACKET_WIDTH = 1e15, 100.0
"""For the ratio r = x/y on the exponential cone: its largest size, and the length of a bracket that
is open at one end. Past these, rounding hides any change in the projection."""


class Cone(ConvexSet, Dualizable):
    """A closed convex cone, which is its own dual unless it says otherwise."""

    def project(self, v: Array, margin: Margin) -> Array:
        shift = margin * self.interior_point(len(v))
        return self.nearest(v - shift) + shift

    def contains(self, u: Array, margin: Margin) -> bool:
        return self.holds(u - margin * self.interior_point(len(u)))

    def multiplier(self, y: Array) -> float:
        return abs(float(np.sum(y * self.interior_point(len(y)))))

    def conjugate(self, y: Array) -> float:
        return 0.0

    def dual_domain(self, size: int) -> DualDomain:
        """The polar cone, as the y that a linear map takes into this cone."""
        return DualDomain(self, -sparse.eye_array(size, format="csr"))

    @abstractmethod
    def interior_point(self, size: int) -> Array | float:
        """A point well inside, with entries near 1. A number stands for all its entries."""

    @abstractmethod
    def nearest(self, v: Array) -> Array:
        """The projection onto the cone."""

    @abstractmethod
    def holds(self, u: Array) -> bool:
        """Whether the point is in the cone. One on a curved boundary may count as outside."""


class Orthant(Cone):
    """u ≥ 0"""

    def interior_point(self, size: int) -> float:
        return 1.0

    def nearest(self, v: Array) -> Array:
        return np.maximum(v, 0)

    def holds(self, u: Array) -> bool:
        return bool(u.min() >= 0)


class SecondOrder(Cone):
    """‖x‖ ≤ t, for groups (t, x) of one length that follow each other."""

    entrywise = False

    def __init__(self, length: int) -> None:
        self.length = length

    @property
    def form(self) -> Hashable:
        return SecondOrder, self.length

    def pooled(self, values: Array) -> Array:
        return group_means(values, self.length)

    def interior_point(self, size: int) -> Array:
        point = np.zeros(size)
        point[:: self.length] = 1
        return point

    def nearest(self, v: Array) -> Array:
        groups = v.reshape(-1, self.length)
        t, norm = groups[:, 0], np.sqrt(np.vecdot(groups[:, 1:], groups[:, 1:]))
        height = np.maximum((t + norm) / 2, 0)
        result = groups * np.minimum(height / np.maximum(norm, 1e-300), 1)[:, None]
        result[:, 0] = np.maximum(t, height)
        return result.ravel()

    def holds(self, u: Array) -> bool:
        groups = u.reshape(-1, self.length)
        return bool((np.linalg.norm(groups[:, 1:], axis=1) <= groups[:, 0]).all())


class Semidefinite(Cone):
    """The positive semidefinite matrices of one size, as vectors (see `packing`)."""

    entrywise = False

    def __init__(self, size: int) -> None:
        self.packing, self.positive_part = packing(size), PositivePart()

    def interior_point(self, size: int) -> Array:
        return self.packing.identity

    def nearest(self, v: Array) -> Array:
        return self.packing.pack(self.positive_part(self.packing.unpack(v)))

    def holds(self, u: Array) -> bool:
        return not lapack.dpotrf(self.packing.unpack(u), clean=0)[1]  # Cholesky succeeds.


class Exponential(Cone):
    """y·exp(x/y) ≤ z with y > 0, and its closure, for triples (x, y, z) that follow each other."""

    entrywise = False

    @property
    def form(self) -> Hashable:
        return Exponential

    def pooled(self, values: Array) -> Array:
        return group_means(values, 3)

    def interior_point(self, size: int) -> Array:
        return np.tile([-1.0, 0.6, 1.3], size // 3)

    def dual_domain(self, size: int) -> DualDomain:
        polar = np.array([[0, 1, 0], [1, 0, 0], [0, 0, -math.e]])
        return DualDomain(self, sparse.kron(sparse.eye_array(size // 3), polar, format="csr"))

    def holds(self, u: Array) -> bool:
        return bool(_is_inside(*u.reshape(-1, 3).T).all())

    def nearest(self, v: Array) -> Array:
        triples = v.reshape(-1, 3)
        x, y, z = triples.T
        # This is the projection where x ≤ 0 and y ≤ 0. The other three cases overwrite it.
        result = np.column_stack([np.minimum(x, 0), 0 * y, np.maximum(z, 0)])
        inside, polar = _is_inside(x, y, z), _is_inside(y, x, -math.e * z)
        result[inside], result[polar] = triples[inside], 0
        curved = ~inside & ~polar & ((x > 0) | (y > 0))
        if curved.any():
            result[curved] = _onto_surface(*triples[curved].T)
        return result.ravel()


def _is_inside(x: Array, y: Array, z: Array) -> Array:
    logs = np.log(np.maximum(z, 1e-300)) - np.log(np.maximum(y, 1e-300))
    return (y > 0) & (z > 0) & (x <= y * logs)


def _onto_surface(x: Array, y: Array, z: Array) -> Array:
    """The projection of points that go to the curved part of the exponential cone's boundary.

    It is a multiple of (r, 1, eʳ), where r is the root of Friberg's equation

        ((r − 1)x + y) eʳ − (x − ry) e⁻ʳ = (r(r − 1) + 1) z.

    Newton's method finds it inside his bracket, with bisection where a step leaves that or cycles.
    """
    with np.errstate(all="ignore"):
        first, second = np.clip([1 - y / x, x / y], -MAX_RATIO, MAX_RATIO)
        low = np.where(x > 0, first, np.minimum(second, 0) - BRACKET_WIDTH)
        high = np.where(y > 0, second, np.maximum(first, 0) + BRACKET_WIDTH)
        r = np.clip(0.0, low, high)
        for count in range(NEWTON_STEPS):
            # Divided by exp|r| the equation is nearly linear, and nothing overflows.
            decay, sign = np.exp(-np.abs(r)), np.sign(r)
            primal = np.where(r > 0, 1, decay * decay)
            dual = np.where(r > 0, decay * decay, 1)
            value = ((r - 1) * x + y) * primal - (x - r * y) * dual - (r * (r - 1) + 1) * z * decay
            derivative = (r * x + y) * primal + (x - r * y + y) * dual - (2 * r - 1) * z * decay
            low, high = np.where(value < 0, r, low), np.where(value > 0, r, high)
            trial = r - value / (derivative - sign * value)
            cycling = (count % 6 == 5) & (np.abs(trial - r) > (high - low) / 4)
            trial = np.where((trial >= low) & (trial <= high) & ~cycling, trial, (low + high) / 2)
            settled, r = (np.abs(trial - r) <= 1e-9 * (1 + np.abs(r))).all(), trial
            if settled:
                break
    scale = r * (r - 1) + 1
    height = np.maximum((r - 1) * x + y, 0) / scale
    # For a large r, eʳ would magnify the rounding in the height, so z comes from the normal.
    depth = np.maximum(x - r * y, 0) / scale
    decay = np.exp(-np.abs(r))
    top = np.where(r > 0, z + depth * decay, height * decay)
    return np.column_stack([r * height, height, top])
