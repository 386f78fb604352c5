"""Run the fast route, and turn to a conic solver where that is the quicker way to finish.

Operator splitting can converge slowly on a degenerate problem that an interior-point method solves
in a fixed number of steps. So after each certificate, the work that the splitting still needs is
estimated from the rate at which its gap falls, and compared with the solver's. The splitting is
only paused: if the solver falls short, it goes on from where it was.

The solver also takes over if the user's own CVXPY expressions, evaluated at the fast answer,
contradict its objective or feasibility.
"""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from ..errors import InfeasibleError, InputError, NotCompiled, UnboundedError
from ..fast.dispatch import engine_for
from ..fast.general.splitting import TreeSplitting
from ..fast.monitor import Monitor
from ..fast.route import Interlude
from ..models.problem import Problem
from ..models.result import Result
from .confirmation import confirmed
from .limits import conic_size, fits_exact_route, is_quick_to_solve, least_conic_size
from .work import factorised_work, remaining_iterations, solver_work, splitting_work

PATIENCE = 1 / 3
"""The splitting does at least this share of the solver's work, since an early rate is unreliable.
Less loses less where the splitting is hopeless, and gives up more fits that were about to end."""
SET_UP = 0.05
"""The work of posing a problem for a solver, in the units of `work`."""
PRICE_OF_PROOF = 0.4
"""The exact route's bound is no proof, so it is taken only if it saves this much more work."""
DETECTION_TOL = 1e-3
"""The tolerance of a conic solve that only looks for a proof that there is no optimum."""


def with_conic_fallback(
    problem: Problem, tol: float, run_fast: Callable[[Interlude], Result], may_switch: bool
) -> tuple[Result, str]:
    """The result, and the name of the route that found it.

    Without `may_switch`, a conic solver's answer is never returned, and serves only to detect an
    infeasible or unbounded problem.
    """
    handover = Handover(problem, tol, may_switch)
    try:
        fast = run_fast(handover)
    except (InfeasibleError, UnboundedError) as error:
        if handover.has_tried_exact:  # The exact route has named the terms itself.
            raise
        from ..exact.route import named_refusal

        raise named_refusal(problem, error) from None
    if handover.gap(fast) <= tol:
        return fast, "exact" if handover.has_finished else "fast"
    if not handover.has_tried_exact and (engine_for(problem) == "general" or fast.is_disputed):
        is_small = may_switch and is_quick_to_solve(*handover.size)
        is_open = not math.isfinite(fast.objective - fast.lower_bound)
        if is_small or (is_open and fits_exact_route(problem)):
            handover.try_exact()
    exact = handover.exact
    if exact is not None and (handover.gap(exact) <= tol or exact.objective < fast.objective):
        return exact, "exact"
    return fast, "fast"


