"""Keep the best point and the best bound, and say when to stop."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..models.problem import Problem, Result

Progress = Callable[[int, float], None]


class Monitor:
    """The stopping rule of every engine: a small duality gap, the iteration limit, or a stall."""

    def __init__(
        self, problem: Problem, tol: float, max_iter: int, progress: Progress | None = None
    ) -> None:
        self.problem, self.tol, self.max_iter, self.progress = problem, tol, max_iter, progress
        self.n_iter = self.min_iter = 0
        self.best: Result | None = None
        self.lower_bound = 0.0  # No term is negative.
        self.history: list[tuple[int, float, float]] = []
        self._milestone = (0, np.inf)

    @property
    def objective(self) -> float:
        return np.inf if self.best is None else self.best.objective

    @property
    def gap(self) -> float:
        return self.problem.gap(self.objective, self.lower_bound)

    @property
    def remaining(self) -> int:
        return self.max_iter - self.n_iter

    @property
    def out_of_time(self) -> bool:
        """Whether the iteration limit is reached, or the gap has long stopped falling."""
        return self.remaining <= 0 or self.n_iter > 3 * self._milestone[0] + 3000

    @property
    def done(self) -> bool:
        closed = self.gap <= self.tol and self.n_iter >= self.min_iter
        return self.best is not None and (closed or self.out_of_time)

    def record(self, answer: Result, lower_bound: float) -> None:
        """Take in a point, whose objective is inf if it is not feasible, and a bound."""
        # Objectives that differ by rounding favour the later point, which is the more accurate.
        if answer.objective <= self.objective * (1 + 1e-13):
            self.best = answer
        self.lower_bound = max(self.lower_bound, lower_bound)
        self.history.append((self.n_iter, self.objective, self.lower_bound))
        if self.gap < 0.9 * self._milestone[1]:
            self._milestone = (self.n_iter, self.gap)
        if self.progress is not None:
            self.progress(self.n_iter, self.gap)

    def answer(self) -> Result:
        assert self.best is not None
        # Rounding can lift the bound a hair above the objective.
        bound = min(self.lower_bound, self.objective)
        return replace(self.best, lower_bound=bound, n_iter=self.n_iter, history=self.history)
