"""Start from an array, or from an earlier solution of a model whose terms may have changed."""

from collections.abc import Hashable, Sequence
from typing import TypeAlias

import numpy as np

from ..data import Array, ArrayLike, as_numbers
from ..errors import InputError
from ..knowledge.statement import Statement
from ..models.problem import SHARED, Problem
from ..models.result import Result
from ..terms.constraint import OmegaTerm
from .solution import Solution

Start: TypeAlias = Solution | ArrayLike
"""An earlier solution, or coefficients W of features by tasks."""


def as_start(problem: Problem, statements: Sequence[OmegaTerm], start: Start) -> Result:
    """The solution's point and multipliers, as a first iterate for this problem.

    Each constraint in `statements` keeps its multipliers if the solution had it too. A new one
    starts from 0.
    """
    if not isinstance(start, Solution):
        return _from_array(problem, start)
    _require_shape(start.W, problem)
    keys = (_key(entry.statement) for entry in start.account)
    before = dict(zip(keys, start.row_multipliers, strict=False))
    multipliers = np.zeros(len(problem.knowledge.rows))
    for statement, rows in zip(statements, problem.knowledge.rows_by_owner(), strict=True):
        old = before.get(_key(statement))
        if old is not None and len(old) == len(rows):
            multipliers[rows] = old
    return Result(
        start.components,
        start.b,
        factor=start.omega_factor,
        multipliers=multipliers,
        state=start.solver_state,
    )


def _from_array(problem: Problem, start: ArrayLike) -> Result:
    """W as the first component, less the tasks' mean if the model has a shared one."""
    W = as_numbers(start, "start, unless it is an earlier Solution,")
    _require_shape(W, problem)
    components = {name: np.zeros(problem.shape) for name in problem.components}
    if SHARED in components:
        components[SHARED] += W.mean(axis=1, keepdims=True)
    components[next(iter(components))] += W - components.get(SHARED, 0)
    multipliers = np.zeros(len(problem.knowledge.rows))
    return Result(components, np.zeros(W.shape[1]), multipliers=multipliers)


def _require_shape(W: Array, problem: Problem) -> None:
    if W.shape != problem.shape:
        raise InputError(
            f"start has W of shape {W.shape}, but the data needs {problem.shape}: a row for each "
            "feature, and a column for each task."
        )


def _key(constraint: OmegaTerm) -> Hashable:
    """Built-in constraints match by value. A user's may hold arrays, so it matches by identity."""
    return constraint if isinstance(constraint, Statement) else id(constraint)
