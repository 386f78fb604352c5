"""Start from an earlier solution, even if the constraints on the task covariance have changed."""

from collections.abc import Hashable, Sequence

import numpy as np

from ..errors import InputError
from ..knowledge.statement import Statement
from ..models.problem import Problem
from ..models.result import Result
from ..terms.constraint import OmegaTerm
from .solution import Solution


def as_start(problem: Problem, statements: Sequence[OmegaTerm], start: Solution) -> Result:
    """The solution's point and multipliers, as a first iterate for this problem.

    Each constraint in `statements` keeps its multipliers if the solution had it too. A new one
    starts from 0.
    """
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


def _key(constraint: OmegaTerm) -> Hashable:
    """Built-in constraints match by value. A user's may hold arrays, so it matches by identity."""
    return constraint if isinstance(constraint, Statement) else id(constraint)
