"""Carry a solution's point and multipliers over to a problem whose knowledge may have changed."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ..errors import InputError
from ..knowledge.statement import Statement
from ..models.problem import Problem
from ..models.result import Result
from .solution import Solution


def as_start(problem: Problem, statements: Sequence[Any], start: Solution) -> Result:
    """Each row's multiplier starts where it stood, if its statement was there before."""
    if start.W.shape != problem.shape:
        raise InputError(
            f"start has W of shape {start.W.shape}, but the data needs {problem.shape}."
        )
    keys = (_key(entry.statement) for entry in start.account)
    before = dict(zip(keys, start.row_multipliers, strict=False))
    multipliers = np.zeros(len(problem.knowledge.rows))
    for statement, rows in zip(statements, problem.knowledge.rows_by_owner(), strict=True):
        old = before.get(_key(statement))
        if old is not None and len(old) == len(rows):
            multipliers[rows] = old
    return Result(start.components, start.b, factor=start.omega_factor, multipliers=multipliers)


def _key(constraint: Any) -> Hashable:
    """A user's class may hold arrays or lists, so only built-in statements go by value."""
    return constraint if isinstance(constraint, Statement) else id(constraint)
