"""A model as mathematics, in LaTeX and in plain text, built from the `formula` of each term.

Ω is the covariance matrix of the K tasks.
"""

import inspect
import itertools
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Real
from string import Template
from types import SimpleNamespace
from typing import Any, Protocol, cast

import numpy as np

from ..data import Frame, Tasks
from ..terms import EqualColumns, Loss, NonNegative, Penalty
from ..terms.constraint import OmegaTerm, confidence_of
from ..terms.covariance import LearntCovariance
from ..terms.cvxpy_form import describe, penalty_name
from ..terms.latex import plain_text, text
from ..terms.signature import TermFunction, as_written, is_function, signature_of
from ..terms.source import Piece, pieces_of
from .named_penalties import Tunable, named_in, with_named_penalties

SHOWN = 8
"""The most terms on Ω that are listed."""
RELATION = re.compile(r"=|\\(le|ge|preceq|succeq)\b")
GREEK = "alpha", "beta", "gamma", "delta", "eta", "theta", "kappa", "mu", "nu", "rho", "tau"
SYMBOLS = {
    **{name: f"\\{name}" for name in GREEK},
    **{"lambda1": r"\lambda_1", "lambda2": r"\lambda_2"},
    **{"shared__alpha": r"\alpha_0", "shared__intercept": r"\gamma_0"},
}


class Printable(Tunable, Protocol):
    """What this module needs of a `Model`, which imports it."""

    weighting: str
    nonnegative: bool
    fit_intercept: bool

    @property
    def shared(self) -> object: ...
    @property
    def loss_term(self) -> Loss: ...
    @property
    def further_penalties(self) -> Sequence[object]: ...
    def components(self, data: Tasks) -> Mapping[str, Sequence[object]]: ...
    def get_params(self) -> dict[str, Any]: ...


@dataclass
class Formulas:
    """The pieces of a problem, each in LaTeX."""

    costs: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    functions: list[str] = field(default_factory=list)
    definitions: list[str] = field(default_factory=list)

    def add(self, term: object, argument: str) -> None:
        """Add a term's formula. One without a formula is shown by its name, as a function."""
        if is_function(term) and self._add_function(cast(TermFunction, term), argument):
            return
        if isinstance(term, Penalty) and term.vanishes:
            return
        if not isinstance(term, Penalty | LearntCovariance) or not term.formula:
            name = penalty_name(term) if isinstance(term, Penalty) else describe(term)
            self.functions.append(f"{text(name)}({argument})")
            return
        for piece in _filled(term, W=argument).split("; "):
            (self.constraints if RELATION.search(piece) else self.costs).append(piece)

    def _add_function(self, function: TermFunction, argument: str) -> bool:
        """Add the expressions of a user's function. Tell whether they could be found."""
        pieces = _function_pieces(function, plain_text(argument))
        lists = {"cost": self.costs, "constraint": self.constraints, "other": self.functions}
        for role, words in pieces:
            lists.get(role, self.definitions).append(text(words))
        return bool(pieces)

    def lines(self) -> list[tuple[str, str]]:
        """Each line's heading, which may be empty, and its mathematics."""
        first, *others = self.costs
        parts = {
            "minimise": [first, *map(_as_summand, others)],
            "subject to": self.constraints,
            "with the terms": self.functions,
            "where": self.definitions,
        }
        return [(head * (at == 0), x) for head in parts for at, x in enumerate(parts[head])]


def _as_summand(cost: str) -> str:
    """The cost after a plus sign or, if it starts with a minus, after that."""
    rest, is_negative = re.subn(r"^(\\text\{)?-\s*", r"\1", cost)
    return f"- {rest}" if is_negative else f"+ {cost}"


def as_text(model: Printable) -> str:
    """The model's optimisation problem in Unicode, or its `repr` if the terms need real data."""
    if (notation := _notation(model)) is None:
        return repr(model)
    lines = notation.lines()
    width = max(len(heading) for heading, _ in lines)
    return "\n".join(f"{heading:<{width}}  {plain_text(line)}" for heading, line in lines)


def as_latex(model: Printable) -> str | None:
    """The model's optimisation problem in LaTeX, or None if the terms need real data."""
    if (notation := _notation(model)) is None:
        return None
    rows = (rf"& {text(heading)} && {line}" for heading, line in notation.lines())
    return "$$\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}$$"


