"""A list of constraints on Ω, compiled for the fast route into sparse rows and projections."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..data import Array, TaskIndex
from .affine import affine_rows
from .constraint import Statement
from .rows import Rows


class Region(NamedTuple):
    """A convex set of symmetric matrices, known by its projection."""

    project: Callable[[Array], Array]
    confidence: float  # 0 if the constraint is hard.
    owner: int


@dataclass(frozen=True)
class Knowledge:
    """Constraints on Ω together with their NumPy form.

    Attributes
    ----------
    constraints : tuple
        As the user gave them. An `owner` is a position here.
    rows : Rows
        The affine ones. A soft equation is here as two opposite soft inequalities.
    regions : list of Region
        Those that have a projection.
    exact_only : list
        Those that have neither form.
    """

    constraints: tuple[Any, ...]
    tasks: TaskIndex
    rows: Rows
    regions: list[Region]
    exact_only: list[Any]


def compile_knowledge(constraints: Sequence[Any], names: Sequence[Hashable]) -> Knowledge:
    """Find each constraint's NumPy form."""
    tasks = TaskIndex(names)
    terms: list[tuple[int, int, int, float]] = []
    heads: list[tuple[float, bool, float, int]] = []
    extracted, regions, exact_only = [], [], []
    for owner, constraint in enumerate(constraints):
        confidence = getattr(constraint, "confidence", None) or 0.0
        if isinstance(constraint, Statement):
            for entries, bound in constraint.rows(tasks):
                terms += [(len(heads), *entry) for entry in entries]
                heads.append((bound, constraint.equality, confidence, owner))
        elif hasattr(constraint, "projector"):
            regions.append(Region(constraint.projector(tasks), confidence, owner))
        elif hasattr(constraint, "project"):
            regions.append(Region(partial(constraint.project, tasks=tasks), confidence, owner))
        elif (found := affine_rows(constraint, tasks)) is not None:
            labels = {"confidence": confidence, "owner": owner}
            extracted.append(
                replace(found, **{k: np.full(len(found), v) for k, v in labels.items()})
            )
        else:
            exact_only.append(constraint)
    rows = sum(extracted, Rows.from_lists(len(tasks), terms, heads))
    return Knowledge(tuple(constraints), tasks, _split_soft_equations(rows), regions, exact_only)


def _split_soft_equations(rows: Rows) -> Rows:
    split = rows.equality & (rows.confidence > 0)
    if not split.any():
        return rows
    rows = replace(rows, equality=rows.equality & ~split)
    twins = rows.take(split)
    return rows + replace(twins, coefficient=-twins.coefficient, bound=-twins.bound)
