"""Project onto the graph of a program's affine maps, within its equations.

    minimise  ⟨cost, x⟩ + Σ ρᵢ(uᵢ − targetᵢ)²/2    subject to  u = Ax + a,  Ex + e = 0

This is the linear step of graph form splitting. Its optimality conditions are a quasi-definite
system, which is factorised by sparse LDLᵀ, so thousands of equations cost only their entries.
Where that factor would fill in, conjugate gradients take the rows of A that cause it.
A, a, E, e and the cost come from a compiled term (a `Program`). ρ holds ADMM's penalty parameters.

References
----------
Parikh and Boyd (2014), Block splitting for distributed optimization.
Ruiz (2001), A scaling algorithm to equilibrate both rows and columns norms in matrices.
"""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...compiler.affine import stacked
from ...compiler.program import Program
from ...data import Array
from ..numerics.filled_system import FilledSystem, rows_to_iterate
from ..numerics.saddle_point import SaddlePointSystem

NARROW = 4
"""Rows with more entries stay out of the normal equations, which they would fill."""
EQUILIBRATIONS = 4
"""The passes of Ruiz's method. More balance the rows and columns better, and take longer."""


class GraphPoint(NamedTuple):
    """x, its image u, and the multipliers of u and of the equations."""

    x: Array
    u: Array
    multipliers: Array
    of_equations: Array


class Graph:
    """The set of all (x, u) where u stacks the blocks' maps of x, and the equations hold.

    Attributes
    ----------
    spans : list of slices
        Where each function's argument lies in u.
    sizes : array
        The norm of each row of A, once the terms' auxiliary variables are equilibrated.
    columns : array
        The unit of each entry of x that this equilibration found.
    """

    def __init__(self, program: Program) -> None:
        self.program = program
        self.blocks = [block for block in program.blocks if block.function is not None]
        self.functions = [block.function for block in self.blocks if block.function is not None]
        self.map, self.equations = stacked([b.map for b in self.blocks]), program.equations()
        ends = np.cumsum([0, *(len(block.map.constant) for block in self.blocks)])
        self.spans = [slice(*pair) for pair in pairwise(ends.tolist())]
        self.sizes, self.columns = self._equilibrated()
        counts = np.diff(self.map.matrix.indptr)
        iterated = rows_to_iterate(self.map.matrix, counts > NARROW)
        self._is_iterative = iterated is not None
        self._wide = np.flatnonzero(is_wide := counts > NARROW if iterated is None else iterated)
        narrow = self.map.matrix.copy()
        narrow.data[np.repeat(is_wide, counts)] = 0
        narrow.eliminate_zeros()
        self._transposed = sparse.csr_array(narrow.T)
        self._narrow = narrow
        self._border, self._constants, *_ = stacked([self.map.take(self._wide), self.equations])
        # Rows of single entries, as when each block selects from W, make the system diagonal.
        is_diagonal = counts.max(initial=0) <= 1 and not len(self._constants)
        self._is_diagonal = is_diagonal and bool(np.diff(self._transposed.indptr).all())
        self.rho, self._is_factorised = np.empty(0), False

    def pooled(self, values: Array) -> Array:
        """Each value replaced by the mean over the entries of u that share one step with it."""
        pairs = zip(self.functions, self.spans, strict=True)
        return np.concatenate([function.pooled(values[span]) for function, span in pairs])

    def factorise(self, rho: Array) -> None:
        """Set the weight of each entry of u. The work waits for the next projection."""
        if not np.array_equal(rho, self.rho):
            self.rho, self._is_factorised = rho, False

    @cached_property
    def _system(self) -> SaddlePointSystem | FilledSystem | None:
        if self._is_diagonal:
            return None
        if self._is_iterative:
            return FilledSystem(self._narrow, self.map.matrix[self._wide], self.equations.matrix)
        return SaddlePointSystem(self._narrow, self._border)

    def _factorise(self) -> None:
        rho, slack_diagonal, self._is_factorised = self.rho, np.zeros(len(self._constants)), True
        if self._system is None:
            self._diagonal = self._transposed.power(2) @ rho
            return
        slack_diagonal[: len(self._wide)] = 1 / rho[self._wide]
        typical = np.exp(np.mean(np.log(rho * self.sizes**2))) / self.columns**2
        self._system.factorise(rho, slack_diagonal, typical)

    def project(self, target: Array, refinements: int = 1) -> GraphPoint:
        """Minimise ⟨cost, x⟩ + Σ ρ(u − target)²/2 over the graph."""
        if not self._is_factorised:
            self._factorise()
        width, rho = self.program.width, self.rho
        right = self._transposed @ (rho * (target - self.map.constant)) - self.program.cost
        if self._system is None:
            x, multipliers = right / self._diagonal, self._constants
        else:
            right = np.concatenate([right, -self._constants])
            right[width : width + len(self._wide)] += target[self._wide]
            solution = self._system.solve(right, refinements)
            x, multipliers = solution[:width], solution[width:]
        u = self.map(x)
        return GraphPoint(x, u, rho * (u - target), multipliers[len(self._wide) :])

    def _equilibrated(self) -> tuple[Array, Array]:
        """The sizes of the rows, and the units of the columns, by Ruiz's method."""
        n_given, columns = self.program.n_given, np.ones(self.program.width)
        rows, equations = self.map.matrix.power(2), self.equations.matrix.power(2)
        for remaining in range(EQUILIBRATIONS if len(columns) > n_given else 0, -1, -1):
            sizes = self.pooled(rows @ columns)
            sizes = np.where(sizes > 0, sizes, 1.0)
            if remaining:
                totals = (1 / sizes) @ rows + (1 / (equations @ columns + 1e-300)) @ equations
                shares = (columns * totals)[n_given:]
                columns[n_given:] *= 1.5 / np.where(shares > 0, shares, 1.5)
        return np.sqrt(sizes), np.sqrt(columns)
