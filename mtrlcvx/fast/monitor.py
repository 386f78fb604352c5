"""Keep the best point and the best bound, and say when to stop."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..models.problem import Problem
from ..models.result import Result
from ..tolerances import BOUND_ABOVE_OBJECTIVE, ROUNDING

Progress = Callable[[int, float], None]

ASSUMED_RADIUS = "The bound assumes that the optimum is not vastly larger than this solution."
STALL = 3000
"""A run ends once its gap has stood for this many iterations, and twice as many as came before."""


class Monitor:
    """The stopping rule of every engine: a small duality gap, the iteration limit, or a stall.

    Attributes
    ----------
    lower_bound : float
        The best that is proved.
    estimate : float
        The best bound, proved or assumed. The engines steer by it.
    last_excess : float
        The last point's objective less the last bound.
    grace : float
        When only an assumed bound closes the gap, this share more iterations may go to a proof.
    """

    def __init__(
        self,
        problem: Problem,
        tol: float,
        max_iter: int,
        progress: Progress | None = None,
        min_iter: int = 0,
    ) -> None:
        self.problem, self.tol, self.max_iter, self.progress = problem, tol, max_iter, progress
        self.n_iter, self.min_iter, self.grace = 0, min_iter, 0.5
        self.best: Result | None = None
        self.lower_bound = self.estimate = -np.inf
        self.gap = self.last_excess = np.inf
        self.history: list[tuple[int, float, float]] = []
        self._milestone, self._deadline, self._refuted = (0, np.inf), np.inf, False

    @property
    def objective(self) -> float:
        return np.inf if self.best is None else self.best.objective

    @property
    def overall_gap(self) -> float:
        return self.problem.overall_gap(self.objective, self.estimate)

    @property
    def remaining(self) -> int:
        return self.max_iter - self.n_iter

    @property
    def out_of_time(self) -> bool:
        """Whether the iteration limit is reached, or the gap has long stopped falling."""
        return self.remaining <= 0 or self.n_iter > 3 * self._milestone[0] + STALL

    @property
    def done(self) -> bool:
        closed = self._is_proved or self.n_iter >= self._deadline
        return self.best is not None and (
            (closed and self.n_iter >= self.min_iter) or self.out_of_time
        )

    def allowed_excess(self, objective: float) -> float:
        """The absolute gap that the tolerance allows an objective of about this size."""
        return self.problem.allowed_excess(objective, self.tol)

    def record(self, point: Result, lower_bound: float, assumed: float = -np.inf) -> None:
        """Take in a point, whose objective is inf if it is not feasible, and bounds.

        `assumed` is one that holds only if the optimum lies within some radius.
        """
        # Objectives that differ by rounding favour the later point, which is the more accurate.
        if self.best is None or point.objective <= self.objective + ROUNDING * abs(self.objective):
            self.best = point
        self.last_excess = point.objective - max(lower_bound, assumed)
        self.lower_bound = float(np.fmax(self.lower_bound, lower_bound))
        self.estimate = float(np.fmax(max(self.estimate, self.lower_bound), assumed))
        highest = self.objective + BOUND_ABOVE_OBJECTIVE * max(
            abs(self.objective), self.problem.spread / 1e3
        )
        if self.lower_bound > highest:
            # A term's forms disagree, or digits were lost. No bound of this run can be trusted.
            self.lower_bound, self._refuted = -np.inf, True
        if self.estimate > highest:
            self.estimate, self._deadline = self.lower_bound, np.inf
        self.gap = self.problem.gap(self.objective, self.estimate)
        self.history.append((self.n_iter, self.objective, self.lower_bound))
        if self.gap < 0.9 * self._milestone[1]:
            self._milestone = (self.n_iter, self.gap)
        if self.gap <= self.tol:
            self._deadline = min(self._deadline, self.n_iter + self.grace * (self.n_iter + 100))
        if self.progress is not None:
            self.progress(self.n_iter, self.gap)

    def result(self) -> Result:
        assert self.best is not None
        assumed = self.gap <= self.tol and not self._is_proved
        bound = -np.inf if self._refuted else self.estimate if assumed else self.lower_bound
        return replace(
            self.best,
            lower_bound=min(bound, self.objective),
            assumption=ASSUMED_RADIUS if assumed else "",
            n_iter=self.n_iter,
            history=self.history,
        )

    @property
    def _is_proved(self) -> bool:
        return (
            self.gap <= self.tol and self.problem.gap(self.objective, self.lower_bound) <= self.tol
        )
