"""The profiled softmax loss, whose tasks are the classes.

    f(W) = min over b of Σᵢ cᵢ (log Σₖ exp sᵢₖ − yᵢ·sᵢ) + (γ/2)‖b‖²,  with sᵢₖ = xᵢ·wₖ + bₖ.

Row i has the cost cᵢ, the one-hot label yᵢ and the probabilities pᵢ = softmax(sᵢ). Its loss has the
gradient pᵢ − yᵢ and the Hessian diag(pᵢ) − pᵢpᵢᵀ in sᵢ. The loss ignores a common shift of b, so
the ridge on b equals that on its deviations from their mean.

The conjugate of log-sum-exp is the negative entropy. So any probabilities q give the minorant

    loss ≥ Σᵢ cᵢ ((qᵢ − yᵢ)·sᵢ − Σₖ qᵢₖ log qᵢₖ).

The tasks may form several *groups*, each with rows and classes of its own.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.

References
----------
Boyd and Vandenberghe (2004), Convex Optimization, example 3.25.
Sun and Tran-Dinh (2019), Generalized self-concordant functions: a recipe for Newton-type methods.
"""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import entr

from ...data import Array, TaskData
from ...data.compression import BLOCK_ROWS
from ...errors import InputError
from ...models import Problem
from ...terms.softmax import by_row
from ...tolerances import ROUNDING
from ..numerics.linear import inverse
from .cost_model import BLOCKED, OVERHEAD, pass_over_rows, prefers_grams
from .curvature import Curvature, GramCurvature, RowCurvature, Solver
from .design import make_design
from .intercepts import Intercepts, shift
from .profiled import Linearization
from .rows import BOUND_ACCURACY, MAX_INTERCEPT_STEPS, IteratedIntercepts
from .scales import MAX_CANCELLATION, feature_sizes

MAX_HESSIAN_ENTRIES = 1e7
"""Up to this size the whole Hessian is factorised, and beyond it only each class's block."""
LEAST_CURVATURE = 1e-12
"""This share of a group's cost keeps Newton's steps in b finite where probabilities vanish."""


class Probabilities(NamedTuple):
    """The loss at W and its best b, with a line of `q` for each row and of `b` for each group.

    q follows the last Newton step in b to first order, so that the slope in b is 0 to rounding.
    """

    W: Array
    accuracy: float  # inf if the intercepts were not found.
    b: Array
    value: float
    q: Array


