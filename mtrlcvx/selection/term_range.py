"""Where to start the search for a parameter γ of a user's term, whose units are unknown.

The term is evaluated at a reference point: a ridge fit W, and a task covariance Ω half way between
the one that suits W and I/K. It *presses* at γ if it rules that point out, or if it charges a large
share of the null loss for it, compared with W = 0, b = 0 and Ω = I/K. Bisection on log γ finds
where it begins to. That tells a weight from a limit, and in which direction either gets weaker.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..data import Array, Data
from ..errors import InputError
from ..models import Model, Problem, Ridge, Shared
from ..models.result import Result
from ..solving.scoring import score
from ..solving.solve import solve_quietly
from ..terms.covariance import closed_form_factor

DECADES, BISECTIONS = 12.0, 7
"""γ is sought between 10⁻¹² and 10¹², to within a factor of 1.5."""
PRESSING_SHARE, BROKEN = 0.25, 1e-3
"""The share of the null loss that is a large charge, and the relative distance from a constraint
at which a point is ruled out."""
WEIGHT_STEP, LIMIT_STEP = 1 / 3, 1 / 8
"""The grid's steps, in decades. A solution is more sensitive to a limit than to a weight."""
LIMIT_HEAD_START = 0.5
"""A limit starts this many decades tighter than the one that the reference point just meets."""


class Pressure(NamedTuple):
    """What a term charges for the reference point, and how far that is outside its constraints."""

    charge: float
    violation: float


def strong_value(model: Model, name: str, data: Data, ridge: float) -> tuple[float, float]:
    """A value at which the parameter presses hard, and the factor of a step that weakens it.

    `ridge` is the weight of a typical ridge penalty, for the reference point.
    """
    model = model.with_only_terms_of(name)
    model = model.replace(**dict.fromkeys(model.unset, 1))
    shared = model.shared and Shared(ridge, ridge / data.n_features)
    plain = Ridge(ridge, loss=model.loss, weighting=model.weighting, shared=shared)
    fit = solve_quietly(plain.replace(fit_intercept=model.fit_intercept), data, tol=1e-3)
    errors: list[InputError] = []

    @cache
    def pressure(exponent: float) -> Pressure:
        try:
            return _pressure(
                Problem.bind(model.replace(**{name: 10**exponent}), data), fit.W, fit.b
            )
        except InputError as error:  # γ may have a limited range, as in γf + (1 − γ)g.
            errors.append(error)
            return Pressure(np.inf, np.inf)

    ends = -DECADES, DECADES
    is_limit = abs(pressure(ends[0]).violation - pressure(ends[1]).violation) > BROKEN
    weak, strong = sorted(
        ends, key=lambda at: pressure(at).violation if is_limit else pressure(at).charge
    )
    least, most = pressure(weak), pressure(strong)
    if not (is_limit or most.charge > least.charge + 1e-9 * abs(least.charge)):
        if errors:
            raise InputError(f"{name} is unset, and was tried as a number. {errors[0]}")
        raise InputError(
            f"No range for {name} follows from the data, since it acts neither as a weight nor as "
            f"a limit. Set it, or give tune a grid={{{name!r}: [...]}}."
        )
    large = PRESSING_SHARE * Problem.bind(plain, data).null_loss
    large = min(large, (most.charge - least.charge) / 2)
    for _ in range(BISECTIONS):
        charge, violation = pressure(middle := (weak + strong) / 2)
        presses = (
            violation > least.violation + BROKEN if is_limit else charge > least.charge + large
        )
        weak, strong = (weak, middle) if presses else (middle, strong)
    weaker = np.sign(weak - strong)
    if is_limit:
        return 10 ** (weak - weaker * LIMIT_HEAD_START), 10 ** (weaker * LIMIT_STEP)
    return 10**strong, 10 ** (weaker * WEIGHT_STEP)


def _pressure(problem: Problem, W: Array, b: Array) -> Pressure:
    """Built-in terms count too, and are the same at every γ."""
    parts = dict.fromkeys(problem.components, W / len(problem.components))
    reference, null = Result(parts, b), Result(dict.fromkeys(parts, 0 * W), 0 * b)
    if (omega := problem.omega) is not None:
        null.factor = np.eye(omega.size) / np.sqrt(omega.size)
        suited = closed_form_factor(omega.oriented(W))
        reference.factor = np.linalg.cholesky((suited @ suited.T + null.factor**2) / 2)
    at_reference, at_null = score(problem, reference), score(problem, null)
    # A barrier is infinite at W = 0, and then its own value stands for the difference.
    differences = [
        own.cost - (other.cost if np.isfinite(other.cost) else 0)
        for own, other in zip(at_reference.terms[1:], at_null.terms[1:], strict=True)
    ]
    violations = [term.violation for term in at_reference.terms]
    return Pressure(float(np.nansum(np.abs(differences))), float(np.nansum(violations)))
