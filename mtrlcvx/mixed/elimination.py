"""Block Gaussian elimination of a sparse positive definite matrix, and its selected inverse.

Blocks of unknowns are eliminated in the stages that `ordering` finds. All that remains is then
factorised densely, as the *root*.

A block's unknowns are its *pivots*, and the later unknowns that they are coupled to are its
*neighbours*. Together they are a *front* (Duff and Reid, 1983). The fronts follow from the design
alone, so they are found once, and those of one shape are eliminated as one stack of dense matrices.

The entries of the inverse within the fronts follow from the same factors (Takahashi, Fagan and
Chin, 1973). They are all that the likelihood's gradient needs.
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from scipy import linalg, sparse

from ..data import Array, Indices, Mask, Matrix
from .inversion import cholesky, inverse_from, inverted_blocks, symmetric
from .ordering import SCATTER_COST, stages_of

PADDING = 1.25
"""Fronts whose numbers of neighbours are within this ratio share a stack. More wastes more work on
zeros, and less makes more calls."""
STACK_ENTRIES, KEPT_POSITIONS = 500_000, 30_000_000
"""The most pairs of neighbours in one stack, and the most in all whose positions are kept. Past the
second they are worked out at each use, which takes longer and bounds the memory."""


class Fronts:
    """A stack of n fronts, each with s pivots and d neighbours.

    Each front's s rows of the matrix are stored together, with the pivots' columns first.
    """

    def __init__(self, pivots: Indices, neighbours: Indices) -> None:
        self.pivots, self.neighbours = pivots, neighbours
        self.shape = *pivots.shape, pivots.shape[1] + neighbours.shape[1]

    def locate(self, pattern: "Pattern", keep: bool) -> None:
        """Find where the pairs of each front's neighbours are stored."""
        neighbours, self._nowhere = self.neighbours, pattern.n_stored
        self.touched, columns = np.unique(neighbours, return_inverse=True)
        self._columns = columns.repeat(self.shape[1], axis=0).astype(np.int32).ravel()
        # Neighbours that are pivots of one front have the same columns, so one search serves them.
        owners = pattern.owner[neighbours]
        is_first = np.diff(owners, axis=1, prepend=-1) != 0
        self._ranks = pattern.ranks(owners[is_first, None], neighbours[is_first.nonzero()[0]])
        self._runs = is_first.cumsum().reshape(owners.shape) - 1
        self._starts = pattern.starts[neighbours]
        self._kept = self._positions() if keep else None

    def as_matrix(self, multipliers: Array) -> Matrix:
        """An n × s × d array with a row for each pivot, and a column for each of `touched`."""
        ends = np.arange(self.pivots.size + 1, dtype=np.int32) * multipliers.shape[2]
        parts = multipliers.ravel(), self._columns, ends
        return sparse.csr_array(parts, shape=(self.pivots.size, len(self.touched)))

    def subtract(self, stored: Array, coupling: Array, multipliers: Array) -> None:
        """Subtract each front's BᵀF from the entries among its neighbours."""
        update = _product(coupling.mT, multipliers / -2)  # Both triangles go to one place.
        np.einsum("kii->ki", update)[...] *= 2
        positions = self._positions() if self._kept is None else self._kept
        np.add.at(stored, positions.ravel(), update.ravel())

    def times_stored(self, multipliers: Array, stored: Array) -> Array:
        """Each front's F times the entries among its neighbours."""
        return multipliers @ stored.take(self._positions() if self._kept is None else self._kept)

    def _positions(self) -> Indices:
        positions = self._ranks[self._runs]
        positions += self._starts[:, :, None]
        return np.minimum(positions, positions.mT).clip(max=self._nowhere)


class WideFronts(Fronts):
    """Fronts whose neighbours are the whole root, so that one dense product serves them all."""

    def locate(self, pattern: "Pattern", keep: bool) -> None:
        self.touched, self._root_of = pattern.root, pattern.root_of

    def as_matrix(self, multipliers: Array) -> Array:
        return multipliers.reshape(-1, len(self.touched))

    def subtract(self, stored: Array, coupling: Array, multipliers: Array) -> None:
        self._root_of(stored)[...] -= self.as_matrix(coupling).T @ self.as_matrix(multipliers)

    def times_stored(self, multipliers: Array, stored: Array) -> Array:
        product = self.as_matrix(multipliers) @ symmetric(self._root_of(stored))
        return product.reshape(multipliers.shape)


