"""The CVXPY atoms that keep a prox of their own, instead of being expanded into cones."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..data import Array, Matrix
from .affine import picking
from .cones import Orthant
from .functions import (
    Absolute,
    Function,
    GroupNorms,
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
from .packing import packing
from .spectral import OfEigenvalues, SingularValueSum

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
    """A function of the atom's first argument, after a linear map if there is one."""

    function: Function
    linear: Matrix | None = None


def recognise(atom: Any, weights: Array) -> Recognised | None:
    """Σ weights · atom as one function, if the atom is known. A concave atom's weights are < 0."""
    argument, *others = atom.args
    if not argument.is_affine() or not all(other.is_constant() for other in others):
        return None
    name, weights = type(atom).__name__.lower().removesuffix("approx"), np.abs(weights)
    key = (name, float(getattr(atom.p, "value", atom.p))) if name == "power" else name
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
    if name not in ("norm1", "quad_over_lin", "pnorm") or argument.ndim > 2:
        return None
    # Each row of `groups` lists the entries that make up one entry of the atom.
    axis = getattr(atom, "axis", None)
    groups = np.arange(argument.size).reshape(atom.size, -1, order="F" if axis == 1 else "C")
    if name == "pnorm":
        used = weights > 0
        linear = picking(groups[used].ravel(), argument.size)
        return Recognised(GroupNorms(weights[used]), linear) if atom.p == 2 else None
    each = np.empty(argument.size)
    each[groups] = weights[:, None]
    return _entrywise(Square, each / others[0].value) if others else _entrywise(Absolute, each)


def _entrywise(kind: Callable[[Array], Separable], weights: Array) -> Recognised:
    used = np.flatnonzero(weights)
    function = kind(weights[used])
    if isinstance(function, OnPositives):
        function.domain = Orthant()
    return Recognised(function, None if len(used) == len(weights) else picking(used, len(weights)))
