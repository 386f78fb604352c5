"""Compile a term once, for all values of its weight.

A form is split into a weight w > 0 and a form of unit weight, and the program of the latter is
kept. It serves every later solve in which the term has the same expression, whatever its weight
and whatever else has changed: other terms, other penalties or the targets.

The term is still called for each solve, and a program is found by the contents of the expression
that it returned. So a change in the arrays that a function reads can never give a stale program. A
new limit or matrix inside the expression makes another program, which is compiled.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..data import Array
from ..terms import cvxpy_adapter as adapter
from ..terms.cvxpy_adapter import kind
from ..terms.cvxpy_form import Form
from ..terms.cvxpy_types import Expression, Variable
from .compile import Given, compile_parts, decomposed
from .decomposition import Decomposition
from .elimination import eliminated
from .functions import Function, Weighted
from .groups import OfNorms, OfPositiveSide
from .inlining import Inlined, inlined
from .program import Program
from .spectral import OfEigenvalues
from .sublevel import Sublevel

MAX_KEPT, OVERHEAD = 2_000_000, 2000
"""The most nonzero coefficients in the cache, at some tens of bytes each, and how many more each
program is charged. A larger cache compiles less often, and holds more memory."""


class _Kept(NamedTuple):
    """A program of unit weight, and the CVXPY variables, given and own, whose values it sets."""

    program: Program
    variables: list[Variable]
    size: int


class _Store(threading.local):
    """The programs that were used last. Each thread has its own, since they set their variables."""

    def __init__(self) -> None:
        self.programs: OrderedDict[Hashable, _Kept] = OrderedDict()
        self.size = 0

    def get(self, key: Hashable | None, make: Callable[[], _Kept]) -> _Kept:
        if key is None:
            return make()
        if key not in self.programs:
            self.programs[key] = make()
            self.size += self.programs[key].size
        self.programs.move_to_end(key)
        found = self.programs[key]
        while self.size > MAX_KEPT:
            self.size -= self.programs.popitem(last=False)[1].size
        return found


_STORE = _Store()


class Reusable:
    """A checked form, whose programs come from earlier ones that differed only in the weight.

    `given` names the variables that the term was called with. Their entries may differ in each
    call of `program`, and the form is taken apart at most once. With `eliminates`, own variables
    are minimised out where `inlining` or `elimination` can.
    """

    def __init__(
        self, form: Form, given: Sequence[Given], name: str, eliminates: bool = False
    ) -> None:
        self.form, self.name, self.eliminates = form, name, eliminates
        self.weight, penalties = _unit_weight(form.penalties)
        self._unit_form = form._replace(penalties=penalties)
        self._variables = [*(each.variable for each in given), *form.variables]
        self._arguments = {each.variable.id for each in given if not each.is_free}
        self._digest = adapter.digest([penalties, form.constraints], self._variables)
        self._plain: dict[Hashable, _Kept] = {}

    @cached_property
    def _inlined(self) -> Inlined:
        return inlined(self._unit_form) if self.eliminates else Inlined(self._unit_form, [])

    @cached_property
    def _parts(self) -> Decomposition:
        return decomposed(self._inlined.form, self._arguments)

    def program(
        self,
        given: Sequence[Given],
        finish: Callable[[Program], Program] | None = None,
        owner: int = -1,
        drop_redundant: bool = True,
    ) -> Program:
        """As `compile_parts`, followed by `finish`, which rescales the term's own variables."""
        kept = self._kept(given, finish, owner, drop_redundant)
        return _with_weight(kept, self.weight, self.form, self._variables)

    def _kept(
        self,
        given: Sequence[Given],
        finish: Callable[[Program], Program] | None,
        owner: int,
        drop_redundant: bool,
    ) -> _Kept:
        options = owner, drop_redundant, self.eliminates, *(each.is_free for each in given)
        units = _diagonal(given)

        def make() -> _Kept:
            if units is not None and (plain := self._plain.get(options)) is not None:
                first, variables = _in_units(plain.program, units), plain.variables
            else:
                first = compile_parts(self._parts, given, self.name, owner, drop_redundant)
                first = self._inlined.completed(eliminated(first)) if self.eliminates else first
                variables = self._variables
            program = finish(first) if finish else first
            # A map may be a view of the user's array, which is free to change.
            blocks, evaluate = deepcopy(program.blocks), first.evaluate and program.evaluate
            size = OVERHEAD + program.width + sum(block.map.matrix.nnz for block in blocks)
            return _Kept(replace(program, blocks=blocks, evaluate=evaluate), variables, size)

        entries = adapter.digest([each.entries for each in given], [])
        kept = _STORE.get(self._digest and (self._digest, entries, finish, options), make)
        if (
            units is not None
            and (units == 1).all()
            and not finish
            and _suits_any_units(kept.program)
        ):
            self._plain[options] = kept
        return kept


