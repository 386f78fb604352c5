"""Recognise the CVXPY atoms that keep a prox of their own, instead of being expanded into cones.

A weighted atom wᵀ vec(atom) is written as f(L vec(e)), with a `Function` f, an affine expression e,
and an L that picks and scales entries: it leaves out those whose weight is 0, and puts the entries
of a group side by side. Three rules cover the atoms that are known:

- A function of an affine expression: entry by entry, of each group, or of the eigenvalues.
- A *vector of norms*: absolute values, a norm along an axis, or a norm of such a vector in turn,
  also stacked or times constants. `as_norms` finds these.
- An increasing function of a vector of norms.

To add an atom, give it a kind in `terms/cvxpy_adapter.py`, a `Function` or a `Norm`, and a line
here.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..data import Array, Indices
from ..terms import cvxpy_adapter as adapter
from ..terms.cvxpy_adapter import Kind, kind
from ..terms.cvxpy_types import Expression
from .functions import Function, Interval
from .groups import Balls, GroupNorms, OfNorms, OfPositiveSide, PowerOfNorms
from .matrix_fraction import MatrixFraction
from .maxima import LogSumExp, SortedSum
from .norms import L1, Euclidean, LInf, Norm, OfGroups, OfSingularValues, PNorm, SortedL1
from .packing import packing
from .reading import Jacobian, Picks, flat, linear_parts
from .separable import (
    Absolute,
    AbsolutePower,
    Exp,
    HuberFunction,
    NegativeEntropy,
    NegativeLog,
    PositivePower,
    PositiveSide,
    Reciprocal,
    Separable,
    Softplus,
    Square,
    SquaredPositiveSide,
)
from .spectral import NegativeLogDet, OfEigenvalues

MakeSeparable: TypeAlias = Callable[[Array], Separable]

ENTRYWISE: dict[Kind, MakeSeparable] = {
    "abs": Absolute,
    "exp": Exp,
    "logistic": Softplus,
    "log": NegativeLog,
    "entr": NegativeEntropy,
}
POWERS: dict[float, MakeSeparable] = {2: Square, -1: Reciprocal}
OF_EIGENVALUES: dict[Kind, MakeSeparable] = {
    "log_det": NegativeLog,
    "tr_inv": Reciprocal,
    "von_neumann_entr": NegativeEntropy,
}
OF_SINGULAR_VALUES: dict[Kind | None, Norm] = {"normNuc": L1(), "sigma_max": LInf()}
WIDE = 2
"""`matrix_frac` has a prox if X has this many columns for each row. It takes a few decompositions
of D, and with fewer columns the one of the whole cone is as cheap."""


class Recognised(NamedTuple):
    """function(linear @ vec(argument)), for an affine `argument`."""

    function: Function
    argument: Expression
    linear: Jacobian = 1.0


class Norms(NamedTuple):
    """A vector whose entry i is the norm of ``factors[i] * vec(argument)[groups[i]]``."""

    norm: Norm
    argument: Expression
    groups: Indices
    factors: Array

    @classmethod
    def of(cls, norm: Norm, argument: Expression, groups: Indices) -> "Norms":
        return cls(norm, argument, groups, np.ones(groups.shape))

    def take(self, rows: Indices, factors: Array | float = 1.0) -> "Norms":
        """These entries of the vector, times factors that are not negative."""
        scaled = self.factors[rows] * np.reshape(factors, (-1, 1))
        return self._replace(groups=self.groups[rows], factors=scaled)

    def grouped(self, outer: Norm, groups: Indices, scale: float) -> "Norms":
        """For a vector of 2-norms: a number times a norm of each group of its entries."""
        inner, length = self.take(groups.ravel(), scale), self.groups.shape[1]
        norm = outer if length == 1 or outer == Euclidean() else OfGroups(outer, length)
        rows = (part.reshape(len(groups), -1) for part in (inner.groups, inner.factors))
        return Norms(norm, self.argument, *rows)

    def under(self, function: Function) -> Recognised:
        """A function of the groups, one after the other."""
        return Recognised(function, self.argument, Picks(self.groups.ravel(), self.factors.ravel()))

    @property
    def are_absolute_values(self) -> bool:
        return self.groups.shape[1] == 1 and self.norm == Euclidean()


def recognise(atom: Expression, weights: Array) -> Recognised | None:
    """weightsᵀ vec(atom) as one function of an affine expression, or None if it is not known.

    The sum is convex, so a concave atom has weights ≤ 0. Its `Function` is the atom's negative.
    """
    if (name := kind(atom)) is None:
        return None
    (argument, *others), weights = atom.args, np.abs(weights)
    if argument.is_complex() or not all(other.is_constant() for other in others):
        return None
    if argument.is_affine():
        found = _separable(atom, name, weights) or _maximum(atom, name, weights)
        if found := found or _of_eigenvalues(atom, name, weights):
            return found
    if (side := _positive_side(argument)) is not None and side.is_affine():
        found = _separable(atom, name, weights)
        if found is not None and isinstance(found.function, Square):
            return Recognised(SquaredPositiveSide(found.function.weights), side, found.linear)
        # The atom rises with max(e, 0), so as a function of |e| it is convex and ignores signs.
        if atom.is_convex() and (found := recognise(atom.copy([cp.abs(side), *others]), weights)):
            return found._replace(function=OfPositiveSide(found.function))
    if (norms := as_norms(atom)) is not None:
        used = np.flatnonzero(weights)
        return _sum_of_norms(norms.take(used), weights[used])
    return None if argument.is_affine() else _rising_in_norms(atom, name, weights)


def in_known_atoms(atom: Expression) -> Expression:
    """An equal expression whose atoms have a prox, or else the atom itself."""
    if (name := kind(atom)) == "log1p":
        return cp.log(1 + atom.args[0])
    if name == "maximum":
        return _maximum_of_norms(atom)
    return _divergence(atom) if name == "kl_div" else atom


def _maximum_of_norms(atom: Expression) -> Expression:
    """The larger of norms and a constant as a `pos`, and that of several norms as a `max`."""
    varying = [part for part in atom.args if not part.is_constant()]
    if not varying or any(part.is_affine() or part.shape != atom.shape for part in varying):
        return atom
    if len(varying) == len(atom.args):
        largest = cp.max(cp.vstack([cp.vec(part, order="F") for part in varying]), axis=0)
        return cp.reshape(largest, atom.shape, order="F") if as_norms(largest) else atom
    floor, *others = (adapter.dense(part.value) for part in atom.args if part.is_constant())
    if others or varying[1:] or not floor.any() or not np.isfinite(floor).all():
        return atom
    return cp.pos(varying[0] - floor) + floor if as_norms(varying[0]) else atom


def _divergence(atom: Expression) -> Expression:
    """`kl_div` or `rel_entr` from or to a positive constant, in `log` and `entr`."""
    x, y = atom.args
    fixed, other = (x, y) if x.is_constant() else (y, x)
    if not fixed.is_constant() or other.shape != atom.shape:
        return atom
    c = np.broadcast_to(adapter.dense(fixed.value), atom.shape)
    if not ((c > 0) & (c < np.inf)).all():
        return atom
    if fixed is x:
        relative = c * np.log(c) - cp.multiply(c, cp.log(y))
    else:
        relative = -cp.entr(x) - cp.multiply(np.log(c), x)
    return relative if isinstance(atom, cp.rel_entr) else relative - x + y


def recognise_fractions(atoms: list[Expression], weights: list[float]) -> Recognised | None:
    """Σ weightᵢ `matrix_frac(Xᵢ, D)`, if the Xᵢ side by side are wide enough to gain by a prox."""
    D, Xs = atoms[0].args[1], [atom.args[0] for atom in atoms]
    size, lengths = D.shape[0], [X.size for X in Xs]
    if sum(lengths) < WIDE * size**2 or any(X.is_constant() or X.is_complex() for X in Xs):
        return None
    joined = cp.hstack([part if part.ndim == 1 else cp.vec(part, order="F") for part in (*Xs, D)])
    scales = sparse.diags_array(np.sqrt(np.divide(weights, weights[0])).repeat(lengths))
    linear = sparse.block_diag([scales, packing(size).unpacking().T], "csr")
    return Recognised(MatrixFraction(weights[0], size), joined, linear)


def recognise_limit(lower: Expression, upper: Expression) -> Recognised | None:
    """Norms, or their powers, at most finite constants above 0, as a set. Otherwise None."""
    if not upper.is_constant() or np.broadcast_shapes(lower.shape, upper.shape) != lower.shape:
        return None
    limits = adapter.dense(upper.value).reshape(upper.shape, order="F")
    limits = flat(np.broadcast_to(limits, lower.shape))
    if not ((limits > 0) & (limits < np.inf)).all() or (found := _as_power(lower)) is None:
        return None
    norms, p = found
    if p != 1:
        # rᵖ ≤ c, linearised in r at the limit, which has the same multiplier.
        slopes = p * limits ** (1 - 1 / p)
        norms, limits = norms.take(np.arange(len(limits)), slopes), p * limits
    if norms.are_absolute_values or norms.norm == LInf():
        return norms.under(Interval(limits.repeat(norms.groups.shape[1])))
    return norms.under(Balls(norms.norm, limits))


def _as_power(expression: Expression) -> tuple[Norms, float] | None:
    """The expression as a vector of norms to a power p ≥ 1, or None if it is not known as such."""
    if (norms := as_norms(expression)) is not None:
        return norms, 1.0
    name = kind(expression)
    if name not in ("power", "quad_over_lin", "sum") or expression.args[0].is_complex():
        return None
    first, *others = expression.args
    if name == "power":
        p = adapter.exponent(expression)
        is_even = p > 1 and first.is_affine() and not adapter.domain_of(expression, below=False)
        norms = as_norms(cp.abs(first) if is_even else first)
        return (norms, p) if norms is not None and p > 1 else None
    if name == "sum":
        inner, scale = _as_power(first), 1.0
    elif others[0].is_constant() and (divisor := adapter.dense(others[0].value).item()) > 0:
        inner, scale = _as_power(cp.square(first)), divisor**-0.5
    else:
        return None
    if inner is None or inner[0].norm != Euclidean() or inner[1] == 1:
        return None
    norm = Euclidean() if inner[1] == 2 else PNorm(inner[1])
    return inner[0].grouped(norm, adapter.reduced_groups(expression), scale), inner[1]


def as_norms(expression: Expression) -> Norms | None:
    """The expression as a vector of norms of an affine one, or None if it is not known as such."""
    name, first = kind(expression), (expression.args or [expression])[0]
    if name is None or first.is_complex() or expression.is_affine():
        return None
    if name == "abs" and first.is_affine():
        return Norms.of(Euclidean(), first, np.arange(first.size)[:, None])
    if name in OF_SINGULAR_VALUES and first.is_affine() and first.ndim == 2:
        spectral = OfSingularValues(OF_SINGULAR_VALUES[name], first.shape[1])
        return Norms.of(spectral, first, np.arange(first.size)[None])
    if (found := _norm_along_axes(expression, name)) is not None:
        outer, scale, groups = found
        if first.is_affine():  # A maximum or a sum is a norm only of what is not negative.
            is_norm = name in ("norm1", "norm_inf", "pnorm")
            return Norms.of(outer, first, groups) if is_norm else None
        if (inner := as_norms(first)) is None or inner.norm != Euclidean():
            return None
        return inner.grouped(outer, groups, scale)
    if name in adapter.REARRANGEMENTS or name in ("multiply", "divide"):
        return _picked_norms(expression)
    return None


def _norm_along_axes(atom: Expression, name: Kind) -> tuple[Norm, float, Indices] | None:
    """The atom, at arguments ≥ 0, as a norm times a number, with the entries of each group."""
    norm: Norm
    if name in ("sum", "norm1", "norm_inf", "max"):
        norm = L1() if name in ("sum", "norm1") else LInf()
    elif name == "pnorm" and (p := adapter.exponent(atom)) > 1:
        norm = Euclidean() if p == 2 else PNorm(p)
    elif name in ("sum_largest", "dotsort") and all(x.is_constant() for x in atom.args[1:]):
        c = adapter.sorted_coefficients(atom)
        if not (c[-1] >= 0 and 0 < c[0] < np.inf):
            return None
        return SortedL1(tuple((c / c[0]).tolist())), c[0], adapter.reduced_groups(atom)
    else:
        return None
    return norm, 1.0, adapter.reduced_groups(atom)


def _picked_norms(operator: Expression) -> Norms | None:
    """An operator that only picks and scales entries, from vectors of like norms."""
    ((arguments, jacobian), *others), constant = linear_parts(operator)
    found = [norms for norms in map(as_norms, arguments) if norms is not None]
    if others or constant.any() or len(found) < len(arguments):
        return None
    if len({(norms.norm, norms.groups.shape[1]) for norms in found}) > 1:
        return None
    norms = found[0]
    if len(found) > 1:
        starts = np.cumsum([0, *(each.argument.size for each in found)])
        norms = Norms(
            norms.norm,
            cp.hstack([cp.vec(each.argument, order="F") for each in found]),
            np.vstack([each.groups + start for each, start in zip(found, starts, strict=False)]),
            np.vstack([each.factors for each in found]),
        )
    picks = Picks(np.arange(operator.size), jacobian) if isinstance(jacobian, float) else jacobian
    if not isinstance(picks, Picks) or picks.columns.min() < 0 or not np.min(picks.factors) >= 0:
        return None
    return norms.take(*picks)


def _sum_of_norms(norms: Norms, weights: Array) -> Recognised:
    if norms.norm == L1():
        return norms.under(Absolute(weights.repeat(norms.groups.shape[1])))
    return norms.under(GroupNorms(norms.norm, weights))


def _separable(atom: Expression, name: Kind, weights: Array) -> Recognised | None:
    """A sum over the entries of the atom's first argument whose weight is not 0."""
    (argument, *others), sign = atom.args, -1.0 if name == "minimum" else 1.0
    make = ENTRYWISE.get(name)
    if name == "power":
        p = adapter.exponent(atom)
        has_domain = not argument.is_affine() or adapter.domain_of(atom, below=False)
        is_even = p > 1 and (argument.is_nonneg() or not has_domain)
        make = POWERS.get(p, partial(AbsolutePower if is_even else PositivePower, p=p))
    elif name in ("maximum", "minimum") and argument.shape == atom.shape and len(others) == 1:
        make = None if adapter.dense(others[0].value).any() else PositiveSide
    elif name == "huber":
        make = partial(HuberFunction, threshold=adapter.huber_threshold(atom))
    elif name == "quad_over_lin" and (divisor := adapter.dense(others[0].value).item()) > 0:
        make, each = Square, np.empty(argument.size)
        each[adapter.reduced_groups(atom)] = weights[:, None] / divisor
        weights = each
    if make is None:
        return None
    used = np.flatnonzero(weights)
    linear = sign if len(used) == len(weights) else Picks(used, sign)
    return Recognised(make(weights[used]), argument, linear)


