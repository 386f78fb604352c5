"""Smoothness of W over a graph of tasks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..data import Array, Matrix, as_matrix
from ..errors import InputError
from .penalty import Weighted


@dataclass(frozen=True, eq=False)
class GraphSmoothness(Weighted):
    """weight Σ over edges k < l of graph[k, l] ‖wₖ − wₗ‖².

    `graph` is a symmetric K × K matrix of non-negative edge weights, dense or sparse.
    """

    graph: Matrix
    rowwise, degree = True, 2
    formula = r"$weight \sum_{k<l} G_{kl} \|${W}_{:,k} - ${W}_{:,l}\|^2"

    def __post_init__(self) -> None:
        super().__post_init__()
        graph = self.adjacency
        if graph.shape[0] != graph.shape[1] or abs(graph - graph.T).max() > 1e-9 * abs(graph).max():
            raise InputError("The graph must be a symmetric matrix of edge weights.")
        if graph.min() < 0:
            raise InputError("The graph has a negative edge weight.")

    @cached_property
    def adjacency(self) -> Matrix:
        return sparse.csr_array(as_matrix(self.graph, "The graph"))

    @cached_property
    def _half_hessian(self) -> Matrix:
        return self.weight * (sparse.diags_array(self.adjacency.sum(axis=1)) - self.adjacency)

    def cvxpy(self, W: Any) -> Any:
        import cvxpy as cp

        edges = sparse.triu(self.adjacency, k=1, format="coo")
        if edges.nnz == 0:
            return []
        differences = W[:, edges.row] - W[:, edges.col]
        return self.weight * cp.sum_squares(differences @ sparse.diags_array(np.sqrt(edges.data)))

    def value(self, W: Array) -> float:
        return max(float(np.sum(W * self.gradient(W))) / 2, 0.0)

    def gradient(self, W: Array) -> Array:
        return 2 * (self._half_hessian @ W.T).T
