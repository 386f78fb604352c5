"""What a model file adds to the variances that follow from its coarse sums.

Coarse sums miss how a task's few rows happen to lie, and which levels of a crossed factor it has.
The variance of a score is a quadratic in the row, and so is what they miss of it. That difference
is kept, rounded as coarsely as the task's intervals allow. So it is 0 for a task of many rows, and
for any feature whose slope hardly varies.

There are K tasks, and p features that vary within them. The first q have random slopes. Both counts
include the constant. Whatever has a row for each task has a last one for a new task.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg, sparse

from ..data import Array, Indices, Matrix
from ..data.arrays import dense

NEW = -1
"""The position of a new task."""
RIDGE = 0.05
"""Added to the correlations, since a category's indicators are collinear but for the rounding of
their centres and sds."""
LEAST_SHARE = 0.01
"""A variance keeps this share of its coarse value, so that rounding cannot make it negative."""
BLOCK_ENTRIES = 1_000_000
"""Rows are taken in blocks whose work arrays have about this many entries."""


@dataclass
class Frame:
    """The coordinates u in which a task's typical rows are white. u₀ is the constant.

    A row's other features are centre + sd · Ru, where RRᵀ is their correlation matrix. R is lower
    triangular, so the first q coordinates rest on the first q features alone.

    Attributes
    ----------
    features : array of p
    centres, sds : arrays of (K + 1) × p
        The sds of the features without random slopes are the same in all tasks.
    correlations : array of p × p
    task_values : sparse array with a row for each task
        The features that are constant within tasks, without the constant itself.
    """

    features: Indices
    centres: Array
    sds: Array
    correlations: Array
    task_values: Matrix

    @cached_property
    def root(self) -> Array:
        return np.linalg.cholesky(self.correlations + np.diag(RIDGE * (self.features > 0)))

    def coordinates(self, rows: Matrix, tasks: Indices) -> Array:
        """u for each scaled row, in the task at its position."""
        X, sds = dense(rows[:, self.features]), self.sds[tasks]
        standard = (X - X[:, :1] * self.centres[tasks]) / np.where(sds > 0, sds, np.inf)
        return linalg.solve_triangular(self.root, standard.T, lower=True, check_finite=False).T

    def axes(self, tasks: Indices, at: slice) -> sparse.csr_array:
        """The scaled rows whose u are these unit vectors, one task below the other."""
        values = self.sds[tasks, None] * self.root.T[at]
        values += values[:, :, :1] * self.centres[tasks, None]
        flat, own = values.reshape(-1, len(self.features)), tasks.repeat(values.shape[1])
        placed = sparse.eye_array(self.task_values.shape[1], format="csr")[self.features]
        rows = sparse.csr_array(flat) @ placed
        return sparse.csr_array(rows + self.task_values[own] * flat[:, :1])


@dataclass
class Calibration:
    """A row x of task k gains the variance u[:q]ᵀ Aₖ u + u[q:]ᵀ B u[q:] + x² · levels + x₀ x · cₖ.

    Attributes
    ----------
    frame : Frame
    tasks : sparse array of (K + 1) × qp
        Each Aₖ, row after row.
    shared : sparse array of (p − q) × (p − q)
        B.
    levels : array with an entry for each feature
    cells : sparse array with a row for each task
        Each cₖ.
    steps : array of K + 2
        How coarsely B, and then each Aₖ, were rounded. Saving again rounds no more coarsely.
    level_ratios : array with an entry for each level of a grouping factor
        The posterior variance of its effect, over the one that follows from the coarse sums.
    """

    frame: Frame
    tasks: sparse.csr_array
    shared: sparse.csr_array
    levels: Array
    cells: sparse.csr_array
    steps: Array
    level_ratios: Array

    def corrected(self, variances: Array, rows: Matrix, tasks: Indices) -> Array:
        """The variances of these scaled rows' scores, each in the task at its position."""
        return (variances + self.gains(rows, tasks)).clip(LEAST_SHARE * variances)

    def gains(self, rows: Matrix, tasks: Indices) -> Array:
        """What those variances gain."""
        width = len(self.frame.features) + sum(
            np.diff(M.indptr).max() for M in (self.tasks, self.cells)
        )
        size, found = BLOCK_ENTRIES // width + 1, np.empty(len(tasks))
        for block in (slice(start, start + size) for start in range(0, len(tasks), size)):
            found[block] = self._gains(rows[block], tasks[block])
        return found

    def _gains(self, rows: Matrix, tasks: Indices) -> Array:
        u = self.frame.coordinates(rows, tasks)
        n_rest, p = self.shared.shape[0], u.shape[1]
        terms = sparse.coo_array(self.tasks[tasks])
        products = terms.data * u[terms.row, terms.col // p] * u[terms.row, terms.col % p]
        rest = u[:, p - n_rest :]
        found = np.vecdot(rest @ self.shared, rest) + rows**2 @ self.levels
        found += u[:, 0] * (self.cells[tasks] * rows).sum(axis=1)
        return found + np.bincount(terms.row, products, len(tasks))

    def forms(self, own: Matrix, rest: Matrix, tasks: Indices) -> Array:
        """Each task's quadratic as a symmetric matrix on other axes, but for its last rows.

        `own` has q axes for each of the tasks, and `rest` the p − q that they share.
        """
        q, p = own.shape[0] // len(tasks), len(self.frame.features)
        left = self.frame.coordinates(own, tasks.repeat(q)).reshape(-1, q, p)
        others = self.frame.coordinates(rest, np.full(p - q, NEW))
        A = self.tasks[tasks].toarray().reshape(-1, q, p)
        pulled = left[:, :, :q] @ A / 2
        pulled[:, :, :q] += left @ A.mT / 2
        pulled[:, :, q:] += left[:, :, q:] @ dense(self.shared + self.shared.T) / 2
        return np.concatenate([pulled @ left.mT, pulled @ others.T], axis=2)

    def shared_form(self, rest: Matrix) -> Array:
        """The last rows and columns of those matrices, which are the same in all tasks."""
        size = rest.shape[0]
        u = self.frame.coordinates(rest, np.full(size, NEW))[:, len(self.frame.features) - size :]
        return u @ dense(self.shared + self.shared.T) @ u.T / 2

    def with_tasks(self, order: Indices) -> Self:
        """For the tasks at these positions. Those past the last have exact sums, and no Aₖ."""
        frame, n_tasks = self.frame, self.tasks.shape[0] - 1
        like, kept = np.append(order.clip(max=n_tasks), n_tasks), np.append(order < n_tasks, True)
        return replace(
            self,
            frame=replace(
                frame,
                centres=frame.centres[like],
                sds=frame.sds[like],
                task_values=frame.task_values[like],
            ),
            tasks=sparse.csr_array(self.tasks[like] * kept[:, None]),
            cells=self.cells[like],
            steps=np.append(self.steps[0], np.where(kept, self.steps[1:][like], np.inf)),
        )
