"""Standardising data, and putting a solution back into the user's units."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np
from scipy import sparse

from ..data import Array, Data, Matrix, TaskData, TaskIndex
from ..data.moments import feature_moments, target_moments, varies
from . import Solution

D = TypeVar("D", bound=Data)

# Target columns whose spreads differ by more than this are taken to be in different units.
DIFFERENT_UNITS = 10


@dataclass(eq=False)
class Scaling:
    """How the data that a model is solved on differs from the user's.

    Attributes
    ----------
    names : tuple
        The tasks, in the order of the last two attributes.
    centre, transform : arrays
        A row x becomes (x − centre) · transform. The transform is a d × d matrix, or the vector
        of its diagonal.
    task_weights, target_scale : arrays of K
        Each task's row weights are multiplied by the first, and its targets divided by the second.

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

    @classmethod
    def identity(cls, data: Data) -> Self:
        """Leave the data as it is."""
        features, tasks = np.ones(data.n_features), np.ones(data.n_tasks)
        return cls(data.names, 0 * features, features, tasks, tasks)

    @classmethod
    def standard(cls, data: Data) -> Self:
        """Z-score the features.

        Columns that are mostly 0, such as words, are not centred, which keeps them sparse. They
        are scaled only half way, since z-scores would let a rare word outweigh a common one.
        """
        mean, variance, density = feature_moments(data)
        rare = (density > 0) & (density < 0.5)
        size = np.sqrt(variance)
        if rare.any():
            root_mean_square = np.hypot(size, mean)[rare]
            entry = root_mean_square / np.sqrt(density[rare])
            # Far from the typical entry, a column must be in other units.
            unit = np.clip(np.median(entry), entry / 4, entry * 4)
            size[rare] = np.sqrt(root_mean_square * unit)
        centre = np.where(rare, 0.0, mean)
        transform = 1 / np.where(varies(size, mean), size, np.inf)
        return replace(cls.identity(data), centre=centre, transform=transform)

    def with_target_scales(self, data: Data) -> Self:
        """Also put the tasks' targets on one scale, if their units seem to differ."""
        mean, scatter = target_moments(data)
        spread = np.sqrt(scatter / data.mass)
        varying = varies(spread, mean)
        if not varying.any() or spread.max() <= DIFFERENT_UNITS * spread[varying].min():
            return self
        return replace(self, target_scale=np.where(varying, spread, np.abs(mean) + (mean == 0)))

    def apply(self, data: D) -> D:
        """The data as the model sees it. It may hold any of the tasks."""
        at = TaskIndex(self.names).positions(data.names)
        weight, scale = self.task_weights[at], self.target_scale[at]
        if isinstance(data, TaskData):
            y, weights = data.y / scale[data.task], data.weights * weight[data.task]
            return replace(data, X=self._rows(data.X), y=y, weights=weights)
        scatter = self._times(self._times(data.scatter).mT)
        return replace(
            data,
            mass=data.mass * weight,
            x_mean=self._rows(data.x_mean),
            y_mean=data.y_mean / scale,
            scatter=scatter if (weight == 1).all() else scatter * weight[:, None, None],
            cross=self._times(data.cross) * (weight / scale)[:, None],
            y_scatter=data.y_scatter * weight / scale**2,
        )

    def restore(self, solution: Solution) -> Solution:
        """Put the coefficients and intercepts into the user's units.

        The objective, the bound and Ω are still those of the problem that was solved.
        """
        W = self._coefficients(solution.W)
        return replace(
            solution,
            W=W * self.target_scale,
            b=(solution.b - self.centre @ W) * self.target_scale,
            components={
                name: self._coefficients(part) * self.target_scale
                for name, part in solution.components.items()
            },
        )

    def _rows(self, X: Matrix) -> Matrix:
        if not sparse.issparse(X) or self.transform.ndim == 2:
            return self._times(X - self.centre)
        ones = sparse.csr_array(np.ones((X.shape[0], 1)))
        centred = X - ones @ sparse.csr_array(self.centre[None])
        return sparse.csr_array(centred @ sparse.diags_array(self.transform))

    def _times(self, rows: Array) -> Array:
        return rows * self.transform if self.transform.ndim == 1 else rows @ self.transform

    def _coefficients(self, W: Array) -> Array:
        return self.transform[:, None] * W if self.transform.ndim == 1 else self.transform @ W
