"""How a mixed model's Ω meets the hard statements, and the account of how each statement stands.

The functions here take a problem that has the knowledge on its Ω, with the margins settled.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..data import Array
from ..models.problem import Problem
from ..models.result import Result
from ..solving.account import TOUCHING, Entry, report_constraints
from ..solving.projection import project_omega
from ..terms.constraint import confidence_of


def obeying(problem: Problem, factor: Array) -> Array | None:
    """A factor of the nearest Ω that meets the hard knowledge, or None if this one does.

    Penalties, and soft terms that are not linear, draw no edges, so they too act here.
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
    omega = project_omega(factor @ factor.T / size, [*chosen.values()], names=problem.data.names)
    values, vectors = np.linalg.eigh(omega)
    kept = values > 1e-13 * values[-1]
    return vectors[:, kept] * np.sqrt(values[kept] * size)


def account(problem: Problem, factor: Array, given: Sequence[Any] = ()) -> list[Entry]:
    """How each statement stands at Ω. As Ω is not a variable here, none has a multiplier."""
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
