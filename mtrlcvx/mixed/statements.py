"""Hard statements about Ω, and how each statement stands at the fitted Ω.

Ω is the tasks' covariance, and Φ its factor of low rank, as in `posterior`. Statements give the
tasks coordinates for Ω's kernel, as an attribute does, so that the marginal likelihood decides how
far to trust them. A *hard* one, which has no confidence, must also hold exactly.

The functions here take a problem that has the knowledge on its Ω, with the margins settled.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..data import Array
from ..errors import InfeasibleError
from ..knowledge import Bound
from ..models.problem import Problem
from ..models.result import Result
from ..solving.account import TOUCHING, Entry, report_constraints
from ..solving.projection import project_omega
from ..terms.constraint import OmegaTerm, confidence_of
from .kernel import JITTER
from .omega import Known
from .posterior import Prior

ROUNDING = 1e-13
"""An eigenvalue below this share of the largest is 0."""
NEGLIGIBLE = 1e-4, 1e-6, 1e-9
"""Changes of a correlation that are put down to the projection's tolerance. Each is tried in turn,
until the statements hold without them."""


def whole_factor(prior: Prior | Known) -> Array:
    """A factor of Ω with the diagonal that Φ leaves out."""
    if not prior.unexplained.any():
        return prior.factor
    return np.hstack([prior.factor, np.diag(np.sqrt(prior.unexplained))])


def obeying(problem: Problem, prior: Prior | Known) -> Known | None:
    """The nearest correlation matrix that meets the hard knowledge, or None if the prior's does.

    Penalties, and soft terms that are not linear, give no coordinates, so they too act here.
    """
    knowledge, factor = problem.knowledge, whole_factor(prior)
    if not knowledge.constraints:
        return None
    linear = set(knowledge.rows.owner.tolist())
    chosen = {
        at: term
        for at, term in enumerate(knowledge.constraints)
        if not confidence_of(term) or at not in linear
    }

    def obeys(factor: Array) -> bool:
        entries = account(problem, factor)
        return all(entries[at].met for at, term in chosen.items() if not confidence_of(term))

    costs = any(program and program.has_cost for program in knowledge.programs.values())
    if not costs and not any(map(confidence_of, chosen.values())) and obeys(factor):
        return None
    size, names, before = np.sum(factor**2), problem.data.names, factor @ factor.T
    equal_variances = [Bound((name, name), 1 / len(names), 1 / len(names)) for name in names]
    try:
        omega = project_omega(before / size, [*chosen.values(), *equal_variances], names=names)
    except InfeasibleError:  # The statements themselves say that the tasks' variances differ.
        omega = project_omega(before / size, [*chosen.values()], names=names)
    for negligible in NEGLIGIBLE if prior.unexplained.any() else ():
        found = _with_few_changes(before, size * omega, prior.unexplained, negligible)
        if found and obeys(whole_factor(found)):
            return found
    return Known(_root(*np.linalg.eigh(size * omega)), np.zeros(len(omega)))


def _with_few_changes(
    before: Array, after: Array, unexplained: Array, negligible: float
) -> Known | None:
    """Ω as it is `after`, where each task that has not changed keeps its `unexplained` variance.

    Φ then gains only a column for each task that has. None if what is left for it is indefinite.
    """
    changed = np.abs(after - before).max(axis=1) > negligible
    unexplained = np.where(changed, JITTER, unexplained)
    rest = np.where(np.outer(changed, changed), after, before) - np.diag(unexplained)
    values, vectors = np.linalg.eigh(rest)
    return (
        Known(_root(values, vectors), unexplained) if values[0] > -ROUNDING * values[-1] else None
    )


def _root(values: Array, vectors: Array) -> Array:
    kept = values > ROUNDING * values[-1]
    return vectors[:, kept] * np.sqrt(values[kept])


def account(problem: Problem, factor: Array, given: Sequence[OmegaTerm] = ()) -> list[Entry]:
    """Each statement's slack at Ω, and whether it binds. Ω is fixed, so multipliers are 0."""
    at_omega = Result({}, np.zeros(0), factor=factor / np.linalg.norm(factor))
    entries = report_constraints(problem, given or problem.knowledge.constraints, at_omega)
    touching = TOUCHING / len(factor)
    return [
        replace(
            e,
            multiplier=0.0,
            binding=not confidence_of(e.statement) and (e.binding or e.slack <= touching),
        )
        for e in entries
    ]
