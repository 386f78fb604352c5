"""Compile the CVXPY form of one term into a `Program`."""

from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.reductions.dcp2cone.dcp2cone import Dcp2Cone
from scipy import sparse

from ..data import Array, Matrix
from ..errors import InputError
from ..terms.cvxpy_form import Form
from .affine import Affine, NotCompiled, affine_map, flat, linear_parts, picking, stacked
from .atoms import Recognised, recognise
from .cones import Exponential, NonNegative, SecondOrder, Semidefinite
from .functions import Function, Interval
from .packing import packing
from .program import Block, Program

SIGNS = {"Inequality": -1, "NonPos": -1, "NonNeg": 1, "Equality": 0, "Zero": 0}
"""The linear constraints: the sign that makes their expression ≥ 0, and 0 for an equation."""


def compile_form(form: Form, argument: Any, entries: Matrix, name: str, owner: int = -1) -> Program:
    """`argument` is the variable that the form was called with, and equals ``entries @ x``.

    Raises
    ------
    NotCompiled
        If the form needs a cone that has no projection here.
    """
    expanded = _Expansion(argument)
    for penalty in form.penalties:
        expanded.add_penalty(penalty, np.ones(1))
    for constraint in form.constraints:
        expanded.add_constraint(constraint)
    matrices = _columns({argument.id: entries}, expanded.own_variables())
    width = matrices[argument.id].shape[1]

    def read(expression: Any) -> Affine:
        return affine_map(expression, matrices, width)

    cost, constant = np.zeros(width), expanded.constant
    for expression, weights in expanded.linear:
        matrix, offset = read(expression)
        cost, constant = cost + weights @ matrix, constant + float(weights @ offset)
    parts: list[tuple[Function | None, Affine]] = [
        (function, read(expression) if linear is None else read(expression).then(linear))
        for (function, linear), expression in expanded.atoms
    ]
    attributes = [c for own in expanded.own_variables() for c in own.domain]
    parts += _constraint_parts([*expanded.constraints, *attributes], read)
    numbers = [cost, constant, *(part for _, (A, c) in parts for part in (A.data, c))]
    if not all(np.isfinite(part).all() for part in numbers):
        raise InputError(f"{name} holds NaN or inf.")
    blocks = [Block(function, affine, owner) for function, affine in parts if len(affine.constant)]
    made = [variable for variable in form.variables if variable.id in matrices]

    def assign(x: Array) -> None:
        for v in [argument, *made]:
            v.save_value((matrices[v.id] @ x).reshape(v.shape, order="F"))

    def variables(x: Array) -> list[Any]:
        if named := [v for v in made if not v.name().startswith("_")]:
            assign(x)
        return named

    def evaluate(x: Array) -> float:
        assign(x)
        with np.errstate(all="ignore"):
            value = float(np.sum(form.cost.value))
        return np.inf if np.isnan(value) else value

    exact = evaluate if expanded.has_cones_in_cost else None
    return Program(entries.shape[1], cost, constant, blocks, variables, exact)


class _Expansion:
    """A form as weighted affine expressions, recognised atoms, and constraints on affine maps."""

    def __init__(self, argument: Any) -> None:
        self.argument, self.constant, self.has_cones_in_cost = argument, 0.0, False
        self.linear: list[tuple[Any, Array]] = []
        self.atoms: list[tuple[Recognised, Any]] = []
        self.constraints: list[Any] = []

    def add_penalty(self, expression: Any, weights: Array) -> None:
        """Add Σ weights · expression, by handing the weights down through the affine atoms."""
        if not weights.any():
            return
        if expression.is_affine():
            self.linear.append((expression, weights))
        elif isinstance(expression, cp.atoms.affine.affine_atom.AffAtom):
            parts, constant = linear_parts(expression)
            self.constant += float(weights @ constant)
            for argument, jacobian in parts:
                inner = weights * jacobian if isinstance(jacobian, float) else weights @ jacobian
                self.add_penalty(argument, inner)
        elif (known := recognise(expression, weights)) and self._takes(known, expression.args[0]):
            self.atoms.append((known, expression.args[0]))
        else:
            self.linear.append((self._in_cones(expression), weights))
            self.has_cones_in_cost = True

    def add_constraint(self, constraint: Any) -> None:
        if all(argument.is_affine() for argument in constraint.args):
            self.constraints.append(constraint)
        elif (radius := _radius(constraint)) is not None:
            finite, inner = np.flatnonzero(radius < np.inf), constraint.args[0].args[0]
            self.atoms.append(
                (Recognised(Interval(radius[finite]), picking(finite, inner.size)), inner)
            )
        else:
            self.constraints.append(self._in_cones(constraint))

    def own_variables(self) -> list[Any]:
        items = [*(e for e, _ in self.linear), *(e for _, e in self.atoms), *self.constraints]
        found = {v.id: v for item in items for v in item.variables() if v is not self.argument}
        return [found[key] for key in sorted(found)]

    def _takes(self, known: Recognised, inner: Any) -> bool:
        """The bound needs a function's conjugate if it acts on variables of the term's own."""
        on_given_only = all(variable is self.argument for variable in inner.variables())
        return on_given_only or hasattr(known.function, "conjugate")

    def _in_cones(self, item: Any) -> Any:
        canonical, constraints = Dcp2Cone().canonicalize_tree(item, False)
        for constraint in constraints:
            self.add_constraint(constraint)
        return canonical


