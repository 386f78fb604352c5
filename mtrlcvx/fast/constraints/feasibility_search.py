"""Search for an Ω = RRᵀ that meets the hard constraints, or prove that there is none.

The search minimises the sum of the squared violations. If that stays above 0, the violations are
the multipliers of a combination ⟨M, Ω⟩ ≥ c of the constraints with λ_max(M) < c.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from ...data import Array
from ...knowledge.feasibility import Finding, HardKnowledge
from ...tolerances import MET_IN_SEARCH
from ..numerics.lbfgs import descend
from ..numerics.spectrum import Spectrum
from .jacobian import Jacobian

ROUND, MAX_ROUNDS = 25, 40
MAX_RANK, MAX_NEWTON_ROWS = 60, 1500


class Search:
    """Searches at any margin, each from where the last one ended."""

    def __init__(self, hard: HardKnowledge) -> None:
        self.hard, self.rows = hard, hard.compact
        self.open = hard.least > 0
        self.random = np.random.default_rng(0)
        self.margin, self.R = 0.0, self._start()
        # Must-links leave only a thin set around the Ω of identical tasks, hard to find from afar.
        alike = 1e-3 * self.R
        alike[:, -1] += np.linalg.norm(self.R, axis=1)
        if self._evaluate(alike.ravel())[0] < 0.1 * self._evaluate(self.R.ravel())[0]:
            self.R = alike

    def run(self, margin: float) -> Finding:
        self.margin, finding = margin, Finding(False)
        for done in range(MAX_ROUNDS):
            if self._descend(careful=done >= 2):
                return Finding(True)
            excess = self._excess()
            if excess > 0:
                before = finding.ceiling
                finding = self.hard.refutation(margin, excess, self.forces, self._region_blame())
                stalled = abs(finding.ceiling - before) <= 1e-3 * (margin - finding.ceiling)
                if finding.ceiling < self.hard.floor or stalled or self._is_sharp(excess):
                    break
            self._stir()
        return finding

    def _start(self) -> Array:
        """Near I/K, or near where the regions send it."""
        size, n_tasks = self.rows.n_tasks, self.hard.n_tasks
        if self.hard.regions:
            omega = np.eye(size) / size
            for region in self.hard.regions:
                omega = region.project(omega)
            values, vectors = np.linalg.eigh(omega)
            return vectors * np.sqrt(values.clip(1e-14))
        # Some solution has a rank r with r(r + 1)/2 at most the number of constraints.
        rank = min(size, int(np.sqrt(2 * len(self.rows))) + 4, MAX_RANK)
        R = np.eye(size) if rank == size else self.random.normal(size=(size, rank))
        R /= np.linalg.norm(R, axis=1, keepdims=True)
        R[-1] *= np.sqrt(n_tasks - size + 1)
        return R / np.linalg.norm(R)

    def _descend(self, careful: bool) -> bool:
        """One round of steps. Tell whether it met the constraints."""
        self._evaluate(self.R.ravel())
        precondition = (careful and self._gauss_newton()) or self._diagonal()
        for point in descend(self._evaluate, self.R.ravel(), precondition, ROUND):
            x = point.x
            if met := self.worst <= self._tolerance():
                break
        self.R = x.reshape(self.R.shape) / np.linalg.norm(x)
        return met

    def _tolerance(self) -> float:
        """A variance of m² allows a covariance of m, so a violation must be small beside that."""
        n_tasks = self.hard.n_tasks
        return min(MET_IN_SEARCH, (0.03 * n_tasks * self.margin or 1) ** 2) / n_tasks + 1e-16

    def _diagonal(self) -> Callable[[Array], Array]:
        """Divide by the curvature in each task's row of R, as if half the rows were violated."""
        row, i, j, half = self.rows.mirrored
        variances = np.vecdot(self.R, self.R)
        pulls = (2 * half / self.hard.sizes[row]) ** 2 * variances[j]
        curvature = np.bincount(i, pulls, len(self.R)) / 2 + len(self.hard.regions) * variances
        curvature = np.repeat(curvature + 0.3 * curvature.mean() + 1e-12, self.R.shape[1])
        return lambda gradient: gradient / curvature

    def _gauss_newton(self) -> Callable[[Array], Array] | None:
        """Invert the curvature of the rows that are violated or nearly so, unless they are many."""
        near = self.rows.equality | (self.missed > -0.1 * self.worst)
        if self.distances.any() or not 0 < near.sum() <= MAX_NEWTON_ROWS:
            return None
        x, rows, sizes = self.R.ravel(), self.rows.take(near), self.hard.sizes[near]
        jacobian = Jacobian(rows, self.R).matrix
        along = jacobian @ x  # Rescaling R changes nothing, so this part of each row is removed.
        damping = 0.3 * self.worst + 1e-12 / self.hard.n_tasks
        gram = (jacobian @ jacobian.T).toarray() - np.outer(along, along)
        factor = lu_factor(gram + np.diag(damping * sizes**2))

        def precondition(gradient: Array) -> Array:
            weights = lu_solve(factor, jacobian @ gradient - along * (x @ gradient))
            return (gradient - jacobian.T @ weights + (along @ weights) * x) / damping

        return precondition

    def _evaluate(self, x: Array) -> tuple[float, Array]:
        rows, sizes, length = self.rows, self.hard.sizes, np.linalg.norm(x)
        R = x.reshape(self.R.shape) / length
        self.missed = (self.margin * self.open - rows.slack_at_factor(R)) / sizes
        missed = np.where(rows.equality, self.missed, self.missed.clip(0))
        self.forces = missed / sizes
        self.matrix: Any = rows.combination(self.forces)
        self.distances = np.zeros(len(self.hard.regions))
        if self.hard.regions:
            omega, self.matrix = R @ R.T, self.matrix.toarray()
            for at, region in enumerate(self.hard.regions):
                normal = region.project(omega) - omega
                self.matrix += (normal + normal.T) / 2
                self.distances[at] = np.linalg.norm(normal)
        pull = self.matrix @ R
        self.level = float(np.vdot(pull, R))
        self.squares = float(missed @ missed + self.distances @ self.distances)
        self.worst = max(np.abs(missed).max(initial=0), self.distances.max(initial=0))
        return self.squares / 2, 2 * (self.level * R - pull).ravel() / length

    def _excess(self) -> float:
        """c − λ_max(M), less its rounding error. At the current Ω, c − ⟨M, Ω⟩ is `squares`."""
        spectrum = Spectrum(np.zeros((1, len(self.R))), self.matrix)
        estimate = self.level if spectrum.is_dense else spectrum.estimate(self.R)
        top = spectrum.upper_bound(estimate, 1e-4 * self.squares)
        return self.squares + self.level - top - 1e-14 * np.sqrt(self.squares)

    def _is_sharp(self, excess: float) -> bool:
        """Whether more steps could lower the ceiling by only a little."""
        remaining = self.margin * self.forces[self.open].sum() - self.squares
        return self.squares - excess <= 0.1 * min(self.squares, remaining)

    def _region_blame(self) -> Array:
        blame = np.zeros(len(self.hard.knowledge.constraints))
        blame[[region.owner for region in self.hard.regions]] = self.distances
        return blame

    def _stir(self) -> None:
        """Leave a saddle, such as I/K can be, where the gradient is 0 short of the minimum."""
        _, gradient = self._evaluate(self.R.ravel())
        if np.linalg.norm(gradient) <= 1e-9 * np.sqrt(self.squares):
            self.R = self.R + 1e-3 * self.random.normal(size=self.R.shape) / np.sqrt(self.R.size)