def _diagonal(given: Sequence[Given]) -> Array | None:
    """The unit of each given entry, if that is all that relates the variable to x."""
    if len(given) > 1 or (entries := given[0].entries).shape[0] != entries.shape[1]:
        return None
    units = entries.diagonal()
    return units if entries.nnz == len(units) and (units > 0).all() else None


def _suits_any_units(program: Program) -> bool:
    """Whether reading the form in other units would only scale the columns.

    The units decide what counts as cancelled.
    """
    maps = [*program.cost_rows, *(block.map for block in program.blocks)]
    return all(each.magnitude is None for each in maps)


def _in_units(program: Program, units: Array) -> Program:
    """The program as it would have been read in these units."""
    blocks = (program := program.in_units(units)).blocks
    for at, block in enumerate(blocks):
        if isinstance(block.function, Sublevel):
            function, rows = block.function.rescaled(block.map)
            blocks[at] = block._replace(function=function, map=rows)
    return program


def compile_once(
    form: Form,
    given: Sequence[Given],
    name: str,
    finish: Callable[[Program], Program],
    owner: int = -1,
    drop_redundant: bool = True,
) -> Program:
    """The program of a form, from the cache if it is there. See `Reusable.program`."""
    return Reusable(form, given, name).program(given, finish, owner, drop_redundant)


def _with_weight(kept: _Kept, weight: float, form: Form, variables: list[Variable]) -> Program:
    """The kept program times a weight, which sets and evaluates the variables of this form."""
    program = kept.program
    twins = {old.id: new for old, new in zip(kept.variables, variables, strict=True)}

    def assigned(x: Array) -> list[Variable]:
        before = [old.value for old in kept.variables]
        own = program.variables(x)
        for old, value, earlier in zip(
            kept.variables, [v.value for v in kept.variables], before, strict=True
        ):
            adapter.assign(old, earlier)  # The term that it was compiled from may still be in use.
            adapter.assign(twins[old.id], value)
        return [twins[old.id] for old in own]

    def evaluate(x: Array) -> float:
        assigned(x)
        return adapter.value_or_inf(form.cost)

    # Some functions remember their last prox, so each solve gets copies.
    blocks = [block._replace(function=deepcopy(block.function)) for block in program.blocks]
    for block in blocks:
        if block.function is not None and block.is_penalty:
            _multiply(block.function, weight)
    return replace(
        program,
        cost=weight * program.cost,
        constant=weight * program.constant,
        cost_rows=tuple(row.scaled(weight) for row in program.cost_rows),
        blocks=blocks,
        variables=assigned,
        evaluate=program.evaluate and evaluate,
    )


def _multiply(function: Function, factor: float) -> None:
    """Multiply a function that is not a set by a factor, in place."""
    if isinstance(function, OfNorms):
        _multiply(function.outer, factor)
    elif isinstance(function, OfPositiveSide):
        _multiply(function.inner, factor)
    elif isinstance(function, OfEigenvalues):
        _multiply(function.function, factor)
    else:
        assert isinstance(function, Weighted)
        function.weights = factor * function.weights


def _unit_weight(summands: Sequence[Expression]) -> tuple[float, list[Expression]]:
    """The size w of the first coefficient that is not 0, and the summands over w."""
    pairs = [_factored(summand) for summand in summands]
    weight = next((abs(factor) for factor, _ in pairs if factor), 1.0)
    if weight == 1 or not np.isfinite([factor / weight for factor, _ in pairs]).all():
        return 1.0, list(summands)
    return weight, [rest if factor == weight else factor / weight * rest for factor, rest in pairs]


def _factored(expression: Expression) -> tuple[float, Expression]:
    """A number c and an expression e, of which this is the product c · e."""
    name, parts = kind(expression), expression.args
    if name == "add":
        weight, summands = _unit_weight(parts)
        return weight, adapter.with_arguments(expression, summands)
    if name in ("sum", "negate"):
        factor, rest = _factored(parts[0])
        return factor, adapter.with_arguments(expression, [rest])
    for at in {"multiply": (0, 1), "divide": (1,)}.get(name or "", ()):
        number, other = adapter.single_number(parts[at]), parts[1 - at]
        if number is not None and other.shape == expression.shape and (number or at == 0):
            factor, rest = _factored(other)
            return factor * number if name == "multiply" else factor / number, rest
    return 1.0, expression
