"""A list of constraints on Ω, in the three forms that the fast route takes.

- A built-in statement, or a user's linear constraint, becomes sparse rows ⟨Aᵢ, Ω⟩ ≥ cᵢ.
- A class with its own projection becomes a *region*.
- Any other term is compiled from its CVXPY form into a program.

A constraint's position in the list is called the *owner* of its rows, region or program.

A *hard* constraint must hold. A *soft* one is a penalty on its violation, weighted by its
*confidence*. Ω is the covariance matrix of the K tasks.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self, TypeGuard

import numpy as np

from ..compiler.program import Program
from ..data import Array, Indices, TaskIndex, as_numbers
from ..errors import InputError, NotCompiled
from ..terms.constraint import SOFT_WIDTH, Constraint, OmegaTerm, confidence_of
from ..terms.cvxpy_form import call_on_omega, describe
from ..terms.protocols import Projectable
from .prior import NearPrior
from .programs import Projected, SquaredDistance, covariance_program, row_program
from .rows import Rows
from .statement import Statement, takes_margin

MAX_ROWS, MAX_TERMS = 100_000, 2_000_000
"""The most linear constraints, and the most coefficients in all of them."""
MAX_TASKS_DENSE = 2000
"""Functions and projections see all of Ω. Built-in linear statements have no such limit."""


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
    programs : dict
        The others, by owner: compiled from their CVXPY form, or None if that cannot be done.
    obstacles : list of str
        For each program that is None, a message that says why.
    has_unit_trace : bool
        Whether tr Ω = 1 holds besides. Only `project_omega` can leave the trace free.
    """

    constraints: tuple[OmegaTerm, ...]
    tasks: TaskIndex
    rows: Rows
    regions: list[Region]
    programs: dict[int, Program | None]
    obstacles: list[str]
    has_unit_trace: bool = True

    @property
    def cvxpy_only(self) -> list[OmegaTerm]:
        """The terms that have only a CVXPY form."""
        return [self.constraints[owner] for owner in self.programs]

    def rows_by_owner(self) -> list[Indices]:
        """The positions of each constraint's rows."""
        order = np.argsort(self.rows.owner, kind="stable")
        ends = np.cumsum(np.bincount(self.rows.owner, minlength=len(self.constraints)))
        return [order[start:end] for start, end in pairwise([0, *ends.tolist()])]

    def as_program(
        self, soft_unit: float, rows: Rows | None = None, owners: Sequence[int] | None = None
    ) -> Program:
        """The terms as one program, whose first block is Ω ⪰ 0.

        `soft_unit` is the cost in the loss's units that a confidence of 1 stands for. `rows` and
        `owners` replace the linear rows, and choose among the programs and regions.
        """
        if owners is None:
            owners = [*self.programs, *(region.owner for region in self.regions)]
        linear = row_program(self.rows if rows is None else rows, soft_unit)
        others = [self._program(owner, soft_unit) for owner in owners if owner in self.programs]
        size = len(self.tasks)
        program = Program.joined([covariance_program(size, self.has_unit_trace), linear, *others])
        for project, confidence, owner in self.regions:
            if owner in owners:
                region, weight = Projected(project, size), soft_unit * confidence / SOFT_WIDTH**2
                program = program.plus(
                    SquaredDistance(region, weight) if weight else region, owner=owner
                )
        return program

    def _program(self, owner: int, soft_unit: float) -> Program:
        """The program of a compiled term. A soft one's weight depends on the data."""
        from .user_terms import compile_user_term

        term, program = self.constraints[owner], self.programs.get(owner)
        if program is not None and not confidence_of(term):
            return program
        found = compile_user_term(term, self.tasks, owner, soft_unit)
        assert isinstance(found, Program)
        return found

    def with_default_margin(self, margin: float) -> Self:
        """Fill in each margin that is None: the amount by which an inequality must hold.

        A soft statement gets 0, since its cost already prefers a positive slack.
        """
        constraints, added = list(self.constraints), np.zeros(len(self.constraints))
        for owner, statement in enumerate(constraints):
            if takes_margin(statement) and statement.margin is None:
                added[owner] = own = 0.0 if statement.confidence else margin
                constraints[owner] = statement.with_margin(own)
        rows = replace(self.rows, bound=self.rows.bound + added[self.rows.owner])
        return replace(self, constraints=tuple(constraints), rows=rows)


