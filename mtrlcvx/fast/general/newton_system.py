"""The linear system of an interior-point step, with the cones' multipliers eliminated.

    [ H + Gᵀ(D + Σ (ppᵀ − mmᵀ))G   Eᵀ ]
    [ E                            0  ]

H has a dense block for each task, D is diagonal, and each curved cone has a p and an m. So
each row of G, each pᵀG and each mᵀG brings its outer product. One with many entries would fill the
matrix, and gets an unknown of its own instead. As D − mmᵀ is positive definite, the whole is then
quasi-definite, and LDLᵀ needs no pivoting. The pattern never changes, so its ordering is found
once, and the entries are one sparse product with the numbers that do.

References
----------
Amestoy, Davis and Duff (2004), Algorithm 837: AMD, an approximate minimum degree ordering
algorithm.
Domahidi, Chu and Boyd (2013), ECOS: an SOCP solver for embedded systems.
Vanderbei (1995), Symmetric quasidefinite matrices.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import qdldl
from scipy import sparse

from ...data import Array, Indices, Matrix

NARROW = 6
"""A row with more entries gets an unknown of its own."""
SET_ASIDE = 10
"""qdldl's ordering sets a row aside if it is longer than this times the root of the order."""
REACH = 3
"""Unknowns that are more than this many rows away from every block are left out of `flops`."""
REGULARISATION = 1e-9
"""The shift of the diagonal, which lets LDLᵀ do without pivoting, for entries near 1. It damps each
step and leaves the limit alone. More slows the last steps, and less lets rounding into them."""
WIDE_SHARE = 1e-11
"""The share of a wide row's weight that also shifts its entries' diagonal. Without it, an unknown
that only wide rows hold has a pivot near 0, whose reciprocal swamps those rows' own."""


