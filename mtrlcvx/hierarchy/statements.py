"""Statements about Ω, as coordinates that the kernel takes like any other attribute.

Together, the statements pull some pairs of tasks towards being related. Those pairs are the edges
of a graph: a path for `Decay`, cliques for `Clusters`, and scattered links for an interview's
answers. A task's coordinates are its connected part, and its place within that part. The evidence
then decides how much each matters, so a wrong statement costs little.

The functions here take a problem that has the knowledge on its Ω, with the margins settled.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ..data import Array
from ..models.problem import Problem
from ..models.result import Result
from ..solving.account import TOUCHING, Entry, report_constraints
from ..solving.projection import project_omega
from ..terms.constraint import confidence_of

MAX_AXES = 24


def coordinates(problem: Problem) -> list[Array]:
    """Where the statements put the tasks."""
    if not problem.knowledge.constraints:
        return []
    from scipy.sparse.csgraph import connected_components

    rows = problem.knowledge.rows
    # A hard statement pulls as much as the surest soft one. An equation pulls neither way.
    pulls = np.where(rows.confidence > 0, rows.confidence, rows.confidence.max(initial=0) or 1)
    graph = sparse.coo_array(rows.combination(pulls * ~rows.equality)).toarray()
    np.fill_diagonal(graph, 0)
    graph[graph <= 1e-9 * np.abs(graph).max()] = 0
    n_parts, part = connected_components(sparse.csr_array(graph), directed=False)
    values, vectors = np.linalg.eigh(np.diag(graph.sum(axis=1)) - graph)
    # The biharmonic embedding (Lipman, Rustamov and Funkhouser, 2010) spaces a path about evenly.
    # Axes of one eigenvalue are kept or dropped together, as they have no order.
    kept = values < (1 - 1e-9) * np.append(values, [np.inf] * (MAX_AXES + 1))[n_parts + MAX_AXES]
    kept[:n_parts] = False
    found = [np.eye(n_parts)[part], vectors[:, kept] / values[kept]]
    sizes = [np.sqrt(each.var(axis=0).sum()) for each in found]
    return [each / size for each, size in zip(found, sizes, strict=True) if size > 0]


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
