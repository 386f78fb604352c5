"""The exact route: solve a problem by its terms' CVXPY forms alone, with a conic solver.

A solver's tolerances mean little on a badly scaled problem, and the right scale is known only from
a solution. So the problem is posed in units that are guessed from the data, and solved. While the
measured duality gap is above the tolerance, it is posed again in the units of the last answer and
solved more tightly. The best of these attempts is returned.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from ..errors import InfeasibleError, InputError, UnboundedError
from ..models.problem import Problem
from ..models.result import Result
from ..terms.cvxpy_adapter import value_or_inf
from ..terms.cvxpy_form import values_by_name
from ..terms.cvxpy_types import CvxpyConstraint, CvxpyProblem
from ..tolerances import FEASIBLE
from .formulation import COVARIANCE, Formulation, read_factor
from .solver_interfaces import Options
from .solvers import MEASURED, SolverRun, default_solver, run
from .units import Units

ITERATION_LIMITS = 2001, 10_001, 100_001
"""The solver's most iterations in each attempt. An early stop gives the next better units.

SCS looks for Ctrl-C in its first iteration and in every 25th, so the last must be one of those.
"""
ROUGH_ACCURACY, ROUGH_ITERATIONS = 1e-3, 101
"""For the solve that only finds the units, on which a first-order method's speed depends."""
FINEST_ACCURACY = 1e-13


class ExactResult(NamedTuple):
    """A point, the solver's run that found it, and the formulation that holds its values."""

    result: Result
    run: SolverRun
    form: Formulation


def solve_exact(
    problem: Problem,
    tol: float,
    solver: str | None = None,
    options: Options | None = None,
    pose: Callable[[Formulation], CvxpyProblem] = lambda form: form.problem,
    confirm: Callable[[Result], Result] = lambda result: result,
) -> ExactResult:
    """Minimise until the relative duality gap is at most `tol`, or the attempts are used up.

    `pose` may alter the CVXPY problem, and `confirm` may correct the objective and the bound of
    each attempt.

    Raises
    ------
    InputError
        If no attempt gives a point.
    """
    route, options = _Route(problem, problem.compressed(), pose), options or {}
    attempts: list[ExactResult] = []

    def closes_gap(found: ExactResult) -> bool:
        attempts.append(found._replace(result=confirm(found.result)))
        return route.gaps(attempts[-1])[0] <= tol

    form, accuracy = route.in_guessed_units(), tol / 10
    chosen = (solver or default_solver(form.problem)).upper()
    if chosen in ("SCS", "OSQP"):
        rough = route.attempt(form, chosen, ROUGH_ACCURACY, {"max_iter": ROUGH_ITERATIONS})
        form = route.in_units_of(rough)
    for limit in ITERATION_LIMITS:
        if solver is None and chosen == "CLARABEL" and limit == ITERATION_LIMITS[-1]:
            # The sizes of the atoms' epigraph variables are guessed, and the guess can be poor.
            guessed = route.in_guessed_units()
            if closes_gap(route.attempt(guessed, chosen, tol / 10, options, rescale=False)):
                break
            chosen = "SCS"  # Where Clarabel has fallen short, SCS often does not.
        limited = {"max_iter": limit, **options} if chosen in MEASURED else options
        found = route.attempt(form, chosen, max(accuracy, FINEST_ACCURACY), limited)
        if closes_gap(found) or _is_at_callers_limit(found.run, limit, options):
            break
        accuracy *= _tightening(found.run, route.gaps(attempts[-1])[0] / tol)
        form = route.in_units_of(found)
    best = min(attempts, key=lambda x: (*route.gaps(x), x.result.objective, not x.run.has_point))
    if not best.run.has_point:
        raise _failure(form, [found.run for found in attempts])
    return best


