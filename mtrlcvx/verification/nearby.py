"""Find a nearby problem of which a failed candidate is the optimum, in at most three solves.

Suspects are screened without solving. Rescaling W's rows keeps its zeros, ties and rank, so the
objective is smooth along such moves, and at an optimum its derivatives there vanish. They are
linear in the penalties, so least squares gives the penalties that the candidate suits best.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from ..data import Array, Data
from ..errors import InputError
from ..knowledge.statement import takes_margin
from ..models import Model, Problem
from ..models.problem import Result
from ..solving.scoring import score
from ..solving.solve import solve_quietly
from ..terms.cvxpy_form import penalty_name
from ..terms.penalty import Weighted

SOLVES, MOVES, STEP = 3, 8, 1e-5
MATCH = 0.03
"""A point matches another if it is this much nearer to it than to the optimum. That leaves room
for the candidate's own tolerance, and none for a coincidence."""
PLAUSIBLE = 0.3
"""The share of the mismatch that a suspect may leave unexplained, and still be worth a solve."""
PARSIMONY = 10
"""A suspect with one more free number must fit this many times better to come first."""


@dataclass(frozen=True)
class Suspect:
    """Other options for a model, each with its wording, and factors on some of its penalties."""

    options: dict[str, tuple[Any, str]] = field(default_factory=dict)
    factors: dict[str, float] = field(default_factory=dict)

    def applied_to(self, model: Model) -> Model:
        values = _penalties(model)
        changes = {name: value for name, (value, _) in self.options.items()}
        changes |= {name: factor * values[name] for name, factor in self.factors.items()}
        if isinstance(model.penalties, list | tuple):
            changes["penalties"] = [
                replace(term, weight=changes.pop(_label(term)))
                if isinstance(term, Weighted) and _label(term) in changes
                else term
                for term in model.penalties
            ]
        return model.replace(**changes)

    def sentence(self, model: Model) -> str:
        values, parts = _penalties(model), [words for _, words in self.options.values()]
        changed = [f"{name}={factor * values[name]:.4g}" for name, factor in self.factors.items()]
        sentence = "It is the optimum for " + " and ".join(parts + changed)
        if len(factors := set(self.factors.values())) != 1 or not (factor := factors.pop()):
            return sentence + "."
        sentence += f", which is {factor:.4g} times the model's."
        if len(self.factors) == len(values) and abs(factor - 2) < 0.01:
            sentence += " A loss that is halved, as scikit-learn's is, has that effect."
        return sentence


def nearby_problem(
    model: Model, data: Data, point: Result, has_b: bool, best: Result
) -> str | None:
    """A sentence on the problem that the point solves, or None if none was found."""
    rows = data.as_rows()

    def views(found: Any) -> list[Array]:
        """The coefficients, and the scores, since either can hide a difference in the other."""
        b = found.b if has_b else 0 * found.b
        return [np.append(found.W, b) - np.append(best.W, best.b * has_b),
                rows.scores(found.W - best.W, b - best.b * has_b)]  # fmt: skip

    target, suspects = views(point), _suspects(model, data, point, has_b)
    for _ in range(SOLVES):
        if not suspects:
            break
        suspect = suspects.pop(0)
        with suppress(InputError):  # Without a penalty, for instance, there may be no optimum.
            solution = solve_quietly(suspect.applied_to(model), data, tol=1e-8)
            found = views(solution)
            if solution.gap < 1e-6 and all(map(_is_near, found, target)):
                return suspect.sentence(model)
            # If the solution moved towards the point, go on along that secant.
            reach = found[1] @ target[1] / max(found[1] @ found[1], 1e-300)
            if suspect.factors and _is_near(reach * found[1], target[1], PLAUSIBLE):
                factors = {name: 1 + reach * (x - 1) for name, x in suspect.factors.items()}
                suspects.insert(0, replace(suspect, factors=_tidy(factors)))
    return None


