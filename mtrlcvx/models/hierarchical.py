"""The convex problem whose optimum is a mixed model's posterior mean, given its variances."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..data import Array, ArrayLike, TaskIndex, as_matrix
from ..data.tasks import Tasks
from ..errors import InputError
from ..terms import KroneckerGaussian
from ..terms.parameters import check_number
from .base import Component, Model


@dataclass(eq=False)
class Hierarchical(Model):
    """L + (α/2)(‖c‖² + ‖U‖² + ‖V‖²), where wₖ = diag(common) c + own uₖ + related V rₖ.

    The three parts are the fixed effects, random effects that are independent between tasks, and
    random effects that are correlated between them. The unknowns c, U and V are these parts in
    units of their prior's standard deviations, so the penalty is the negative log of a Gaussian
    prior. With rₖ the rows of R = `omega_factor`, the tasks' covariance in the last part is RRᵀ.

    `choose` sets all parameters when it fits a `MixedModel`. It also puts a constant among the
    features, so that the intercepts have these parts too. The loss is then the squared one, on
    working rows, and the optimum is the mixed model's posterior mean.

    Parameters
    ----------
    alpha : float
        The weight of the prior against the loss.
    common : array of d
        The prior standard deviations of the fixed effects.
    own, related : arrays with d rows
        Factors of the covariances of the two random effects. `related` may be left out.
    omega_factor : array with K rows
        Needed with `related`.
    tasks : list, optional
        The names of its rows. By default they follow the data.
    own_scale : array of K, or of K × q, optional
        A positive factor on each task's own part, or on each of the q entries of that part whose
        row of `own` is not 0.
    unexplained : array of K, optional
        A positive diagonal that is added to RRᵀ.
    interaction : array of d, optional
        The standard deviations of a further part, which is independent between tasks and between
        features. On a category's indicators, it is the interaction of the task with the category.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_arrays([[[0], [1]], [[0], [1]]], [[0, 1], [0, 3]])
    >>> mx.solve(Hierarchical(0.5, common=[100], own=[[1]]), data).W.round(1)
    array([[1.5, 2.5]])
    """

    alpha: float
    common: ArrayLike = field(repr=False)
    own: ArrayLike = field(repr=False)
    related: ArrayLike | None = field(default=None, repr=False)
    omega_factor: ArrayLike | None = field(default=None, repr=False)
    tasks: Sequence[Hashable] | None = field(default=None, repr=False)
    own_scale: ArrayLike | None = field(default=None, repr=False, kw_only=True)
    unexplained: ArrayLike | None = field(default=None, repr=False, kw_only=True)
    interaction: ArrayLike | None = field(default=None, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number(self.alpha, "alpha", positive=True)
        if (self.related is None) != (self.omega_factor is None):
            raise InputError("Give both related and omega_factor, or neither.")

    def components(self, data: Tasks) -> dict[str, Component]:
        def gaussian(name: str, A: ArrayLike, **tasks: Array | None) -> Component:
            return [KroneckerGaussian(self.alpha, _with_rows(A, data.n_features, name), **tasks)]

        everywhere = np.ones((data.n_tasks, 1))
        parts = {
            "common": gaussian("common", _diagonal(self.common), tasks=everywhere),
            "own": gaussian("own", self.own, task_scales=self._own_scales(data)),
        }
        if self.related is not None:
            parts["related"] = gaussian("related", self.related, tasks=self.factor_for(data))
            if self.unexplained is not None:
                scales = np.sqrt(self._by_task(self.unexplained, data)[:, 0])
                parts["unexplained"] = gaussian("related", self.related, task_scales=scales)
        if self.interaction is not None:
            parts["interaction"] = gaussian("interaction", _diagonal(self.interaction))
        return parts

    def factor_for(self, data: Tasks) -> Array:
        """The rows of R, in the order of the data."""
        if self.omega_factor is None:
            return np.zeros((data.n_tasks, 0))
        return self._by_task(self.omega_factor, data, "omega_factor")

    def _own_scales(self, data: Tasks) -> Array | None:
        """`own_scale` in the order of the data: a factor for each column or entry of W."""
        if self.own_scale is None:
            return None
        given = self._by_task(self.own_scale, data)
        if given.shape[1] == 1:
            return given[:, 0]
        varies = _with_rows(self.own, data.n_features, "own").any(axis=1)
        scales = np.ones((data.n_features, data.n_tasks))
        scales[varies] = _with_rows(given.T, varies.sum(), "The transpose of own_scale")
        return scales

    def _by_task(self, values: ArrayLike, data: Tasks, name: str = "Each task's scale") -> Array:
        matrix = np.reshape(values, (-1, 1)) if np.ndim(values) == 1 else values
        rows = _with_rows(matrix, len(self.tasks or data.names), name)
        return rows if self.tasks is None else rows[TaskIndex(self.tasks).positions(data.names)]


def _diagonal(entries: ArrayLike) -> Array:
    """The columns of a diagonal matrix that are not 0."""
    return np.diag(np.ravel(entries))[:, np.ravel(entries) != 0]


def _with_rows(matrix: ArrayLike, n_rows: int, name: str) -> Array:
    checked = as_matrix(matrix, name)
    if checked.shape[0] != n_rows:
        raise InputError(f"{name} must have {n_rows} rows, but it has {checked.shape[0]}.")
    return checked