class Handover:
    """An `Interlude` of the general engine, which calls a conic solver once that is worth it.

    Where it can, it uses `ClarabelFinish`, whose answer is proved, and else the exact route.

    Attributes
    ----------
    has_finished : bool
        `ClarabelFinish` closed the gap.
    exact : Result or None
        The exact route's answer.
    """

    def __init__(self, problem: Problem, tol: float, may_switch: bool) -> None:
        self.problem, self.tol, self.may_switch = problem, tol, may_switch
        self.has_finished = self.has_tried_exact = False
        self.exact: Result | None = None
        self._gaps: list[tuple[int, float]] = []
        self._monitor: Monitor | None = None
        self._finish: Callable[[], None] | None = None

    def __call__(self, tree: TreeSplitting, monitor: Monitor) -> bool:
        """Tell whether the splitting may stop."""
        if monitor is not self._monitor:  # At λ₂ = 0, W and Ω each have a run.
            self._monitor, self._gaps, self._finish = monitor, [], None
            self._may_finish = self.may_switch
        self._gaps.append((monitor.n_iter, monitor.gap))
        if not self.has_tried_exact and (self.may_switch or not _has_optimum(monitor)):
            self._consider(tree, monitor)
        return self.exact is not None and self.gap(self.exact) <= self.tol

    def gap(self, result: Result) -> float:
        return self.problem.gap(result.objective, result.lower_bound)

    @cached_property
    def size(self) -> tuple[int, int]:
        return conic_size(self.problem)

    @property
    def _fits_clarabel(self) -> bool:
        from ..exact.solvers import MAX_BLOCK

        return self.size[0] <= MAX_BLOCK["CLARABEL"]

    def try_exact(self, solver: str | None = None) -> None:
        """Run the exact route. It raises, by name, if the problem is infeasible or unbounded."""
        self.has_tried_exact = True
        tol = self.tol if self.may_switch else DETECTION_TOL
        found = solve_confirmed(self.problem, tol, solver)
        self.exact = found if self.may_switch else None

    def _consider(self, tree: TreeSplitting, monitor: Monitor) -> None:
        """Call a conic solver if its estimated work is below what the splitting still needs.

        Each estimate is made only once a cheaper, lower one has passed.
        """
        remaining = remaining_iterations(self._gaps, monitor.tol)

        def is_worth(work: float, block: int) -> bool:
            iterations = (SET_UP + work) / splitting_work(tree, block)
            return monitor.n_iter > PATIENCE * iterations and remaining > iterations

        n_features = tree.shape[0]
        block, entries = least_conic_size(self.problem)
        if not is_worth(solver_work(len(tree.rho), entries / 2, 0), block):
            return
        block, entries = self.size
        dense = (block * (block + 1) / 2) ** 2 / 2  # A semidefinite cone's part of the factor.
        if not is_worth(solver_work(len(tree.rho), entries / 2 + dense, dense), block):
            return
        if self._may_finish:
            self._consider_finish(tree, monitor, partial(is_worth, block=block))
        if self._may_finish or monitor.done:
            return
        # The exact route makes two attempts as a rule, on rows that also have unknowns.
        work = 2 * solver_work(len(tree.rho) + entries / n_features, entries + dense, dense)
        is_suspect = self._finish is not None and not _has_optimum(monitor)
        if (is_suspect or is_worth(work + PRICE_OF_PROOF, block)) and fits_exact_route(
            self.problem
        ):
            self._pause_for_exact(monitor)

    def _consider_finish(
        self, tree: TreeSplitting, monitor: Monitor, is_worth: Callable[[float], bool]
    ) -> None:
        from ..fast.general.clarabel_finish import ClarabelFinish

        try:
            if self._finish is None and self._fits_clarabel:
                engine = ClarabelFinish(tree, monitor)
                solves = 1 if engine.tree.loss.is_quadratic else 2
                self._finish = engine.finish
                self._work = solves * factorised_work(*engine.factor_size)
        except NotCompiled:
            pass
        if self._finish is None:
            self._may_finish = False
        elif is_worth(self._work):
            self._finish()
            self._may_finish, self.has_finished = False, monitor.done

    def _pause_for_exact(self, monitor: Monitor) -> None:
        """Try the exact route now, if Clarabel can take the problem.

        SCS is a splitting too, so it gets a turn only on a problem that is quick to solve.
        """
        if not self._fits_clarabel:
            return
        solver = None if is_quick_to_solve(*self.size) else "CLARABEL"
        try:
            self.try_exact(solver)
        except (InfeasibleError, UnboundedError):
            if not _has_optimum(monitor):
                raise
        except InputError:
            pass  # The solver found no point, and the splitting still may.


def _has_optimum(monitor: Monitor) -> bool:
    """Whether a feasible point and a proved bound are known."""
    return math.isfinite(monitor.objective - monitor.lower_bound)


def solve_confirmed(
    problem: Problem,
    tol: float,
    solver: str | None = None,
    options: dict[str, Any] | None = None,
) -> Result:
    """Solve by CVXPY, and check each attempt's point against the user's own expressions."""
    from ..exact.route import solve_exact

    confirm = partial(confirmed, problem, tol=tol)
    return solve_exact(problem, tol, solver, options, confirm=confirm).result
