"""Rank the models of which a failed candidate may be the optimum, without solving any.

Such a model is a suspect: the given one with other penalty weights, another option or a further
term. Two tests of stationarity, called screens, estimate the weights that suit the candidate's
coefficients W.

1. Rescaling W's rows keeps its zeros, its ties within a row and its rank, so the objective is
   smooth along such moves, and at an optimum its directional derivatives vanish. They are linear
   in the weights, which least squares then gives.
2. The weight of a norm equals the dual norm of the loss's gradient.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from ..data import Array, Data
from ..errors import InputError
from ..fast.loss import profile_loss
from ..knowledge.compiled import compile_knowledge
from ..knowledge.statement import takes_margin
from ..models import Model, Problem
from ..models.named_penalties import named_in, with_named_penalties
from ..models.result import Result
from ..solving.scoring import score
from ..terms import ColumnNorms, L1Norm, NuclearNorm, RowNorms, SquaredNorm
from ..terms.cvxpy_form import penalty_name
from ..terms.penalty import Weighted
from ..terms.protocols import Norm, SmoothLoss

MOVES, STEP = 8, 1e-5
"""The number of random directions, and the step of the central differences along them."""
PLAUSIBLE = 0.1
"""The share of the derivatives that a suspect may leave unexplained, and still be worth a solve."""
EXACT = 1e-3
"""One that leaves less than this comes before all that leave more, however simple they are."""
PARSIMONY = 10
"""A suspect with one more free number must fit this many times better to come first."""
COMMON = SquaredNorm, L1Norm, RowNorms, ColumnNorms, NuclearNorm
"""The terms that a solver is apt to have besides the model's, or in their place."""


@dataclass(frozen=True)
class Suspect:
    """Other options for a model, each with its wording, and factors on some of its penalties."""

    options: dict[str, tuple[object, str]] = field(default_factory=dict)
    factors: dict[str, float] = field(default_factory=dict)
    guessed: bool = False  # No screen could estimate the factors.
    settled: bool = False  # The secant method is not to refine them.
    added: Weighted | None = None  # A term that the model lacks.

    @property
    def n_free(self) -> int:
        """How many numbers were fitted to the candidate. The choice of a term counts as one."""
        return 2 if self.added else len(set(self.factors.values()))

    def applied_to(self, model: Model) -> Model:
        """The model with these changes."""
        changes = {name: value for name, (value, _) in self.options.items()} | self._values(model)
        terms = [
            replace(term, weight=changes.pop(label)) if (label := _label(term)) in changes else term
            for term in _listed(model)
        ]
        if terms := terms + ([self.added] if self.added else []):
            changes["penalties"] = terms
        return model.replace(**changes)

    def sentence(self, model: Model, relation: str = "is") -> str:
        """The hint that names this suspect."""
        parts = [words for _, words in self.options.values()]
        if self.added:
            parts.append(f"a further term {penalty_name(self.added)}({self.added.weight:g})")
        parts += [f"{name}={value:g}" for name, value in self._values(model).items()]
        sentence, factors = (
            f"It {relation} the optimum for " + " and ".join(parts),
            self.factors.values(),
        )
        if not 0 < max(factors, default=0) < 1.01 * min(factors, default=0):
            return sentence + "."
        sentence += f", which is {max(factors):.3g} times the model's."
        if len(factors) == len(penalties(model)) and abs(max(factors) - 2) < 0.01:
            sentence += " A loss that is halved, as scikit-learn's is, has that effect."
        if abs(max(factors) - 1) > 0.01:
            sentence += (
                f" ADMM with ρ = {max(factors):.3g} ends there if its prox takes the penalty's "
                "weight in place of weight/ρ."
            )
        return sentence

    def _values(self, model: Model) -> dict[str, float]:
        """The penalties, to no more digits than it takes to match the candidate."""
        given, values = penalties(model), {}
        for name, factor in self.factors.items():
            digits = max(
                3 + (factor > 3 or self.settled), 1 - math.floor(math.log10(abs(factor - 1) + 1e-9))
            )
            values[name] = float(f"{factor * given[name]:.{digits}g}") if factor > 1e-5 else 0.0
        return values


def penalties(model: Model) -> dict[str, float]:
    """The model's own penalties and those in its list of terms, where they are above 0."""
    counts = [own.name for own in fields(model) if own.metadata.get("scale") == "count"]
    values = {name: x for name, x in model.tunable_values.items() if name not in counts}
    values |= {_label(term): term.weight for term in _listed(model) if _label(term)}
    return {name: value for name, value in values.items() if value}


def _listed(model: Model) -> list[Any]:
    """The terms in the model's `penalties`, if that is a plain list."""
    return list(model.penalties) if isinstance(model.penalties, list | tuple) else []


