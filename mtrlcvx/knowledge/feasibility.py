"""The hard constraints on Ω, as the question whether any Ω meets them, and with what margin.

A *row* is one linear constraint, and its *margin* is the amount by which it must hold.
The margins of some rows are *open*: they share one number m, which the search may choose. The
question is for which m there is an Ω ⪰ 0 with trace 1, inside the other constraints, and with

    ⟨Aᵢ, Ω⟩ ≥ cᵢ + m  for the open rows,    ⟨Aᵢ, Ω⟩ ≥ cᵢ or = cᵢ  for the others.

By the theorem of alternatives, "none" is proved by multipliers μ: a combination of the constraints
that every Ω misses by some e > 0. Lowering m by δ lowers e by δ Σ μᵢ over the open rows, so the
same μ rules out every margin above m − e / Σ μᵢ. The searches are in `solving/feasibility.py`.

An *owner* is a constraint's position in the user's list.

Ω is the covariance matrix of the K tasks.

References
----------
Boyd and Vandenberghe (2004), Convex optimization, section 5.8.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..data import Array, Mask
from ..terms.constraint import confidence_of
from .compiled import Knowledge, Region
from .rows import Rows
from .statement import takes_margin

LEAST_MARGIN = 1e-6
"""Statements that allow no more than this margin, in units of 1/K, contradict each other."""
SMALL_MARGIN = 1e-3
"""A smaller margin could hide a contradiction in rounding, so it is tried at larger values."""


class Finding(NamedTuple):
    """The outcome of a search for an Ω that meets the constraints at some margin.

    Attributes
    ----------
    met : bool
        Such an Ω was found.
    ceiling : float
        No larger margin is feasible. It is inf if nothing was proved.
    blame : array
        The size of each constraint's multipliers in that proof, by owner.
    """

    met: bool
    ceiling: float = np.inf
    blame: Array = np.empty(0)


@dataclass(frozen=True, eq=False)
class FeasibilityProblem:
    """Some of the hard constraints, with the margins of some rows left open.

    Attributes
    ----------
    least : array
        For each row with an open margin, the least that will do. It is 0 for the other rows.
    cvxpy_only : list of int
        The owners that have only a CVXPY form.
    """

    knowledge: Knowledge
    rows: Rows
    least: Array
    regions: list[Region]
    cvxpy_only: list[int]

    @classmethod
    def of(cls, knowledge: Knowledge) -> Self:
        """The problem of all hard constraints. Margins that are None, or very small, are open."""
        constraints, rows = knowledge.constraints, knowledge.rows
        if rows.confidence.any():
            rows = rows.take(rows.confidence == 0)
        regions = [region for region in knowledge.regions if not region.confidence]
        cvxpy_only = [
            owner
            for owner, program in knowledge.programs.items()
            if not confidence_of(constraints[owner]) and (program is None or program.domain())
        ]
        whole = cls(knowledge, rows, np.zeros(len(rows)), regions, cvxpy_only)
        margins, unit = whole.margins, 1 / rows.n_tasks
        small = np.isnan(margins) | ((margins > 0) & (margins < SMALL_MARGIN * unit))
        return whole._opened(small, np.fmax(margins, LEAST_MARGIN * unit))

    @cached_property
    def margins(self) -> Array:
        """The margin that was given for each row: NaN for None, and -1 if it takes none."""
        given = [c.margin if takes_margin(c) else -1 for c in self.knowledge.constraints]
        return np.array(given, dtype=float)[self.rows.owner]

    @property
    def owners(self) -> list[int]:
        others = [region.owner for region in self.regions] + self.cvxpy_only
        return sorted({*self.rows.owner.tolist(), *others})

    @property
    def n_tasks(self) -> int:
        return self.rows.n_tasks

    @property
    def floor(self) -> float:
        """The least margin that will do for all open rows, or 0 if there are none."""
        return float(self.least.max(initial=0))

    def loosened(self, ties_too: bool = False) -> Self:
        """With every positive margin open. With `ties_too`, margins of 0 are opened as well."""
        given = self.margins >= 0 if ties_too else self.margins > 0
        return self._opened(given | (self.least > 0), LEAST_MARGIN / self.n_tasks)

    def only(self, owners: Iterable[int]) -> Self:
        """The problem of these constraints alone."""
        chosen = np.zeros(len(self.knowledge.constraints), dtype=bool)
        chosen[list(owners)] = True
        mask = chosen[self.rows.owner]
        regions = [region for region in self.regions if chosen[region.owner]]
        cvxpy_only = [owner for owner in self.cvxpy_only if chosen[owner]]
        return type(self)(
            self.knowledge, self.rows.take(mask), self.least[mask], regions, cvxpy_only
        )

    @cached_property
    def compact(self) -> Rows:
        """The rows on the tasks that they touch, and one more task for the rest of the trace."""
        rows = self.rows
        touched, ends = np.unique([rows.first, rows.second], return_inverse=True)
        if self.regions or self.cvxpy_only or len(touched) == self.n_tasks:
            return rows
        first, second = ends.reshape(2, -1)
        return replace(rows, n_tasks=len(touched) + 1, first=first, second=second)

    @cached_property
    def sizes(self) -> Array:
        """The norm of each row's coefficients, or 1 for a row without any."""
        return divisors(self.rows)

    def refutation(
        self, margin: float, excess: float, multipliers: Array, others: Array
    ) -> Finding:
        """The finding from a combination of constraints that every Ω misses by `excess` or more.

        `multipliers` are the rows' in it, and `others` the other constraints', by owner.
        """
        rate = float(multipliers[self.least > 0].sum())
        blame = others + np.bincount(self.rows.owner, np.abs(multipliers) * self.sizes, len(others))
        return Finding(False, margin - excess / rate if rate > 0 else -np.inf, blame)

    def _opened(self, mask: Mask, least: float | Array) -> Self:
        """With the margins of exactly these rows open, each from its `least` value."""
        rows = replace(self.rows, bound=np.where(mask, 0.0, self.rows.bound))
        return replace(self, rows=rows, least=np.where(mask, least, 0.0))


def divisors(rows: Rows) -> Array:
    """What each row is divided by, so that all are of one scale. A row may have no terms."""
    return np.where(rows.sizes > 1e-300, rows.sizes, 1.0)
