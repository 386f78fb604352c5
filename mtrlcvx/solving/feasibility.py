"""Decide whether the hard constraints on Ω are feasible, and at which margins.

A statement's *margin* is the amount by which it must hold. Where the user left it unset it is
*open*, and one value is chosen for all such statements. Feasibility at a margin is decided by the
cheapest method that can:

1. the graph of the orders (`fast.constraints.order_graph`);
2. least squares on the violations (`fast.constraints.feasibility_search`) or, for terms that have
   only a CVXPY form, a splitting method (`fast.general.omega_alone`);
3. a conic solver (`exact.feasibility`).

A proof of infeasibility at one margin gives a *ceiling*, above which no margin is feasible. An
*owner* is a constraint's position in the user's list.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..fast.constraints.feasibility_search import first_factor, search
from ..fast.constraints.order_graph import OrderGraph
from ..fast.general.omega_alone import can_be_met
from ..knowledge.feasibility import FeasibilityProblem, Finding

DEFAULT_MARGIN = 0.1
"""The most that a default margin is, in units of the mean variance 1/K."""
MAX_SOLVER_TASKS = 200
"""Past this many tasks a conic solver is too slow, and an undecided case is left to the fit."""
NEGLIGIBLE = 1e-4
"""A ceiling below this, in units of 1/K, counts as 0 unless an Ω is found under it."""
PRECISION = 1e-4
"""The relative step at which the search for the widest margin ends."""


class Verdict(NamedTuple):
    """A feasible value for the open margins, or else `suspects`: owners that cannot all hold.

    Those with the largest multipliers in the proof come first.
    """

    margin: float
    suspects: list[int]


def examine(hard: FeasibilityProblem) -> Verdict:
    """Decide feasibility. The margin is half of a feasible one, so that Ω is free to move."""
    wanted = 2 * DEFAULT_MARGIN / hard.n_tasks
    graph = OrderGraph(hard)
    if (from_graph := graph.margin(wanted)) is not None:
        return Verdict(from_graph / 2, [])
    if cycle := graph.shortest_cycle():
        return Verdict(0.0, sorted({link.owner for link in cycle}))
    return _search_downwards(hard, wanted)


def is_feasible(hard: FeasibilityProblem) -> bool:
    return not examine(hard).suspects


def widest_margin(hard: FeasibilityProblem) -> float:
    """The largest feasible open margin. Each ceiling is a step of Newton's method from above.

    A test that decides nothing is repeated further and further below the ceiling.
    """
    if not hard.floor:
        return np.inf
    # No row's value passes 2 at an Ω with trace 1.
    test, ceiling, retreat = _MarginTest(hard), 2.0, 0.0
    while ceiling > 0 and retreat < 1:
        margin = ceiling * (1 - retreat)
        finding = test.at(margin, must_decide=True)
        if finding.met:
            return margin
        if finding.ceiling >= margin:
            retreat = max(4 * retreat, PRECISION)
            continue
        ceiling, retreat = max(float(finding.ceiling), 0.0), 0.0
        if margin - ceiling <= PRECISION * ceiling:
            break
    return ceiling


def _search_downwards(hard: FeasibilityProblem, wanted: float) -> Verdict:
    """Try ever smaller margins, until one is feasible or all are above a ceiling."""
    test, proof, negligible = _MarginTest(hard), Finding(False), NEGLIGIBLE / hard.n_tasks
    for margin in _trial_margins(wanted, hard.floor):
        if margin <= proof.ceiling:
            finding = test.at(margin, margin == hard.floor and proof.ceiling > negligible)
            if finding.met:
                return Verdict(margin / 2, [])
            proof = min(proof, finding, key=lambda found: found.ceiling)
    if proof.ceiling >= max(hard.floor, negligible):
        return Verdict(hard.floor / 2, [])  # Undecided, so the fit will have to tell.
    blamed = np.argsort(-proof.blame, kind="stable")
    return Verdict(0.0, blamed[: np.count_nonzero(proof.blame > 0)].tolist())


def _trial_margins(margin: float, floor: float) -> Iterator[float]:
    """A fixed sequence, so that the default margin does not depend on the course of a search."""
    while margin > floor > 0:
        yield margin
        margin /= 4
    yield floor


class _MarginTest:
    """Tests one margin after another, each from the factor of Ω at which the last test ended."""

    def __init__(self, hard: FeasibilityProblem) -> None:
        self.hard = hard
        self.R = None if hard.cvxpy_only else first_factor(hard)

    def at(self, margin: float, must_decide: bool) -> Finding:
        """With `must_decide`, what the least-squares search leaves open goes to a conic solver."""
        if self.R is not None:
            finding, self.R = search(self.hard, margin, self.R)
            decided = finding.met or finding.ceiling < margin
            if decided or not must_decide or self.hard.compact.n_tasks > MAX_SOLVER_TASKS:
                return finding
        elif is_met := can_be_met(self.hard, margin):
            return Finding(True)
        elif is_met is False and margin == self.hard.floor:
            # The proof does not say which constraints it needs, so all are suspects.
            everyone = np.bincount(self.hard.owners, minlength=len(self.hard.knowledge.constraints))
            return Finding(False, -np.inf, everyone.astype(float))
        from ..exact.feasibility import search_exact

        return search_exact(self.hard, margin)
