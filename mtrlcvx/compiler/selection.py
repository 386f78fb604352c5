"""A program whose blocks only select entries of W, as penalties with a prox of their own.

Let u = a ∘ w + b for some distinct entries w of W. The prox of f(u) with the step t is then

    w = (prox of f at a ∘ v + b, with the steps a²t, less b) / a,

provided that a²t is constant over each group of entries that shares a step. Functions of disjoint
selections make one such penalty. It needs no linear solve, and the proximal engines can take it.

W holds the coefficients, of d features by K tasks. Its entries are numbered column after column.

References
----------
Beck (2017), First-order methods in optimization, theorems 6.6 and 6.11.
"""

from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np

from ..data import Array, Indices, Mask
from ..terms import L1Norm, Penalty, RowNorms
from ..terms.cvxpy_types import CvxpyForm, Expression
from ..terms.protocols import Step
from .affine import stacked
from .cones import Orthant
from .functions import ConvexSet, Dualizable, Function, Interval
from .groups import Balls, GroupNorms
from .norms import Euclidean
from .polyhedron import Knapsacks
from .program import Block, Program
from .separable import Absolute

EVEN = 1e-13
"""Steps that differ by this share count as equal. A mean of equal ones is off by rounding."""

MOST_COPIES = 2
"""The penalties may copy this many times as many entries as graph form splitting would, which has a
linear solve. More saves iterations, and makes each cost more."""


class Selection(NamedTuple):
    """function(factors ∘ vec(W)[entries] + shifts)."""

    function: Function
    entries: Indices
    factors: Array
    shifts: Array

    @property
    def is_set(self) -> bool:
        return isinstance(self.function, ConvexSet | Knapsacks)

    def argument(self, w: Array) -> Array:
        return self.factors * w[self.entries] + self.shifts

    def is_even(self, steps: Array) -> bool:
        """Whether these steps, one for each entry of W, suit the function's groups."""
        own = self.factors**2 * steps[self.entries]
        return bool((np.abs(self.function.pooled(own) - own) <= EVEN * own).all())


class SelectedPenalty(Penalty):
    """The sum of functions of disjoint selections. Only the fast route's engines see it."""

    def __init__(self, parts: list[Selection], shape: tuple[int, int]) -> None:
        self.parts = parts
        by_row = np.tile(np.arange(1.0, shape[0] + 1), shape[1])
        self.entry_steps = all(part.function.entrywise for part in parts)
        self.row_steps = all(part.is_even(by_row) for part in parts)
        self.constrains = any(part.is_set for part in parts)

    def cvxpy(self, W: Expression) -> CvxpyForm:
        raise TypeError("A compiled penalty has no CVXPY form. Ask the term that it came from.")

    def value(self, W: Array) -> float:
        w = W.ravel("F")
        return sum(part.function.value(part.argument(w)) for part in self.parts)

    def prox(self, V: Array, step: Step) -> Array:
        w, steps = V.flatten("F"), np.full(V.shape, step, order="F").ravel("F")
        for part in self.parts:
            function, entries, factors, shifts = part
            v = part.argument(w)
            u = function.prox(v, factors**2 * steps[entries])
            # The way there and back would round an entry that has not moved.
            w[entries] = np.where(u == v, w[entries], (u - shifts) / factors)
        return w.reshape(V.shape, order="F")

    def _slopes(self, G: Array) -> Iterator[tuple[Selection, Array]]:
        """Each part, with the y for which ⟨G, W⟩ = Σ yᵀ(u − shifts)."""
        g = G.ravel("F")
        return ((part, g[part.entries] / part.factors) for part in self.parts)


class SelectedNorm(SelectedPenalty):
    """A `SelectedPenalty` that is a norm: its parts are sums of norms, and cover all of W."""

    def dual_norm(self, G: Array) -> float:
        pairs = self._slopes(G)
        return max(cast(Absolute | GroupNorms, part.function).dual_norm(y) for part, y in pairs)


class SelectedWithConjugate(SelectedPenalty):
    """A `SelectedPenalty` whose parts have finite conjugates, and cover all of W."""

    def conjugate(self, G: Array) -> float:
        return sum(
            cast(Dualizable, part.function).conjugate(y) - float(y @ part.shifts)
            for part, y in self._slopes(G)
        )


