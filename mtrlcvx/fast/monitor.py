"""The stopping rule: keep the best feasible point and the best lower bound, and compare them.

By weak duality the optimum lies between the two, so their relative difference, the *gap*, bounds
the error of the point however it was found. An *engine* is the iterative method that supplies both.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..models.problem import Problem
from ..models.result import Result
from ..tolerances import BOUND_ABOVE_OBJECTIVE, ROUNDING

Progress = Callable[[int, float], None]
Observer = Callable[[int, Result], object]
"""It is shown the iteration and the point at each check."""

ASSUMED_RADIUS = "The bound assumes that the optimum is not vastly larger than this solution."
STALL = 3000
"""A run ends once its gap has stood for this many iterations, and twice as many as came before.

A larger number waits out longer plateaus, and takes longer to give up on a run that is stuck.
"""
EXTRA_FOR_PROOF = 0.5
"""When only an assumed bound closes the gap, this share more iterations may go to a proof."""


class GapEstimate(NamedTuple):
    """Approximations to the objective and the bound. They steer an engine, and never stop it."""

    objective: float
    bound: float


class Certificate(NamedTuple):
    """What an engine can say about the optimum from one iterate.

    Attributes
    ----------
    point : Result or None
        Its objective is inf if it is not feasible. None if there is only an `estimate`.
    proved : float
        A lower bound on the optimum.
    assumed : float
        A lower bound that holds if the optimum lies within a large radius of the iterate.
    estimate : GapEstimate or None
        From an engine whose proofs are too costly to give after every step.
    """

    point: Result | None
    proved: float = -np.inf
    assumed: float = -np.inf
    estimate: GapEstimate | None = None


class Status(NamedTuple):
    """What an engine may know of the run.

    Attributes
    ----------
    n_iter, remaining : int
        The iterations taken, and those that are left.
    is_last : bool
        No step will follow, so a certificate should spare no effort.
    last_certified : int
        The iteration of the latest certificate with a point, or 0.
    objective : float
        That of the best feasible point, or inf.
    tol, gap, overall_gap : float
        The gap to reach, and `Problem.gap` and `Problem.overall_gap` for the best point and bound.
    last_excess : float
        The latest certificate's objective less its bound: an absolute gap, which may rise again.
    """

    n_iter: int
    remaining: int
    is_last: bool
    last_certified: int
    objective: float
    tol: float
    gap: float
    overall_gap: float
    last_excess: float


class Monitor:
    """The record of a run, which is done at a small gap, at the iteration limit, or at a stall.

    Attributes
    ----------
    lower_bound : float
        The best proved bound.
    min_iter : int
        A small gap does not end the run before this many iterations.
    """

    def __init__(
        self,
        problem: Problem,
        tol: float,
        max_iter: int,
        progress: Progress | None = None,
        min_iter: int = 0,
        observer: Observer | None = None,
    ) -> None:
        self.problem, self.tol, self.max_iter, self.progress = problem, tol, max_iter, progress
        self.n_iter, self.min_iter, self.observer = 0, min_iter, observer
        self.best: Result | None = None
        self.lower_bound = self._any_bound = -np.inf  # The latter is proved or assumed.
        self.gap = self._overall_gap = self._last_excess = np.inf
        self.history: list[tuple[int, float, float]] = []
        self._fell_at, self._fell_to = 0, np.inf  # When the gap last fell by a tenth, and to what.
        self._proof_deadline, self._refuted = np.inf, False

    @property
    def objective(self) -> float:
        return np.inf if self.best is None else self.best.objective

    @property
    def done(self) -> bool:
        closed = self._is_proved or self.n_iter >= self._proof_deadline
        ended = self.n_iter >= self.max_iter or self._is_stalled
        return self.best is not None and ((closed and self.n_iter >= self.min_iter) or ended)

    def status(self, limit: int | None = None) -> Status:
        """The run as an engine sees it, if that has until iteration `limit` or else `max_iter`."""
        remaining = (self.max_iter if limit is None else limit) - self.n_iter
        return Status(
            n_iter=self.n_iter,
            remaining=remaining,
            is_last=remaining <= 0 or self._is_stalled,
            last_certified=self.history[-1][0] if self.history else 0,
            objective=self.objective,
            tol=self.tol,
            gap=self.gap,
            overall_gap=self._overall_gap,
            last_excess=self._last_excess,
        )

    def record(self, certificate: Certificate) -> None:
        """Keep what improves on the best point and bound, and report the progress."""
        point, proved, assumed, estimate = certificate
        if point is not None:
            self._keep_best(point, proved, assumed)
            self._measure_gap()
            self._last_excess = point.objective - max(proved, assumed)
        shown = self.gap
        if estimate is not None:
            self._last_excess = estimate.objective - estimate.bound
            shown = self.problem.gap(*estimate) if point is None else shown
        if self.progress is not None:
            self.progress(self.n_iter, shown)

    def result(self) -> Result:
        """The best point. Its bound is an assumed one only if no proved one meets the tolerance."""
        assert self.best is not None
        assumed = self.gap <= self.tol and not self._is_proved
        bound = -np.inf if self._refuted else self._any_bound if assumed else self.lower_bound
        return replace(
            self.best,
            lower_bound=min(bound, self.objective),
            assumption=ASSUMED_RADIUS if assumed else "",
            n_iter=self.n_iter,
            history=self.history,
        )

    def _keep_best(self, point: Result, proved: float, assumed: float) -> None:
        # Objectives that differ by rounding favour the later point, which is the more accurate.
        if self.best is None or point.objective <= self.objective + ROUNDING * abs(self.objective):
            self.best = point
        self.lower_bound = float(np.fmax(self.lower_bound, proved))
        self._any_bound = float(np.fmax(max(self._any_bound, self.lower_bound), assumed))
        # No true bound exceeds the objective by more than numerical error. Near an objective of 0,
        # that error is relative to the null loss.
        highest = self.objective + BOUND_ABOVE_OBJECTIVE * max(
            abs(self.objective), self.problem.null_loss / 1e3
        )
        if self.lower_bound > highest:
            # A term's forms disagree, or digits were lost. No bound of this run can be trusted.
            self.lower_bound, self._refuted = -np.inf, True
        if self._any_bound > highest:
            self._any_bound, self._proof_deadline = self.lower_bound, np.inf

    def _measure_gap(self) -> None:
        self.gap = self.problem.gap(self.objective, self._any_bound)
        self._overall_gap = self.problem.overall_gap(self.objective, self._any_bound)
        self.history.append((self.n_iter, self.objective, self.lower_bound))
        if self.gap < 0.9 * self._fell_to:
            self._fell_at, self._fell_to = self.n_iter, self.gap
        if self.gap <= self.tol:
            deadline = self.n_iter + EXTRA_FOR_PROOF * (self.n_iter + 100)
            self._proof_deadline = min(self._proof_deadline, deadline)

    @property
    def _is_stalled(self) -> bool:
        return self.n_iter > 3 * self._fell_at + STALL

    @property
    def _is_proved(self) -> bool:
        return (
            self.gap <= self.tol and self.problem.gap(self.objective, self.lower_bound) <= self.tol
        )
