"""What `verify` returns."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from ..errors import listing
from ..solving import Solution, display


class Check(NamedTuple):
    """One measurement, and the most that it may be."""

    name: str
    value: float
    limit: float

    @property
    def ok(self) -> bool:
        return bool(self.value <= self.limit)

    def __str__(self) -> str:
        state = "ok" if self.ok else "FAILS"
        return f"{self.name:<34}{self.value:>16.1e}  {state:<6}(limit {self.limit:.0e})"


@dataclass(repr=False)
class Report:
    """The result of `verify`. It is true if `ok` is, and prints as a table.

    Attributes
    ----------
    subject : str
        What was checked: "fast answer", "exact answer" or "candidate".
    objective : float
        The subject's objective, recomputed.
    lower_bound : float or None
        The fast route's bound on the optimum, if it was used.
    reference, solver : float and str, or None
        The objective that a conic solver reached, and its name.
    compared : bool
        Whether the subject was compared with that reference. If not, the bound alone decided.
    solution : Solution
        The optimum: the reference solver's if it was compared, and otherwise the fast route's.
    checks : list of Check
        Each measurement, with its limit.
    notes : list of str
        How the subject was checked, and what was not.
    hints : list of str
        What is wrong with a subject that fails, as far as that could be checked.
    unjudged : list
        The tasks that are too small beside the others to be judged in full. Rescale their targets.
    local : bool
        The model is not convex, and the checks hold the subject's shared subspace Θ fixed.
    """

    subject: str
    objective: float
    lower_bound: float | None = None
    reference: float | None = None
    solver: str | None = None
    compared: bool = False
    solution: Solution | None = None
    checks: list[Check] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)
    local: bool = False
    unjudged: list[Hashable] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return all(check.ok for check in self.checks)

    @property
    def verdict(self) -> str:
        if failed := ", ".join(check.name for check in self.checks if not check.ok):
            return f"NOT VERIFIED: {failed}."
        claim = "optimal locally, at its own Θ, but not proved global" if self.local else "optimal"
        if self.unjudged:
            claim += f", except that the tasks {listing(self.unjudged)} are too small to be judged"
        return f"VERIFIED: the {self.subject} is {claim}."

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        lines = [f"{name:<34}{x:>16.10g}" for name, x in self._figures().items()]
        hints = [f"- {hint}" for hint in self.hints]
        return "\n".join([*lines, *map(str, self.checks), *self.notes, *hints, self.verdict])

    def _repr_html_(self) -> str:
        import pandas as pd

        figures = pd.DataFrame({"value": self._figures()})
        rows = {c.name: (c.value, c.limit, "ok" if c.ok else "FAILS") for c in self.checks}
        checks = pd.DataFrame.from_dict(rows, "index", columns=["value", "limit", "result"])
        return display.block(
            display.paragraph(self.verdict, strong=True),
            display.bullets(self.hints),
            display.table(figures, number="{:.10g}"),
            display.table(checks, number="{:.1e}"),
            *map(display.paragraph, self.notes),
        )

    def _figures(self) -> dict[str, float]:
        figures = {
            f"objective of the {self.subject}": self.objective,
            f"objective of {self.solver}": self.reference,
            "lower bound": self.lower_bound,
        }
        return {name: figure for name, figure in figures.items() if figure is not None}