def _notation(model: Printable) -> Formulas | None:
    if (components := _components(named := with_named_penalties(model))) is None:
        return None
    mean = r"\sum_k \frac{1}{n_k}" if model.weighting == "tasks" else r"\frac{K}{N} \sum_k"
    score = r"x_{ki}^\top w_k" + " + b_k" * model.fit_intercept
    notation, loss = Formulas([rf"{mean} \sum_i \ell({score}, y_{{ki}})"]), model.loss_term
    formula = _filled(loss) if loss.formula else f"{text(type(loss).__name__)}(p, y)"
    notation.definitions.append(rf"\ell(p, y) = {formula}")
    if model.shared is not None:
        components["shared"] = [EqualColumns(named.get_params()["shared__alpha"])]
    # Each of several components gets a capital letter of its own, and W is their sum.
    letters = dict(zip(components, "W" if len(components) == 1 else "VPQSTBCDEFHJLZ", strict=False))
    for name, letter in letters.items():
        for term in [*components[name], *[NonNegative()] * model.nonnegative]:
            notation.add(term, letter)
            if isinstance(term, LearntCovariance):
                _add_knowledge(notation, term.constraints)
    for term in model.further_penalties:
        notation.add(term, "W")
    if model.shared is not None and model.fit_intercept:
        notation.costs.append(r"\frac{\gamma_0}{2} \sum_k (b_k - \operatorname{mean} b)^2")
    if len(letters) > 1:
        parts = (x + text(f" ({'own' if name == 'W' else name})") for name, x in letters.items())
        notation.definitions.append("W = " + " + ".join(parts))
    given = {name: x for name, x in model.tunable_values.items() if x is not None}
    if given:
        notation.definitions.append(
            r",\ ".join(f"{_symbol(n)} = {_number(given[n])}" for n in given)
        )
    return notation


def _components(model: Printable) -> dict[str, Sequence[object]] | None:
    """The model's terms, built for placeholder names of tasks and features.

    A model may check the data's size against a matrix that it holds, so each size or list of labels
    among its parameters is tried.
    """
    tables = [x for x in model.get_params().values() if not isinstance(x, list | tuple | dict)]
    lists = [x for x in model.get_params().values() if isinstance(x, list) and x]
    shapes = [np.shape(x) for x in tables] + [(len(x),) for x in lists]
    labelled = [tuple(x.columns) for x in tables if isinstance(x, Frame)]
    labelled += [tuple(names)] if (names := model.get_params().get("tasks")) else []
    axes = dict.fromkeys([*labelled, *(tuple(range(n)) for x in [*shapes, (2,)] for n in x)])
    for tasks, features in itertools.product(axes, repeat=2):
        sizes = {"n_tasks": len(tasks), "n_features": len(features)}
        data = SimpleNamespace(names=tasks, feature_names=features, **sizes)
        with suppress(Exception):  # A user's model may need the real data, and then prints plainly.
            return dict(model.components(cast(Tasks, data)))
    return None


def _add_knowledge(notation: Formulas, terms: Sequence[OmegaTerm]) -> None:
    """List the first terms on Ω: a hard statement as a constraint, and any other as a function."""
    for term in terms[:SHOWN]:
        if callable(term) or type(term).__str__ is object.__str__:
            notation.add(term, r"\Omega")
        else:
            soft = confidence_of(term) > 0
            (notation.functions if soft else notation.constraints).append(text(describe(term)))
    if len(terms) > SHOWN:
        notation.constraints.append(text(f"and {len(terms) - SHOWN:,} more on ") + r"\Omega")


def _function_pieces(function: TermFunction, argument: str) -> list[Piece]:
    """From the function's source or, if that cannot be read, as CVXPY prints its result."""
    if not inspect.isfunction(written := as_written(function)):
        return []
    further, parameters = signature_of(function)
    symbols = {name: plain_text(_symbol(name)) for name in parameters}
    symbols |= {"omega": "Ω"} if "omega" in further else {}
    symbols |= dict.fromkeys(list(inspect.signature(written).parameters)[:1], argument)
    if (pieces := pieces_of(written, symbols)) is not None:
        return pieces
    # The data's size is not known, so the text must be the same at two sizes.
    small, large = (_traced(function, argument, size, symbols) for size in (6, 7))
    return small if small == large else []


def _traced(
    function: TermFunction, argument: str, size: int, symbols: dict[str, str]
) -> list[Piece]:
    import cvxpy as cp

    further, parameters = signature_of(function)
    named = {name: cp.Parameter(nonneg=True, name=symbols[name]) for name in parameters}
    named |= {
        name: cp.Variable((size,) * (1 if name == "b" else 2), name=symbols.get(name, name))
        for name in further
    }
    with suppress(Exception):  # It may need the real data, and is then shown by its name.
        found = function(cp.Variable((size, size), name=argument), **named)
        items = found if isinstance(found, list | tuple) else [found]
        return [
            Piece(
                "constraint" if isinstance(x, cp.Constraint) else "cost",
                str(x).replace(" + -", " - "),
            )
            for x in items
        ]
    return []


def _filled(term: Penalty | LearntCovariance | Loss, **arguments: str) -> str:
    """A term's formula, with its attributes' values or symbols and these arguments filled in."""
    template = Template(term.formula or "")
    values = {key: getattr(term, key, None) for key in template.get_identifiers()}
    numbers = {key: _number(x) for key, x in values.items() if isinstance(x, Real)}
    symbols = {key: _symbol(x.name) for key, x in named_in(term).items()}
    return template.safe_substitute(numbers | symbols | arguments)


def _symbol(name: str) -> str:
    return SYMBOLS.get(name) or text(name)


def _number(value: float | Real) -> str:
    digits, _, exponent = f"{value:g}".partition("e")
    return rf"{digits} \cdot 10^{{{int(exponent)}}}" if exponent else digits