def _label(term: object) -> str:
    """The name under which a listed term's weight is reported, or nothing if it has none."""
    return f"the factor of {penalty_name(term)}" if isinstance(term, Weighted) else ""


def ranked_suspects(
    model: Model, data: Data, point: Result, has_b: bool, best: Result
) -> list[Suspect]:
    """The suspects that pass a screen, best first, and then those that no screen can test.

    `has_b` says whether the candidate gave intercepts, and `best` is the model's optimum.
    """
    variants = [Suspect()]
    if np.ptp(data.mass) > 0:
        other = "rows" if model.weighting == "tasks" else "tasks"
        variants.append(Suspect({"weighting": (other, f"the weighting {other!r}")}))
    if model.fit_intercept and not (has_b and point.b.any()):
        option = {"fit_intercept": (False, "a model with no intercept")}
        variants += [Suspect(variant.options | option) for variant in variants]
    (mismatch, _), *fits = (fit for x in variants for fit in _screened(x, model, data, point))
    fits += _with_other_terms(model, data, point)
    fits.sort(key=lambda fit: (fit[0] > EXACT * mismatch, fit[0] * PARSIMONY ** fit[1].n_free))
    likely = [suspect for residual, suspect in fits if residual < PLAUSIBLE * mismatch][:2]

    known = _by_dual_norms(model, data, point)
    if len(point.components) > 1:  # That screen saw the split that suits the model's penalties.
        with_options = [replace(suspect, settled=True) for suspect in likely if suspect.options]
        likely = [*with_options[:1], *_each_and_all(known), *likely]
    guesses = _guesses(model, known, bool(np.linalg.norm(point.W) < np.linalg.norm(best.W)))
    rest = guesses + variants[1:] if has_b and point.b.any() else variants[1:] + guesses
    ranked = [*likely, *_other_knowledge(model), *rest]
    return [suspect for at, suspect in enumerate(ranked) if suspect not in ranked[:at]]


def unscreened(model: Model, data: Data, point: Result) -> list[str]:
    """The penalties of which no screen can tell the value that the point suits.

    The screens need a smooth loss, and an objective that is linear in the penalty. Of several
    components they see only the split that suits the model's penalties.
    """
    names = list(penalties(model))
    if not isinstance(model.loss_term, SmoothLoss):
        return names
    if len(point.components) > 1:
        known = _by_dual_norms(model, data, point)
        return names if set(names) - set(known) else []
    (mismatch, _), *fits = _screened(Suspect(), model, data, point)
    if len(names) > 1 and any(residual < EXACT * mismatch for residual, _ in fits):
        return names  # Some values suit it, and there may be too few equations to single them out.

    def is_linear(name: str) -> bool:
        at = [Suspect(factors={name: factor}) for factor in (1.0, 2.0, 3.0)]
        low, middle, high = (_derivatives(x.applied_to(model), data, point) for x in at)
        return bool(np.linalg.norm(low + high - 2 * middle) < 1e-5 * np.linalg.norm(high - low))

    return [name for name in names if not is_linear(name)]


def _each_and_all(factors: dict[str, float]) -> list[Suspect]:
    """Suspects with each of these factors alone, and with all of them.

    A factor above 1 is certain, and comes first. One below 1 may only mean that its component is 0.
    """
    off = {name: factor for name, factor in factors.items() if abs(factor - 1) > 1e-3}
    order = sorted(off, key=lambda name: (off[name] < 1, off[name]))
    each = [Suspect(factors={name: off[name]}, settled=len(off) > 1) for name in order]
    joint = [Suspect(factors=off, settled=True)]
    if len(off) < 2:
        return each
    return joint + each if np.ptp([*off.values()]) < 1e-2 else each[:1] + joint + each[1:]


def _guesses(model: Model, known: dict[str, float], smaller: bool) -> list[Suspect]:
    """Double or halve each penalty that the dual norms do not give, as a start for the secant.

    Both screens fail for a nonsmooth loss, and a factor of 2 is the commonest mistake. `smaller`
    says whether the candidate's W is shorter than the optimum's. The parameters of a user's terms
    come first, since the screens see neither a limit nor a term on the task covariance. Which way
    they shorten W is not known.
    """
    radii = [own.name for own in fields(model) if own.metadata.get("scale") == "radius"]
    names = [name for name in penalties(model) if name not in known]
    both_ways = [(name, x) for name in names if name in model.term_parameters for x in (2.0, 0.5)]
    one_way = [(name, 2.0 if smaller != (name in radii) else 0.5) for name in names]
    return [Suspect(factors={name: x}, guessed=True) for name, x in both_ways + one_way]


