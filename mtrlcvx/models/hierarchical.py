"""The convex problem whose optimum is the default model's most probable coefficients."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..data import Array, TaskIndex, as_matrix
from ..data.tasks import Tasks
from ..errors import InputError
from ..terms import KroneckerGaussian
from ..terms.parameters import check_number
from .base import Component, Model


@dataclass(eq=False)
class Hierarchical(Model):
    """L + (α/2)(‖c‖² + ‖U‖² + ‖V‖²), where wₖ = diag(common) c + own uₖ + related V rₖ.

    Each task departs from common coefficients, partly on its own and partly together with the
    tasks that are related to it. With rₖ the rows of `omega_factor`, their covariance is Ω = RRᵀ.
    `choose` sets all of these from the data, and puts a constant among the features so that the
    intercepts take part.

    Parameters
    ----------
    alpha : float
    common : array of d
        The prior standard deviations of the common coefficients.
    own, related : arrays with d rows
        Factors of the covariances of a task's two departures. `related` may be left out.
    omega_factor : array with K rows
    tasks : list, optional
        The names of its rows. By default they follow the data.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_arrays([[[0], [1]], [[0], [1]]], [[0, 1], [0, 3]])
    >>> mx.solve(Hierarchical(0.5, common=[100], own=[[1]]), data).W.round(1)
    array([[1.5, 2.5]])
    """

    alpha: float
    common: Any = field(repr=False)
    own: Any = field(repr=False)
    related: Any = field(default=None, repr=False)
    omega_factor: Any = field(default=None, repr=False)
    tasks: Sequence[Hashable] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number(self.alpha, "alpha", positive=True)
        if (self.related is None) != (self.omega_factor is None):
            raise InputError("Give both related and omega_factor, or neither.")

    def components(self, data: Tasks) -> dict[str, Component]:
        factors = {
            "common": (np.diag(np.ravel(self.common)), np.ones((data.n_tasks, 1))),
            "own": (self.own, None),
        }
        if self.related is not None:
            factors["related"] = self.related, self.factor_for(data)
        return {
            name: [KroneckerGaussian(self.alpha, _with_rows(A, data.n_features, name), R)]
            for name, (A, R) in factors.items()
        }

    def factor_for(self, data: Tasks) -> Array:
        """The rows of R, in the order of the data."""
        if self.omega_factor is None:
            return np.zeros((data.n_tasks, 0))
        R = _with_rows(self.omega_factor, len(self.tasks or data.names), "omega_factor")
        return R if self.tasks is None else R[TaskIndex(self.tasks).positions(data.names)]


def _with_rows(matrix: Any, n_rows: int, name: str) -> Array:
    checked = as_matrix(matrix, name)
    if checked.shape[0] != n_rows:
        raise InputError(f"{name} must have {n_rows} rows, but it has {checked.shape[0]}.")
    return checked