@dataclass(frozen=True)
class _Route:
    """What the attempts have in common. `compressed` is the problem with fewer rows."""

    problem: Problem
    compressed: Problem
    pose: Callable[[Formulation], CvxpyProblem]

    def in_guessed_units(self) -> Formulation:
        return Formulation(self.compressed, Units.guess(self.compressed))

    def in_units_of(self, found: ExactResult) -> Formulation:
        if not found.run.has_point:
            return found.form
        assert found.form.units is not None
        like = replace(found.result, objective=found.form.units.objective * found.run.objective)
        return Formulation(self.compressed, Units.guess(self.compressed, like))

    def gaps(self, found: ExactResult) -> tuple[float, float]:
        """The relative gap that counts small tasks on their own scale, and the overall one."""
        ends = found.result.objective, found.result.lower_bound
        return self.problem.gap(*ends), self.problem.overall_gap(*ends)

    def attempt(
        self,
        form: Formulation,
        solver: str,
        accuracy: float,
        options: Options,
        rescale: bool = True,
    ) -> ExactResult:
        """Call the solver once, and read its answer in the user's units."""
        assert form.units is not None
        conic, unit = self.pose(form), form.units.objective
        with np.errstate(all="ignore"):  # A point may lie just outside an atom's domain.
            ended = run(conic, solver, accuracy, options, form.sizes, form.variables, rescale)
        if not ended.has_point:
            return ExactResult(Result({}, np.empty(0)), ended, form)
        # The atoms' own values are more exact than their epigraph variables, but can be far off
        # just outside a domain. They are taken if they lie near the solver's two objectives.
        error = abs(ended.objective - ended.lower_bound) + FEASIBLE * abs(ended.objective)
        value = value_or_inf(conic.objective.expr)
        if ended.lower_bound - error <= value <= ended.objective + error:
            ended = ended._replace(objective=value)
        # An objective below the bound gains that much from infeasibility, which counts as a gap.
        bound = ended.objective - abs(ended.objective - ended.lower_bound)
        result = Result(
            {name: np.array(part.value) for name, part in form.components.items()},
            np.array(form.b.value),
            unit * float(ended.objective) if ended.violation <= FEASIBLE else np.inf,
            unit * float(bound),
            variables=values_by_name(form.variables),
            n_iter=ended.n_iter,
            assumption=(
                f"The bound is {solver}'s dual objective, less what its residuals could hide if "
                "the optimum is no larger than its answer."
            ),
        )
        result.history = [(result.n_iter, result.objective, result.lower_bound)]
        if self.problem.omega is not None:
            result.factor = read_factor(form.covariance)
            result.totals = unit * np.array([np.abs(x).sum() for x in form.knowledge.multipliers()])
            for term, own in zip(self.problem.joint, form.joint, strict=True):
                if term.owner >= 0:
                    result.totals[term.owner] = unit * _total_multiplier(own.constraints)
        return ExactResult(result, ended, form)


def _total_multiplier(constraints: list[CvxpyConstraint]) -> float:
    """The sum of the multipliers' sizes. A cone with several arguments counts by its first."""
    duals = (item.dual_value for item in constraints)
    return sum(float(np.abs(y[0] if isinstance(y, list) else y).sum()) for y in duals)


def _tightening(ended: SolverRun, excess: float) -> float:
    """The factor on the accuracy to ask for, after a gap of `excess` times the tolerance.

    If the solver met its own tolerance, that was too loose by `excess`. The part of this which
    comes from an objective far below 1 is left out, since the next units remove it.
    """
    if ended.status != cp.OPTIMAL or excess == np.inf:
        return 0.1
    return 0.1 / max(excess * min(abs(ended.objective), 1.0), 1.0)


def _is_at_callers_limit(ended: SolverRun, own_limit: int, options: Options) -> bool:
    """Whether a limit on time or iterations among the caller's options stopped the solver."""
    at_limit = cp.OPTIMAL_INACCURATE if ended.solver == "SCS" else cp.USER_LIMIT
    return bool(options) and ended.status == at_limit and ended.n_iter != own_limit


def named_refusal(problem: Problem, error: InfeasibleError | UnboundedError) -> InputError:
    """The same error with the names of the terms that may cause it."""
    status = cp.INFEASIBLE if isinstance(error, InfeasibleError) else cp.UNBOUNDED
    problem = problem.compressed()
    return _failure(Formulation(problem, Units.guess(problem)), [SolverRun("", status)])


def _failure(form: Formulation, runs: list[SolverRun]) -> InputError:
    """The error for a problem on which no run gave a point.

    It is called unbounded or infeasible only if a solver has a certificate of that, and no other
    contradicts it. A sum of non-negative terms is not unbounded, whatever a solver says.
    """
    statuses = {ended.status for ended in runs} & {cp.UNBOUNDED, cp.INFEASIBLE}
    terms = [(name, term) for name, term in form.forms if name != COVARIANCE]
    falling = [name for name, term in terms if not term.cost.is_nonneg()]
    if statuses == {cp.UNBOUNDED} and falling:
        loss = terms[0][0]
        falling = [name for name in falling if name != loss] or falling
        return UnboundedError(
            f"The objective has no lower limit: {' or '.join(falling)} falls without end. "
            "Add a penalty or a constraint that holds it."
        )
    if statuses == {cp.INFEASIBLE}:
        names = dict.fromkeys(name for name, term in terms if term.constraints)
        return InfeasibleError(f"No point meets all of these: {', '.join(names)}.")
    return InputError(
        f"The exact route found no solution: {runs[-1].solver} ended with {runs[-1].status!r}."
    )
