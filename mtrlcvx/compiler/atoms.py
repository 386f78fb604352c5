"""The CVXPY atoms that keep a prox of their own, instead of being expanded into cones."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..data import Array, Matrix
from ..terms import cvxpy_adapter as adapter
from ..terms.cvxpy_adapter import kind
from .affine import picking
from .cones import Orthant
from .functions import Function
from .groups import GroupNorms
from .packing import packing
from .separable import (
    Absolute,
    AbsolutePower,
    HuberFunction,
    NegativeEntropy,
    NegativeLog,
    OnPositives,
    PositiveSide,
    Reciprocal,
    Separable,
    Softplus,
    Square,
)
from .spectral import Largest, OfEigenvalues, OfSingularValues, SingularValueSum

ENTRYWISE: dict[Any, type[Separable]] = {
    "abs": Absolute,
    "logistic": Softplus,
    "log": NegativeLog,
    "entr": NegativeEntropy,
    ("power", 2): Square,
    ("power", -1): Reciprocal,
}
OF_EIGENVALUES: dict[str, type[Separable]] = {
    "log_det": NegativeLog,
    "tr_inv": Reciprocal,
    "von_neumann_entr": NegativeEntropy,
}


class Recognised(NamedTuple):
    """A function of the atom's affine argument, after a linear map if there is one."""

    function: Function
    linear: Matrix | None = None


def recognise(atom: Any, weights: Array) -> tuple[Recognised, Any] | None:
    """Σ weights · atom as one function of an affine expression, if the atom is known.

    A concave atom's weights are < 0.
    """
    if (name := kind(atom)) is None:
        return None
    (argument, *others), weights = atom.args, np.abs(weights)
    if argument.is_complex() or not all(other.is_constant() for other in others):
        return None
    if argument.is_affine():
        known = _of_affine(atom, weights)
        return known and (known, argument)
    if name != "power" or kind(argument) not in ("abs", "pnorm"):
        return None
    p, inner = adapter.exponent(atom), argument.args[0]
    if not inner.is_affine() or inner.is_complex():
        return None
    if kind(argument) == "abs" and p > 1:
        return _entrywise(Square if p == 2 else partial(AbsolutePower, p=p), weights), inner
    if kind(argument) == "pnorm" and p == adapter.exponent(argument) == 2:
        return _entrywise(Square, _group_weights(argument, weights)), inner
    return None


def _of_affine(atom: Any, weights: Array) -> Recognised | None:
    (argument, *others), name = atom.args, kind(atom)
    key = (name, adapter.exponent(atom)) if name == "power" else name
    if key in ENTRYWISE:
        return _entrywise(ENTRYWISE[key], weights)
    if name == "maximum" and argument.shape == atom.shape and len(others) == 1:
        return None if adapter.dense(others[0].value).any() else _entrywise(PositiveSide, weights)
    if name == "huber":
        return _entrywise(partial(HuberFunction, threshold=adapter.huber_threshold(atom)), weights)
    if name == "norm1":
        return _entrywise(Absolute, _group_weights(atom, weights))
    if name == "quad_over_lin" and (divisor := adapter.dense(others[0].value).item()) > 0:
        return _entrywise(Square, _group_weights(atom, weights) / divisor)
    if name == "pnorm" and adapter.exponent(atom) == 2:
        used = weights > 0
        linear = picking(adapter.reduced_groups(atom)[used].ravel(), argument.size)
        return Recognised(GroupNorms(weights[used]), linear)
    if argument.ndim != 2 or (name == "von_neumann_entr" and adapter.is_approximated(atom)):
        return None
    size = argument.shape[1]
    if name in OF_EIGENVALUES:
        function = OfEigenvalues(OF_EIGENVALUES[name](weights[0]), size)
        return Recognised(function, packing(size).unpacking().T)
    if name == "normNuc":
        return Recognised(SingularValueSum(weights[0], size))
    if name == "sigma_max":
        return Recognised(OfSingularValues(Largest, weights[0], size))
    return None


def _group_weights(atom: Any, weights: Array) -> Array:
    """For each entry of the argument, the weight of its group."""
    each = np.empty(atom.args[0].size)
    each[adapter.reduced_groups(atom)] = weights[:, None]
    return each


def _entrywise(make: Callable[[Array], Separable], weights: Array) -> Recognised:
    used = np.flatnonzero(weights)
    function = make(weights[used])
    if isinstance(function, OnPositives):
        function.domain = Orthant()
    return Recognised(function, None if len(used) == len(weights) else picking(used, len(weights)))
