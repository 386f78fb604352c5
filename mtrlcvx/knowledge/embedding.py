"""Statements about Ω, as coordinates that a kernel takes like any other attribute."""

import numpy as np
from scipy import sparse

from ..data import Array
from .compiled import Knowledge

MAX_AXES = 24


def coordinates(knowledge: Knowledge) -> list[Array]:
    """Where the statements put the tasks."""
    if not knowledge.constraints:
        return []
    from scipy.sparse.csgraph import connected_components

    rows = knowledge.rows
    # A hard statement pulls as much as the surest soft one. An equation pulls neither way.
    pulls = np.where(rows.confidence > 0, rows.confidence, rows.confidence.max(initial=0) or 1)
    graph = sparse.coo_array(rows.combination(pulls * ~rows.equality)).toarray()
    np.fill_diagonal(graph, 0)
    graph[graph <= 1e-9 * np.abs(graph).max()] = 0
    n_parts, part = connected_components(sparse.csr_array(graph), directed=False)
    values, vectors = np.linalg.eigh(np.diag(graph.sum(axis=1)) - graph)
    # The biharmonic embedding (Lipman, Rustamov and Funkhouser, 2010) spaces a path about evenly.
    # Axes of one eigenvalue are kept or dropped together, as they have no order.
    kept = values < (1 - 1e-9) * np.append(values, [np.inf] * (MAX_AXES + 1))[n_parts + MAX_AXES]
    kept[:n_parts] = False
    found = [np.eye(n_parts)[part], vectors[:, kept] / values[kept]]
    sizes = [np.sqrt(each.var(axis=0).sum()) for each in found]
    return [each / size for each, size in zip(found, sizes, strict=True) if size > 0]
