"""A model as mathematics, in LaTeX and in plain text, built from the `formula` of each term."""

import itertools
import re
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Real
from string import Template
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..terms import EqualColumns, NonNegative
from ..terms.constraint import confidence_of
from ..terms.cvxpy_form import describe, penalty_name
from ..terms.latex import plain_text, text
from .named_penalties import named_in, with_named_penalties

SHOWN = 8
"""The most terms on Ω that are listed."""
RELATION = re.compile(r"=|\\(le|ge|preceq|succeq)\b")
SYMBOLS = {
    **{name: f"\\{name}" for name in ("alpha", "beta", "gamma", "tau")},
    **{"lambda1": r"\lambda_1", "lambda2": r"\lambda_2"},
    **{"shared__alpha": r"\alpha_0", "shared__intercept": r"\gamma_0"},
}


@dataclass
class Formulas:
    """The pieces of a problem, each in LaTeX."""

    costs: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    functions: list[str] = field(default_factory=list)
    definitions: list[str] = field(default_factory=list)

    def add(self, term: Any, argument: str) -> None:
        """A term without a formula goes by its name, since only CVXPY could tell what it is."""
        if getattr(term, "vanishes", False):
            return
        if not getattr(term, "formula", None):
            name = describe(term) if callable(term) else penalty_name(term)
            self.functions.append(f"{text(name)}({argument})")
            return
        for piece in _filled(term, W=argument).split("; "):
            (self.constraints if RELATION.search(piece) else self.costs).append(piece)

    def lines(self) -> list[tuple[str, str]]:
        """Each line's heading, which may be empty, and its mathematics."""
        first, *others = self.costs
        parts = {
            "minimise": [first, *(f"+ {cost}" for cost in others)],
            "subject to": self.constraints,
            "with the terms": self.functions,
            "where": self.definitions,
        }
        return [(head * (at == 0), x) for head in parts for at, x in enumerate(parts[head])]


def as_text(model: Any) -> str:
    if (notation := _notation(model)) is None:
        return repr(model)
    lines = notation.lines()
    width = max(len(heading) for heading, _ in lines)
    return "\n".join(f"{heading:<{width}}  {plain_text(line)}" for heading, line in lines)


def as_latex(model: Any) -> str | None:
    if (notation := _notation(model)) is None:
        return None
    rows = (rf"& {text(heading)} && {line}" for heading, line in notation.lines())
    return "$$\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}$$"


def _notation(model: Any) -> Formulas | None:
    if (components := _components(named := with_named_penalties(model))) is None:
        return None
    mean = r"\sum_k \frac{1}{n_k}" if model.weighting == "tasks" else r"\frac{K}{N} \sum_k"
    score = r"x_{ki}^\top w_k" + " + b_k" * model.fit_intercept
    notation, loss = Formulas([rf"{mean} \sum_i \ell({score}, y_{{ki}})"]), model.loss_term
    formula = _filled(loss) if loss.formula else f"{text(type(loss).__name__)}(p, y)"
    notation.definitions.append(rf"\ell(p, y) = {formula}")
    if model.shared is not None:
        components["shared"] = [EqualColumns(named.shared.alpha)]
    letters = dict(zip(components, "W" if len(components) == 1 else "VPQSTBCDEFHJLZ", strict=False))
    for name, letter in letters.items():
        for term in [*components[name], *[NonNegative()] * model.nonnegative]:
            notation.add(term, letter)
            _add_knowledge(notation, getattr(term, "constraints", ()))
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


def _components(model: Any) -> dict[str, Any] | None:
    """The model's terms, on stand-in data of a size that its parameters allow."""
    tables = [x for x in model.get_params().values() if not isinstance(x, list | tuple | dict)]
    lists = [x for x in model.get_params().values() if isinstance(x, list) and x]
    shapes = [np.shape(x) for x in tables] + [(len(x),) for x in lists]
    labelled = [tuple(x.columns) for x in tables if hasattr(x, "columns")]
    labelled += [tuple(model.tasks)] if getattr(model, "tasks", None) else []
    axes = dict.fromkeys([*labelled, *(tuple(range(n)) for x in [*shapes, (2,)] for n in x)])
    for tasks, features in itertools.product(axes, repeat=2):
        sizes = {"n_tasks": len(tasks), "n_features": len(features)}
        data = SimpleNamespace(names=tasks, feature_names=features, **sizes)
        with suppress(Exception):  # A user's model may need the real data, and then prints plainly.
            return dict(model.components(data))
    return None


def _add_knowledge(notation: Formulas, terms: Any) -> None:
    for term in terms[:SHOWN]:
        if callable(term) or type(term).__str__ is object.__str__:
            notation.functions.append(rf"{text(describe(term))}(\Omega)")
        else:
            soft = confidence_of(term) > 0
            (notation.functions if soft else notation.constraints).append(text(describe(term)))
    if len(terms) > SHOWN:
        notation.constraints.append(text(f"and {len(terms) - SHOWN:,} more on ") + r"\Omega")


def _filled(term: Any, **arguments: str) -> str:
    template = Template(term.formula)
    values = {key: getattr(term, key, None) for key in template.get_identifiers()}
    numbers = {key: _number(x) for key, x in values.items() if isinstance(x, Real)}
    symbols = {key: _symbol(x.name) for key, x in named_in(term).items()}
    return template.safe_substitute(numbers | symbols | arguments)


def _symbol(name: str) -> str:
    return SYMBOLS.get(name) or text(name)


def _number(value: Any) -> str:
    digits, _, exponent = f"{value:g}".partition("e")
    return rf"{digits} \cdot 10^{{{int(exponent)}}}" if exponent else digits
