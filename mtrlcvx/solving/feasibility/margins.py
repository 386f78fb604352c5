"""Find out at which margins the hard knowledge can be met, by the cheapest means that decides."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...fast.constraints.feasibility_search import first_factor, search
from ...fast.constraints.order_graph import OrderGraph
from ...fast.general.omega_alone import can_be_met
from ...knowledge.feasibility import FeasibilityProblem, Finding

DEFAULT_MARGIN = 0.1
"""The most that a default margin is, in units of the mean variance 1/K."""
MAX_SOLVER_TASKS = 200
"""Past this many tasks, what the search leaves undecided is left to the solve itself."""
NEGLIGIBLE = 1e-4
"""A ceiling below this, in units of 1/K, counts as 0 unless an Ω is found under it."""
PRECISION = 1e-4
"""The relative step at which the search for the widest margin ends."""


class Verdict(NamedTuple):
    """A margin for the open rows or, if there is none, infeasible owners, the most blamed first."""

    margin: float
    suspects: list[int]


def examine(hard: FeasibilityProblem) -> Verdict:
    """The margin is half of one at which an Ω was found, so that there is room around it."""
    wanted = 2 * DEFAULT_MARGIN / hard.n_tasks
    graph = OrderGraph(hard)
    if (by_levels := graph.margin(wanted)) is not None:
        return Verdict(by_levels / 2, [])
    if cycle := graph.shortest_cycle():
        return Verdict(0.0, sorted({link.owner for link in cycle}))
    return _walk_down(hard, wanted)


def is_feasible(hard: FeasibilityProblem) -> bool:
    return not examine(hard).suspects


def widest_margin(hard: FeasibilityProblem) -> float:
    """The largest margin of the open rows, by Newton's method from above."""
    if not hard.floor:
        return np.inf
    # No row's value passes 2 at an Ω with trace 1.
    prober, margin = _Prober(hard), 2.0
    while (ceiling := prober.probe(margin, decisive=True).ceiling) < margin:
        margin, step = max(ceiling, 0.0), margin - ceiling
        if step <= PRECISION * margin or margin == 0:
            break
    return float(margin)


def _walk_down(hard: FeasibilityProblem, wanted: float) -> Verdict:
    """Try ever smaller margins, until one is met or all are ruled out."""
    prober, proof, negligible = _Prober(hard), Finding(False), NEGLIGIBLE / hard.n_tasks
    for margin in _falling(wanted, hard.floor):
        if margin <= proof.ceiling:
            finding = prober.probe(margin, margin == hard.floor and proof.ceiling > negligible)
            if finding.met:
                return Verdict(margin / 2, [])
            proof = min(proof, finding, key=lambda found: found.ceiling)
    if proof.ceiling >= max(hard.floor, negligible):
        return Verdict(hard.floor / 2, [])  # Undecided, so the solve will have to tell.
    blamed = np.argsort(-proof.blame, kind="stable")
    return Verdict(0.0, blamed[: np.count_nonzero(proof.blame > 0)].tolist())


def _falling(margin: float, floor: float) -> Iterator[float]:
    """Fixed steps make the default margin independent of how a search happened to go."""
    while margin > floor > 0:
        yield margin
        margin /= 4
    yield floor


class _Prober:
    """The NumPy search, with a conic solver for what only it can pose or decide."""

    def __init__(self, hard: FeasibilityProblem) -> None:
        self.hard = hard
        self.R = None if hard.cvxpy_only else first_factor(hard)  # Each search starts at the last.

    def probe(self, margin: float, decisive: bool) -> Finding:
        if self.R is not None:
            finding, self.R = search(self.hard, margin, self.R)
            decided = finding.met or finding.ceiling < margin
            if decided or not decisive or self.hard.compact.n_tasks > MAX_SOLVER_TASKS:
                return finding
        elif can_be_met(self.hard, margin):
            return Finding(True)
        from ...exact.feasibility import search_exact

        return search_exact(self.hard, margin)