class Pattern:
    """The order of elimination, and where in one vector each entry of the matrix is stored.

    The unknowns come in consecutive parts, each of `sizes` groups with `widths` unknowns. `groups`
    has each row's group in each part, or −1. A row couples all unknowns of its groups. If a
    mask of the parts is given as `before_root`, those are eliminated and all others are the root.

    Attributes
    ----------
    spare : int
        One unknown more than there are, which is coupled to nothing. It pads the stacks.
    n_stored : int
        The number of entries. The vector has one more, for the pairs that are in no front.
    owner, starts : arrays
        For each unknown, the front that it is a pivot of, and where its row is stored.
    """

    def __init__(
        self, groups: Indices, sizes: Indices, widths: Indices, before_root: Mask | None = None
    ) -> None:
        self.spare = int(sizes @ widths)
        self.stacks, self.root = _stacks(groups, sizes, widths, before_root)
        self.owner, self.starts = np.empty((2, self.spare + 1), int)
        self.n_stored, n_fronts, keys, ranks = 0, 0, [], []
        for stack in [*self.stacks, Fronts(self.root[None], np.zeros((1, 0), int))]:
            (n, s, width), pivots = stack.shape, stack.pivots
            self.owner[pivots] = fronts = n_fronts + np.arange(n)[:, None]
            self.starts[pivots] = self.n_stored + width * np.arange(n * s).reshape(n, s)
            keys.append(self._key(fronts, np.hstack([pivots, stack.neighbours])).ravel())
            ranks.append(np.tile(np.arange(width), n))
            self.n_stored, n_fronts = self.n_stored + n * s * width, n_fronts + n
        order = np.argsort(all_keys := np.concatenate(keys), kind="stable")
        self._keys, self._ranks = all_keys[order], np.concatenate(ranks)[order]
        self._in_root = np.full(self.spare + 1, self.n_stored)  # It spares a search.
        self._in_root[self.root] = np.arange(len(self.root))
        n_pairs = np.cumsum([each.neighbours.size * each.shape[2] for each in self.stacks])
        for stack, so_far in zip(self.stacks, n_pairs, strict=True):
            stack.locate(self, keep=so_far <= KEPT_POSITIONS)

    def positions(self, rows: Indices, columns: Indices) -> Indices:
        """Where these entries are stored. An entry and its transpose have one place."""
        rows, columns = np.minimum(rows, columns), np.maximum(rows, columns)
        swap = self.owner[rows] > self.owner[columns]
        rows, columns = np.where(swap, columns, rows), np.where(swap, rows, columns)
        return (self.starts[rows] + self.ranks(self.owner[rows], columns)).clip(max=self.n_stored)

    def ranks(self, fronts: Indices, unknowns: Indices) -> Indices:
        """The column of each unknown in its front, or `n_stored` if it has none."""
        fronts, unknowns = np.broadcast_arrays(fronts, unknowns)
        ranks, before_root = self._in_root[unknowns], fronts != self.owner[-1]
        keys = self._key(fronts[before_root], unknowns[before_root])
        at = np.searchsorted(self._keys, keys)
        ranks[before_root] = np.where(self._keys[at] == keys, self._ranks[at], self.n_stored)
        return ranks

    def rows_of(self, stack: Fronts, stored: Array) -> list[Array]:
        """Views of a stack's entries among its pivots, and between them and its neighbours."""
        rows = stored[self.starts[stack.pivots[0, 0]] :][: np.prod(stack.shape)]
        rows = rows.reshape(stack.shape)
        return [rows[:, :, : stack.shape[1]], rows[:, :, stack.shape[1] :]]

    def root_of(self, stored: Array) -> Array:
        """A view of the root's entries. Only its upper triangle counts."""
        return stored[self.starts[self.root[0]] : -1].reshape(len(self.root), -1)

    def _key(self, fronts: Indices, unknowns: Indices) -> Indices:
        return fronts * (self.spare + 1) + unknowns


