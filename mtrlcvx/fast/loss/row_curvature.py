"""The Hessian of `curvature` held as rows, for features that outnumber them."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from ...data import Array
from ..numerics.linear import block_times, inverse
from .curvature import Curvature, GramCurvature, Solver, alike, in_single
from .design import Design
from .intercepts import Intercepts


class RowCurvature(Curvature):
    """Hₖ = ZₖᵀZₖ for scaled and partly centred rows Zₖ that are never formed.

    Systems are solved in their dual form, whose size is the number of rows.
    """

    def __init__(self, design: Design, h: Array, intercepts: Intercepts) -> None:
        data, mass = design.data, design.sums(h)
        self.design, self.h, self.is_uniform = design, h, alike(data, h)
        sums = h[data.span(0)] @ data.task_rows(0)[0] if self.is_uniform else design.adjoint(h).T
        super().__init__(mass, sums / mass[:, None], intercepts)
        self.centring = 1 - np.sqrt(self.held / mass)

    def diagonal(self) -> Array:
        return self._diagonal

    @cached_property
    def _diagonal(self) -> Array:
        return self.pooled(np.full(len(self.mass), 1 / len(self.mass)))[0]

    def pooled(self, weights: Array) -> tuple[Array, None]:
        data, h = self.design.data, self.h * self.design.spread(weights)
        by_row = np.bincount(data.origin, h, data.X.shape[0]) if data.shared_design else h
        X = data.X
        raw = by_row @ (X * X) if sparse.issparse(X) else np.einsum("i,ij,ij->j", by_row, X, X)
        centred = raw - (weights * (self.mass - self.held)) @ self.means**2
        return np.maximum(centred, 1e-14 * raw), None

    def along(self, U: Array) -> Array:
        data = self.design.data
        projected = replace(data, X=data.X @ U, feature_names=tuple(range(U.shape[1])))
        return GramCurvature.from_rows(projected, self.h, self.intercepts).blocks

    def _block_solver(self, shift: Array, precision: type) -> Solver:
        if precision is not float and not sparse.issparse(self.design.data.X):
            return self._single_solver(np.sqrt(shift))
        design, data, root = self.design, self.design.data, np.sqrt(self.h)
        width = data.counts.max()
        kernels = np.zeros((shift.shape[1] if self.is_uniform else data.n_tasks, width, width))
        for k, kernel in enumerate(kernels):
            kernel[: data.counts[k], : data.counts[k]] = self._kernel(
                k, shift[:, k % shift.shape[1]]
            )
        inverses = inverse(kernels + np.eye(width))
        filled = np.arange(width) < data.counts[:, None]
        pull = self.centring / self.mass

        def solve(V: Array) -> Array:
            V = V / shift
            scores, padded = design.scores(V), np.zeros(filled.shape)
            padded[filled] = root * (scores - design.spread(pull * design.sums(self.h * scores)))
            dual = root * block_times(inverses, padded.T).T[filled]
            dual -= self.h * design.spread(pull * design.sums(dual))
            return V - design.adjoint(dual) / shift

        return solve

    def _single_solver(self, root: Array) -> Solver:
        """For dense rows that all tasks share. Z is formed, in single precision."""
        data = self.design.data
        Z = np.empty((data.counts[0], data.n_features), np.float32)
        np.subtract(data.task_rows(0)[0], self.centring[0] * self.means[0], out=Z)
        Z /= root.T.astype(Z.dtype)
        Z *= np.sqrt(self.h[data.span(0), None], dtype=Z.dtype)
        middle = inverse((Z @ Z.T + np.eye(len(Z), dtype=Z.dtype))[None])[0]
        return lambda V: in_single(lambda A: A - Z.T @ (middle @ (Z @ A)), V / root) / root

    def _kernel(self, k: int, shift: Array) -> Array:
        """Zₖ diag(shift)⁻¹ Zₖᵀ."""
        data = self.design.data
        X, centre = data.task_rows(k)[0], self.centring[k] * self.means[k]
        if sparse.issparse(X) and X.shape[0] * X.shape[1] < 100_000:
            X = X.toarray()  # For a small task, sparse products cost more in calls than they save.
        if sparse.issparse(X):
            overlap = X @ (centre / shift)
            kernel = (X.multiply(1 / shift) @ X.T).toarray() + centre @ (centre / shift)
            kernel -= overlap + overlap[:, None]
        else:
            rows = (X - centre) / np.sqrt(shift)
            kernel = rows @ rows.T
        root = np.sqrt(self.h[data.span(k)])
        return root * kernel * root[:, None]
