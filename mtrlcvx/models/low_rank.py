"""Models in which the tasks share a subspace. L is the loss.

`IASO`, `CASO`, `SparseLowRank` and `Robust` are Eqs. 1 to 4 of Chen, "Multi-Task Learning via
Structured Regularization". `Clustered` is after Jacob, Bach and Vert (2009).
"""

from dataclasses import dataclass

from ..data.tasks import Tasks
from ..terms import ColumnNorms, L1Norm, NearSubspace, NuclearBall, NuclearNorm, SharedSubspace
from ..terms.parameters import check_count
from .base import Component, Model, tunable


@dataclass
class TraceNorm(Model):
    """L + α‖W‖_*."""

    alpha: float = tunable("norm")

    def components(self, data: Tasks) -> dict[str, Component]:
        return {"W": [NuclearNorm(self.alpha)]}


@dataclass
class CASO(Model):
    """L + βη(1+η) tr(Wᵀ(ηI + M)⁻¹W) with η = α/β, over 0 ⪯ M ⪯ I and tr M = rank.

    This is the convex relaxation of `IASO`.
    """

    alpha: float = tunable("quadratic")
    beta: float = tunable("quadratic")
    rank: int = tunable("count")

    def components(self, data: Tasks) -> dict[str, Component]:
        check_count(self.rank, "rank", data.n_features, "features")
        return {"W": [SharedSubspace(self.alpha, self.beta, self.rank)]}


@dataclass
class IASO(Model):
    """L(U) + α‖U‖² + β‖U − ΘV‖², over Θ with `rank` orthonormal columns. ASO is α = 0.

    It is not convex. `solve` alternates, and says whether the answer is proved to be global.
    """

    alpha: float = tunable("quadratic")
    beta: float = tunable("quadratic")
    rank: int = tunable("count")

    def components(self, data: Tasks) -> dict[str, Component]:
        check_count(self.rank, "rank", data.n_features, "features")
        return {"W": [NearSubspace(self.alpha, self.beta, self.rank)]}


@dataclass
class Clustered(Model):
    """`CASO`'s penalty on Wᵀ, with M of size K × K: tasks fall in about `n_clusters` groups."""

    alpha: float = tunable("quadratic")
    beta: float = tunable("quadratic")
    n_clusters: int = tunable("count")

    def components(self, data: Tasks) -> dict[str, Component]:
        check_count(self.n_clusters, "n_clusters", data.n_tasks, "tasks")
        return {"W": [SharedSubspace(self.alpha, self.beta, self.n_clusters, over_tasks=True)]}


@dataclass
class SparseLowRank(Model):
    """L(P + Q) + γ Σ|Pᵢⱼ| subject to ‖Q‖_* ≤ τ."""

    gamma: float = tunable("norm")
    tau: float = tunable("radius")

    def components(self, data: Tasks) -> dict[str, Component]:
        return {"sparse": [L1Norm(self.gamma)], "low_rank": [NuclearBall(self.tau)]}


@dataclass
class Robust(Model):
    """L(A + S) + α‖A‖_* + β Σ of S's column norms. Tasks with a column in S are outliers."""

    alpha: float = tunable("norm")
    beta: float = tunable("norm")

    def components(self, data: Tasks) -> dict[str, Component]:
        return {"low_rank": [NuclearNorm(self.alpha)], "outliers": [ColumnNorms(self.beta)]}
