"""Quadratic penalties. Each is the negative log density of a Gaussian prior on W.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.

`Penalty` explains the class attributes, such as `rowwise` and `degree`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ..data import Array, Matrix, as_matrix
from ..errors import InputError
from .cvxpy_types import CvxpyForm, Expression
from .penalty import Weighted
from .protocols import Step


class SquaredNorm(Weighted):
    """(weight/2) ‖W‖², the ridge penalty.

    Parameters
    ----------
    weight : float
        The factor on the penalty, at least 0.

    Examples
    --------
    >>> import numpy as np
    >>> from mtrlcvx.terms import SquaredNorm
    >>> SquaredNorm(2.0).value(np.array([[3.0, 4.0]]))
    25.0
    """

    rowwise, degree = True, 2
    constrains = False
    formula = r"\frac{$weight}{2} \|$W\|^2"

    def cvxpy(self, W: Expression) -> CvxpyForm:
        import cvxpy as cp

        return self.weight / 2 * cp.sum_squares(W)

    def value(self, W: Array) -> float:
        return self.weight / 2 * float(np.sum(W * W))

    def gradient(self, W: Array) -> Array:
        return self.weight * W

    def conjugate(self, G: Array) -> float:
        return float(np.sum(G * G)) / (2 * self.weight)


class EqualColumns(Weighted):
    """The constraint that every column is one vector w₀, with the penalty (weight/2) ‖w₀‖².

    It is the term on the component that `Shared` adds to a model.

    Parameters
    ----------
    weight : float
        The factor on the penalty, at least 0. At 0 the constraint remains.

    Examples
    --------
    >>> import numpy as np
    >>> from mtrlcvx.terms import EqualColumns
    >>> EqualColumns(0.0).prox(np.array([[1.0, 3.0]]), step=1.0)
    array([[2., 2.]])
    """

    rowwise, degree = True, 2
    constrains = True
    formula = r"\frac{$weight}{2} \|w_0\|^2; $W = w_0 1^\top"

    @property
    def vanishes(self) -> bool:
        return False

    def cvxpy(self, W: Expression) -> CvxpyForm:
        import cvxpy as cp

        cost = self.weight / 2 * cp.sum_squares(W[:, 0])
        return [cost, W[:, 1:] == W[:, :1]] if W.shape[1] > 1 else cost

    def value(self, W: Array) -> float:
        return self.weight / 2 * float(W[:, 0] @ W[:, 0])

    def prox(self, V: Array, step: Step) -> Array:
        n_tasks = V.shape[1]
        column = V.sum(axis=1, keepdims=True) / (n_tasks + step * self.weight)
        return column.repeat(n_tasks, axis=1)

    def conjugate(self, G: Array) -> float:
        total = G.sum(axis=1)
        return float(total @ total) / (2 * self.weight) if self.weight else np.inf


@dataclass(frozen=True, eq=False)
class GraphSmoothness(Weighted):
    """weight · Σ over k < l of graph[k, l] ‖wₖ − wₗ‖², which draws linked tasks together.

    It equals weight · tr(WLWᵀ), where L is the graph's Laplacian.

    Parameters
    ----------
    weight : float
        The factor on the penalty, at least 0.
    graph : array or sparse matrix of K × K
        Symmetric edge weights, each at least 0.

    Examples
    --------
    >>> import numpy as np
    >>> from mtrlcvx.terms import GraphSmoothness
    >>> GraphSmoothness(1.0, [[0, 1], [1, 0]]).value(np.array([[1.0, 3.0]]))
    4.0
    """

    graph: Matrix
    rowwise, degree = True, 2
    constrains = False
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
        """The weight times the Laplacian."""
        return self.weight * (sparse.diags_array(self.adjacency.sum(axis=1)) - self.adjacency)

    def cvxpy(self, W: Expression) -> CvxpyForm:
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


@dataclass(frozen=True, eq=False)
class KroneckerGaussian(Weighted):
    """(weight/2) ‖U‖² for the U of least norm with W = AURᵀ. W must have that form.

    It is the negative log density of a matrix normal W, whose rows have the covariance AAᵀ/weight
    and whose columns have RRᵀ. The singular vectors of A and R diagonalise it.

    Parameters
    ----------
    weight : float
        The factor on the penalty, at least 0.
    features : array of d × r
        The factor A.
    tasks : array of K × m, optional
        The factor R. Without it the tasks are independent.
    task_scales : array of K, or of d × K, optional
        For independent tasks, a positive factor on each column of AU, or on each entry. With the
        latter, each task has singular vectors of its own.

    Examples
    --------
    >>> import numpy as np
    >>> from mtrlcvx.terms import KroneckerGaussian
    >>> KroneckerGaussian(1.0, features=2 * np.eye(1)).value(np.array([[6.0, 0.0]]))
    4.5
    """

    features: Array
    tasks: Array | None = None
    task_scales: Array | None = None
    degree = 2
    formula = r"\frac{$weight}{2} \|U\|^2; $W = A U R^\top"

    @property
    def vanishes(self) -> bool:
        return False

    @property
    def constrains(self) -> bool:  # type: ignore[override]
        left, _, right = self._spectrum
        return any(
            basis is not None and basis.shape[-1] < basis.shape[-2] for basis in (left, right)
        )

    def cvxpy(self, W: Expression) -> CvxpyForm:
        import cvxpy as cp

        width = W.shape[1] if self.tasks is None else self.tasks.shape[1]
        U = cp.Variable((self.features.shape[1], width))
        product = self.features @ U if self.tasks is None else self.features @ U @ self.tasks.T
        if self.task_scales is not None:
            product = cp.multiply(product, np.atleast_2d(self.task_scales))
        return [self.weight / 2 * cp.sum_squares(U), product == W]

    def value(self, W: Array) -> float:
        return self.weight / 2 * float(np.sum(self._rotated(W) ** 2 / self._spectrum[1]))

    def prox(self, V: Array, step: Step) -> Array:
        left, variances, right = self._spectrum
        W = _by_columns(left, self._rotated(V) * variances / (variances + step * self.weight))
        return W if right is None else W @ right.T

    def conjugate(self, G: Array) -> float:
        return float(np.sum(self._rotated(G) ** 2 * self._spectrum[1])) / (2 * self.weight)

    @cached_property
    def _spectrum(self) -> tuple[Array, Array, Array | None]:
        """The eigenvectors of AAᵀ, the eigenvalues of AAᵀ ⊗ RRᵀ, and the eigenvectors of RRᵀ."""
        left, by_feature = _eigenpairs(self.features)
        if self.task_scales is not None and self.task_scales.ndim == 2:
            factors = self.task_scales.T[:, :, None] * (left * np.sqrt(by_feature))
            left, values, _ = np.linalg.svd(factors, full_matrices=False)
            return left, values.T**2, None
        right, by_task = (None, np.ones(1)) if self.tasks is None else _eigenpairs(self.tasks)
        by_task = by_task if self.task_scales is None else self.task_scales**2
        return left, np.outer(by_feature, by_task), right

    def _rotated(self, W: Array) -> Array:
        """W in the bases of those eigenvectors."""
        left, _, right = self._spectrum
        return _by_columns(left.mT, W if right is None else W @ right)


def _by_columns(matrices: Array, W: Array) -> Array:
    """One matrix times W, or each of a stack times its own column of W."""
    return matrices @ W if matrices.ndim == 2 else np.matvec(matrices, W.T).T


def _eigenpairs(factor: Array) -> tuple[Array, Array]:
    """The eigenvectors and the positive eigenvalues of factor · factorᵀ."""
    vectors, values, _ = np.linalg.svd(factor, full_matrices=False)
    kept = values > 1e-12 * values[0]
    return vectors[:, kept], values[kept] ** 2
