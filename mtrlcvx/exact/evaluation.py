"""Evaluate CVXPY expressions at a point, atom by atom, with no canonicalisation and no solver.

CVXPY's own `value` is no judge of a point. It ignores the atoms' domains, so that `inv_pos` of a
negative number is finite, and it gives NaN for a point that misses a domain only by rounding.
Here the domains count as constraints, and each atom is evaluated at the nearest point inside.

How far a constraint g(x) ≤ 0 is missed is the first-order distance g(x) / ‖∇g(x)‖, with each
entry of x in its own unit. That does not change when the constraint is rescaled. The norm is
estimated by finite differences in a few random directions.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..data import Array, Matrix
from ..terms.cvxpy_adapter import (
    LINEAR_OPERATORS,
    Node,
    domain_of,
    kind,
    numeric_value,
    unwrapped,
)

STEP, DIRECTIONS = 1e-6, 4
"""The step of the finite differences, in the entries' units, and the number of directions."""
ROUNDING_NOISE = 1e-12
"""In those differences every intermediate result gets this relative error. A constraint that is
an identity, and is missed by rounding alone, then has a slope to be measured against."""
MAX_CONDITION = 100.0
"""Near a pole, as that of 1/x, the slope is so steep that any violation would seem near. So an atom
with a domain may change by at most this many times the step, relative to its value."""
NEGLIGIBLE = 1e-11
"""A distance that is below this in one direction is not measured in the others."""
INSIDE = 1e-30
"""How far inside its domain an atom is evaluated if it is infinite on the boundary."""
MATRIX_ARGUMENT = {"log_det": 0, "tr_inv": 0, "von_neumann_entr": 0, "matrix_frac": 1}
"""The atoms whose domain is the semidefinite cone, and the position of the matrix."""
ENTRYWISE = ("<=", ">= 0", "==")


class Value(NamedTuple):
    """A term's cost at a point, and how far the point misses its constraints.

    `distance` is the largest first-order distance, and `residual` that constraint's own g(x).
    """

    cost: float
    distance: float = 0.0
    residual: float = 0.0


class Assignment(NamedTuple):
    """A variable's value, and the units of its entries."""

    variable: Node
    value: Array
    units: Array | float


def evaluate(items: Sequence[Node], point: Sequence[Assignment]) -> Value | None:
    """The value of penalties and constraints, or None if CVXPY's atoms give none at this point."""
    at = _Evaluator(point)
    try:
        with np.errstate(all="ignore"):
            cost = sum(float(np.sum(at.value(x).real)) for x in items if _is_penalty(x))
            limits = [item for item in items if not _is_penalty(item)]
            limits += [limit for part in point for limit in part.variable.domain]
            residuals = [(limit, at.residual(limit)) for limit in limits]
            while at.implied:
                limit = at.implied.pop()
                residuals.append((limit, at.residual(limit)))
            if not np.isfinite(cost) or not all(np.isfinite(r).all() for _, r in residuals):
                return None
            return Value(cost, *_furthest([x for x in residuals if x[1].any()], at))
    except (ValueError, TypeError, AssertionError, NotImplementedError, cp.SolverError):
        return None


def _is_penalty(item: Node) -> bool:
    return isinstance(item, cp.Expression)


def _furthest(missed: list[tuple[Node, Array]], at: "_Evaluator") -> tuple[float, float]:
    """The largest distance from a missed constraint, and the residual there."""
    furthest = 0.0, 0.0
    for limit, residual in missed:
        squares = np.zeros(residual.shape)
        for n in range(DIRECTIONS):
            squares += np.nan_to_num(at.nearby(n).change_from(at, limit) / STEP, posinf=0) ** 2
            distances = np.where(residual > 0, residual / np.sqrt(squares / (n + 1)), 0)
            if distances.max() < NEGLIGIBLE:
                break
        worst = distances.argmax()
        furthest = max(furthest, (float(distances.flat[worst]), float(residual.flat[worst])))
    return furthest


def _moved(part: Assignment, rng: np.random.Generator) -> Array:
    step = STEP * part.units * rng.normal(size=part.value.shape)
    is_symmetric = step.ndim == 2 and part.variable.is_symmetric()
    return part.value + (np.triu(step) + np.triu(step, 1).T if is_symmetric else step)


