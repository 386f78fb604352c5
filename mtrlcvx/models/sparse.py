"""Ridge, and the models that select features or coefficients.

In the examples X is the identity, so that the solution is a prox of the targets.
"""

from dataclasses import dataclass

from scipy import sparse

from ..data import Tasks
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
    """L + (α/2)‖W‖²: every task by itself.

    This is ridge regression, with one α for all tasks.

    L is the loss, and W has a row for each feature and a column wₖ for each task. A hyperparameter
    that is left as None is tuned.

    Parameters
    ----------
    alpha : float, optional
        α.
    **options
        The options of every `Model`.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_matrix([[1]], [[2, 4]])
    >>> model = mx.Ridge(2.0, fit_intercept=False)
    >>> mx.solve(model, data).W.round(2)
    array([[1., 2.]])
    """

    alpha: float = tunable("quadratic")

    def components(self, data: Tasks) -> dict[str, Component]:
        return {"W": [SquaredNorm(self.alpha)]}


@dataclass
class Lasso(Model):
    """L + α Σ|Wⱼₖ|: every task selects its own features.

    This is the lasso (Tibshirani, 1996), with one α for all tasks.

    L is the loss, and W has a row for each feature and a column wₖ for each task. A hyperparameter
    that is left as None is tuned.

    Parameters
    ----------
    alpha : float, optional
        α. A larger one sets more coefficients to 0.
    **options
        The options of every `Model`.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_matrix([[1]], [[3, 0.5]])
    >>> model = mx.Lasso(2.0, fit_intercept=False)
    >>> mx.solve(model, data).W.round(2)
    array([[2., 0.]])
    """

    alpha: float = tunable("norm")

    def components(self, data: Tasks) -> dict[str, Component]:
        return {"W": [L1Norm(self.alpha)]}


@dataclass
class ElasticNet(Model):
    """L + α Σ|Wⱼₖ| + (ridge/2)‖W‖².

    This is the elastic net (Zou and Hastie, 2005), for every task by itself.

    L is the loss, and W has a row for each feature and a column wₖ for each task. A hyperparameter
    that is left as None is tuned.

    Parameters
    ----------
    alpha : float, optional
        α. A larger one sets more coefficients to 0.
    ridge : float, optional
        The weight of the ridge penalty.
    **options
        The options of every `Model`.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_matrix([[1]], [[3, 0.5]])
    >>> model = mx.ElasticNet(2.0, 2.0, fit_intercept=False)
    >>> mx.solve(model, data).W.round(2)
    array([[1., 0.]])
    """

    alpha: float = tunable("norm")
    ridge: float = tunable("quadratic")

    def components(self, data: Tasks) -> dict[str, Component]:
        return {"W": [L1Norm(self.alpha), SquaredNorm(self.ridge)]}


@dataclass
class L21(Model):
    """L + α Σ over features of the row's 2-norm: all tasks select the same features.

    This is the multi-task group lasso (Obozinski, Taskar and Jordan, 2010).

    L is the loss, and W has a row for each feature and a column wₖ for each task. A hyperparameter
    that is left as None is tuned.

    Parameters
    ----------
    alpha : float, optional
        α. A larger one drops more features.
    **options
        The options of every `Model`.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_matrix([[1, 0], [0, 1]], [[3, 4], [0.3, 0.4]])
    >>> model = mx.L21(1.0, fit_intercept=False)
    >>> mx.solve(model, data).selected_features
    [0]
    """

    alpha: float = tunable("norm")

    def components(self, data: Tasks) -> dict[str, Component]:
        return {"W": [RowNorms(self.alpha)]}


