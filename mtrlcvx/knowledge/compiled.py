"""A list of constraints on Ω, compiled for the fast route into rows, projections and programs."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from ..compiler.program import Program
from ..data import Array, Indices, TaskIndex, as_numbers
from ..errors import InputError, NotCompiled
from ..terms.constraint import SOFT_WIDTH, Constraint, confidence_of
from ..terms.cvxpy_form import call_on_omega, describe
from .prior import NearPrior
from .regions import Projected, SquaredDistance
from .row_program import covariance_program, row_program
from .rows import Rows
from .statement import Statement, takes_margin

MAX_ROWS, MAX_TERMS = 100_000, 2_000_000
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
        Why not.
    """

    constraints: tuple[Any, ...]
    tasks: TaskIndex
    rows: Rows
    regions: list[Region]
    programs: dict[int, Program | None]
    obstacles: list[str]

    @property
    def cvxpy_only(self) -> list[Any]:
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
        """The terms, or some rows and owners, as one program. Its first block is Ω ⪰ 0."""
        if owners is None:
            owners = [*self.programs, *(region.owner for region in self.regions)]
        linear = row_program(self.rows if rows is None else rows, soft_unit)
        others = [self._program(owner, soft_unit) for owner in owners if owner in self.programs]
        program = Program.joined([covariance_program(size := len(self.tasks)), linear, *others])
        for project, confidence, owner in self.regions:
            if owner in owners:
                region, weight = Projected(project, size), soft_unit * confidence / SOFT_WIDTH**2
                program = program.plus(
                    SquaredDistance(region, weight) if weight else region, owner=owner
                )
        return program

    def _program(self, owner: int, soft_unit: float) -> Program:
        """The program of a compiled term. A soft one's weight depends on the data."""
        from .functions import compile_function

        term, program = self.constraints[owner], self.programs.get(owner)
        if program is not None and not confidence_of(term):
            return program
        found = compile_function(term, self.tasks, owner, soft_unit)
        assert isinstance(found, Program)
        return found

    def with_default_margin(self, margin: float) -> Self:
        """Fill in each margin that is None. Soft statements get 0: they push past a tie anyway."""
        constraints, added = list(self.constraints), np.zeros(len(self.constraints))
        for owner, statement in enumerate(constraints):
            if takes_margin(statement) and statement.margin is None:
                added[owner] = own = 0.0 if statement.confidence else margin
                constraints[owner] = statement.with_margin(own)
        rows = replace(self.rows, bound=self.rows.bound + added[self.rows.owner])
        return replace(self, constraints=tuple(constraints), rows=rows)


def compile_knowledge(constraints: Sequence[Any], names: Sequence[Hashable]) -> Knowledge:
    """Find each constraint's NumPy form."""
    tasks = TaskIndex(names)
    parts, regions, obstacles = [_statement_rows(constraints, tasks)], [], []
    programs: dict[int, Program | None] = {}
    for owner, constraint in enumerate(constraints):
        if isinstance(constraint, Statement):
            continue
        _require_dense_omega(constraint, tasks)
        confidence = confidence_of(constraint)
        if has_projection(constraint) and not _has_penalties(constraint, tasks):
            regions.append(Region(_checked_projection(constraint, tasks), confidence, owner))
            continue
        from .functions import compile_function  # It imports CVXPY.

        try:
            found = compile_function(constraint, tasks, owner, soft_unit=1.0)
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


def has_projection(constraint: Any) -> bool:
    return isinstance(constraint, Constraint) and hasattr(constraint, "project")


def _has_penalties(constraint: Any, tasks: TaskIndex) -> bool:
    """A projection cannot stand for them. The built-in one has none, and needs no CVXPY."""
    if isinstance(constraint, NearPrior):
        return False
    import cvxpy as cp

    return bool(
        call_on_omega(constraint, cp.Variable((len(tasks),) * 2), tasks).checked().penalties
    )


def _statement_rows(constraints: Sequence[Any], tasks: TaskIndex) -> Rows:
    terms: list[tuple[int, int, int, float]] = []
    heads: list[tuple[float, bool, float, int]] = []
    for owner, statement in enumerate(constraints):
        if isinstance(statement, Statement):
            for entries, bound in statement.rows(tasks):
                terms += [(len(heads), *entry) for entry in entries]
                heads.append((bound, statement.equality, statement.confidence or 0.0, owner))
                _require_few_rows(len(heads), len(terms))
    return Rows.from_lists(len(tasks), terms, heads)


def _joined(parts: list[Rows]) -> Rows:
    """The sum, by halves, so that thousands of functions do not take quadratic time."""
    half = len(parts) // 2
    return _joined(parts[:half]) + _joined(parts[half:]) if half else parts[0]


def _checked_projection(constraint: Any, tasks: TaskIndex) -> Callable[[Array], Array]:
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


def _require_dense_omega(constraint: Any, tasks: TaskIndex) -> None:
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
