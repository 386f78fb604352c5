"""Closeness to a prior task covariance."""

import copy
from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from ..data import Array, MatrixLike, TaskIndex
from ..data.tasks import as_names, ordered_by_labels
from ..errors import InputError
from ..terms.constraint import Constraint, confidence_of
from ..terms.cvxpy_types import CvxpyConstraint, Expression
from ..terms.parameters import as_covariance, check_number
from .naming import sentence


@dataclass(frozen=True)
class NearPrior(Constraint):
    """‖Ω − prior‖ ≤ radius in the Frobenius norm, with the prior scaled to trace 1.

    A DataFrame is matched to the tasks by its labels. Any other prior's rows follow `tasks`, which
    lists every task, or by default the data.

    Parameters
    ----------
    prior : positive semidefinite matrix
        Its scale does not matter.
    radius : float
        The largest distance that is allowed.
    tasks : list of task names, optional
        The names of the prior's rows.
    confidence : float, optional
        Makes it soft: a penalty with this weight. By default it must hold.

    Examples
    --------
    >>> print(NearPrior([[2, 1], [1, 2]], radius=0.1, tasks=["a", "b"]))
    the covariance is within 0.1 of the prior
    """

    prior: MatrixLike = field(repr=False)
    radius: float
    tasks: tuple[Hashable, ...] | None = None
    _: KW_ONLY
    confidence: float | None = None

    def __post_init__(self) -> None:
        check_number(self.radius, "The radius", positive=not confidence_of(self))
        ordered, names = ordered_by_labels(self.prior, self.tasks, "The prior")
        prior = as_covariance(ordered, "The prior")
        if not prior.any():
            raise InputError("The prior is all zeros.")
        if names is not None:
            object.__setattr__(self, "tasks", as_names(names, len(prior), "task"))
        object.__setattr__(self, "prior", tuple(map(tuple, prior.tolist())))

    def cvxpy(self, omega: Expression, tasks: TaskIndex) -> list[CvxpyConstraint]:
        import cvxpy as cp

        return [cp.norm(omega - self._centre(tasks), "fro") <= self.radius]

    def project(self, omega: Array, tasks: TaskIndex) -> Array:
        centre = self._centre(tasks)
        distance = float(np.linalg.norm(omega - centre))
        if distance <= self.radius:
            return omega
        return centre + (omega - centre) * (self.radius / distance)

    def with_trace(self, trace: float | None) -> Self:
        """A copy whose prior is scaled to this trace in place of 1, or is as given for None."""
        twin = copy.copy(self)
        vars(twin)["_scaled"] = np.array(self.prior) if trace is None else trace * self._scaled
        return twin

    def __str__(self) -> str:
        return sentence(self, f"the covariance is within {self.radius:g} of the prior")

    def _centre(self, tasks: TaskIndex) -> Array:
        """The scaled prior, in the order of the data."""
        if (size := len(self._scaled)) != len(tasks):
            raise InputError(f"The prior has {size} tasks, and the data {len(tasks)}.")
        if self.tasks is None:
            return self._scaled
        order = np.argsort(tasks.positions(self.tasks))
        return self._scaled[np.ix_(order, order)]

    @cached_property
    def _scaled(self) -> Array:
        prior = np.array(self.prior)
        return prior / np.trace(prior)
