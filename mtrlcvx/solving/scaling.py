"""Standardising data, and putting a solution back into the user's units."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..data import Array, Data, Matrix, TaskIndex
from ..data.arrays import varies
from ..models.problem import SHARED
from .results.solution import Solution

CONSTANT = "(constant)"
OUTLIER_WEIGHT = 1e-3
"""The factor on an outlier's weight. It is not 0, which could leave a task empty."""
# Target columns whose spreads differ by more than this are taken to be in different units.
DIFFERENT_UNITS = 10


@dataclass(eq=False)
class Scaling:
    """How the data that a model is solved on differs from the user's.

    Attributes
    ----------
    names : tuple
        The tasks, in the order of `task_weights` and `target_scale`.
    centre, transform : arrays
        A row x becomes (x − centre) · transform. The transform is a d × d matrix, or the vector
        of its diagonal.
    task_weights, target_scale : arrays of K
        Each task's row weights are multiplied by the first, and its targets divided by the second.
    level, offset : float
        The first is then subtracted from the targets. `restore` adds both to the intercepts.
    constant : bool
        A feature of ones is put first, for a model that treats intercepts like coefficients.
    attributes : sparse array of K × (d + 1), or None
        Each task's scaled attributes. See `restore`.
    outliers : array of n × 2, or None
        A task's position and a target. Rows with both lose nearly all their weight.

    Examples
    --------
    >>> from mtrlcvx import TaskData
    >>> data = TaskData.from_arrays([[[10], [30]]], [[0, 1]])
    >>> Scaling.standard(data).apply(data).X.ravel()
    array([-1.,  1.])
    """

    names: tuple[Hashable, ...]
    centre: Array
    transform: Array
    task_weights: Array
    target_scale: Array
    level: float = 0.0
    offset: float = 0.0
    constant: bool = False
    attributes: Matrix | None = None
    outliers: Array | None = None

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
        mean, variance, density = data.feature_moments()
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
        mean, scatter = data.target_moments()
        spread = np.sqrt(scatter / data.mass)
        varying = varies(spread, mean)
        if not varying.any() or spread.max() <= DIFFERENT_UNITS * spread[varying].min():
            return self
        return replace(self, target_scale=np.where(varying, spread, np.abs(mean) + (mean == 0)))

    def apply(self, data: Data) -> Any:
        """The data as the model sees it. It may hold any of the tasks."""
        at = TaskIndex(self.names).positions(data.names)
        weight, scale = self.task_weights[at], self.target_scale[at]
        if data.has_rows or self.constant:
            rows = data.as_rows()
            weights = rows.weights * weight[rows.task]
            if self.outliers is not None:
                pairs = at[rows.task] + 1j * rows.y  # As complex numbers, `isin` can match pairs.
                weights[np.isin(pairs, self.outliers @ [1, 1j])] *= OUTLIER_WEIGHT
            return replace(
                rows,
                X=self.rows(rows.X),
                y=rows.y / scale[rows.task] - self.level,
                weights=weights,
                feature_names=(CONSTANT,) * self.constant + rows.feature_names,
            )
        sums: Any = data
        scatter = self._times(self._times(sums.scatter).mT)
        return replace(
            sums,
            mass=sums.mass * weight,
            x_mean=self.rows(sums.x_mean),
            y_mean=sums.y_mean / scale - self.level,
            scatter=scatter if (weight == 1).all() else scatter * weight[:, None, None],
            cross=self._times(sums.cross) * (weight / scale)[:, None],
            y_scatter=sums.y_scatter * weight / scale**2,
        )

    def restore(self, solution: Solution) -> Solution:
        """Put the coefficients and intercepts into the user's units.

        The objective, the bound and Ω are still those of the problem that was solved. Where
        intercepts that vary through Ω rise in a straight line with an attribute, that line is
        counted as the attribute's effect, which changes no prediction.
        """
        at = TaskIndex(self.names).positions(solution.names)
        W, b, parts = solution.W, solution.b + self.level + self.offset, dict(solution.components)
        if self.constant:
            shift = np.zeros((len(W), 1))
            if self.attributes is not None and "related" in parts:
                shift = self.attribute_effects(parts["related"][:1].T, at)
                b = b - self.attributes[at] @ shift[:, 0]
            if "common" in parts:
                parts[SHARED] = parts.pop("common") + shift
            W, b, parts = (W + shift)[1:], b + W[0], {name: V[1:] for name, V in parts.items()}
        W, scale = self._coefficients(W), self.target_scale[at]
        return replace(
            solution,
            W=W * scale,
            b=(b - self.centre @ W) * scale,
            feature_names=solution.feature_names[self.constant :],
            components={name: self._coefficients(V) * scale for name, V in parts.items()},
        )

    def attribute_effects(self, values: Array, tasks: Any = slice(None)) -> Array:
        """Regress columns with a value for each task on the tasks' attributes."""
        assert self.attributes is not None
        used = np.unique(self.attributes.indices)
        design = self.attributes[tasks][:, used].toarray()
        effects = np.zeros((self.attributes.shape[1], values.shape[1]))
        effects[used] = np.linalg.lstsq(design - design.mean(axis=0), values, rcond=1e-8)[0]
        return effects

    def rows(self, X: Matrix) -> Matrix:
        """Rows of features as the model sees them. Sparse ones stay sparse."""
        ones = np.ones((X.shape[0], 1))
        if not sparse.issparse(X) or self.transform.ndim == 2:
            scaled = self._times(X - self.centre)
            return np.hstack([ones, scaled]) if self.constant else scaled
        ones = sparse.csr_array(ones)
        centred = X - ones @ sparse.csr_array(self.centre[None])
        scaled = sparse.csr_array(centred @ sparse.diags_array(self.transform))
        return sparse.hstack([ones, scaled], "csr") if self.constant else scaled

    def _times(self, rows: Array) -> Array:
        return rows * self.transform if self.transform.ndim == 1 else rows @ self.transform

    def _coefficients(self, W: Array) -> Array:
        return self.transform[:, None] * W if self.transform.ndim == 1 else self.transform @ W