def _suspects(model: Model, data: Data, point: Result, has_b: bool) -> list[Suspect]:
    """Those that pass the screen, best first, and then those that it cannot judge."""
    variants = [Suspect()]
    if np.ptp(data.mass) > 0:
        other = "rows" if model.weighting == "tasks" else "tasks"
        variants.append(Suspect({"weighting": (other, f"the weighting {other!r}")}))
    if model.fit_intercept and not (has_b and point.b.any()):
        option = {"fit_intercept": (False, "a model with no intercept")}
        variants += [Suspect(variant.options | option) for variant in variants]
    fits = [fit for variant in variants for fit in _screened(variant, model, data, point)]
    limit = PLAUSIBLE * fits[0][0]
    ranked = sorted(fits[1:], key=lambda fit: fit[0] * PARSIMONY ** len({*fit[1].factors.values()}))
    likely = [suspect for left, suspect in ranked if left < limit][: SOLVES - 1]
    rest = [*_other_knowledge(model), *variants[1:]]
    rest += [Suspect(factors={name: 1.5}) for name in _penalties(model)]
    return likely + [suspect for suspect in rest if suspect not in likely]


def _screened(
    variant: Suspect, model: Model, data: Data, point: Result
) -> Iterator[tuple[float, Suspect]]:
    """The variant, and it with other penalties, each after the mismatch that it leaves."""
    if "fit_intercept" in variant.options:
        point = replace(point, b=0 * point.b)

    def derivatives(factors: dict[str, float]) -> Array:
        problem = Problem.bind(replace(variant, factors=factors).applied_to(model), data)
        return _derivatives(problem, point)

    base, names = derivatives({}), list(_penalties(model))
    floor = 1e-4 * float(np.linalg.norm(base))  # A better fit than this is not better evidence.
    yield float(np.linalg.norm(base)), variant
    effects = {name: derivatives({name: 2.0}) - base for name in names}
    groupings = [[names]] + [[[name]] for name in names] + [[[name] for name in names]]
    for groups in groupings[: len(names) if len(names) < 2 else None]:
        A = np.column_stack([sum(effects[name] for name in group) for group in groups])
        if np.isfinite(A).all() and np.isfinite(base).all():
            steps = np.linalg.lstsq(A, -base)[0].clip(-1)
            factors = {
                name: 1 + step for group, step in zip(groups, steps, strict=True) for name in group
            }
            left = float(np.linalg.norm(base + A @ steps))
            yield max(left, floor), replace(variant, factors=_tidy(factors))


def _derivatives(problem: Problem, point: Result) -> Array:
    """The objective's derivatives along random rescalings of each component's rows."""
    rng, found = np.random.default_rng(0), []
    means = problem.data.feature_moments()[0] * problem.fit_intercept
    for _ in range(MOVES):
        move = {n: STEP * rng.normal(size=(len(V), 1)) * V for n, V in point.components.items()}
        shift = means @ sum(move.values())  # So that an error in b does not count.
        ends = [
            replace(
                point,
                components={name: V + sign * move[name] for name, V in point.components.items()},
                b=point.b - sign * shift,
            )
            for sign in (1, -1)
        ]
        up, down = (score(problem, end).objective for end in ends)
        found.append((up - down) / (2 * STEP))
    return np.array(found)


def _other_knowledge(model: Model) -> Iterator[Suspect]:
    constraints = list(getattr(model, "constraints", ()))
    tied = [c.with_margin(0.0) if takes_margin(c) and c.margin is None else c for c in constraints]
    if any(new is not old for new, old in zip(tied, constraints, strict=True)):
        yield Suspect({"constraints": (tied, "margin=0 in place of the default margin")})
    if constraints:
        yield Suspect({"constraints": ([], "the model without its constraints on Ω")})


def _penalties(model: Model) -> dict[str, float]:
    """The model's own penalties and those in its list of terms, where they are above 0."""
    counts = [f.name for f in fields(model) if f.metadata.get("scale") == "count"]
    values = {name: x for name, x in model.tunable_values.items() if name not in counts}
    terms = model.penalties if isinstance(model.penalties, list | tuple) else ()
    values |= {_label(term): term.weight for term in terms if isinstance(term, Weighted)}
    return {name: value for name, value in values.items() if value}


def _label(term: Weighted) -> str:
    return f"the factor of {penalty_name(term)}"


def _tidy(factors: dict[str, float]) -> dict[str, float]:
    return {name: float(f"{x:.3g}") if x > 1e-6 else 0.0 for name, x in factors.items()}


def _is_near(found: Array, target: Array, share: float = MATCH) -> bool:
    return bool(np.linalg.norm(found - target) < share * np.linalg.norm(target))
