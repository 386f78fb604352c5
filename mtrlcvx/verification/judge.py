"""Find the optimum by independent means, and compare a point with it.

The means are the fast route's lower bound, from duality, and the objectives that conic solvers
attain, which are called references. The point must be feasible and near each of them, and each
term's NumPy methods and CVXPY expression must give it the same value.
"""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..models.problem import Problem
from ..models.result import Result
from ..solving.confirmation import confirmed
from ..solving.limits import conic_size, is_quick_to_solve
from ..solving.preparation import prepare_problem
from ..solving.scoring import Score, score
from ..solving.solve import Request
from ..tolerances import FEASIBLE
from .candidate import Subject
from .report import Check, Report
from .small_tasks import small_tasks, smallest_tasks

if TYPE_CHECKING:
    from ..exact.route import ExactResult

REFERENCE_BLOCK, REFERENCE_ENTRIES, REFERENCE_SECONDS = 400, 3_000_000, 60.0
"""Past these sizes, or this time, a reference solver is used only if the caller names one."""
VIOLATION, TWO_FORMS = "constraint violation", "NumPy form against CVXPY form"
FALSE_BOUND, BELOW_BOUND = "bound above", "objective below the proved bound"


@dataclass
class Judge:
    """What is known of a convex problem's optimum: the fast route's result, and conic solvers'."""

    problem: Problem
    request: Request
    fast: Result | None
    references: list["ExactResult"] = field(default_factory=list)

    @property
    def allowed_violation(self) -> float:
        return max(FEASIBLE, self.request.tol / 10)

    @cached_property
    def size(self) -> tuple[int, int]:
        """The conic problem's largest semidefinite block, and its number of nonzeros."""
        return conic_size(self.problem)

    @property
    def is_affordable(self) -> bool:
        """Whether a conic solver is used: the problem is small, or one is needed or named."""
        block, entries = self.size
        small = block <= REFERENCE_BLOCK and entries <= REFERENCE_ENTRIES
        return small or self.fast is None or self.request.solver is not None

    @property
    def is_small(self) -> bool:
        """Whether further conic solves are quick and accurate."""
        return is_quick_to_solve(*self.size)

    @property
    def optimum(self) -> Result:
        """The fast result, whose zeros are exact, unless a reference is better."""
        results = [self.fast] if self.fast else []
        results += [found.result for found in self.references]
        least = min(result.objective for result in results)
        near = (
            r for r in results if self.problem.overall_gap(r.objective, least) <= self.request.tol
        )
        return next(near, results[0])

    def is_certified(self, result: Result | None) -> bool:
        """Whether a result is within the tolerance of its own lower bound."""
        tol, gap = self.request.tol, self.problem.overall_gap
        return result is not None and gap(result.objective, result.lower_bound) <= tol

    def solvers(self) -> list[str]:
        """The conic solvers that can take the problem, the named or the best one first."""
        from ..exact.solvers import solvers_for

        named = [self.request.solver.upper()] if self.request.solver else []
        return list(dict.fromkeys(named + solvers_for(self.size[0])))

    def solved_by(self, solver: str | None, options: dict[str, Any] | None = None) -> "ExactResult":
        """A conic solver's answer to half the tolerance, checked by the user's own expressions."""
        from ..exact.route import solve_exact

        prepare_problem(self.problem, "exact")
        confirm = partial(
            confirmed, self.problem, tol=self.request.tol, distance=self.allowed_violation
        )
        return solve_exact(self.problem, self.request.tol / 2, solver, options, confirm=confirm)

    def add_reference(self, solver: str | None) -> None:
        """Solve by this conic solver or, with None, by the one that the exact route chooses."""
        options = {} if self.request.solver else {"time_limit": REFERENCE_SECONDS}
        own = {} if self.references else self.request.solver_options or {}
        self.references.append(self.solved_by(solver, options | own))

    def scores(self, point: Subject) -> tuple[Score, Score]:
        """The terms' values and violations at the point: by NumPy, and by CVXPY.

        The first is followed by the `faults` that were repaired in the candidate's arrays.
        """
        terms = score(self.problem, point.result).terms
        return Score([*terms, *point.faults]), score(
            self.problem, point.result, True, self.is_small
        )

    def report(self, name: str, point: Subject, scores: tuple[Score, Score]) -> Report:
        """Run every check on a point, which the report calls `name`."""
        problem, tol, fast = self.problem, self.request.tol, self.fast
        report = Report(name, scores[0].objective)
        violation = float(np.max([found.violation for found in scores]))
        report.checks.append(Check(VIOLATION, violation, self.allowed_violation))
        is_fast = fast is point.result
        # A bound of −∞ says nothing, and a loose one would blame a candidate for the fast route's
        # gap. Either is used only where no conic solver can decide.
        own_bound = is_fast and point.result.lower_bound > -np.inf
        bounded = fast is not None and (own_bound or self.is_certified(fast) or not self.references)
        if fast is not None and bounded:
            report.lower_bound = fast.lower_bound
            gap = (problem.gap if is_fast else problem.overall_gap)(
                report.objective, fast.lower_bound
            )
            # The bound is itself short of the optimum by up to tol / 50.
            report.checks.append(Check("gap to the lower bound", gap, 1.02 * tol))
            report.notes += [fast.assumption] * bool(fast.assumption)
        if fast is not None and not fast.assumption and violation <= self.allowed_violation:
            shortfall = problem.overall_gap(fast.lower_bound, report.objective)
            if np.isfinite(fast.lower_bound) and shortfall > tol:
                report.checks.append(Check(BELOW_BOUND, shortfall, tol))
        for found in self.references:
            self._compare(report, found)
        if not report.compared and not bounded:
            report.checks.append(Check("gap of the reference solver", np.inf, tol))
        elif not report.compared:
            why = "No reference" if self.references else "Too large for a reference solver"
            report.notes.append(f"{why}: judged by the certificate alone.")
        optimum = self.optimum
        if not is_fast:
            report.checks += small_tasks(problem, point.result, optimum, tol)
        results = [fast, *(found.result for found in self.references)]
        others = [x for x in results if x and x is not optimum]
        checks, report.unjudged = smallest_tasks(problem, point.result, optimum, others, tol)
        report.checks += checks
        differences = form_differences(problem, scores).values()
        report.checks.append(Check(TWO_FORMS, float(np.max(list(differences))), tol))
        return report

    def _compare(self, report: Report, found: "ExactResult") -> None:
        """Add the checks against one reference, unless that is unconverged and no better."""
        tol, gap, solver = self.request.tol, self.problem.overall_gap, found.run.solver
        objective = found.result.objective
        if not report.compared:
            report.reference, report.solver = objective, solver
        above = gap(report.objective, objective) if np.isfinite(objective) else 0.0
        at_bound = report.lower_bound is not None and gap(objective, report.lower_bound) <= tol
        if above <= tol and not at_bound and not self.is_certified(found.result):
            report.notes.append(f"{solver} stopped short of the optimum.")
            return
        report.compared = True
        difference = max(above, gap(objective, report.objective))
        report.checks.append(Check(f"difference from {solver}", difference, tol))
        if report.lower_bound is not None and report.lower_bound > -np.inf:
            report.checks.append(
                Check(f"{FALSE_BOUND} {solver}", gap(report.lower_bound, objective), tol)
            )


def form_differences(problem: Problem, scores: tuple[Score, Score]) -> dict[str, float]:
    """By how much each term's two values differ, as a share of the objective."""
    size, differences = abs(scores[0].objective), {}
    for own, other in zip(scores[0].terms, scores[1].terms, strict=False):
        # A term with one form, which needs a solver, is not scored a second time.
        once = np.isnan(other.cost) and not np.isnan(own.cost)
        difference = 0.0 if once or own.cost == other.cost else abs(own.cost - other.cost)
        differences[own.name] = problem.overall_gap(size, size - difference) if difference else 0.0
    return differences
