"""Models in which the tasks share a subspace. ‖W‖_* is the sum of W's singular values.

References
----------
Chen, Multi-task learning via structured regularization: formulations, algorithms, and applications.
`IASO`, `CASO`, `SparseLowRank` and `Robust` are its Eqs. 1 to 4.
Jacob, Bach and Vert (2009), Clustered multi-task learning: a convex formulation.
"""

from dataclasses import dataclass

from ..data import Tasks
from ..terms import ColumnNorms, L1Norm, NearSubspace, NuclearBall, NuclearNorm, SharedSubspace
from ..terms.parameters import check_count
from .base import Component, Model, tunable


@dataclass
class TraceNorm(Model):
    """L + α‖W‖_*.

    ‖W‖_* is the trace or nuclear norm, the sum of the singular values, which favours low rank.

    L is the loss, and W has a row for each feature and a column wₖ for each task. A hyperparameter
    that is left as None is tuned.

    Parameters
    ----------
    alpha : float, optional
        α. A larger one lowers the rank.
    **options
        The options of every `Model`.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_matrix([[1, 0], [0, 1]], [[3, 3], [0.5, -0.5]])
    >>> model = mx.TraceNorm(1.0, fit_intercept=False)
    >>> mx.solve(model, data).rank
    1
    """

    alpha: float = tunable("norm")

    def components(self, data: Tasks) -> dict[str, Component]:
        return {"W": [NuclearNorm(self.alpha)]}


@dataclass
class CASO(Model):
    """L + βη(1+η) tr(Wᵀ(ηI + M)⁻¹W) with η = α/β, over 0 ⪯ M ⪯ I and tr M = rank.

    This is convex alternating structure optimisation (Chen, Tang, Liu and Ye, 2009). It relaxes
    `IASO`, with the d × d matrix M in place of the projector ΘΘᵀ.

    L is the loss, and W has a row for each feature and a column wₖ for each task. A hyperparameter
    that is left as None is tuned.

    Parameters
    ----------
    alpha : float, optional
        α, the weight on all of W.
    beta : float, optional
        β, the further weight on the part of W outside the shared subspace.
    rank : int, optional
        The dimension of that subspace.
    **options
        The options of every `Model`.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_matrix([[1, 0], [0, 1]], [[4, 4], [1, -1]])
    >>> model = mx.CASO(0.5, 10.0, 1, fit_intercept=False)
    >>> mx.solve(model, data).W[0].round(1)
    array([2., 2.])
    """

    alpha: float = tunable("quadratic")
    beta: float = tunable("quadratic")
    rank: int = tunable("count")

    def components(self, data: Tasks) -> dict[str, Component]:
        check_count(self.rank, "rank", data.n_features, "features")
        return {"W": [SharedSubspace(self.alpha, self.beta, self.rank)]}


@dataclass
class IASO(Model):
    """L + α‖W‖² + β‖W − ΘV‖², over V and Θ with `rank` orthonormal columns. ASO is α = 0.

    This is improved alternating structure optimisation (Chen, Tang, Liu and Ye, 2009). It is not
    convex. `solve` alternates between W and Θ, and says whether the answer is proved to be global.

    L is the loss, and W has a row for each feature and a column wₖ for each task. A hyperparameter
    that is left as None is tuned.

    Parameters
    ----------
    alpha : float, optional
        α, the weight on all of W.
    beta : float, optional
        β, the further weight on the part of W outside the shared subspace.
    rank : int, optional
        The dimension of that subspace.
    **options
        The options of every `Model`.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_matrix([[1, 0], [0, 1]], [[4, 4], [1, -1]])
    >>> model = mx.IASO(0.5, 10.0, 1, fit_intercept=False)
    >>> mx.solve(model, data).W[0].round(1)
    array([2., 2.])
    """

    alpha: float = tunable("quadratic")
    beta: float = tunable("quadratic")
    rank: int = tunable("count")

    def components(self, data: Tasks) -> dict[str, Component]:
        check_count(self.rank, "rank", data.n_features, "features")
        return {"W": [NearSubspace(self.alpha, self.beta, self.rank)]}


