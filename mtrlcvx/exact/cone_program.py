"""The cone program that CVXPY gives a solver: its scaling, and the measure of an answer to it.

    minimise ½xᵀPx + cᵀx subject to Ax + s = b, with s in a product of cones.

Its dual is to maximise −½xᵀPx − bᵀy subject to Px + c + Aᵀy = 0, with y in the dual cones.

A solver's tolerances are relative to the largest entries, so a row or a variable in small units is
not solved at all. Its own equilibration covers four powers of ten at most, and ignores b. So rows
and variables are scaled here first, by their expected sizes at the optimum.

References
----------
O'Donoghue (2021), Operator splitting for a homogeneous embedding of the linear complementarity
problem.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from scipy import sparse

from ..data import Array, Indices, Matrix
from ..errors import InputError

COARSENESS = 30.0
"""Factors are powers of this, so that a program that is well scaled goes to the solver as it is."""

SolverData: TypeAlias = dict[str, Any]
"""What `get_problem_data` gives: matrices, vectors and the cones' sizes, by name."""


class PrimalDual(NamedTuple):
    """The variables, the rows' multipliers, and the rows' slacks."""

    x: Array
    y: Array
    s: Array


@dataclass(frozen=True)
class ConeProgram:
    """`cones` numbers the cone of each row. A linear equation or inequality is one by itself."""

    P: Matrix
    c: Array
    A: Matrix
    b: Array
    cones: Indices
    n_equations: int

    @classmethod
    def read(cls, data: SolverData) -> Self:
        """From CVXPY's data for SCS or Clarabel, or for OSQP, whose inequalities are Fx ≤ G."""
        dims = data["dims"]
        if "F" in data:
            c, A, b = (
                data["q"],
                sparse.vstack([data["A"], data["F"]]),
                np.append(data["b"], data["G"]),
            )
        else:
            c, A, b = data["c"], data["A"], data["b"]
        b, linear = np.array(b, dtype=float), dims.zero + dims.nonneg
        lengths = [*dims.soc, *(n * (n + 1) // 2 for n in dims.psd), *[3] * dims.exp]
        lengths += [len(b) - linear - sum(lengths)]  # Power cones are rare, and scaled together.
        cones = np.arange(linear + len(lengths)).repeat([1] * linear + lengths)
        # A limit of inf says nothing, and becomes 0 ≤ 1.
        unlimited = (b == np.inf) & (cones >= dims.zero) & (cones < linear)
        A, b = sparse.diags_array(1.0 * ~unlimited) @ A, np.where(unlimited, 1.0, b)
        if not np.isfinite(b).all():
            raise InputError("A term holds NaN, or a limit that no finite number meets.")
        P = sparse.csc_array((len(c), len(c))) if data.get("P") is None else data["P"]
        return cls(sparse.csc_array(P), np.asarray(c), sparse.csc_array(A), b, cones, dims.zero)

    def written_into(self, data: SolverData) -> SolverData:
        """CVXPY's data with this program in the place of its own: the inverse of `read`."""
        if "F" not in data:
            return data | {"P": self.P, "c": self.c, "A": self.A, "b": self.b}
        equations, rest = slice(self.n_equations), slice(self.n_equations, None)
        rows = {"A": self.A[equations], "b": self.b[equations], "F": self.A[rest]}
        return data | rows | {"P": self.P, "q": self.c, "G": self.b[rest]}

    def natural_scales(self, known: Array) -> tuple[Array, Array]:
        """The size of each row and each variable, from some variables' sizes (0 if unknown).

        A cone is as large as its largest known term. An unknown variable, such as the t in
        |w| ≤ t, is then as large as it takes to matter there. This repeats until all are known.
        """
        A, columns = abs(self.A).tocoo(), known.copy()
        A.eliminate_zeros()
        cone, n_cones = self.cones[A.row], self.cones.max(initial=0) + 1
        constants = _largest(self.cones, np.abs(self.b), n_cones)
        # An equation such as tr Z = K tells the size of its variables by itself.
        implied = constants / np.bincount(cone, minlength=n_cones).clip(1)
        implied[self.n_equations :] = 0
        while True:
            terms = np.maximum(_largest(cone, A.data * columns[A.col], n_cones), implied)
            # A variable meets its cone's constant too, as the t in |w − 1| ≤ t does.
            sizes = np.where(terms > implied, np.maximum(terms, constants), implied)
            # In a row with several unknown sizes, the small coefficients wait for a later round.
            # By then their variables' other rows have sizes, and outweigh them in least squares.
            unknown = A.data * (columns[A.col] == 0)
            leading = COARSENESS * unknown >= _largest(A.row, unknown, len(self.b))[A.row]
            weights = A.data * (leading & (sizes[cone] > 0))
            moments = np.bincount(A.col, weights * sizes[cone], len(columns))
            if not (new := (columns == 0) & (moments > 0)).any():
                break
            columns[new] = moments[new] / np.bincount(A.col, weights**2, len(columns))[new]
        columns = _coarse(columns)
        terms = _largest(cone, A.data * columns[A.col], n_cones)
        return _coarse(np.maximum(terms, constants))[self.cones], columns

    def in_units(self, rows: Array, columns: Array) -> Self:
        """The program in x / `columns`, with each row divided by its size."""
        R, C = sparse.diags_array(1 / rows), sparse.diags_array(columns)
        P, A = sparse.csc_array(C @ self.P @ C), sparse.csc_array(R @ self.A @ C)
        return replace(self, P=P, c=self.c * columns, A=A, b=self.b / rows)

    def least_move_from(self, x: Array) -> Self:
        """The program whose solution is the shortest step that makes x feasible."""
        # Any factor gives the same step. SCS takes the fewest iterations near this one.
        P = 0.01 * sparse.eye_array(len(x), format="csc")
        return replace(self, P=P, c=np.zeros(len(x)), b=self.b - self.A @ x)

    def objective(self, x: Array) -> float:
        return float((self.P @ x / 2 + self.c) @ x)

    def violation(self, point: PrimalDual, known: Array) -> float:
        """How far x misses any constraint. A solver keeps s in the cones, so the residual tells.

        A cone with a variable of `known` size is measured against its actual terms, so that a
        wrong guess at another variable's size cannot hide a residual.
        """
        A, n_cones = abs(self.A), self.cones.max(initial=0) + 1
        anchors = _largest(self.cones, A @ known, n_cones)
        actual = _largest(self.cones, A @ np.abs(point.x) + np.abs(self.b), n_cones)
        sizes = np.where(anchors > 0, np.minimum(anchors + actual, 1), 1)[self.cones]
        return float((np.abs(self.A @ point.x + point.s - self.b) / sizes).max(initial=0))

    def lower_bound(self, point: PrimalDual) -> float:
        """The dual objective, less |x|ᵀ|dual residual|: a bound if the optimum is as large as x."""
        x, y, _ = point
        hidden = np.abs(x) @ np.abs(self.P @ x + self.c + self.A.T @ y)
        return float(-x @ (self.P @ x) / 2 - self.b @ y - hidden)


def _largest(groups: Indices, values: Array, count: int) -> Array:
    """The largest value in each of `count` groups, or 0."""
    largest = np.zeros(count)
    np.maximum.at(largest, groups, values)
    return largest


def _coarse(sizes: Array) -> Array:
    """Each size moved towards 1, to a power of `COARSENESS`. A size of 0 becomes 1."""
    exponents = np.log(np.where(sizes > 0, sizes, 1.0)) / np.log(COARSENESS)
    return COARSENESS ** np.trunc(exponents)