def _screened(
    variant: Suspect, model: Model, data: Data, point: Result
) -> Iterator[tuple[float, Suspect]]:
    """The variant as it is and with fitted penalties, each with the norm of its derivatives."""
    if "fit_intercept" in variant.options:
        point = replace(point, b=0 * point.b)

    def derivatives(factors: dict[str, float]) -> Array:
        return _derivatives(replace(variant, factors=factors).applied_to(model), data, point)

    base, names = derivatives({}), list(penalties(model))
    yield float(np.linalg.norm(base)), variant
    effects = {name: derivatives({name: 2.0}) - base for name in names}
    together, alone, apart = [[names]], [[[name]] for name in names], [[[name] for name in names]]
    for groups in alone if len(names) < 2 else together + alone + apart:
        A = np.column_stack([sum(effects[name] for name in group) for group in groups])
        if np.isfinite(A).all() and np.isfinite(base).all():
            steps = np.linalg.lstsq(A, -base)[0].clip(-1)
            found = {n: 1 + float(x) for group, x in zip(groups, steps, strict=True) for n in group}
            yield _residual_norm(base + A @ steps, base), replace(variant, factors=found)


def _with_other_terms(model: Model, data: Data, point: Result) -> Iterator[tuple[float, Suspect]]:
    """Each common term that the model lacks, beside its penalties and in their place."""
    if len(point.components) > 1 or not isinstance(model.penalties, list | tuple):
        return
    present = {type(term) for term in Problem.bind(model, data).terms}
    variants = Suspect(), Suspect(factors=dict.fromkeys(penalties(model), 0.0))
    bases = []
    for variant in variants:
        with suppress(InputError):  # Some models need their penalties.
            bases.append(_derivatives(variant.applied_to(model), data, point))
    for kind in (kind for kind in COMMON if kind not in present):
        effect = _derivatives(Suspect(added=kind(1.0)).applied_to(model), data, point) - bases[0]
        for variant, base in zip(variants, bases, strict=False):
            if 0 < (weight := -float(base @ effect) / (float(effect @ effect) or 1.0)) < np.inf:
                term = kind(float(f"{weight:.4g}"))
                yield (
                    _residual_norm(base + weight * effect, bases[0]),
                    replace(variant, added=term, settled=True),
                )


def _residual_norm(remainder: Array, mismatch: Array) -> float:
    """The norm of what a fit leaves, floored, since the candidate is itself only approximate."""
    return float(max(np.linalg.norm(remainder), 1e-4 * np.linalg.norm(mismatch)))


def _derivatives(model: Model, data: Data, point: Result) -> Array:
    """The objective's derivatives along random rescalings of each component's rows."""
    problem = Problem.bind(model, data)
    rng, parts = np.random.default_rng(0), point.components
    if problem.omega is not None:  # Its own terms do not change along these moves.
        free = compile_knowledge((), list(problem.knowledge.tasks))
        problem = replace(problem, omega=replace(problem.omega, knowledge=free))
    means = problem.data.feature_moments()[0] * problem.fit_intercept

    def objective(scales: Array) -> float:
        moved = {name: V * (1 + x) for (name, V), x in zip(parts.items(), scales, strict=True)}
        # With the scores at the mean row held, an error in b counts little.
        b = point.b - means @ (sum(moved.values()) - point.W)
        return score(problem, replace(point, components=moved, b=b), solve=False).objective

    moves = STEP * rng.normal(size=(MOVES, len(parts), problem.shape[0], 1))
    return np.array([objective(move) - objective(-move) for move in moves]) / (2 * STEP)


def _by_dual_norms(model: Model, data: Data, point: Result) -> dict[str, float]:
    """The factor on each norm that is alone on a component. This needs no split of W.

    At an optimum, the dual norm of the loss's gradient is the penalty, unless the component is 0.
    """
    problem, factors = Problem.bind(with_named_penalties(model), data), {}
    if not isinstance(problem.loss, SmoothLoss):
        return {}
    gradient = profile_loss(problem).evaluate(point.W)[1]
    for terms in problem.components.values():
        if len(terms) == 1 and isinstance(norm := terms[0], Norm):
            for named in named_in(norm).values():
                if named.value:
                    factors[named.name] = norm.dual_norm(gradient) / named.value
    return factors


def _other_knowledge(model: Model) -> Iterator[Suspect]:
    """Suspects with the constraints on the task covariance relaxed to margin 0, or left out."""
    constraints = list(getattr(model, "constraints", ()))
    tied = [c.with_margin(0.0) if takes_margin(c) and c.margin is None else c for c in constraints]
    if any(new is not old for new, old in zip(tied, constraints, strict=True)):
        yield Suspect({"constraints": (tied, "margin=0 in place of the default margin")})
    if constraints:
        yield Suspect({"constraints": ([], "the model without its constraints on Ω")})
