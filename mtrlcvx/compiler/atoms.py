"""Recognise the CVXPY atoms that keep a prox of their own, instead of being expanded into cones.

A weighted atom wᵀ vec(atom(e)) of an affine expression e is written as f(L vec(e)), with a
`Function` f and a sparse L. L picks the entries whose weight is not 0, puts the entries of a group
side by side, or packs a symmetric matrix.

To add an atom, give it a kind in `terms/cvxpy_adapter.py`, a `Function`, and a line here.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..data import Array, Matrix
from ..terms import cvxpy_adapter as adapter
from ..terms.cvxpy_adapter import Kind, kind
from ..terms.cvxpy_types import Expression
from .affine import picking
from .functions import Function
from .groups import GroupNorms
from .packing import packing
from .separable import (
    Absolute,
    AbsolutePower,
    HuberFunction,
    NegativeEntropy,
    NegativeLog,
    PositiveSide,
    Reciprocal,
    Separable,
    Softplus,
    Square,
)
from .spectral import NuclearNorm, OfEigenvalues, SpectralNorm

ENTRYWISE: dict[Kind, type[Separable]] = {
    "abs": Absolute,
    "logistic": Softplus,
    "log": NegativeLog,
    "entr": NegativeEntropy,
}
POWERS: dict[float, type[Separable]] = {2: Square, -1: Reciprocal}
OF_EIGENVALUES: dict[Kind, type[Separable]] = {
    "log_det": NegativeLog,
    "tr_inv": Reciprocal,
    "von_neumann_entr": NegativeEntropy,
}


class Recognised(NamedTuple):
    """function(linear @ vec(argument)), for an affine `argument`. None stands for the identity."""

    function: Function
    argument: Expression
    linear: Matrix | None = None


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
        return _of_affine(atom, name, weights)
    return _power_of_norm(atom, weights) if name == "power" else None


def _of_affine(atom: Expression, name: Kind, weights: Array) -> Recognised | None:
    argument, *others = atom.args
    if name in ENTRYWISE:
        return _separable(ENTRYWISE[name], argument, weights)
    if name == "power" and (p := adapter.exponent(atom)) in POWERS:
        return _separable(POWERS[p], argument, weights)
    if name == "maximum" and argument.shape == atom.shape and len(others) == 1:
        is_positive_part = not adapter.dense(others[0].value).any()
        return _separable(PositiveSide, argument, weights) if is_positive_part else None
    if name == "huber":
        huber = partial(HuberFunction, threshold=adapter.huber_threshold(atom))
        return _separable(huber, argument, weights)
    if name == "norm1":
        return _separable(Absolute, argument, _group_weights(atom, weights))
    if name == "quad_over_lin" and (divisor := adapter.dense(others[0].value).item()) > 0:
        return _separable(Square, argument, _group_weights(atom, weights) / divisor)
    if name == "pnorm" and adapter.exponent(atom) == 2:
        used = weights > 0
        grouping = picking(adapter.reduced_groups(atom)[used].ravel(), argument.size)
        return Recognised(GroupNorms(weights[used]), argument, grouping)
    if argument.ndim != 2 or (name == "von_neumann_entr" and adapter.is_approximated(atom)):
        return None
    size = argument.shape[1]
    if name in OF_EIGENVALUES:
        function = OfEigenvalues(OF_EIGENVALUES[name](weights[0]), size)
        return Recognised(function, argument, packing(size).unpacking().T)
    if name == "normNuc":
        return Recognised(NuclearNorm(weights[0], size), argument)
    if name == "sigma_max":
        return Recognised(SpectralNorm(weights[0], size), argument)
    return None


def _power_of_norm(power: Expression, weights: Array) -> Recognised | None:
    """|e|ᵖ for p > 1, or a squared 2-norm of e: two atoms that make one separable function."""
    norm, p = power.args[0], adapter.exponent(power)
    if kind(norm) not in ("abs", "pnorm"):
        return None
    if not (argument := norm.args[0]).is_affine() or argument.is_complex():
        return None
    if kind(norm) == "abs" and p > 1:
        return _separable(Square if p == 2 else partial(AbsolutePower, p=p), argument, weights)
    if kind(norm) == "pnorm" and p == adapter.exponent(norm) == 2:
        return _separable(Square, argument, _group_weights(norm, weights))
    return None


def _group_weights(atom: Expression, weights: Array) -> Array:
    """For each entry of the argument of a sum along axes, the weight of the sum that it is in."""
    each = np.empty(atom.args[0].size)
    each[adapter.reduced_groups(atom)] = weights[:, None]
    return each


def _separable(
    make: Callable[[Array], Separable], argument: Expression, weights: Array
) -> Recognised:
    """A separable function of those entries whose weight is not 0."""
    used = np.flatnonzero(weights)
    selection = None if len(used) == len(weights) else picking(used, len(weights))
    return Recognised(make(weights[used]), argument, selection)