class _Evaluator:
    """The values of expressions at one point, each computed once.

    Attributes
    ----------
    noise, centre
        For a finite difference: the source of its rounding errors, and the point that it is from.
    implied : list
        The constraints of the domains and the indicators that were met on the way.
    """

    def __init__(
        self,
        point: Sequence[Assignment],
        noise: np.random.Generator | None = None,
        centre: "_Evaluator | None" = None,
    ) -> None:
        self.point, self.noise, self.centre = point, noise, centre
        self.variables = {part.variable.id: part.value for part in point}
        self._nearby: list[_Evaluator] = []
        self._spectra: dict[int, tuple[Array, Array]] = {}
        self.implied: list[Node] = []
        self._known: dict[int, tuple[Node, Array | Matrix]] = {}  # Keeping a node keeps its id.

    def nearby(self, n: int) -> "_Evaluator":
        """The evaluator one step away, in the nth random direction."""
        while n >= len(self._nearby):
            rng = np.random.default_rng(len(self._nearby))
            moved = [part._replace(value=_moved(part, rng)) for part in self.point]
            self._nearby.append(_Evaluator(moved, rng, self))
        return self._nearby[n]

    def value(self, node: Node) -> Array | Matrix:
        if id(node) not in self._known:
            value = self._computed(node)
            if self.noise is not None and not sparse.issparse(value):
                value = value * (1 + ROUNDING_NOISE * self.noise.normal(size=value.shape))
            self._known[id(node)] = node, value
        return self._known[id(node)][1]

    def residual(self, limit: Node) -> Array:
        """How far each entry of an equation or inequality is missed, or a cone as a whole."""
        if (name := kind(limit)) in ENTRYWISE:
            value = self._dense(limit.expr)
            excess = np.abs(value) if name == "==" else value.real * (1 if name == "<=" else -1)
            return np.atleast_1d(np.maximum(excess, 0))
        if name == "PSD":
            return np.maximum(-self._spectrum(limit)[0], 0)
        values = [self._dense(argument) for argument in limit.args]
        found = limit.copy([cp.Constant(value) for value in values]).violation()
        return np.atleast_1d(np.max(found, initial=0))

    def change_from(self, other: "_Evaluator", limit: Node) -> Array:
        """How much the constraint's function differs, in the shape of `residual`."""
        if kind(limit) in ENTRYWISE:
            return np.atleast_1d(np.abs(self._dense(limit.expr) - other._dense(limit.expr)))
        if kind(limit) == "PSD":
            change = self._dense(limit.args[0]) - other._dense(limit.args[0])
            vectors = other._spectrum(limit)[1]
            return np.linalg.norm(np.swapaxes(vectors, -1, -2).conj() @ change @ vectors, axis=-1)
        changes = (np.abs(self._dense(part) - other._dense(part)).max() for part in limit.args)
        return np.atleast_1d(max(changes))

    def _spectrum(self, limit: Node) -> tuple[Array, Array]:
        """The eigenvalues of a semidefinite constraint's matrix M, and V that makes VᵀMV diagonal.

        Each row and column is first divided by its unit, so that a large one cannot hide the rest.
        """
        if id(limit) not in self._spectra:
            matrix = _hermitian_part(self._dense(limit.args[0]))
            change = self.nearby(0)._dense(limit.args[0]) - matrix
            sizes = (
                np.abs(np.diagonal(matrix, 0, -2, -1))
                + np.abs(np.diagonal(change, 0, -2, -1)) / STEP
            )
            units = np.sqrt(np.where(sizes > 0, sizes, sizes.max() or 1.0))[..., None]
            values, vectors = np.linalg.eigh(matrix / units / np.swapaxes(units, -1, -2))
            self._spectra[id(limit)] = values, vectors / units
        return self._spectra[id(limit)]

    def _dense(self, node: Node) -> Array:
        value = self.value(node)
        return sparse.csr_array(value).toarray() if sparse.issparse(value) else value

    def _computed(self, node: Node) -> Array | Matrix:
        name = kind(node)
        if name == "variable":
            if node.id not in self.variables:
                raise ValueError("A variable has no value.")
            return self.variables[node.id]
        if name == "indicator":
            self.implied += unwrapped(node)[1]
            return np.zeros(())
        if not node.size:
            return np.zeros(node.shape)
        if not node.args:
            return node.value if sparse.issparse(node.value) else np.asarray(node.value)
        if name == "matmul":
            return numeric_value(node, [self.value(argument) for argument in node.args])
        if name == "partial_optimize":
            raise NotImplementedError  # Its value is a solver's.
        values = [self._dense(argument) for argument in node.args]
        return numeric_value(node, values) if name in LINEAR_OPERATORS else self._atom(node, values)

    def _atom(self, atom: Node, values: list[Array]) -> Array:
        """A nonlinear atom, at the point of its domain that is nearest to `values`."""
        domain = domain_of(atom, below=False)
        self.implied += domain
        if kind(atom) == "lambda_max":
            values = [_hermitian_part(values[0])]
        if (at := MATRIX_ARGUMENT.get(kind(atom) or "")) is not None:
            values[at] = _made_definite(_hermitian_part(values[at]))
        floors = {
            id(limit.args[1]): limit.args[0].value
            for limit in domain
            if kind(limit) == "<=" and limit.args[0].is_constant()
        }
        for inside in (0.0, INSIDE):
            clipped = [
                np.maximum(value, floors[id(part)] + inside) if id(part) in floors else value
                for part, value in zip(atom.args, values, strict=True)
            ]
            if np.isfinite(found := numeric_value(atom, clipped)).all():
                break
        if self.centre is None or not domain:
            return found
        middle = self.centre.value(atom)
        # A logarithm passes through 0, so its changes are absolute.
        most = MAX_CONDITION * STEP * (np.abs(middle) + (not atom.is_nonneg()))
        return np.clip(found, middle - most, middle + most)


def _hermitian_part(matrix: Array) -> Array:
    return (matrix + np.swapaxes(matrix, -1, -2).conj()) / 2


def _made_definite(matrix: Array) -> Array:
    """The matrix plus the least multiple of its diagonal that makes it safely definite."""
    # In a semidefinite matrix, Mᵢᵢ is the largest of Mᵢⱼ² / Mⱼⱼ.
    diagonal = np.abs(np.diag(matrix))
    sizes = (np.abs(matrix) ** 2 / np.maximum.outer(diagonal, diagonal + INSIDE)).max(1) + INSIDE
    least = np.linalg.eigvalsh(matrix / np.sqrt(np.outer(sizes, sizes)))[0]
    return matrix + max(1e-15 * len(matrix) ** 2 - least, 0) * np.diag(sizes)