class ProfiledSoftmax(IteratedIntercepts[Probabilities]):
    """The profiled loss, computed by passes over the rows.

    Attributes
    ----------
    table : array of rows × classes
        The observations' positions, with the rows in the order of their groups.
    tasks : array of groups × classes
        The position of each class among the tasks.
    spans : list of slices
        Each group's rows.
    """

    is_quadratic, floor = False, 0.0

    def __init__(self, problem: Problem) -> None:
        self.ridge, self.fitted = problem.intercept_ridge, problem.fit_intercept
        # Only free intercepts can absorb the features' offsets.
        self.shifted = shift(
            replace(problem, fit_intercept=False, intercept_ridge=0.0) if self.ridge else problem
        )
        self.design = make_design(rows := self.shifted.data.as_rows())
        table = by_row(rows.origin)
        self.table = table = table[np.argsort(rows.task[table[:, 0]], kind="stable")]
        self.starts = np.unique(rows.task[table[:, 0]], return_index=True)[1]
        self.spans = [slice(*ends) for ends in pairwise([*self.starts.tolist(), len(table)])]
        self.counts, self.tasks = np.diff([*self.starts, len(table)]), rows.task[table[self.starts]]
        if self.tasks.size != rows.n_tasks or (self._by_row(self.tasks) != rows.task[table]).any():
            raise InputError(
                "For the softmax loss, two rows have the same classes or none in common."
            )
        self.costs, self.labels = problem.costs[table[:, :1]], 1.0 * (rows.y[table] > 0)
        self.masses = np.add.reduceat(self.costs, self.starts)
        self.class_masses = np.add.reduceat(self.costs * self.labels, self.starts)
        self.mean_rows = rows.mean_rows().T
        zeros = np.zeros(problem.shape)
        self._last = Probabilities(zeros, np.inf, np.zeros(self.tasks.shape), np.inf, self.labels)

    def evaluate(self, W: Array) -> tuple[float, Array]:
        found = self.scores(W)
        return found.value, self._gradient(found)

    def linearize(self, W: Array) -> Linearization:
        found = self.scores(W, BOUND_ACCURACY)
        offset = float(np.sum(self.costs * entr(found.q))) if found.value < np.inf else -np.inf
        slope = np.add.reduceat(self.costs * found.q, self.starts) - self.class_masses
        if self.ridge:
            offset -= float(np.sum(slope**2)) / (2 * self.ridge)
        else:
            offset += float(np.sum(slope * found.b))
        b = np.empty(self.tasks.size)
        b[self.tasks] = found.b
        b = self.shifted.restored(b, W)
        b[self.tasks] -= b[self.tasks].mean(axis=1, keepdims=True)
        return Linearization(found.value, offset, self._gradient(found), b)

    def curvature(self, W: Array, damping: float = 0.0) -> Curvature:
        """`damping` mixes the labels into p, so that a badly missed row has some curvature."""
        share = min(damping, 1.0)
        p = self.scores(W).q + share * (self.labels / 4 + 1e-4 / self.labels.shape[1])
        p /= p.sum(axis=1, keepdims=True)
        costs = self.costs * max(damping, 1.0)
        h = self._by_observation(costs * (p * (1 - p) + LEAST_CURVATURE))
        data, intercepts = self.design.data, Intercepts(self.ridge, self.fitted)
        blocks: Curvature = (
            GramCurvature.from_rows(data, h, intercepts)
            if prefers_grams(data)
            else RowCurvature(self.design, h, intercepts)
        )
        is_small = self.tasks.size * self.tasks.shape[1] * len(W) ** 2 <= MAX_HESSIAN_ENTRIES
        return SoftmaxCurvature(self, blocks, p, costs) if is_small else blocks

    def rounding(self, W: Array) -> Array:
        q, sizes = self.scores(W).q, self._feature_sizes
        score_size = 1 + min(float(np.max(sizes @ np.abs(W))), MAX_CANCELLATION)
        errors = self.costs * (np.abs(q - self.labels) + q * (1 - q) * score_size)
        return ROUNDING * np.outer(sizes, self.design.sums(self._by_observation(errors)))

    def _best_intercepts(self, W: Array, last: Probabilities, accuracy: float) -> Probabilities:
        """Newton's method in b, from the intercepts that keep each class's last mean score.

        A step whose entries span δ is shortened by log(1 + δ)/δ, which always lowers the loss.
        """
        scores, b = self.design.scores(W)[self.table], last.b
        if self.fitted and not self.ridge:
            b = b - np.sum(self.mean_rows * (W - last.W), axis=0)[self.tasks]
        for _ in range(MAX_INTERCEPT_STEPS if np.isfinite(scores).all() else 0):
            b = b - b.mean(axis=1, keepdims=True)
            shifted = scores + self._by_row(b)
            shifted -= shifted.max(axis=1, keepdims=True)
            p = np.exp(shifted)
            p /= (totals := p.sum(axis=1, keepdims=True))
            step, decrease = self._newton_step(p, b) if self.fitted else (0 * b, np.zeros(1))
            spans = np.ptp(step, axis=1, keepdims=True) + 1e-300
            if (decrease <= accuracy * self.masses[:, 0]).all() and spans.max() < 1:
                losses = np.log(totals[:, 0]) - np.vecdot(shifted, self.labels)
                value = float(self.costs[:, 0] @ losses + self.ridge / 2 * np.sum(b**2))
                moves = self._by_row(step)
                q = p * (1 + moves - np.vecdot(p, moves)[:, None])
                return Probabilities(W.copy(), accuracy * self.fitted, b, value, q)
            b = b + step * np.log1p(spans) / spans
        return Probabilities(W.copy(), np.inf, last.b, np.inf, self.labels)

    def _newton_step(self, p: Array, b: Array) -> tuple[Array, Array]:
        """Newton's step in each group's intercepts, and its squared decrement."""
        weighted = self.costs * p
        totals = np.add.reduceat(weighted, self.starts)
        gradient = totals - self.class_masses + self.ridge * b
        hessians = np.array([-weighted[rows].T @ p[rows] for rows in self.spans])
        np.einsum("gii->gi", hessians)[...] += totals + self.ridge + LEAST_CURVATURE * self.masses
        # The loss is flat along a common shift. Curvature there makes the step's sum 0.
        hessians += self.masses[..., None] / b.shape[1] ** 2
        step = -np.linalg.solve(hessians, gradient[..., None])[..., 0]
        return step, -np.vecdot(gradient, step)

    def _gradient(self, found: Probabilities) -> Array:
        return self.design.adjoint(self._by_observation(self.costs * (found.q - self.labels)))

    def _by_row(self, by_group: Array) -> Array:
        """Give each row its group's line. A single group's is left to broadcast."""
        return by_group if len(by_group) == 1 else by_group.repeat(self.counts, axis=0)

    def _by_observation(self, by_row_and_class: Array) -> Array:
        values = np.empty(self.table.size)
        values[self.table] = by_row_and_class
        return values

    @cached_property
    def _feature_sizes(self) -> Array:
        return feature_sizes(self.design.data)


