"""An order of elimination that keeps the mixed model equations sparse.

The levels of one grouping factor share no row, so their part of the equations is block diagonal.
Such parts are eliminated in turn, the largest first. A factor in which the earlier ones are nested
leaves a Schur complement that is still block diagonal. That of a crossed factor fills in, but its
rare levels may still be coupled to few others. Those go next, many at a time, by multiple minimum
degree (Liu, 1985). What remains is the dense *root*.

Each *stage* eliminates blocks that are not coupled to each other. A block's unknowns are its
*pivots*, and the later unknowns that they are coupled to are its *neighbours*.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..data import Indices, Mask

DENSE_SHARE = 0.1
"""A part whose blocks cover more than this share of what remains is quicker in the root."""
SCATTER_COST = 80
"""About how many products in a dense multiplication cost as much as moving one entry by index."""
STAGE_WORK = 1e8
"""A stage of rare levels must spare the root these many products, which pay for its calls."""
LARGE_ROOT, HUB_SHARE = 1500, 0.08
"""A root of this size pays for trying a second order. That keeps this share of it for hubs: the
groups with the most neighbours, whose elimination would couple all of those."""


class Stage(NamedTuple):
    """Two matrices with a row for each block, and a column for each unknown."""

    pivots: sparse.csr_array
    neighbours: sparse.csr_array


def stages_of(
    groups: Indices, sizes: Indices, widths: Indices, before_root: Mask | None
) -> tuple[list[Stage], Indices]:
    """The stages, and the unknowns of the root. The arguments are those of `Pattern`."""
    found = _stages(groups, sizes, widths, before_root, 0)
    if before_root is not None or (size := len(found[1])) < LARGE_ROOT:
        return found
    other = _stages(groups, sizes, widths, None, int(HUB_SHARE * size))
    return other if len(other[1]) < size else found


def _stages(
    groups: Indices, sizes: Indices, widths: Indices, before_root: Mask | None, n_hubs: int
) -> tuple[list[Stage], Indices]:
    """Those in which each part holds back up to `n_hubs` unknowns, the ones most coupled."""
    part, stages = np.arange(len(sizes)).repeat(sizes), []
    rows, members = (groups >= 0).nonzero()[0], (groups + sizes.cumsum() - sizes)[groups >= 0]
    graph = _Graph(_incidence(rows, members, (len(groups), len(part))), widths[part])
    for number in np.argsort(-sizes * widths, kind="stable"):
        if before_root is not None and not before_root[number]:
            continue
        at = np.flatnonzero(part == number)
        if n_hubs:
            degrees = graph.degrees()[at]
            at = at[degrees <= np.sort(degrees)[max(len(at) - 1 - n_hubs // widths[number], 0)]]
        covered = np.sum((widths[number] * np.bincount(blocks := graph.blocks(at))) ** 2.0)
        if before_root is None and covered > DENSE_SHARE * graph.size**2:
            break
        stages.append(graph.eliminate(at, blocks))
    while before_root is None and len(at := graph.least_coupled()):
        stages.append(graph.eliminate(at, graph.blocks(at)))
    return stages, np.flatnonzero(graph.is_left.repeat(graph.widths))


class _Graph:
    """Which groups of unknowns are coupled, as a matrix with a row for each clique of them.

    At first the cliques are the data's rows. Eliminating a block replaces the cliques that touch it
    by one of its neighbours (George and Liu, 1981).
    """

    def __init__(self, cliques: sparse.csr_array, widths: Indices) -> None:
        self.cliques, self.widths, self.is_left = cliques, widths, np.ones(len(widths), bool)
        self._unknowns = _incidence(np.arange(len(widths)).repeat(widths), np.arange(widths.sum()))

    @property
    def size(self) -> float:
        """The number of unknowns that are left."""
        return float(self.widths @ self.is_left)

    def degrees(self) -> Indices:
        """A bound on each group's neighbours: the total size of its cliques."""
        return self.cliques.T @ (self.cliques @ self.widths)

    def blocks(self, at: Indices) -> Indices:
        """The number of each of these groups' connected component among them."""
        from scipy.sparse.csgraph import connected_components

        touching = self.cliques[:, at]
        if np.diff(touching.indptr).max(initial=0) <= 1:
            return np.arange(len(at))
        graph = sparse.block_array([[None, touching.T], [touching, None]], format="csr")
        labels = connected_components(graph, directed=False)[1][: len(at)]
        return np.unique(labels, return_inverse=True)[1]

    def eliminate(self, at: Indices, blocks: Indices) -> Stage:
        self.is_left[at], touching = False, self.cliques[:, at]
        members = _incidence(blocks, np.arange(len(at)))
        later = self.cliques @ sparse.diags_array(self.is_left, dtype=bool)
        neighbours = sparse.csr_array((touching @ members.T).T @ later)
        self.cliques = sparse.vstack([later[np.diff(touching.indptr) == 0], neighbours], "csr")
        return Stage(members @ self._unknowns[at], neighbours @ self._unknowns)

    def least_coupled(self) -> Indices:
        """The groups with fewer neighbours than their neighbours have, if a stage of them pays.

        Groups that are in the same cliques get the same rank, and so go together.
        """
        cliques, size = self.cliques, self.size
        if size**3 < STAGE_WORK:
            return np.zeros(0, int)
        tie_breaks = np.random.default_rng(0).random(cliques.shape[0])
        degrees = self.degrees()
        ranks = degrees + (cliques.T @ tie_breaks) % 1
        entries = sparse.coo_array(cliques)
        least = np.full(cliques.shape[0], np.inf)
        np.minimum.at(least, entries.row, ranks[entries.col])
        chosen = self.is_left & (SCATTER_COST * degrees**2.0 < size**2)
        chosen[entries.col[ranks[entries.col] > least[entries.row]]] = False
        return np.flatnonzero(chosen & (self.widths @ chosen * size**2 > STAGE_WORK))


def _incidence(
    rows: Indices, columns: Indices, shape: tuple[int, int] | None = None
) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape=shape)