def compile_knowledge(constraints: Sequence[OmegaTerm], names: Sequence[Hashable]) -> Knowledge:
    """Find each constraint's NumPy form."""
    tasks = TaskIndex(names)
    parts, regions, obstacles = [_statement_rows(constraints, tasks)], [], []
    programs: dict[int, Program | None] = {}
    for owner, constraint in enumerate(constraints):
        if isinstance(constraint, Statement):
            continue
        _require_dense_omega(constraint, tasks)
        confidence = confidence_of(constraint)
        if has_projection(constraint) and not _has_penalties(constraints[owner], tasks):
            regions.append(Region(_checked_projection(constraint, tasks), confidence, owner))
            continue
        from .user_terms import compile_user_term  # It imports CVXPY.

        try:
            found = compile_user_term(constraint, tasks, owner, soft_unit=1.0)
        except NotCompiled as reason:
            obstacles.append(f"{describe(constraint)} cannot be compiled, since {reason}")
            found = None
        if isinstance(found, Rows):
            parts.append(found)
        else:
            programs[owner] = found
    rows = _joined(parts).with_soft_equations_split()
    _require_few_rows(len(rows), len(rows.row))
    return Knowledge(tuple(constraints), tasks, rows, regions, programs, obstacles)


def has_projection(constraint: object) -> TypeGuard[Projectable]:
    return isinstance(constraint, Constraint) and isinstance(constraint, Projectable)


def _has_penalties(constraint: OmegaTerm, tasks: TaskIndex) -> bool:
    """Whether a term also returns penalties, which its projection could not stand for."""
    if isinstance(constraint, NearPrior):  # It has none, and this spares importing CVXPY.
        return False
    import cvxpy as cp

    omega = cp.Variable((len(tasks),) * 2)
    return bool(call_on_omega(constraint, omega, tasks).checked().penalties)


def _statement_rows(constraints: Sequence[OmegaTerm], tasks: TaskIndex) -> Rows:
    terms: list[tuple[int, int, int, float]] = []
    table: list[tuple[float, bool, float, int]] = []
    for owner, statement in enumerate(constraints):
        if isinstance(statement, Statement):
            for entries, bound in statement.rows(tasks):
                terms += [(len(table), *entry) for entry in entries]
                table.append((bound, statement.equality, statement.confidence or 0.0, owner))
                _require_few_rows(len(table), len(terms))
    return Rows.from_lists(len(tasks), terms, table)


def _joined(parts: list[Rows]) -> Rows:
    """All the rows, joined by halves, so that thousands of functions do not take quadratic time."""
    half = len(parts) // 2
    return _joined(parts[:half]) + _joined(parts[half:]) if half else parts[0]


def _checked_projection(constraint: Projectable, tasks: TaskIndex) -> Callable[[Array], Array]:
    """Try a projection once, so that a mistake shows here and not deep inside a solver."""

    def project(omega: Array) -> Array:
        return constraint.project(omega, tasks)

    name = type(constraint).__name__
    probe = np.eye(len(tasks)) / len(tasks)
    probe.flags.writeable = False
    try:
        nearest = project(probe)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name}.project(omega, tasks) must return a matrix and leave omega as it is: {error}"
        ) from error
    if np.shape(nearest) != probe.shape:
        raise InputError(f"{name}.project() must return a matrix of shape {probe.shape}.")
    as_numbers(nearest, f"The result of {name}.project()")
    return project


def _require_dense_omega(constraint: OmegaTerm, tasks: TaskIndex) -> None:
    if len(tasks) > MAX_TASKS_DENSE:
        raise InputError(
            f"{describe(constraint)}: this constraint works on all of Ω, and takes up to "
            f"{MAX_TASKS_DENSE:,} tasks, not {len(tasks):,}. Use statements such as Order."
        )


def _require_few_rows(n_rows: int, n_terms: int) -> None:
    if n_rows > MAX_ROWS or n_terms > MAX_TERMS:
        raise InputError(
            f"The knowledge is past the limit of {MAX_ROWS:,} linear constraints with "
            f"{MAX_TERMS:,} terms in all. Decay and Clusters grow as the square of their tasks."
        )
