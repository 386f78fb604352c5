"""Decide the feasibility of orders between entries of Ω from their graph.

Orders, signs and bounds are difference constraints, high ≥ low + step, on the entries of Ω and the
number 0. Each is an edge from `high` to `low`. With steps ≥ 0:

- A cycle with a strict edge says that an entry exceeds itself, so the constraints are infeasible.
- Without one, the lengths of the longest paths meet every edge. If they are small enough, a
  diagonally dominant Ω with trace 1 has them as its entries, and is positive semidefinite by
  Gershgorin's theorem.

Neither takes an eigenvalue, so this is quick for any number of tasks. What it leaves undecided goes
to `feasibility_search`.

Ω is the covariance matrix of the K tasks. A *row* is one linear constraint on it, and a *term* is
one entry of Ω in a row, with its coefficient. A *margin* is the amount by which an order must hold.

References
----------
Cormen, Leiserson, Rivest and Stein (2009), Introduction to Algorithms, section 24.4.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ...data import Array, Indices, Mask, Matrix
from ...knowledge.feasibility import LEAST_MARGIN, FeasibilityProblem

CYCLE_STARTS = 200
"""The strict edges through which a shortest cycle is sought. Each costs a search of the graph."""


class Link(NamedTuple):
    """A node of a cycle: an entry of Ω, or None for the number 0.

    The constraint at the position `owner` puts it above the next node, strictly or not.
    """

    entry: tuple[int, int] | None
    strict: bool
    owner: int


class OrderGraph:
    """The graph of the rows that say high ≥ low + step with step ≥ 0. Other rows have no edge.

    Attributes
    ----------
    i, j : arrays
        Each node's entry of Ω. One more node, `zero`, is the number 0.
    node : array
        The node of each term of the rows.
    high, low, step, row, open : arrays
        For each edge: its ends, its step, its row, and whether a margin is to be added to the step.
    """

    def __init__(self, hard: FeasibilityProblem) -> None:
        self.hard, rows = hard, hard.rows
        keys = np.minimum(rows.first, rows.second) * rows.n_tasks
        keys, self.node = np.unique(keys + np.maximum(rows.first, rows.second), return_inverse=True)
        self.i, self.j = np.divmod(keys, rows.n_tasks)
        self.zero = len(keys)

        # A difference constraint has one term, or two with opposite coefficients.
        counts = np.bincount(rows.row, minlength=len(rows))
        totals = np.bincount(rows.row, rows.coefficient, len(rows))
        row = np.flatnonzero((counts == 1) | ((counts == 2) & (totals == 0)))
        term = (np.cumsum(counts) - counts)[row]
        one = self.node[term]
        other = np.where(counts[row] == 2, self.node.take(term + 1, mode="clip"), self.zero)
        scale = rows.coefficient[term]
        high, low = np.where(scale > 0, [one, other], [other, one])
        # A bound that may be all rounding must not make a cycle strict.
        step = np.where(np.abs(rows.bound) > rows.error, rows.bound, 0)[row] / np.abs(scale)
        # An equation also holds with its sides exchanged.
        forth, back = step >= 0, rows.equality[row] & (step <= 0)
        self.high = np.concatenate([high[forth], low[back]])
        self.low = np.concatenate([low[forth], high[back]])
        self.step = np.concatenate([step[forth], -step[back]])
        self.row = np.concatenate([row[forth], row[back]])
        self.open = hard.least[self.row] > 0

    def shortest_cycle(self) -> list[Link]:
        """A short cycle on which an entry must exceed itself, if there is one."""
        edges = np.flatnonzero(self._on_cycle)[:CYCLE_STARTS]
        if not edges.size:
            return []
        lengths, before = csgraph.dijkstra(
            self._adjacency, indices=self.low[edges], unweighted=True, return_predecessors=True
        )
        best = lengths[np.arange(len(edges)), self.high[edges]].argmin()
        ends = zip(self.high.tolist(), self.low.tolist(), strict=True)
        edge_between = {pair: edge for edge, pair in enumerate(ends)}
        cycle, node = [edges[best]], self.high[edges[best]]
        while (previous := before[best, node]) >= 0:
            cycle.append(edge_between[previous, node])
            node = previous
        return [self._link(edge) for edge in reversed(cycle)]

    def margin(self, wanted: float) -> float | None:
        """A margin of up to `wanted` that a diagonally dominant Ω meets, if one is found.

        The entries off the diagonal are `given` + margin · `per_margin`, from the longest paths.
        The margin is cut until no Gershgorin radius exceeds its variance, and the result is then
        checked against every row.
        """
        hard, n_tasks = self.hard, self.hard.n_tasks
        if hard.regions or hard.cvxpy_only or self._on_cycle.any():
            return None
        given, per_margin = self._levels(self.step), self._levels(self.open.astype(float))
        # Gershgorin's theorem holds for D⁻¹ΩD with any positive diagonal D. This D is nearly best.
        scales = np.sqrt(self._row_sums(given + wanted * per_margin, np.ones(n_tasks)) + wanted)
        radii, growth = self._row_sums(given, scales), self._row_sums(per_margin, scales)
        variances = np.full(n_tasks, 1 / n_tasks)
        if radii.max() >= 1 / n_tasks:
            variances += radii - radii.mean()
        if (variances <= radii).any():
            return None
        margin = wanted / max(1.0, wanted * float(np.max(growth / (variances - radii))))
        entries = np.where(self.i == self.j, variances[self.i], given + margin * per_margin)
        rows = hard.rows
        values = np.bincount(rows.row, rows.coefficient * entries[self.node], len(rows))
        missed = rows.violation(values - rows.bound - margin * (hard.least > 0))
        met = (missed <= 1e-13 / n_tasks * hard.sizes).all()
        asked = hard.least[hard.least > LEAST_MARGIN / n_tasks]  # Small margins that were given.
        return margin if met and (asked <= margin).all() else None

    def _link(self, edge: int) -> Link:
        node, owner = self.high[edge], int(self.hard.rows.owner[self.row[edge]])
        entry = None if node == self.zero else (int(self.i[node]), int(self.j[node]))
        return Link(entry, bool(self.open[edge] or self.step[edge] > 0), owner)

    @cached_property
    def _adjacency(self) -> Matrix:
        order = np.argsort(self.high, kind="stable")
        ends = np.searchsorted(self.high[order], np.arange(self.zero + 2))
        shape = (self.zero + 1,) * 2
        adjacency = sparse.csr_array((np.ones(len(order)), self.low[order], ends), shape=shape)
        adjacency.sum_duplicates()
        return adjacency

    @cached_property
    def _on_cycle(self) -> Mask:
        """For each edge, whether it is strict and lies on a cycle."""
        _, part = csgraph.connected_components(self._adjacency, connection="strong")
        return (self.open | (self.step > 0)) & (part[self.high] == part[self.low])

    def _levels(self, steps: Array) -> Array:
        """Entries that fall by at least `steps` along the edges, centred to stay near 0."""
        if not steps.any():
            return np.zeros(self.zero)
        above = self._longest_paths(self.high, self.low, steps)
        levels = (above - self._longest_paths(self.low, self.high, steps)) / 2
        return levels[:-1] - levels[-1]

    def _longest_paths(self, start: Indices, end: Indices, steps: Array) -> Array:
        """The length of the longest path from each node, by the Bellman–Ford method."""
        lengths = np.zeros(self.zero + 1)
        while ((reached := lengths[end] + steps) > lengths[start]).any():
            np.maximum.at(lengths, start, reached)
        return lengths

    def _row_sums(self, entries: Array, scales: Array) -> Array:
        """Each task i's sum of |Ω[i, j]| · scales[j] / scales[i] off the diagonal."""
        i, j, count = self.i, self.j, len(scales)
        sizes, ratios = np.abs(entries) * (i != j), scales[j] / scales[i]
        sums = np.bincount(i, sizes * ratios, count) + np.bincount(j, sizes / ratios, count)
        return sums.astype(float)
