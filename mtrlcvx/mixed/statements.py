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
from .posterior import Prior


def whole_factor(prior: Prior) -> Array:
    """A factor of Ω with the diagonal that Φ leaves out."""
    if not prior.unexplained.any():
        return prior.factor
    return np.hstack([prior.factor, np.diag(np.sqrt(prior.unexplained))])


def obeying(problem: Problem, factor: Array) -> Array | None:
    """A factor of the nearest correlation matrix that meets the hard knowledge, or None if Ω does.

    Penalties, and soft terms that are not linear, give no coordinates, so they too act here.
    """
    knowledge = problem.knowledge
    if not knowledge.constraints:
        return None
    linear, entries = set(knowledge.rows.owner.tolist()), account(problem, factor)
    chosen = {
        at: term
        for at, term in enumerate(knowledge.constraints)
        if not confidence_of(term) or at not in linear
    }
    costs = any(program and program.has_cost for program in knowledge.programs.values())
    if not costs and all(entries[at].met and not confidence_of(t) for at, t in chosen.items()):
        return None
    size = np.sum(factor**2)
    target, names = factor @ factor.T / size, problem.data.names
    equal_variances = [Bound((name, name), 1 / len(names), 1 / len(names)) for name in names]
    try:
        omega = project_omega(target, [*chosen.values(), *equal_variances], names=names)
    except InfeasibleError:  # The statements themselves say that the tasks' variances differ.
        omega = project_omega(target, [*chosen.values()], names=names)
    values, vectors = np.linalg.eigh(omega)
    kept = values > 1e-13 * values[-1]
    return vectors[:, kept] * np.sqrt(values[kept] * size)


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
