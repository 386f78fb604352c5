"""Ridge, and the models that select features or coefficients. L is the loss."""

from dataclasses import dataclass

from scipy import sparse

from ..data.tasks import Tasks
from ..terms import (
    ColumnNorms,
    FusedTasks,
    GraphSmoothness,
    L1Norm,
    RowMaxima,
    RowNorms,
    SquaredNorm,
)
from .base import Component, Model, tunable


@dataclass
class Ridge(Model):
    """L + (α/2)‖W‖²: every task by itself."""

    alpha: float = tunable("quadratic")

    def components(self, data: Tasks) -> dict[str, Component]:
        return {"W": [SquaredNorm(self.alpha)]}


@dataclass
class Lasso(Model):
    """L + α Σ|Wᵢⱼ|: every task selects its own features."""

    alpha: float = tunable("norm")

    def components(self, data: Tasks) -> dict[str, Component]:
        return {"W": [L1Norm(self.alpha)]}


@dataclass
class ElasticNet(Model):
    """L + α Σ|Wᵢⱼ| + (ridge/2)‖W‖²."""

    alpha: float = tunable("norm")
    ridge: float = tunable("quadratic")

    def components(self, data: Tasks) -> dict[str, Component]:
        return {"W": [L1Norm(self.alpha), SquaredNorm(self.ridge)]}


@dataclass
class L21(Model):
    """L + α Σ over features of the row's 2-norm: all tasks select the same features."""

    alpha: float = tunable("norm")

    def components(self, data: Tasks) -> dict[str, Component]:
        return {"W": [RowNorms(self.alpha)]}


@dataclass
class Dirty(Model):
    """L(P + Q) + α Σ over features of maxₖ|Pⱼₖ| + β Σ|Qⱼₖ|: common and private features.

    This is the dirty model of Jalali, Ravikumar, Sanghavi and Ruan (2010).
    """

    alpha: float = tunable("norm")
    beta: float = tunable("norm")

    def components(self, data: Tasks) -> dict[str, Component]:
        return {"row_sparse": [RowMaxima(self.alpha)], "sparse": [L1Norm(self.beta)]}


@dataclass
class RobustFeatures(Model):
    """L(P + Q) + α Σ of P's row norms + β Σ of Q's column norms: common features, and outliers."""

    alpha: float = tunable("norm")
    beta: float = tunable("norm")

    def components(self, data: Tasks) -> dict[str, Component]:
        return {"row_sparse": [RowNorms(self.alpha)], "outliers": [ColumnNorms(self.beta)]}


@dataclass
class TemporalGroupLasso(Model):
    """L + α Σ of row norms + smoothness Σ‖wₖ₊₁ − wₖ‖² + (ridge/2)‖W‖², for tasks in time order.

    After Zhou, Yuan, Liu and Ye (2011).
    """

    alpha: float = tunable("norm")
    smoothness: float = tunable("quadratic")
    ridge: float = tunable("quadratic")

    def components(self, data: Tasks) -> dict[str, Component]:
        later = sparse.eye_array(data.n_tasks, k=1)
        smooth = GraphSmoothness(self.smoothness, later + later.T)
        return {"W": [RowNorms(self.alpha), smooth, SquaredNorm(self.ridge)]}


@dataclass
class FusedSparseGroupLasso(Model):
    """L + α Σ|Wⱼₖ| + fusion Σ|Wⱼ,ₖ₊₁ − Wⱼₖ| + group Σ of row norms, for tasks in time order.

    After Zhou, Liu, Narayan and Ye (2012).
    """

    alpha: float = tunable("norm")
    fusion: float = tunable("norm")
    group: float = tunable("norm")

    def components(self, data: Tasks) -> dict[str, Component]:
        return {"W": [L1Norm(self.alpha), FusedTasks(self.fusion), RowNorms(self.group)]}