class SoftmaxCurvature(Curvature):
    """The Hessian Σᵢ cᵢ (diag(pᵢ) − pᵢpᵢᵀ) ⊗ xᵢxᵢᵀ of each group, with b eliminated.

    Only `solver` forms it. For scales and preconditioners, `blocks` stand in: those of each class.
    """

    is_uniform, coupling = False, None

    def __init__(self, loss: ProfiledSoftmax, blocks: Curvature, p: Array, costs: Array) -> None:
        self.loss, self.blocks, self.p, self.costs = loss, blocks, p, costs

    def diagonal(self) -> Array:
        return self.blocks.diagonal()

    def pooled(self, weights: Array) -> tuple[Array, Array | None]:
        return self.blocks.pooled(weights)

    def along(self, U: Array) -> Array:
        return self.blocks.along(U)

    def _block_solver(self, shift: Array, precision: type) -> Solver:
        tasks, shifted = self.loss.tasks, self._hessians.copy()
        shifts = np.broadcast_to(shift, (len(shift), tasks.size)).T[tasks].reshape(len(tasks), -1)
        diagonals = np.einsum("gii->gi", shifted)
        diagonals += shifts + ROUNDING * diagonals  # The flat directions are 0 only to rounding.
        inverses = inverse(shifted)

        def solve(V: Array) -> Array:
            solved = np.empty(V.T.shape)
            by_group = np.matvec(inverses, V.T[tasks].reshape(len(tasks), -1))
            solved[tasks] = by_group.reshape(*tasks.shape, -1)
            return solved.T

        return solve

    @cached_property
    def _hessians(self) -> Array:
        return np.array(
            [self._hessian(*own) for own in zip(self.loss.tasks, self.loss.spans, strict=True)]
        )

    def _hessian(self, tasks: Array, rows: slice) -> Array:
        """One group's, class after class. The intercepts are a last feature, until eliminated."""
        loss, p, roots = self.loss, self.p[rows], np.sqrt(self.costs[rows])
        data, observations = loss.design.data, loss.table[rows, 0]
        X = data.X[data.origin[observations] if data.shared_design else observations]
        X = X.toarray() if sparse.issparse(X) else X
        if loss.fitted:
            X = np.column_stack(
                [X - loss.mean_rows[:, tasks[0]] * (not loss.ridge), np.ones(len(X))]
            )
        X = roots * X
        n_classes, width = len(tasks), X.shape[1]
        hessian = np.zeros((n_classes * width,) * 2)
        for start in range(0, len(X), BLOCK_ROWS):
            part = slice(start, start + BLOCK_ROWS)
            Z = (p[part, :, None] * X[part, None, :]).reshape(-1, n_classes * width)
            hessian -= Z.T @ Z
        own = np.einsum("kikj->kij", hessian.reshape(n_classes, width, n_classes, width))
        own[...] = [X.T * (share * (1 - share)) @ X for share in p.T]
        if not loss.fitted:
            return hessian
        is_b = np.arange(len(hessian)) % width == width - 1
        cross, mass = hessian[is_b][:, ~is_b], float(self.costs[rows].sum())
        on_b = hessian[is_b][:, is_b] + mass / n_classes**2
        on_b += (loss.ridge + LEAST_CURVATURE * mass) * np.eye(n_classes)
        return hessian[~is_b][:, ~is_b] - cross.T @ np.linalg.solve(on_b, cross)


def steps_per_softmax_hessian(data: TaskData) -> float:
    """How many gradient steps cost as much as factorising the Hessian; inf if it would not fit."""
    n_classes = by_row(data.origin).shape[1]
    size, n_groups = n_classes * data.n_features, data.n_tasks // n_classes
    if n_groups * size**2 > MAX_HESSIAN_ENTRIES:
        return np.inf
    work = size**2 * (data.n_rows / n_classes / 2 + n_groups * size)
    return BLOCKED * work / (2 * pass_over_rows(data) + OVERHEAD)