def _radius(constraint: Any) -> Array | None:
    """r, if the constraint is |affine| ≤ r for constants r > 0."""
    if type(constraint) is not cp.constraints.Inequality:
        return None
    lower, upper = constraint.args
    if type(lower) is not cp.abs or not lower.args[0].is_affine() or not upper.is_constant():
        return None
    if lower.shape != constraint.shape:
        return None
    radius = flat(np.broadcast_to(flat(upper.value).reshape(upper.shape, order="F"), lower.shape))
    return radius if (radius > 0).all() else None


def _columns(given: dict[int, Matrix], own: list[Any]) -> dict[int, Matrix]:
    """Each variable's entries as a matrix times x. A symmetric one is packed."""
    bases = dict(given)
    for variable in own:
        attributes = variable.attributes
        if variable.is_complex() or attributes["sparsity"] not in (None, False):
            raise NotCompiled("it needs a complex or sparse variable")
        if attributes["diag"]:
            diagonal = np.diag(np.arange(1, variable.shape[0] + 1)).ravel() - 1
            bases[variable.id] = picking(diagonal, variable.shape[0])
        elif attributes["symmetric"] or attributes["PSD"] or attributes["NSD"]:
            bases[variable.id] = packing(variable.shape[0]).unpacking()
        else:
            bases[variable.id] = sparse.eye_array(variable.size, format="csr")
    width, start = sum(basis.shape[1] for basis in bases.values()), 0
    for key, basis in bases.items():
        shape = basis.shape[0], width
        bases[key] = sparse.csr_array(
            (basis.data, basis.indices + start, basis.indptr), shape=shape
        )
        start += basis.shape[1]
    return bases


def _constraint_parts(
    constraints: list[Any], read: Any
) -> Iterator[tuple[Function | None, Affine]]:
    equations: list[Affine] = []
    inequalities: list[Affine] = []
    for constraint in constraints:
        kind = type(constraint).__name__
        if kind in SIGNS:
            slack = read(constraint.expr)
            (inequalities if SIGNS[kind] else equations).append(
                slack.negated() if SIGNS[kind] < 0 else slack
            )
        elif kind == "PSD" and constraint.args[0].ndim == 2:
            cone = Semidefinite(constraint.args[0].shape[0])
            yield cone, read(constraint.args[0]).then(cone.packing.unpacking().T)
        elif kind == "SOC":
            (top, rest), count = constraint.args, constraint.args[0].size
            rows = np.arange(rest.size).reshape(count, -1, order="F" if constraint.axis else "C")
            order = np.column_stack([np.arange(count), count + rows])
            yield SecondOrder(order.shape[1]), stacked([read(top), read(rest)]).take(order.ravel())
        elif kind == "ExpCone":
            triples = stacked([read(argument) for argument in constraint.args])
            yield Exponential(), triples.take(np.arange(len(triples[1])).reshape(3, -1).T.ravel())
        else:
            raise NotCompiled(f"it needs the cone {kind}")
    if equations:
        yield None, _informative(stacked(equations), equality=True)
    if inequalities:
        yield NonNegative(), _informative(stacked(inequalities), equality=False)


def _informative(rows: Affine, equality: bool) -> Affine:
    """The rows without those that always hold, as Ω = Ωᵀ does, or a limit of inf."""
    rows.matrix.eliminate_zeros()
    empty, constant = np.diff(rows.matrix.indptr) == 0, rows.constant
    idle = empty & (constant == 0) if equality else (empty & (constant >= 0)) | (constant == np.inf)
    return rows.take(np.flatnonzero(~idle)) if idle.any() else rows
