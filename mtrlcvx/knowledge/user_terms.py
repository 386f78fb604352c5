"""Compile a user's function or class on Ω.

If it has only linear constraints on Ω, it becomes sparse `Rows`, which every engine takes, as the
built-in statements do. Otherwise it becomes a `Program`, which needs the general engine.

Ω is the covariance matrix of the K tasks.
"""

import math
from dataclasses import replace

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..compiler.affine import DATA_ROUNDINGS, EPSILON, stacked
from ..compiler.compile import Given
from ..compiler.equilibration import whitened
from ..compiler.packing import packing
from ..compiler.program import Program
from ..compiler.reading import weighted_entries
from ..compiler.reuse import compile_once
from ..data import TaskIndex
from ..errors import InputError
from ..terms.constraint import SOFT_WIDTH, OmegaTerm, confidence_of
from ..terms.cvxpy_adapter import LINEAR_CONSTRAINTS, kind, linear_slack
from ..terms.cvxpy_form import Form, Item, call_on_omega
from ..terms.cvxpy_types import Variable
from ..terms.protocols import Projectable
from .programs import row_program
from .rows import Rows

MANY_ROWS = 2500
"""A function with more hard linear constraints than this stays a `Program`."""


def compile_user_term(
    term: OmegaTerm, tasks: TaskIndex, owner: int, soft_unit: float
) -> Rows | Program:
    """The rows, if the term has only constraints that are linear in Ω alone, and else its program.

    A soft term that is not linear holds for a second matrix S, at the cost (c/2)(K‖Ω − S‖/w)².
    Here c is its confidence times `soft_unit`, and w is `SOFT_WIDTH`. `owner` is the term's
    position among the constraints, and `soft_unit` the null loss of one typical observation.
    """
    size, confidence = len(tasks), confidence_of(term)
    omega = cp.Variable((size, size), symmetric=True, name="_omega")
    returned = call_on_omega(term, omega, tasks)
    rows, others = _scalar_rows(returned.items, omega, returned.name)
    form = returned._replace(items=others).checked()

    def compiled(form: Form, given: Variable) -> Program:
        entries, is_hard = packing(size).unpacking() / size, not confidence
        return compile_once(form, [Given(given, entries)], returned.name, whitened, owner, is_hard)

    # A soft term with a projection costs its distance on every route, even if it is linear.
    is_linear = not form.variables and not isinstance(term, Projectable)
    is_linear = is_linear and all(map(linear_slack, form.constraints))
    if confidence and not is_linear:
        # The variable that the term was called with plays the part of S.
        on_s, actual = returned.checked(), cp.Variable((size, size), symmetric=True)
        weight = soft_unit * confidence * (size / SOFT_WIDTH) ** 2
        penalties = [*on_s.penalties, weight / 2 * cp.sum_squares(actual - omega)]
        return compiled(Form(penalties, on_s.constraints, [*on_s.variables, omega]), actual)
    n_rows = sum(constraint.size for constraint in form.constraints)
    if is_linear and n_rows and (confidence or n_rows <= MANY_ROWS):
        rows += _as_rows(compiled(form._replace(penalties=[]), omega), size)
        form = form._replace(constraints=[])
    rows = rows.labelled(confidence, owner)
    if not form.penalties and not form.constraints:
        return rows
    linear = row_program(rows.with_soft_equations_split(), soft_unit, owner)
    return Program.joined([linear, compiled(form, omega)])


def _as_rows(program: Program, size: int) -> Rows:
    """The rows of a program that has only equations and inequalities."""
    if not program.blocks:
        return Rows.from_lists(size, [], [])
    slacks = stacked([block.map for block in program.blocks])
    matrix, constant = slacks.matrix, slacks.constant
    entries, packed = sparse.coo_array(matrix), packing(size)
    coefficients = size * packed.weights[entries.col] * entries.data
    terms = [entries.row, packed.first[entries.col], packed.second[entries.col], coefficients]
    # As `Rows.from_lists` takes it: each row's bound, is-equation flag, confidence and owner.
    table = np.zeros((len(constant), 4))
    table[:, 0] = -constant
    table[:, 1] = np.concatenate(
        [np.full(len(block.map.constant), block.function is None) for block in program.blocks]
    )
    rows = Rows.from_lists(size, np.column_stack(terms), table)
    return replace(rows, error=slacks.error(size))  # No entry of the packed KΩ is above K.


def _scalar_rows(items: list[Item], omega: Variable, name: str) -> tuple[Rows, list[Item]]:
    """The rows of the items that are weighted sums of single entries, and the other items.

    Checking and compiling 80 of these would take about as long as the whole solve. Rounding is
    bounded as in `Affine`: by a multiple of the sum of the weights' absolute values.
    """
    terms: list[tuple[int, int, int, float]] = []
    table: list[tuple[float, bool, float, int]] = []  # Bound, is an equation, confidence, owner.
    errors, others = [], []
    for item in items:
        relation = kind(item)
        read = weighted_entries(item.expr, omega) if relation in LINEAR_CONSTRAINTS else None
        if read is None:
            others.append(item)
            continue
        (entries, constants), sign = read, -1 if relation == "<=" else 1
        bound = -sign * sum(constants)
        if bound == -np.inf and relation != "==":
            continue  # As in `omega[0, 1] <= limit`, with inf for "no limit".
        # Ω[i, j] and Ω[j, i] are one entry. Each gets the sum of its weights, and of their sizes.
        totals: dict[tuple[int, int], tuple[float, float]] = {}
        for i, j, weight in entries:
            total, size = totals.get(key := (min(i, j), max(i, j)), (0.0, 0.0))
            totals[key] = total + sign * weight, size + abs(weight)
        tolerance = (DATA_ROUNDINGS + len(entries) + len(constants)) * EPSILON
        constant_size = sum(map(abs, constants))
        error = tolerance * (constant_size + sum(size for _, size in totals.values()))
        if not math.isfinite(error):
            raise InputError(f"{name} holds NaN or inf.")
        kept = [(*key, a) for key, (a, size) in totals.items() if abs(a) > tolerance * size]
        is_rounding = abs(bound) <= (tolerance * constant_size if kept else error)
        terms += [(len(table), *entry) for entry in kept]
        table.append((0.0 if is_rounding else bound, relation == "==", 0.0, 0))
        errors.append(2 * error)  # What is dropped is at most as large again.
    rows = Rows.from_lists(omega.shape[0], terms, table)
    return replace(rows, error=np.array(errors, dtype=float)), others
