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
REACH = 0.9
"""The sides' limits must be within this share of the allowed gap, since no run quite gets there."""
PROGRESS, MISSES = 0.8, 1
"""A run misses if it leaves more than this share of its side's lag. After more misses than this,
the side is given up."""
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
    """The runs for one side. Values are multiplied by the side, so that less is better.

    Attributes
    ----------
    pair : PrimalDual
        Where the last run ended.
    limit : float
        The Lagrangian there, which is the value that this side would reach in the end.
    last_lag : float
        How far the last run's own certificate was from that.
    """

    side: int
    pair: dr.PrimalDual
    limit: float
    last_lag: float = math.inf
    n_runs: int = 0
    n_misses: int = 0

    def best(self, status: Status) -> float:
        """The best objective, or minus the best bound."""
        gap = status.overall_gap * abs(status.objective)
        return status.objective if self.side == PRIMAL else gap - status.objective

    def lag(self, status: Status) -> float:
        """What further runs could gain."""
        return 0.0 if self.n_misses > MISSES else max(self.best(status) - self.limit, 0.0)


class Polisher:
    """Decides when to polish, and takes the runs. The loss must be smooth.

    Each run goes to the side that can gain more. The polishing ends as soon as the two sides'
    limits show that it cannot close the gap.
    """

    def __init__(self, tree: TreeSplitting) -> None:
        self.tree = tree
        self._branches: list[_Branch] = []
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
        then = earlier[-1]
        has_settled = abs(now.value - then.value) < SETTLED * self._allowed(status)
        rate = math.log(then.gap / now.gap) / (now.n_iter - then.n_iter)
        if has_settled and math.log(now.gap / status.tol) > WORTH_POLISHING * rate:
            pair = round_.pair(round_.last.x)
            self._branches = [_Branch(side, pair, side * now.value) for side in (PRIMAL, DUAL)]

    def goes_on(self, status: Status) -> bool:
        """Whether a run is next. If the branches cannot close the gap, they are dropped."""
        if self._branches:
            least_gap = sum(each.best(status) - each.lag(status) for each in self._branches)
            can_gain = any(each.lag(status) for each in self._branches)
            if not (can_gain and least_gap < REACH * self._allowed(status)):
                self._branches, self._not_before = [], PAUSE * status.n_iter
        return bool(self._branches)

    def run(self, status: Status) -> tuple[Certificate, int]:
        """The certificate after the next run, and its iterations. The tree keeps its own ρ."""
        tree, rho, cone = self.tree, self.tree.rho, self.tree.cone
        branch = max(self._branches, key=lambda each: each.lag(status))
        factor = FACTORS[min(branch.n_runs, len(FACTORS) - 1)] ** branch.side
        tree.factorise(factor * rho, cone and cone.scaled(factor))
        state = dr.start(branch.pair.v(tree.rho), tree.rho, memory=RUN)
        round_ = dr.iterate(tree.iteration, state, min(RUN, status.remaining))
        point, bound = certify(tree, round_.last, status.tol)
        branch.limit = branch.side * tree.lagrangian(round_.v, round_.last)
        tree.factorise(rho, cone)

        lag = (point.objective if branch.side == PRIMAL else -max(bound)) - branch.limit
        branch.n_misses += not 0 < lag < PROGRESS * branch.last_lag
        branch.pair, branch.last_lag = round_.pair(round_.last.x), min(lag, branch.last_lag)
        branch.n_runs += 1
        return Certificate(point, *bound), round_.n_iter

    def _allowed(self, status: Status) -> float:
        return self.tree.problem.allowed_excess(status.objective, status.tol)