class Factors:
    """A matrix with this pattern, factorised. Its `stored` entries are overwritten.

    For each front with the rows [A B], that is A⁻¹ and the multipliers F = A⁻¹B.
    """

    def __init__(self, pattern: Pattern, stored: Array) -> None:
        self.pattern, self.log_determinant = pattern, 0.0
        self._steps: list[tuple[Fronts, Array, Array, Matrix]] = []
        for stack in pattern.stacks:
            blocks, coupling = pattern.rows_of(stack, stored)
            inverse, share = inverted_blocks(symmetric(blocks))
            multipliers = _product(inverse, coupling)
            stack.subtract(stored, coupling, multipliers)
            self._steps.append((stack, inverse, multipliers, stack.as_matrix(multipliers)))
            self.log_determinant += share
        root = pattern.root_of(stored)
        root[-1, -1] = 1  # The spare unknown.
        self._cholesky, share = cholesky(root)
        self.log_determinant += share

    def solve(self, right: Array) -> Array:
        found, root = self._forward(right), self.pattern.root
        found[root] = self.in_root(self.in_root(found[root], "T"))
        return self._backward(found)

    def solve_without_root(self, right: Array) -> Array:
        """The solution of the other unknowns' equations, while those of the root are held at 0."""
        found = self._forward(right)
        found[self.pattern.root] = 0
        return self._backward(found)

    def inverse_form(self, right: Array) -> tuple[Array, Array]:
        """Rᵀ times the inverse times R, which needs only the first half of `solve`.

        Also the root's rows of R after that half, which are U times those of the solution.
        """
        found, result = _with_spare(right), np.zeros((right.shape[1],) * 2)
        for stack, inverse, _, multipliers in self._steps:
            own = found.take(stack.pivots.ravel(), axis=0)
            # A direction of one variance is 0 at the other factors' levels, until it reaches them.
            if not len(used := np.flatnonzero(own.any(axis=0))):
                continue
            own = own[:, (at := slice(used[0], used[-1] + 1))]
            found[stack.touched, at] -= multipliers.T @ own
            solved = _product(inverse, own.reshape(*stack.pivots.shape, -1))
            result[at, at] += own.T @ solved.reshape(own.shape)
        root = self.in_root(found[self.pattern.root], "T")
        return result + root.T @ root, root

    def in_root(self, right: Array, transposed: Literal["N", "T"] = "N") -> Array:
        """U⁻¹R or U⁻ᵀR, where UᵀU is the root's Schur complement."""
        return linalg.solve_triangular(self._cholesky, right, transposed, check_finite=False)

    def selected_inverse(self, widening: Array | None = None) -> Array:
        """The inverse's entries in the pattern, stored as the matrix's were.

        The inverse is a covariance. A `widening` is added to the root's, and reaches the other
        unknowns through their regression on the root.
        """
        stored = np.zeros(self.pattern.n_stored + 1)
        root = self.pattern.root_of(stored)
        root[...] = self._cholesky
        inverse_from(root)
        if widening is not None:
            root += widening
        for stack, inverse, multipliers, _ in reversed(self._steps):
            blocks, across = self.pattern.rows_of(stack, stored)
            product = stack.times_stored(multipliers, stored)
            blocks[...], across[...] = inverse + product @ multipliers.mT, -product
        return stored

    def _forward(self, right: Array) -> Array:
        found = _with_spare(right)
        for stack, _, _, multipliers in self._steps:
            found[stack.touched] -= multipliers.T @ found.take(stack.pivots.ravel(), axis=0)
        return found

    def _backward(self, found: Array) -> Array:
        for stack, inverse, _, multipliers in reversed(self._steps):
            own = _product(inverse, found.take(stack.pivots, axis=0))
            own -= (multipliers @ found.take(stack.touched, axis=0)).reshape(own.shape)
            found[stack.pivots] = own
        return found[:-1]


def _with_spare(right: Array) -> Array:
    return np.vstack([right, np.zeros(right.shape[1])])


def _product(left: Array, right: Array) -> Array:
    """The product of two stacks. With one pivot, that is quicker entry by entry."""
    return left * right if left.shape[2] == 1 else left @ right


def _stacks(
    groups: Indices, sizes: Indices, widths: Indices, before_root: Mask | None
) -> tuple[list[Fronts], Indices]:
    """The stacks in the order of their elimination, and the unknowns of the root."""
    stages, root = stages_of(groups, sizes, widths, before_root)
    root = np.append(root, sizes @ widths)
    return [stack for stage in stages for stack in _by_shape(*stage, root)], root


def _by_shape(
    pivots: sparse.csr_array, neighbours: sparse.csr_array, root: Indices
) -> Iterator[Fronts]:
    """Stack one stage's fronts, which are rows of these."""
    pivots.sort_indices()
    neighbours.sort_indices()
    sizes, degrees = np.diff(pivots.indptr), np.diff(neighbours.indptr)
    classes = 1 + np.ceil(np.log(degrees.clip(3)) / np.log(PADDING))
    is_wide = neighbours @ np.bincount(root)[:-1] == degrees
    classes[is_wide & (SCATTER_COST * degrees**2.0 > sizes * len(root) ** 2.0)] = 0
    kinds = np.unique(sizes + 1j * classes, return_inverse=True)[1]
    for kind in range(kinds.max() + 1):
        at = np.flatnonzero(kinds == kind)
        if not classes[at[0]]:
            yield WideFronts(_padded(pivots, at), np.broadcast_to(root, (len(at), len(root))))
            continue
        n_stacks = 1 + len(at) * int(degrees[at].max()) ** 2 // STACK_ENTRIES
        for some in np.array_split(at, min(n_stacks, len(at))):
            yield Fronts(_padded(pivots, some), _padded(neighbours, some))


def _padded(matrix: sparse.csr_array, rows: Indices) -> Indices:
    """The columns of these rows' entries. Shorter rows are filled up with one past the last."""
    starts, ends = matrix.indptr[rows, None], matrix.indptr[rows + 1, None]
    at = starts + np.arange((ends - starts).max())
    return np.where(at < ends, matrix.indices.take(at, mode="clip"), matrix.shape[1]).astype(int)
