"""A problem that differs a little from the one that was asked, and how to say so."""

import math
from dataclasses import dataclass, field, fields, replace
from typing import Any

from ..models import Model
from ..terms.cvxpy_form import penalty_name
from ..terms.penalty import Weighted


@dataclass(frozen=True)
class Suspect:
    """Other options for a model, each with its wording, and factors on some of its penalties."""

    options: dict[str, tuple[Any, str]] = field(default_factory=dict)
    factors: dict[str, float] = field(default_factory=dict)
    guessed: bool = False  # No screen could estimate the factors.
    settled: bool = False  # A secant could not better them.
    added: Weighted | None = None  # A term that the model lacks.

    @property
    def n_free(self) -> int:
        """How many numbers were fitted to the candidate. The choice of a term counts as one."""
        return 2 if self.added else len(set(self.factors.values()))

    def applied_to(self, model: Model) -> Model:
        changes = {name: value for name, (value, _) in self.options.items()} | self._values(model)
        terms = [
            replace(term, weight=changes.pop(label)) if (label := _label(term)) in changes else term
            for term in _listed(model)
        ]
        if terms := terms + ([self.added] if self.added else []):
            changes["penalties"] = terms
        return model.replace(**changes)

    def sentence(self, model: Model, relation: str = "is") -> str:
        parts = [words for _, words in self.options.values()]
        if self.added:
            parts.append(f"a further term {penalty_name(self.added)}({self.added.weight:g})")
        parts += [f"{name}={value:g}" for name, value in self._values(model).items()]
        sentence, factors = (
            f"It {relation} the optimum for " + " and ".join(parts),
            self.factors.values(),
        )
        if not 0 < max(factors, default=0) < 1.01 * min(factors, default=0):
            return sentence + "."
        sentence += f", which is {max(factors):.3g} times the model's."
        if len(factors) == len(penalties(model)) and abs(max(factors) - 2) < 0.01:
            sentence += " A loss that is halved, as scikit-learn's is, has that effect."
        return sentence

    def _values(self, model: Model) -> dict[str, float]:
        """The penalties, to no more digits than it takes to match the candidate."""
        given, values = penalties(model), {}
        for name, factor in self.factors.items():
            digits = max(
                3 + (factor > 3 or self.settled), 1 - math.floor(math.log10(abs(factor - 1) + 1e-9))
            )
            values[name] = float(f"{factor * given[name]:.{digits}g}") if factor > 1e-5 else 0.0
        return values


def penalties(model: Model) -> dict[str, float]:
    """The model's own penalties and those in its list of terms, where they are above 0."""
    counts = [own.name for own in fields(model) if own.metadata.get("scale") == "count"]
    values = {name: x for name, x in model.tunable_values.items() if name not in counts}
    values |= {_label(term): term.weight for term in _listed(model) if _label(term)}
    return {name: value for name, value in values.items() if value}


def _listed(model: Model) -> list[Any]:
    return list(model.penalties) if isinstance(model.penalties, list | tuple) else []


def _label(term: Any) -> str:
    return f"the factor of {penalty_name(term)}" if isinstance(term, Weighted) else ""