def _positive_side(expression: Expression) -> Expression | None:
    """The e for which this is max(e, 0), as CVXPY's `pos` and `neg` are, or else None."""
    sign = -1 if kind(expression) == "negate" else 1
    inner = expression if sign > 0 else expression.args[0]
    if kind(inner) != ("maximum" if sign > 0 else "minimum") or len(inner.args) != 2:
        return None
    first, second = inner.args
    is_zero = second.is_constant() and not adapter.dense(second.value).any()
    if not is_zero or first.shape != inner.shape:
        return None
    return first if sign > 0 else -first


def _maximum(atom: Expression, name: Kind, weights: Array) -> Recognised | None:
    """A sum over the groups of the atom's first argument whose weight is not 0."""
    function: Function
    used = weights > 0
    if name == "log_sum_exp":
        function = LogSumExp(weights[used])
    elif name in ("max", "min", "sum_largest", "dotsort"):
        function = SortedSum(weights[used], adapter.sorted_coefficients(atom))
    else:
        return None
    picks = Picks(adapter.reduced_groups(atom)[used].ravel(), -1.0 if name == "min" else 1.0)
    return Recognised(function, atom.args[0], picks)


def _of_eigenvalues(atom: Expression, name: Kind, weights: Array) -> Recognised | None:
    function: Function
    argument = atom.args[0]
    if argument.ndim != 2 or (name == "von_neumann_entr" and adapter.is_approximated(atom)):
        return None
    if name in OF_EIGENVALUES:
        function = OF_EIGENVALUES[name](weights[0])
    elif name == "lambda_max":
        function = SortedSum(weights, adapter.sorted_coefficients(atom))
    else:
        return None
    size = argument.shape[1]
    make = NegativeLogDet if name == "log_det" else OfEigenvalues
    return Recognised(make(function, size), argument, packing(size).unpacking().T)


