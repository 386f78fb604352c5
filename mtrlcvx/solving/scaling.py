"""Standardising data, and putting a solution back into the user's units."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Self, overload

import numpy as np
from scipy import sparse

from ..data import Array, Data, Matrix, TaskData, TaskIndex, TaskStatistics
from ..data.arrays import varies
from ..data.tasks import Unscaled
from .solution import Solution

DIFFERENT_UNITS = 10
"""Target columns whose standard deviations differ by more than this factor are taken to be in
different units. Less would rescale targets that only differ in how much they vary."""


@dataclass(eq=False)
class Scaling:
    """The change of units from the user's data to the data that a model is solved on.

    Attributes
    ----------
    names : tuple
        The tasks, in the order of `task_weights` and `target_scale`.
    centre, transform : arrays
        A row x becomes (x − centre) · transform. The transform is a d × d matrix, or the vector
        of its diagonal.
    task_weights, target_scale : arrays of K
        Each task's row weights are multiplied by the first, and its targets divided by the second.
    keeps_original : bool
        Scaled data holds on to the data that it was made from, for terms that see the user's units.

    Examples
    --------
    >>> data = TaskData.from_arrays([[[10], [30]]], [[0, 1]])
    >>> Scaling.standard(data).apply(data).X.ravel()
    array([-1.,  1.])
    """

    names: tuple[Hashable, ...]
    centre: Array
    transform: Array
    task_weights: Array
    target_scale: Array
    keeps_original: bool = False

    @classmethod
    def identity(cls, data: Data) -> Self:
        """The scaling that leaves the data as it is."""
        features, tasks = np.ones(data.n_features), np.ones(data.n_tasks)
        return cls(data.names, 0 * features, features, tasks, tasks)

    @classmethod
    def standard(cls, data: Data) -> Self:
        """The scaling that z-scores the features.

        Columns that are mostly 0, such as counts of words, are not centred, which keeps them
        sparse. They are divided by the geometric mean of their root mean square and a typical
        non-zero entry, since z-scores would let a rare word outweigh a common one.
        """
        mean, variance, density = data.feature_moments()
        rare = (density > 0) & (density < 0.5)
        size = np.sqrt(variance)
        if rare.any():
            root_mean_square = np.hypot(size, mean)[rare]
            entry = root_mean_square / np.sqrt(density[rare])
            # A column whose entries are far from the typical one must be in other units.
            typical = np.clip(np.median(entry), entry / 4, entry * 4)
            size[rare] = np.sqrt(root_mean_square * typical)
        centre = np.where(rare, 0.0, mean)
        transform = 1 / np.where(varies(size, mean), size, np.inf)
        return replace(cls.identity(data), centre=centre, transform=transform)

    def with_target_scales(self, data: Data) -> Self:
        """Also give each task's targets unit variance, if their units seem to differ."""
        mean, scatter = data.target_moments()
        sd = np.sqrt(scatter / data.mass)
        varying = varies(sd, mean)
        if not varying.any() or sd.max() <= DIFFERENT_UNITS * sd[varying].min():
            return self
        return replace(self, target_scale=np.where(varying, sd, np.abs(mean) + (mean == 0)))

    @overload
    def apply(self, data: TaskData) -> TaskData: ...
    @overload
    def apply(self, data: Data) -> Data: ...
    def apply(self, data: Data) -> Data:
        """The data as the model sees it. It may hold any of the tasks."""
        at = TaskIndex(self.names).positions(data.names)
        scaled = self._scaled(data, self.task_weights[at], self.target_scale[at])
        if self.keeps_original:
            scaled.unscaled = Unscaled(data, self.centre, self.transform, self.target_scale[at])
        return scaled

    def _scaled(self, data: Data, weight: Array, scale: Array) -> Data:
        if not isinstance(data, TaskStatistics):
            weights, y = data.weights * weight[data.task], data.y / scale[data.task]
            return replace(data, X=self.rows(data.X), y=y, weights=weights)
        scatter = self._transformed(self._transformed(data.scatter).mT)
        return replace(
            data,
            mass=data.mass * weight,
            x_mean=self._transformed(data.x_mean - self.centre),
            y_mean=data.y_mean / scale,
            scatter=scatter if (weight == 1).all() else scatter * weight[:, None, None],
            cross=self._transformed(data.cross) * (weight / scale)[:, None],
            y_scatter=data.y_scatter * weight / scale**2,
        )

    def restore(self, solution: Solution) -> Solution:
        """The solution with its coefficients and intercepts in the user's units.

        The objective, the bound and Ω are still those of the problem that was solved.
        """
        scale = self.target_scale[TaskIndex(self.names).positions(solution.names)]
        W = self._coefficients(solution.W)
        return replace(
            solution,
            W=W * scale,
            b=(solution.b - self.centre @ W) * scale,
            components={k: self._coefficients(V) * scale for k, V in solution.components.items()},
            solver_state=None,
        )

    def rows(self, X: Matrix) -> Matrix:
        """Rows of features as the model sees them. Sparse ones stay sparse."""
        if not sparse.issparse(X) or self.transform.ndim == 2:
            return self._transformed(X - self.centre)
        centred = X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(
            self.centre[None]
        )
        return sparse.csr_array(centred @ sparse.diags_array(self.transform))

    def _transformed(self, rows: Array) -> Array:
        return rows * self.transform if self.transform.ndim == 1 else rows @ self.transform

    def _coefficients(self, W: Array) -> Array:
        return self.transform[:, None] * W if self.transform.ndim == 1 else self.transform @ W