def as_penalties(program: Program, shape: tuple[int, int]) -> list[Penalty] | None:
    """Penalties with a prox whose sum is the program, or None if it is not that simple."""
    if program.width > program.n_given or program.cost.any() or program.constant:
        return None
    linear = [b for b in program.blocks if b.function is None or isinstance(b.function, Orthant)]
    others = [b for b in program.blocks if b.function and not isinstance(b.function, Orthant)]
    found = [*map(_selection, others), *([_knapsacks(linear)] if linear else [])]
    parts = [part for part in found if part is not None]
    if len(parts) < len(found):
        return None
    layers: list[tuple[list[Selection], Mask]] = []
    # Sets come first, so that disjoint ones share a penalty and are met at once.
    for part in sorted(parts, key=lambda part: not part.is_set):
        free = (layer for layer in layers if not layer[1][part.entries].any())
        if (layer := next(free, None)) is None:
            layers.append(layer := ([], np.zeros(program.width, dtype=bool)))
        layer[0].append(part)
        layer[1][part.entries] = True
    # A splitting keeps a copy of W for each penalty. Graph form keeps one, and each selection's.
    in_graph = program.width + sum(len(part.entries) for part in parts)
    if len(layers) * program.width > MOST_COPIES * in_graph:
        return None
    return [_penalty(own, bool(used.all()), shape) for own, used in layers]


def _penalty(parts: list[Selection], holds_all: bool, shape: tuple[int, int]) -> Penalty:
    """The sum of disjoint selections, with a conjugate or a dual norm if it has a simple one.

    The dual bound uses these. `holds_all` says that the selections cover every entry of W.
    """
    penalty, functions = SelectedPenalty(parts, shape), [part.function for part in parts]
    if not holds_all:
        return penalty
    if all(map(_has_finite_conjugate, parts)):
        return SelectedWithConjugate(parts, shape)
    is_norm = all(isinstance(function, Absolute | GroupNorms) for function in functions)
    if not is_norm or any(part.shifts.any() for part in parts):
        return penalty
    return _built_in(penalty, shape[0]) or SelectedNorm(parts, shape)


def _selection(block: Block) -> Selection | None:
    """The block, if each row holds an entry of its own, in which nothing has cancelled.

    Its function must be finite, or a set whose projection is exact. Near the edge of any other
    domain, the rounding on the way back to W could cost without limit.
    """
    function, rows = block.function, block.map
    if function is None or rows.magnitude is not None or (np.diff(rows.matrix.indptr) != 1).any():
        return None
    if function.domain and not isinstance(function, Interval | Balls):
        return None
    part = Selection(function, rows.matrix.indices.astype(np.intp), rows.matrix.data, rows.constant)
    is_distinct = np.bincount(part.entries).max() == 1
    return part if is_distinct and part.is_even(np.ones(rows.matrix.shape[1])) else None


def _knapsacks(blocks: list[Block]) -> Selection | None:
    """The equations and linear inequalities as one set, if `Knapsacks` can project onto it."""
    sizes = [len(block.map.constant) for block in blocks]
    is_equation = np.repeat([block.function is None for block in blocks], sizes)
    if (found := Knapsacks.of(stacked([block.map for block in blocks]), is_equation)) is None:
        return None
    function, entries = found
    return Selection(function, entries, np.ones(len(entries)), np.zeros(len(entries)))


def _has_finite_conjugate(part: Selection) -> bool:
    function = part.function
    return isinstance(function, Dualizable) and function.dual_domain(len(part.entries)) is None


def _built_in(norm: SelectedPenalty, n_features: int) -> Penalty | None:
    """The lasso's or the group lasso's own penalty, which can use a working set of features."""
    (function, _, factors, _), *others = norm.parts
    weights = cast(Absolute | GroupNorms, function).weights
    if others or np.ptp(weights) or np.ptp(np.abs(factors)):
        return None
    weight = float(weights[0] * abs(factors[0]))
    if isinstance(function, GroupNorms):
        by_rows = norm.row_steps and len(weights) == n_features and function.norm == Euclidean()
        return RowNorms(weight) if by_rows else None
    return L1Norm(weight)
