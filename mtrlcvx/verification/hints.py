"""Say why a point fails `verify`. Each sentence states only what was checked.

W holds the coefficients, of d features by K tasks, b the intercepts, and Ω the covariance of the
tasks.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..data import Array, Data
from ..errors import listing
from ..models import Model
from ..models.result import Result
from ..solving.account import report_constraints
from ..solving.scoring import ON_OMEGA, Score, loss_at, score
from ..terms.constraint import OmegaTerm, confidence_of
from ..terms.cvxpy_form import describe
from .candidate import Candidate
from .judge import BELOW_BOUND, FALSE_BOUND, Judge, form_differences
from .nearby import CLOSE_MATCH, MATCH, nearby_problem
from .report import Report
from .screening import unscreened

SHOWN = 3
MAX_MATCHED = 2000
"""Matching columns takes time in their number cubed."""
NEARLY_THERE, SAME_DIRECTION = 0.9, 0.8
"""A point looks like an early iterate if it has made the first share of the decrease from W = 0
to the optimum, or if its W is shorter than the optimum's and their cosine exceeds the second."""


@dataclass
class Failure:
    """A point that failed, with all that is known of its problem.

    `statements` are the constraints on Ω as the user gave them. `scores` holds the point's terms as
    evaluated by NumPy, and by CVXPY.
    """

    model: Model
    data: Data
    judge: Judge
    statements: Sequence[OmegaTerm]
    candidate: Candidate | None
    point: Result
    scores: tuple[Score, Score]

    def hints(self, report: Report, doubt: str) -> list[str]:
        """Causes first, and then where the point differs from the optimum."""
        if doubt:
            return [self._cause() or doubt, *self._furthest()]
        if mismatches := list(self._form_mismatches(report)):
            return mismatches
        broken = list(self._broken())
        if not self.candidate:
            unfinished = not self.judge.is_certified(self.point)
            causes = [f"It stopped early, at iteration {self.point.n_iter}."] * unfinished
        elif cause := self._cause() or self._only_b():
            causes = [cause]
        else:
            causes = [] if broken else list(self._early())
        return [*causes, *broken, *self._furthest(), self._term_by_term()]

    @cached_property
    def _best(self) -> Result:
        return self.judge.optimum

    def _form_mismatches(self, report: Report) -> Iterator[str]:
        """Signs that a term's NumPy methods and its CVXPY expression state different problems."""
        problem, allowed = self.judge.problem, self.judge.allowed_violation
        differences = form_differences(problem, self.scores)
        for own, other in zip(self.scores[0].terms, self.scores[1].terms, strict=False):
            if own.violation <= allowed / 10 and other.violation > allowed:
                yield (
                    f"The NumPy form of {own.name} allows this point, but its CVXPY form is "
                    f"broken by {other.violation * other.unit:.2g}."
                )
            elif differences[own.name] > self.judge.request.tol >= own.violation:
                yield (
                    f"The NumPy form of {own.name} gives {own.cost:.7g} at this point, but its "
                    f"CVXPY form gives {other.cost:.7g}."
                )
        if any(check.name.startswith(FALSE_BOUND) and not check.ok for check in report.checks):
            yield (
                f"{report.solver} found a point below the fast route's bound, so a NumPy form "
                "differs from its CVXPY form. check_term tries each part of a term."
            )
        elif any(check.name == BELOW_BOUND for check in report.checks):
            yield (
                f"It is feasible, yet its objective of {report.objective:.9g} is below the fast "
                "route's proved bound. So that route has misread a term and its bound is false, "
                "or else the point gains this much from missing a constraint within the tolerance."
            )

    def _broken(self) -> Iterator[str]:
        """The constraints that the point violates."""
        allowed = self.judge.allowed_violation
        broken = [term for term in self.scores[0].terms if term.violation > allowed]
        for term in broken:
            if term.name == ON_OMEGA:
                yield from self._broken_knowledge()
            else:
                name = "tr Ω = 1" if term.name == "the covariance" else term.name
                yield f"It breaks {name} by {term.violation * term.unit:.3g}."

    def _broken_knowledge(self) -> Iterator[str]:
        """The hard constraints on Ω that it violates, the worst first."""
        allowed = self.judge.allowed_violation
        account = report_constraints(self.judge.problem, self.statements, self.point)
        hard = (entry for entry in account if not confidence_of(entry.statement))
        broken = sorted((e for e in hard if e.slack < -allowed), key=lambda entry: entry.slack)
        for entry in broken[:SHOWN]:
            yield f"It breaks “{describe(entry.statement)}” by {-entry.slack:.3g}."
        if len(broken) > SHOWN:
            yield f"It breaks {len(broken) - SHOWN} more constraints on Ω."
        defaults = [e for e in broken if e.margin and e.statement.margin is None]
        if broken and sum(e.slack + (e.margin or 0) >= -allowed for e in defaults) == len(broken):
            yield (
                f"Only the default margin of {broken[0].margin:.3g} is not met: with margin=0, "
                "every constraint on Ω holds."
            )

    def _cause(self) -> str | None:
        """A mistake that reproduces the candidate, if one is found."""
        assert self.candidate is not None
        W, best, has_b = self.candidate.W, self._best, self.candidate.b is not None
        return (
            _rearranged(W, best.W, self.data)
            or nearby_problem(self.model, self.data, self.point, has_b, best)
            or _rescaled(W, best.W)
            or _rounded(W, best.W)
        )

    def _only_b(self) -> str | None:
        """Whether the optimum's intercepts would remove all the excess in the objective."""
        problem, best = self.judge.problem, self._best
        ends = self.point, replace(self.point, b=best.b)
        costs = [[term.cost for term in score(problem, end, solve=False).terms] for end in ends]
        excess, gain = (
            self.scores[0].objective - best.objective,
            np.nansum(np.subtract(costs[0], costs[1])),
        )
        if not excess > 0 or abs(excess - gain) > MATCH**2 * excess:
            return None
        return f"W is right, but the intercepts are {'not' if self.point.b.any() else 'missing'}."

    def _early(self) -> Iterator[str]:
        """Whether the point looks like an early iterate: nearly optimal, with errors throughout."""
        problem, best = self.judge.problem.as_rows(), self._best
        rows = problem.data.as_rows()
        centres = rows.task_totals(rows.scores(best.W, best.b)) / rows.mass
        possible = loss_at(problem, centres[rows.task], problem.costs) - best.objective
        share = 1 - (self.scores[0].objective - best.objective) / possible if possible > 0 else 0
        confined = any(
            len(off) > 2 and np.sort(off)[-2] < MATCH * off.max() for off in self._errors
        )
        length, wanted = np.linalg.norm(self.point.W), np.linalg.norm(best.W)
        aligned = np.vdot(self.point.W, best.W) > SAME_DIRECTION * length * wanted
        is_early_iterate = share >= NEARLY_THERE or (share > 0 and length < wanted and aligned)
        if not length and wanted:
            yield "W is all zeros, as at a solver's start or under a very heavy penalty."
        elif is_early_iterate and share < 1 and not confined:
            left = f"{100 * (1 - share):.2g}% of the objective's fall from W = 0 is left"
            if wanted:
                off = 100 * np.linalg.norm(self.point.W - best.W) / wanted
                left += f" (W is off by {off:.2g}% of the optimum's norm)"
            if names := unscreened(self.model, self.data, self.point):
                yield (
                    f"No cause was found. It is feasible, and {left}. Other values of "
                    f"{listing(names)} could not be ruled out, nor could too few iterations."
                )
            else:
                yield (
                    f"It may merely have stopped early: it is feasible, {left}, and no nearby "
                    "problem explains it. Try more iterations, and else look for a bug."
                )

    @cached_property
    def _errors(self) -> tuple[Array, Array]:
        """The norms of W's error by task and by feature, in standardised features and targets."""
        problem = self.judge.problem
        scatter = problem.data.target_moments()[1] / problem.data.mass
        scales = np.sqrt(np.where(scatter > 0, scatter, scatter.max() or 1.0))
        deviations = np.sqrt(problem.data.feature_moments()[1])
        deviations = np.where(deviations > 0, deviations, 1.0)
        errors = (self.point.W - self._best.W) * deviations[:, None] / scales
        return np.linalg.norm(errors, axis=0), np.linalg.norm(errors, axis=1)

    def _furthest(self) -> Iterator[str]:
        data, errors = self.judge.problem.data, self.point.W - self._best.W
        if (
            np.linalg.norm(errors) > 1e-5 * np.linalg.norm(self._best.W)
            or self._errors[0].max() > 1e-4
        ):
            tasks, features = map(_largest, (data.names, data.feature_names), self._errors)
            yield f"Furthest from the optimum are the tasks {tasks} and the features {features}."

    def _term_by_term(self) -> str:
        best = score(self.judge.problem, self._best)
        pairs = zip(self.scores[0].terms, best.terms, strict=False)
        parts = [f"{a.name} {a.cost:.6g} ({b.cost:.6g})" for a, b in pairs if a.cost or b.cost]
        return f"Term by term, with the optimum's in brackets: {', '.join(parts)}."