def _rising_in_norms(atom: Expression, name: Kind, weights: Array) -> Recognised | None:
    """A function of norms plus constants. CVXPY's rules have made sure that it rises with them."""
    side = _positive_side(atom.args[0])
    inner, shifts = atom.args[0] if side is None else side, np.zeros(atom.args[0].size)
    if kind(inner) == "add" and name != "log_sum_exp":
        varying = [part for part in inner.args if not part.is_constant()]
        if len(varying) > 1 or varying[0].shape != inner.shape:
            return None
        inner, shifts = varying[0], linear_parts(inner)[1]
    found = (_maximum if name == "log_sum_exp" else _separable)(atom, name, weights)
    if found is None or found.function.domain or (norms := as_norms(inner)) is None:
        return None
    outer, _, linear = found
    if side is not None:
        if not isinstance(outer, Square):
            return None
        outer = SquaredPositiveSide(outer.weights)
    rows = linear.columns if isinstance(linear, Picks) else np.arange(len(shifts))
    norms, shifts = norms.take(rows), shifts[rows]
    if not np.isfinite(shifts).all():
        return None
    if isinstance(outer, LogSumExp):
        soft = OfNorms(LogSumExp(outer.weights, of_norms=True), norms.norm, shifts)
        return norms.under(soft) if norms.norm == Euclidean() else None
    if shifts.any() or not isinstance(outer, Absolute | Square | AbsolutePower):
        return norms.under(OfNorms(outer, norms.norm, shifts))
    if norms.are_absolute_values:  # These functions are even.
        return norms.under(outer)
    if isinstance(outer, Square) and norms.norm == Euclidean():
        return norms.under(Square(np.repeat(outer.weights, norms.groups.shape[1])))
    has_limited_slope = outer.dual_domain(len(shifts)) is not None
    return norms.under((OfNorms if has_limited_slope else PowerOfNorms)(outer, norms.norm, shifts))