@dataclass
class Dirty(Model):
    """L(P + Q) + α Σ over features of maxₖ|Pⱼₖ| + β Σ|Qⱼₖ|: common and private features.

    This is the dirty model of Jalali, Ravikumar, Sanghavi and Ruan (2010). W = P + Q, and a
    solution calls these components "row_sparse" and "sparse".

    L is the loss, and W has a row for each feature and a column wₖ for each task. A hyperparameter
    that is left as None is tuned.

    Parameters
    ----------
    alpha : float, optional
        α, on the features that tasks have in common.
    beta : float, optional
        β, on single coefficients.
    **options
        The options of every `Model`.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_matrix([[1]], [[3, 3, 6]])
    >>> model = mx.Dirty(2.0, 1.0, fit_intercept=False)
    >>> mx.solve(model, data).components["sparse"].round(2)
    array([[0.  , 0.  , 2.75]])
    """

    alpha: float = tunable("norm")
    beta: float = tunable("norm")

    def components(self, data: Tasks) -> dict[str, Component]:
        return {"row_sparse": [RowMaxima(self.alpha)], "sparse": [L1Norm(self.beta)]}


@dataclass
class RobustFeatures(Model):
    """L(P + Q) + α Σ of P's row norms + β Σ of Q's column norms: common features, and outliers.

    This is robust multi-task feature learning (Gong, Ye and Zhang, 2012). W = P + Q, and a solution
    calls these components "row_sparse" and "outliers".

    L is the loss, and W has a row for each feature and a column wₖ for each task. A hyperparameter
    that is left as None is tuned.

    Parameters
    ----------
    alpha : float, optional
        α. A larger one drops more features.
    beta : float, optional
        β. A larger one admits fewer outlier tasks.
    **options
        The options of every `Model`.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_matrix([[1]], [[1, 1, 9]])
    >>> model = mx.RobustFeatures(1.0, 0.8, fit_intercept=False)
    >>> mx.solve(model, data).outlier_tasks
    [2]
    """

    alpha: float = tunable("norm")
    beta: float = tunable("norm")

    def components(self, data: Tasks) -> dict[str, Component]:
        return {"row_sparse": [RowNorms(self.alpha)], "outliers": [ColumnNorms(self.beta)]}


@dataclass
class TemporalGroupLasso(Model):
    """L + α Σ of row norms + smoothness Σ‖wₖ₊₁ − wₖ‖² + (ridge/2)‖W‖², for tasks in time order.

    After Zhou, Yuan, Liu and Ye (2011). The tasks are taken in the order of the data.

    L is the loss, and W has a row for each feature and a column wₖ for each task. A hyperparameter
    that is left as None is tuned.

    Parameters
    ----------
    alpha : float, optional
        α. A larger one drops more features.
    smoothness : float, optional
        The weight on the changes from each task to the next.
    ridge : float, optional
        The weight of the ridge penalty.
    **options
        The options of every `Model`.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_matrix([[1]], [[1, 4]])
    >>> model = mx.TemporalGroupLasso(0.0, 1.0, 0.0, fit_intercept=False)
    >>> mx.solve(model, data).W.round(2)
    array([[2., 3.]])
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

    After Zhou, Liu, Narayan and Ye (2012). The tasks are taken in the order of the data.

    L is the loss, and W has a row for each feature and a column wₖ for each task. A hyperparameter
    that is left as None is tuned.

    Parameters
    ----------
    alpha : float, optional
        α. A larger one sets more coefficients to 0.
    fusion : float, optional
        A larger one makes more coefficients equal to those of the next task.
    group : float, optional
        A larger one drops more features.
    **options
        The options of every `Model`.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_matrix([[1]], [[0, 1, 5]])
    >>> model = mx.FusedSparseGroupLasso(0.0, 2.0, 0.0, fit_intercept=False)
    >>> mx.solve(model, data).W.round(2)
    array([[1., 1., 4.]])
    """

    alpha: float = tunable("norm")
    fusion: float = tunable("norm")
    group: float = tunable("norm")

    def components(self, data: Tasks) -> dict[str, Component]:
        return {"W": [L1Norm(self.alpha), FusedTasks(self.fusion), RowNorms(self.group)]}
