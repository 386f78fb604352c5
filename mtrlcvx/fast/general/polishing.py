"""Close each side of the duality gap by a short run of the splitting at an extreme ρ.

The Lagrangian of an iterate errs to second order, so it finds the optimum's value long before a
certificate does. What then keeps the gap open is that the point and the multipliers are slightly
infeasible, and restoring either costs in proportion to its violation. On a degenerate problem,
those violations fall very slowly at any one ρ.

But they need not vanish in the same iterate, since the best point and the best bound are kept
apart. Under a very large ρ the splitting hardly sees the objective, and moves the point to a nearby
feasible one. Under a very small ρ it does the same for the multipliers. These are feasibility
problems, which converge far sooner, and the short move changes the value only to second order.
The runs branch off the main iteration, which goes on unchanged if they fall short.

ρ is ADMM's penalty parameter.

References
----------
Applegate, Díaz, Hinder, Lu, Lubin, O'Donoghue and Schudy (2025), PDLP: a practical first-order
method for large-scale linear programming, on feasibility polishing.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from .. import douglas_rachford as dr
from ..monitor import Certificate, Status
from .certificate import certify
from .splitting import TreeSplitting, TreeStep

PRIMAL, DUAL = 1, -1
"""The sides of the gap, as the power of the factor on ρ that closes each."""
FACTORS = 30.0, 300.0, 3e3, 3e4
"""The factors of a side's runs, of which the last repeats. A larger one nears feasibility sooner,
and pays less heed to the value on the way."""
RUN = 20
"""The iterations of one run. Each run also costs a factorisation and a certificate."""
WORTH_POLISHING = 4 * RUN
"""The iterations that must seem to be left. Polishing seldom takes fewer."""
SETTLED = 1.0
"""The Lagrangian has settled once it moves by less than this share of the allowed gap between two
certificates. Polishing sooner fails more often, since it cannot mend the value."""
ENOUGH = 1 / 3
"""Each side's share of the allowed gap. The last third is for the Lagrangian's own error."""
PROGRESS = 0.8
"""A side is given up when a run leaves more than this share of the last run's lag."""
PAUSE = 1.3
"""After a polishing, the next waits until the iterations have grown by this factor. More wastes
less on attempts that are too early, and delays the one that succeeds."""


class _Check(NamedTuple):
    """The best gap at a certificate of the main iteration, and the Lagrangian of its iterate."""

    n_iter: int
    gap: float
    value: float


@dataclass
class _Branch:
    """The runs for one side: where the last one ended, their number, and the last one's lag."""

    side: int
    pair: dr.PrimalDual
    n_runs: int = 0
    lag: float = math.inf


class Polisher:
    """Decides when to polish, and takes the runs. The loss must be smooth.

    A side's *lag* is the distance of the objective, or of the bound, from the Lagrangian.

    Attributes
    ----------
    branches : list
        The sides that are still to be polished. While there are any, the main iteration waits.
    """

    def __init__(self, tree: TreeSplitting) -> None:
        self.tree = tree
        self.branches: list[_Branch] = []
        self._checks: list[_Check] = []
        self._not_before = 0.0

    def consider(self, round_: dr.Round[TreeStep], status: Status) -> None:
        """After a certificate of the main iteration: branch off if its value has settled."""
        if not status.tol < status.gap < math.inf:
            return
        now = _Check(status.n_iter, status.gap, self.tree.lagrangian(round_.v, round_.last))
        earlier = [check for check in self._checks if check.n_iter <= now.n_iter - RUN]
        self._checks.append(now)
        if not earlier or now.n_iter < self._not_before:
            return
        then, allowed = earlier[-1], self._allowed(status)
        has_settled = abs(now.value - then.value) < SETTLED * allowed
        rate = math.log(then.gap / now.gap) / (now.n_iter - then.n_iter)
        if has_settled and math.log(now.gap / status.tol) > WORTH_POLISHING * rate:
            bound = status.objective - status.overall_gap * abs(status.objective)
            lags = {side: self._lag(side, status.objective, bound) for side in (PRIMAL, DUAL)}
            sides = sorted(lags, key=lags.__getitem__, reverse=True)
            pair = round_.pair(round_.last.x)
            self.branches = [_Branch(side, pair) for side in sides if lags[side] > ENOUGH * allowed]

    def run(self, status: Status) -> tuple[Certificate, int]:
        """The certificate after the next run, and its iterations. The tree keeps its own ρ."""
        tree, branch, rho, cone = self.tree, self.branches[0], self.tree.rho, self.tree.cone
        factor = FACTORS[min(branch.n_runs, len(FACTORS) - 1)] ** branch.side
        tree.factorise(factor * rho, cone and cone.scaled(factor))
        state = dr.start(branch.pair.v(tree.rho), tree.rho)
        round_ = dr.iterate(tree.iteration, state, min(RUN, status.remaining))
        point, bound = certify(tree, round_.last, status.tol)
        tree.factorise(rho, cone)

        lag = self._lag(branch.side, point.objective, max(bound))
        # The last side goes on until the gap is closed, since it must make up for the other.
        enough = ENOUGH * self._allowed(status) if len(self.branches) > 1 else 0
        if enough < lag < PROGRESS * branch.lag:
            branch.pair, branch.n_runs, branch.lag = (
                round_.pair(round_.last.x),
                branch.n_runs + 1,
                lag,
            )
        else:
            del self.branches[0]
        self._not_before = PAUSE * (status.n_iter + round_.n_iter)
        return Certificate(point, *bound), round_.n_iter

    def _lag(self, side: int, objective: float, bound: float) -> float:
        value = self._checks[-1].value
        return objective - value if side == PRIMAL else value - bound

    def _allowed(self, status: Status) -> float:
        return self.tree.problem.allowed_excess(status.objective, status.tol)