class NewtonSystem:
    """The system for the rows G, of which row i is in the curved cone `cones[i]`, or −1.

    H is on the first `n_blocks` × `block` unknowns.
    """

    def __init__(self, G: Matrix, cones: Indices, E: Matrix, block: int, n_blocks: int) -> None:
        self.G, self.E, self.block, self.n_blocks, self.width = G, E, block, n_blocks, G.shape[1]
        entries = sparse.coo_array(G)
        inside = cones[entries.row] >= 0
        keys = cones[entries.row[inside]] * self.width + entries.col[inside]
        keys, slots = _numbered(keys)
        # The product of this with p gives the entries of every pᵀG, whose pattern is `outer`.
        parts = entries.data[inside], (slots, entries.row[inside])
        self._to_outer = sparse.coo_array(parts, shape=(len(keys), G.shape[0]))
        ends = np.searchsorted(keys, np.arange(cones.max() + 2) * self.width)
        pattern = np.ones(len(keys)), keys % self.width, ends
        self.outer = sparse.csr_array(pattern, shape=(len(ends) - 1, self.width))
        self._solver: qdldl.Solver | None = None

    @cached_property
    def flops(self) -> float:
        """About the operations of one factorisation, from how the rows tie the blocks together.

        Rows and unknowns with more entries than two blocks have rows are a *border*. Without it,
        the blocks form a graph, whose own factor says how many later blocks each is tied to. Each
        is then also coupled to the border, whose rows fill from the first of their `links` to it.
        """
        rows = sparse.vstack([self.G, self.outer, self.outer, self.E], format="csr")
        size, lengths = self.block * self.n_blocks, np.diff(rows.indptr)
        kept = np.repeat(lengths > 1, lengths)
        row, column = np.arange(len(lengths)).repeat(lengths)[kept], rows.indices[kept]
        crowded = np.bincount(column, minlength=self.width) > max(
            self.n_blocks // 2, 4 * self.block
        )
        crowded[:size] = False
        # The nodes are the blocks, the other unknowns and the rows.
        node = np.where(column < size, column // self.block, column).astype(np.intp)
        first, last = np.full(len(lengths), size), np.full(len(lengths), -1)
        np.minimum.at(first, row[column < size], node[column < size])
        np.maximum.at(last, row[column < size], node[column < size])
        is_long = (lengths > 4 * self.block) | (lengths >= max(self.n_blocks, NARROW + 1)) & (
            last > first
        )
        row, n_nodes = row + self.width, self.width + len(lengths)
        in_border = np.concatenate([crowded, is_long])
        inner = ~in_border[row] & ~in_border[node]
        ties = _ties(row[inner], node[inner], n_nodes, self.n_blocks)
        thickness = np.minimum(ties.data / self.block, 1).mean() if ties.nnz else 0.0
        band = self.block * np.sqrt(1 + 2 * (thickness * _later_neighbours(ties)) ** 2)
        border = float(in_border.sum())
        wide = np.sum(lengths[(lengths > NARROW) & ~is_long] ** 2.0)
        links = max(np.sum(~inner) / max(border * self.n_blocks, 1), 1)
        dense = self.block * np.sum(band**2 / 3 + links / (links + 2) * border * (band + border))
        return float(dense + wide + border**3 / 3)

    def counted_flops(self) -> float:
        """The operations of the last factorisation, or inf if there was none."""
        return (
            np.inf if self._solver is None else float(np.sum(_column_counts(self._solver) ** 2.0))
        )

    def factorise(self, blocks: Array, diagonal: Array, plus: Array, minus: Array) -> None:
        """Factorise for H's blocks, D, and the cones' p and m side by side."""
        if self._solver is None:
            self._analyse()
        p, m, one, other = self._to_outer @ plus, self._to_outer @ minus, self._one, self._other
        products = p[one] * p[other] - m[one] * m[other]
        numbers = np.concatenate([diagonal, -1 / diagonal[self._wide], p, m, products, [1.0]])
        self._upper.data = self._assembly @ numbers
        self._upper.data[self._of_blocks] += blocks[:, self._triangle]
        try:
            if self._solver is None:
                self._solver = qdldl.Solver(self._upper, upper=True)
            else:
                self._solver.update(self._upper, upper=True)
        except (ValueError, RuntimeError) as error:
            raise np.linalg.LinAlgError("A pivot is 0.") from error

    def solve(self, right: Array, of_equations: Array) -> tuple[Array, Array]:
        """The unknowns, and the multipliers of the equations."""
        assert self._solver is not None
        padding = np.zeros(self._upper.shape[0] - len(right) - len(of_equations))
        solution = self._solver.solve(np.concatenate([right, of_equations, padding]))
        return solution[: len(right)], solution[len(right) : len(right) + len(of_equations)]

    def _analyse(self) -> None:
        """Find the upper triangle's pattern, and its entries as a map of `factorise`'s numbers."""
        G, outer, E = self.G, self.outer, sparse.coo_array(self.E)
        row, one, other, self._wide = _pairs(G)
        _, self._one, self._other, wide_cones = _pairs(outer)
        # Where each kind of number begins, and each kind of unknown.
        of_wide, of_plus, of_minus, of_products, of_1 = np.cumsum(
            [G.shape[0], len(self._wide), outer.nnz, outer.nnz, len(self._one)]
        )
        counts = [self.width, E.shape[0], len(self._wide), len(wide_cones), len(wide_cones)]
        at_equations, at_wide, at_plus, at_minus, size = np.cumsum(counts)
        wide, (cone, entry) = sparse.coo_array(G[self._wide]), _entries(outer, wide_cones)
        own, every = np.arange(len(self._wide)), np.arange(size)
        shifts = np.repeat([REGULARISATION, -REGULARISATION, 0, -1, 1], counts)
        products = of_products + np.arange(len(self._one))
        # Each has a row and a column of the matrix, a number, and its factor.
        summands = [
            (G.indices[one], G.indices[other], row, G.data[one] * G.data[other]),
            (outer.indices[self._one], outer.indices[self._other], products, 1.0),
            (E.col, at_equations + E.row, of_1, E.data),
            (wide.col, at_wide + wide.row, of_1, wide.data),
            (at_wide + own, at_wide + own, of_wide + own, 1.0),
            (outer.indices[entry], at_plus + cone, of_plus + entry, 1.0),
            (outer.indices[entry], at_minus + cone, of_minus + entry, 1.0),
            (wide.col, wide.col, self._wide[wide.row], WIDE_SHARE * wide.data**2),
            (every, every, of_1, shifts),
        ]
        i, j, number, factor = _joined(summands)
        zeros = *self._padding(np.bincount(np.append(i, j)[np.tile(i != j, 2)]), size), of_1, 0.0
        i, j, number, factor = _joined([(i, j, number, factor), zeros])
        self._triangle = np.tri(self.block, dtype=bool)
        later, earlier = np.nonzero(self._triangle)
        corners = np.arange(self.n_blocks)[:, None] * self.block * (size + 1)
        in_blocks = corners + later * size + earlier
        keys, slots = _numbered(np.append(in_blocks, np.maximum(i, j) * size + np.minimum(i, j)))
        self._of_blocks = slots[: in_blocks.size].reshape(in_blocks.shape)
        places = slots[in_blocks.size :], number
        self._assembly = sparse.coo_array((factor, places), shape=(len(keys), of_1 + 1))
        ends = np.searchsorted(keys, np.arange(size + 1) * size)
        rows = keys - np.repeat(every * size, np.diff(ends))
        self._upper = sparse.csc_array((np.zeros(len(keys)), rows, ends), shape=(size, size))

    def _padding(self, degrees: Indices, size: int) -> tuple[Indices, Indices]:
        """Where to store zeros, so that the ordering sets a border of long rows aside.

        The minimum-degree ordering scans a long row again for each pivot that it meets, which takes
        longer than all the factorisations. But it simply puts those rows last that pass a certain
        length (Amestoy, Davis and Duff, 2004). A border fills each block's last unknowns anyway, so
        zeros there bring it to that length at almost no cost.
        """
        in_blocks, length = self.block * self.n_blocks, int(SET_ASIDE * np.sqrt(size)) + 2
        is_long = (degrees >= max(self.n_blocks, 4 * self.block)) & (degrees < 2 * length)
        border = in_blocks + np.flatnonzero(is_long[in_blocks:])
        if 2 * length > in_blocks or len(border) * length > in_blocks * self.block:
            return border[:0], border[:0]
        from_last, block = np.divmod(np.arange(length), self.n_blocks)
        last = np.sort((block + 1) * self.block - 1 - from_last)
        return np.tile(last, len(border)), border.repeat(length)


def _joined(summands: Sequence[tuple[Any, ...]]) -> list[Any]:
    """Tuples of arrays or numbers, as one array for each position."""
    columns = zip(*(np.broadcast_arrays(*each) for each in summands), strict=True)
    return [np.concatenate(column) for column in columns]


def _ties(rows: Indices, unknowns: Indices, n_nodes: int, n_blocks: int) -> Matrix:
    """The number of links between each pair of blocks, as an upper triangle.

    The links join nodes, of which the first are the blocks. Any other counts as a nearest block.
    """
    owner = np.where(np.arange(n_nodes) < n_blocks, np.arange(n_nodes), -1)
    for source, target in [(unknowns, rows), (rows, unknowns)] * REACH:
        reached = (owner[source] >= 0) & (owner[target] < 0)
        owner[target[reached]] = owner[source[reached]]
    one, other = np.minimum(owner[rows], owner[unknowns]), np.maximum(owner[rows], owner[unknowns])
    ties = (one >= 0) & (one < other)
    return sparse.csc_array((np.ones(ties.sum()), (one[ties], other[ties])), (n_blocks, n_blocks))


def _later_neighbours(upper: Matrix) -> Indices:
    """The entries in each column of a graph's Cholesky factor, under a minimum-degree ordering."""
    if not upper.nnz:
        return np.zeros(upper.shape[0], dtype=np.intp)
    dominant = sparse.csc_array(sparse.eye_array(upper.shape[0]) * (upper.sum() + 1) - upper)
    return _column_counts(qdldl.Solver(dominant, upper=True))


def _column_counts(solver: qdldl.Solver) -> Indices:
    return np.diff(sparse.csc_array(solver.factors()[0]).indptr)


def _numbered(keys: Indices) -> tuple[Indices, Indices]:
    """The distinct keys, and the place of each key among them. Sorted runs make it quick."""
    keys = keys[order := np.argsort(keys, kind="stable")]
    is_new, slots = np.diff(keys, prepend=-1) > 0, np.empty(len(keys), dtype=np.intp)
    slots[order] = np.cumsum(is_new) - 1
    return keys[is_new], slots


def _pairs(rows: Matrix) -> tuple[Indices, Indices, Indices, Indices]:
    """Each pair of entries in a narrow row, as the row and two positions. Then the wide rows."""
    lengths, found = np.diff(rows.indptr), []
    for length in range(1, NARROW + 1):
        at = np.flatnonzero(lengths == length)
        pair = (np.ravel(rows.indptr[at] + part[:, None]) for part in np.triu_indices(length))
        found.append([np.tile(at, length * (length + 1) // 2), *pair])
    row, one, other = np.hstack(found)
    return row, one, other, np.flatnonzero(lengths > NARROW)


def _entries(rows: Matrix, chosen: Indices) -> tuple[Indices, Indices]:
    """For the entries of some rows, the row's place among those, and the entry's position."""
    lengths = np.diff(rows.indptr)
    is_chosen = np.isin(np.arange(len(lengths)), chosen)
    return np.arange(len(chosen)).repeat(lengths[chosen]), np.flatnonzero(is_chosen.repeat(lengths))
