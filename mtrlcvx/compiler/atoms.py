"""The CVXPY atoms that keep a prox of their own, instead of being expanded into cones."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from cvxpy.atoms.quad_form import decomp_quad
from scipy import sparse

from ..data import Array, Matrix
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
    argument, *others = atom.args
    name, weights = _name(atom), np.abs(weights)
    if not all(other.is_constant() for other in others):
        return None
    if argument.is_affine():
        known = _of_affine(atom, weights)
        return known and (known, argument)
    if name != "power" or not (inner := argument.args[0]).is_affine():
        return None
    p = _exponent(atom)
    if _name(argument) == "abs" and p > 1:
        return _entrywise(Square if p == 2 else partial(AbsolutePower, p=p), weights), inner
    if _name(argument) == "pnorm" and p == argument.p == 2 and inner.ndim <= 2:
        return _entrywise(Square, _spread(argument, weights)), inner
    return None


def _of_affine(atom: Any, weights: Array) -> Recognised | None:
    (argument, *others), name = atom.args, _name(atom)
    key = (name, _exponent(atom)) if name == "power" else name
    if key in ENTRYWISE:
        return _entrywise(ENTRYWISE[key], weights)
    if name == "maximum" and argument.shape == atom.shape and len(others) == 1:
        return None if np.any(others[0].value) else _entrywise(PositiveSide, weights)
    if name.startswith("huber") and not others:
        return _entrywise(partial(HuberFunction, threshold=float(atom.M.value)), weights)
    if name in OF_EIGENVALUES:
        size = argument.shape[0]
        function = OfEigenvalues(OF_EIGENVALUES[name](weights[0]), size)
        return Recognised(function, packing(size).unpacking().T)
    if name == "normnuc":
        return Recognised(SingularValueSum(weights[0], argument.shape[-1]))
    if name == "sigma_max":
        return Recognised(OfSingularValues(Largest, weights[0], argument.shape[-1]))
    if name == "quadform":
        scale, convex, concave = decomp_quad(others[0].value)
        if not (factor := convex if convex.size else concave).size:
            return None
        return Recognised(Square(weights[0] * abs(scale)), sparse.csr_array(factor.T))
    if name not in ("norm1", "quad_over_lin", "pnorm") or argument.ndim > 2:
        return None
    if name == "pnorm":
        used = weights > 0
        linear = picking(_groups(atom)[used].ravel(), argument.size)
        return Recognised(GroupNorms(weights[used]), linear) if atom.p == 2 else None
    each = _spread(atom, weights)
    return _entrywise(Square, each / others[0].value) if others else _entrywise(Absolute, each)


def _name(atom: Any) -> str:
    return type(atom).__name__.lower().removesuffix("approx")


def _exponent(power: Any) -> float:
    return float(getattr(power.p, "value", power.p))


def _groups(atom: Any) -> Array:
    """Each row lists the entries of the argument that make up one entry of the atom."""
    order: Any = "F" if getattr(atom, "axis", None) in (1, -1) else "C"
    return np.arange(atom.args[0].size).reshape(atom.size, -1, order=order)


def _spread(atom: Any, weights: Array) -> Array:
    """For each entry of the argument, the weight of its group."""
    each = np.empty(atom.args[0].size)
    each[_groups(atom)] = weights[:, None]
    return each


def _entrywise(kind: Callable[[Array], Separable], weights: Array) -> Recognised:
    used = np.flatnonzero(weights)
    function = kind(weights[used])
    if isinstance(function, OnPositives):
        function.domain = Orthant()
    return Recognised(function, None if len(used) == len(weights) else picking(used, len(weights)))
