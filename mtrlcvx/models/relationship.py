"""Models of how the tasks are related: through a covariance Ω, or a graph. L is the loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..data.tasks import TaskIndex, Tasks
from ..errors import InputError
from ..terms import FeatureCovariance, FixedCovariance, GraphSmoothness, SquaredNorm, TaskCovariance
from ..terms.covariance import LearntCovariance
from ..terms.parameters import as_covariance, check_number
from .base import Component, Model, tunable


@dataclass
class WithCovariance(Model):
    """A ridge, and a covariance that is learnt under some terms."""

    lambda1: float = tunable("quadratic")
    lambda2: float = tunable("quadratic")
    constraints: Sequence[Any] = ()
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

    This is Eq. 7 of Lin and Zhou, and Eq. 8 for ε > 0.

    Parameters
    ----------
    lambda1, lambda2 : float
    constraints : list
        Statements such as `Order`, subclasses of `Constraint`, or functions that take Ω and
        return CVXPY constraints, convex scalar penalties or both.
    epsilon : float
        Above 0, it keeps Ω invertible, and the work then grows as K³.

    Examples
    --------
    >>> from mtrlcvx import Order
    >>> model = KMTRL(0.1, 0.1, constraints=[Order(("a", "b"), ("a", "c"))])
    """

    covariance = TaskCovariance


@dataclass
class MTFL(WithCovariance):
    """`KMTRL` on Wᵀ, so that Ω is a d × d covariance of the features.

    This is the multi-task feature learning of Argyriou, Evgeniou and Pontil. Its constraints name
    features where `KMTRL`'s name tasks.

    Examples
    --------
    >>> from mtrlcvx import Independent
    >>> model = MTFL(0.1, 0.1, constraints=[Independent(("age", "dose"))])
    """

    covariance = FeatureCovariance


@dataclass
class MTRL(Model):
    """`KMTRL` without knowledge, which is L + (λ₁/2)‖W‖² + (λ₂/2)‖W‖_*² (Zhang and Yeung)."""

    lambda1: float = tunable("quadratic")
    lambda2: float = tunable("quadratic")

    def components(self, data: Tasks) -> dict[str, Component]:
        return {"W": [SquaredNorm(self.lambda1), TaskCovariance(self.lambda2)]}


@dataclass
class EMTRL(Model):
    """L + (λ₁/2)‖W‖² + (λ₂/2) tr(WΩ⁻¹Wᵀ), for a given Ω, which may be singular."""

    lambda1: float = tunable("quadratic")
    lambda2: float = tunable("quadratic")
    omega: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.omega is not None:
            as_covariance(self.omega, "omega")

    def components(self, data: Tasks) -> dict[str, Component]:
        omega = _in_task_order(self.omega, "omega", data)
        return {"W": [SquaredNorm(self.lambda1), FixedCovariance(self.lambda2, omega)]}


@dataclass
class GraphRegularized(Model):
    """L + α Σ over edges of graph[k, l] ‖wₖ − wₗ‖² + (ridge/2)‖W‖².

    `graph` is a symmetric K × K matrix of non-negative edge weights, dense or sparse.
    """

    alpha: float = tunable("quadratic")
    ridge: float = tunable("quadratic")
    graph: Any = None

    def components(self, data: Tasks) -> dict[str, Component]:
        graph = _in_task_order(self.graph, "graph", data)
        return {"W": [GraphSmoothness(self.alpha, graph), SquaredNorm(self.ridge)]}


def _in_task_order(matrix: Any, name: str, data: Tasks) -> Any:
    """Check that a matrix has a row for each task. A DataFrame is read by its labels."""
    shape = (data.n_tasks, data.n_tasks)
    if np.shape(matrix) != shape:
        found = "it is missing" if matrix is None else f"it has shape {np.shape(matrix)}"
        raise InputError(f"{name} must have shape {shape}, for {data.n_tasks} tasks, but {found}.")
    if not hasattr(matrix, "columns"):
        return matrix
    order = np.argsort(TaskIndex(data.names).positions(matrix.columns))
    return matrix.to_numpy()[np.ix_(order, order)]