@dataclass
class Clustered(Model):
    """`CASO`'s penalty on Wᵀ, with M of size K × K: tasks fall in about `n_clusters` groups.

    The objective is L + βη(1+η) tr(W(ηI + M)⁻¹Wᵀ) with η = α/β, over 0 ⪯ M ⪯ I and tr M =
    n_clusters. It is a convex relaxation of k-means on the tasks (Jacob, Bach and Vert, 2009).

    L is the loss, and W has a row for each feature and a column wₖ for each task. A hyperparameter
    that is left as None is tuned.

    Parameters
    ----------
    alpha : float, optional
        α, the weight on all of W.
    beta : float, optional
        β, the further weight on the tasks' distances from their clusters' centres.
    n_clusters : int, optional
        The number of clusters.
    **options
        The options of every `Model`.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_matrix([[1, 0], [0, 1]], [[4, 4], [1, -1]])
    >>> model = mx.Clustered(0.5, 10.0, 1, fit_intercept=False)
    >>> mx.solve(model, data).W[0].round(1)
    array([2., 2.])
    """

    alpha: float = tunable("quadratic")
    beta: float = tunable("quadratic")
    n_clusters: int = tunable("count")

    def components(self, data: Tasks) -> dict[str, Component]:
        check_count(self.n_clusters, "n_clusters", data.n_tasks, "tasks")
        return {"W": [SharedSubspace(self.alpha, self.beta, self.n_clusters, over_tasks=True)]}


@dataclass
class SparseLowRank(Model):
    """L(P + Q) + γ Σ|Pⱼₖ| subject to ‖Q‖_* ≤ τ.

    After Chen, Liu and Ye (2010). W = P + Q, and a solution calls these components "sparse" and
    "low_rank". ‖Q‖_* is the sum of the singular values.

    L is the loss, and W has a row for each feature and a column wₖ for each task. A hyperparameter
    that is left as None is tuned.

    Parameters
    ----------
    gamma : float, optional
        γ. A larger one sets more entries of P to 0.
    tau : float, optional
        τ. A smaller one lowers the rank of Q.
    **options
        The options of every `Model`.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_matrix([[1]], [[3, 4]])
    >>> model = mx.SparseLowRank(10.0, 2.5, fit_intercept=False)
    >>> mx.solve(model, data).W.round(2)
    array([[1.5, 2. ]])
    """

    gamma: float = tunable("norm")
    tau: float = tunable("radius")

    def components(self, data: Tasks) -> dict[str, Component]:
        return {"sparse": [L1Norm(self.gamma)], "low_rank": [NuclearBall(self.tau)]}


@dataclass
class Robust(Model):
    """L(A + S) + α‖A‖_* + β Σ of S's column norms. Tasks with a column in S are outliers.

    After Chen, Zhou and Ye (2011). W = A + S, and a solution calls these components "low_rank" and
    "outliers". ‖A‖_* is the sum of the singular values.

    L is the loss, and W has a row for each feature and a column wₖ for each task. A hyperparameter
    that is left as None is tuned.

    Parameters
    ----------
    alpha : float, optional
        α. A larger one lowers the rank of A.
    beta : float, optional
        β. A larger one admits fewer outlier tasks.
    **options
        The options of every `Model`.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_matrix([[1, 0], [0, 1]], [[3, 3, 0], [0, 0, 3]])
    >>> model = mx.Robust(1.0, 0.8, fit_intercept=False)
    >>> mx.solve(model, data).outlier_tasks
    [2]
    """

    alpha: float = tunable("norm")
    beta: float = tunable("norm")

    def components(self, data: Tasks) -> dict[str, Component]:
        return {"low_rank": [NuclearNorm(self.alpha)], "outliers": [ColumnNorms(self.beta)]}