def _largest(names: Sequence[Hashable], errors: Array) -> str:
    """The names with the largest errors."""
    order = np.argsort(-errors, kind="stable")[:SHOWN]
    return listing(names[at] for at in order if errors[at] >= MATCH * errors.max())


def _rearranged(W: Array, best: Array, data: Data) -> str | None:
    """Whether W holds the optimum's numbers in other places."""
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    near = MATCH * np.linalg.norm(W - best)
    if W.shape == W.T.shape and np.linalg.norm(W.T - best) < near:
        return "W is transposed: its rows should be the features, and its columns the tasks."
    sides = ("tasks", data.names, W.T, best.T), ("features", data.feature_names, W, best)
    for kind, names, found, wanted in sides:
        if len(names) <= MAX_MATCHED:
            _, order = linear_sum_assignment(cdist(found, wanted, "sqeuclidean"))
            if np.linalg.norm(found - wanted[order]) < near:
                held = listing(names[at] for at in order)
                return f"It is the optimum with the {kind} in another order: {held}."
    return None


def _rescaled(W: Array, best: Array) -> str | None:
    """Whether W is a multiple of the optimum's."""
    if not W.any() or np.count_nonzero(best) < 2:
        return None
    factor = np.vdot(W, best) / np.vdot(best, best)
    apart = min(np.linalg.norm(W - best), np.linalg.norm(W))
    if np.linalg.norm(W - factor * best) < CLOSE_MATCH * apart:
        return f"W is {factor:.5g} times the optimum's."
    return None


def _rounded(W: Array, best: Array) -> str | None:
    """Whether W is the optimum to fewer decimals than `verify` allows for."""
    for decimals in range(6):
        if np.allclose(W.round(decimals), W, 1e-14, 0):
            unit = 10.0**-decimals
            if W.any() and 0.1 * unit < np.abs(W - best).max() < 0.6 * unit:
                return f"W is the optimum's, rounded to the nearest {unit:g}. Keep more digits."
            break
    return None
