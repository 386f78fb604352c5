"""Compile a user's function or class on Ω: into sparse rows where it is linear, else a program."""

from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..compiler.affine import stacked
from ..compiler.compile import compile_form
from ..compiler.packing import packing
from ..compiler.program import Program
from ..data import TaskIndex
from ..terms.constraint import SOFT_WIDTH, confidence_of
from ..terms.cvxpy_form import Form, call_on_omega
from .affine import affine_slack, read_scalars
from .row_program import row_program
from .rows import Rows

MANY_ROWS = 2500
"""Past this many hard rows a function stays a program, which no engine takes row by row."""


def compile_function(term: Any, tasks: TaskIndex, owner: int, soft_unit: float) -> Rows | Program:
    """The rows, if the term has only constraints that are linear in Ω alone, and else its program.

    Any other soft term acts on a nearby matrix, whose distance from Ω has a cost.
    """
    size, confidence = len(tasks), confidence_of(term)
    omega = cp.Variable((size, size), symmetric=True, name="_omega")
    returned = call_on_omega(term, omega, tasks)
    rows, others = read_scalars(returned.items, omega, returned.name)
    form = returned._replace(items=others).checked()

    def compiled(form: Form, argument: Any = omega) -> Program:
        entries = packing(size).unpacking() / size
        return compile_form(form, argument, entries, returned.name, owner, distinct=not confidence)

    linear = (
        not form.variables
        and not hasattr(term, "project")
        and all(map(affine_slack, form.constraints))
    )
    if confidence and not linear:
        whole, true = returned.checked(), cp.Variable((size, size), symmetric=True)
        distance = (
            soft_unit * confidence / 2 * (size / SOFT_WIDTH) ** 2 * cp.sum_squares(true - omega)
        )
        return compiled(
            Form([*whole.penalties, distance], whole.constraints, [*whole.variables, omega]), true
        )
    if (
        linear
        and form.constraints
        and (confidence or sum(c.size for c in form.constraints) <= MANY_ROWS)
    ):
        rows += _as_rows(compiled(form._replace(penalties=[])), size)
        form = form._replace(constraints=[])
    rows = rows.labelled(confidence, owner)
    if not form.penalties and not form.constraints:
        return rows
    return Program.joined(
        [row_program(rows.with_soft_equations_split(), soft_unit), compiled(form)]
    )


def _as_rows(program: Program, size: int) -> Rows:
    """The rows of a program that has only equations and inequalities."""
    if not program.blocks:
        return Rows.from_lists(size, [], [])
    matrix, constant = stacked([block.map for block in program.blocks])
    entries, packed = sparse.coo_array(matrix), packing(size)
    coefficients = size * packed.weights[entries.col] * entries.data
    terms = [entries.row, packed.first[entries.col], packed.second[entries.col], coefficients]
    heads = np.zeros((len(constant), 4))
    heads[:, 0] = -constant
    heads[:, 1] = np.concatenate(
        [np.full(len(block.map.constant), block.function is None) for block in program.blocks]
    )
    return Rows.from_lists(size, np.column_stack(terms), heads)
