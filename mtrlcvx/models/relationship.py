"""Models of how the tasks are related: through a covariance Ω, or a graph.

References
----------
Zhang and Yeung (2010), A convex formulation for learning task relationships in multi-task learning.
Lin and Zhou (2016), Interactive multi-task relationship learning.
Argyriou, Evgeniou and Pontil (2008), Convex multi-task feature learning.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..data import ArrayLike, Frame, Matrix, MatrixLike, TaskIndex, Tasks
from ..data.tasks import ordered_by_labels, plain
from ..errors import InputError
from ..terms import FeatureCovariance, FixedCovariance, GraphSmoothness, SquaredNorm, TaskCovariance
from ..terms.constraint import OmegaTerm
from ..terms.covariance import LearntCovariance
from ..terms.parameters import as_covariance, check_number
from .base import Component, Model, tunable


@dataclass
class WithCovariance(Model):
    """The base of `KMTRL` and `MTFL`: a ridge, and a covariance learnt under constraints."""

    lambda1: float = tunable("quadratic")
    lambda2: float = tunable("quadratic")
    constraints: Sequence[OmegaTerm] = ()
    epsilon: float = 0.0
    covariance: ClassVar[type[LearntCovariance]]

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number(self.epsilon, "epsilon")
        if not isinstance(self.constraints, list | tuple):
            raise InputError(f"constraints must be a list, not {self.constraints!r}.")

    def components(self, data: Tasks) -> dict[str, Component]:
        covariance = self.covariance(self.lambda2, tuple(self.constraints), self.epsilon)
        return {"W": [SquaredNorm(self.lambda1), covariance]}


@dataclass
class KMTRL(WithCovariance):
    """L + (λ₁/2)‖W‖² + (λ₂/2) tr(Ω⁻¹(WᵀW + εI)), over Ω ⪰ 0 with trace 1 and the constraints.

    This is knowledge-aware multi-task relationship learning: Eq. 7 of Lin and Zhou (2016), and Eq.
    8 for ε > 0. Ω is the K × K covariance of the tasks.

    L is the loss, and W has a row for each feature and a column wₖ for each task. A hyperparameter
    that is left as None is tuned.

    Parameters
    ----------
    lambda1 : float, optional
        λ₁, the weight of the ridge penalty.
    lambda2 : float, optional
        λ₂, the weight of the penalty that ties W to Ω.
    constraints : list
        Statements such as `Order`, subclasses of `Constraint`, or functions that take Ω and
        return CVXPY constraints, convex scalar penalties or both.
    epsilon : float
        ε. Above 0, it keeps Ω invertible, and the work then grows as the cube of Ω's size.
    **options
        The options of every `Model`.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_matrix([[1]], [[1, 3]])
    >>> model = mx.KMTRL(0.1, 0.1, [mx.EqualVariances()], fit_intercept=False)
    >>> mx.solve(model, data).omega.diagonal().round(2)
    array([0.5, 0.5])
    """

    covariance = TaskCovariance


@dataclass
class MTFL(WithCovariance):
    """`KMTRL` on Wᵀ, so that Ω is a d × d covariance of the features.

    This is the multi-task feature learning of Argyriou, Evgeniou and Pontil (2008). Its constraints
    name features where `KMTRL`'s name tasks.

    L is the loss, and W has a row for each feature and a column wₖ for each task. A hyperparameter
    that is left as None is tuned.

    Parameters
    ----------
    lambda1 : float, optional
        λ₁, the weight of the ridge penalty.
    lambda2 : float, optional
        λ₂, the weight of the penalty that ties W to Ω.
    constraints : list
        Statements such as `Order`, subclasses of `Constraint`, or functions that take Ω and
        return CVXPY constraints, convex scalar penalties or both.
    epsilon : float
        ε. Above 0, it keeps Ω invertible, and the work then grows as the cube of Ω's size.
    **options
        The options of every `Model`.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_matrix([[1, 0], [0, 1]], [[3], [4]])
    >>> model = mx.MTFL(0.1, 0.1, fit_intercept=False)
    >>> mx.solve(model, data).omega.diagonal().round(2)
    array([0.36, 0.64])
    """

    covariance = FeatureCovariance


@dataclass
class MTRL(Model):
    """`KMTRL` without knowledge, which is L + (λ₁/2)‖W‖² + (λ₂/2)‖W‖_*² (Zhang and Yeung, 2010).

    This is multi-task relationship learning. ‖W‖_* is the sum of the singular values, and its
    square is tr(WΩ⁻¹Wᵀ) at the best task covariance Ω ⪰ 0 with trace 1.

    L is the loss, and W has a row for each feature and a column wₖ for each task. A hyperparameter
    that is left as None is tuned.

    Parameters
    ----------
    lambda1 : float, optional
        λ₁, the weight of the ridge penalty.
    lambda2 : float, optional
        λ₂, the weight of the penalty that ties W to Ω.
    **options
        The options of every `Model`.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_matrix([[1]], [[3, 4]])
    >>> model = mx.MTRL(0.1, 0.1, fit_intercept=False)
    >>> mx.solve(model, data).omega.round(2)
    array([[0.36, 0.48],
           [0.48, 0.64]])
    """

    lambda1: float = tunable("quadratic")
    lambda2: float = tunable("quadratic")

    def components(self, data: Tasks) -> dict[str, Component]:
        return {"W": [SquaredNorm(self.lambda1), TaskCovariance(self.lambda2)]}


@dataclass
class EMTRL(Model):
    """L + (λ₁/2)‖W‖² + (λ₂/2) tr(WΩ⁻¹Wᵀ), for a given Ω, which may be singular.

    This is `MTRL` with a task covariance from an expert (Lin and Zhou, 2016). If Ω is singular, the
    rows of W lie in its range.

    L is the loss, and W has a row for each feature and a column wₖ for each task. A hyperparameter
    that is left as None is tuned.

    Parameters
    ----------
    lambda1 : float, optional
        λ₁, the weight of the ridge penalty.
    lambda2 : float, optional
        λ₂, the weight of the penalty that ties W to Ω.
    omega : array or DataFrame of K × K
        Ω, symmetric and positive semidefinite. A DataFrame is read by its labels.
    **options
        The options of every `Model`.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_matrix([[1]], [[2, 6]])
    >>> model = mx.EMTRL(0.0, 4.0, [[1, 1], [1, 1]], fit_intercept=False)
    >>> mx.solve(model, data).W.round(2)
    array([[2., 2.]])
    """

    lambda1: float = tunable("quadratic")
    lambda2: float = tunable("quadratic")
    omega: ArrayLike | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.omega is not None:
            as_covariance(ordered_by_labels(self.omega, None, "omega")[0], "omega")

    def components(self, data: Tasks) -> dict[str, Component]:
        omega = _in_task_order(self.omega, "omega", data)
        return {"W": [SquaredNorm(self.lambda1), FixedCovariance(self.lambda2, omega)]}


@dataclass
class GraphRegularized(Model):
    """L + α Σ over edges of graph[k, l] ‖wₖ − wₗ‖² + (ridge/2)‖W‖².

    This is Laplacian regularisation over a known graph of tasks (Evgeniou, Micchelli and Pontil,
    2005).

    L is the loss, and W has a row for each feature and a column wₖ for each task. A hyperparameter
    that is left as None is tuned.

    Parameters
    ----------
    alpha : float, optional
        α. A larger one draws linked tasks closer.
    ridge : float, optional
        The weight of the ridge penalty.
    graph : array, sparse matrix or DataFrame of K × K
        Symmetric edge weights, each at least 0. A DataFrame is read by its labels.
    **options
        The options of every `Model`.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_matrix([[1]], [[1, 4]])
    >>> model = mx.GraphRegularized(1.0, 0.0, [[0, 1], [1, 0]], fit_intercept=False)
    >>> mx.solve(model, data).W.round(2)
    array([[2., 3.]])
    """

    alpha: float = tunable("quadratic")
    ridge: float = tunable("quadratic")
    graph: MatrixLike | None = None

    def components(self, data: Tasks) -> dict[str, Component]:
        graph = _in_task_order(self.graph, "graph", data)
        return {"W": [GraphSmoothness(self.alpha, graph), SquaredNorm(self.ridge)]}


def _in_task_order(matrix: Matrix, name: str, data: Tasks) -> Matrix:
    """Check that a matrix has a row for each task. A DataFrame is read by its labels."""
    shape = (data.n_tasks, data.n_tasks)
    if np.shape(matrix) != shape:
        found = "it is missing" if matrix is None else f"it has shape {np.shape(matrix)}"
        raise InputError(f"{name} must have shape {shape}, for {data.n_tasks} tasks, but {found}.")
    if not isinstance(matrix, Frame):
        return matrix
    matrix, labels = ordered_by_labels(matrix, None, name)
    order = np.argsort(TaskIndex(data.names).positions(plain(labels)))
    return np.asarray(matrix)[np.ix_(order, order)]
