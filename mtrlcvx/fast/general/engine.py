"""The engine for any convex terms: Douglas–Rachford splitting with a node for each term.

    minimise  loss(W) + (λ₂/2) tr(VΩ⁻¹Vᵀ) + the terms on Ω, on W and on its components

Here W is the sum of the components, V is the one whose covariance Ω is learnt, and Ω ⪰ 0 has trace
1. Each term gets its own copy of its variable. `splitting` arranges the terms in two groups, so
that an iteration is

    x = prox_first(v),    z = prox_second(2x − v),    v ← v + (z − x).

`fast.douglas_rachford` accelerates that and says when to *balance* ρ, which is to adapt ADMM's
penalty parameter. This file decides when a new ρ is worth its factorisations, and when a
*certificate*, a feasible point with a dual bound on the optimum, is worth its cost. Where the last
digits come slowly, `polishing` takes over for a while.

W holds the coefficients, with a row for each of d features and a column for each of K tasks.
λ₂ is the weight of that name in `KMTRL`.

References
----------
Eckstein and Bertsekas (1992), On the Douglas–Rachford splitting method and the proximal point
algorithm for maximal monotone operators.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from ...data import Array
from ...errors import InfeasibleError, UnboundedError
from ...models.problem import Problem
from ...models.result import SplittingState
from .. import douglas_rachford as dr
from ..driver import Engine
from ..loss import ProfiledLoss
from ..monitor import Certificate, Status
from .certificate import certify
from .emptiness import equations_conflict
from .polishing import Polisher
from .resumption import resumed
from .splitting import TreeSplitting, TreeStep

WORTH_CHANGING = 1.5
"""A smaller change of ρ saves fewer steps than its factorisations cost."""
STEPS_PER_DIGIT = 5
"""Iterations for each factor of 10 in the duality gap. It is seldom faster, so checks wait as
long."""
FORESIGHT, LONG_PAUSE = 0.8, 40
"""The gap is measured again after this share of the iterations that seem to be left, and seldom
after more than so many. More saves certificates, which cost about four iterations each, and may
overshoot the end."""


class State(NamedTuple):
    """The splitting's state, and the iteration after which the next certificate is due.

    During a polishing, `paused` is the main iteration's last round.
    """

    splitting: dr.State
    next_certificate: int
    paused: dr.Round[TreeStep] | None = None


class Iterate(NamedTuple):
    """A run of iterations at one ρ, and the iteration after which a certificate is due.

    After a polishing run, `polished` is its certificate, and the round is still the main one.
    """

    round: dr.Round[TreeStep]
    next_certificate: int
    polished: Certificate | None = None


class GeneralEngine(Engine[State, Iterate]):
    """A step runs until a certificate or a balancing is due.

    `start` stacks the components, and `earlier` is the state in which another solve found them.
    """

    def __init__(
        self,
        problem: Problem,
        loss: ProfiledLoss,
        start: Array | None = None,
        earlier: SplittingState | None = None,
    ) -> None:
        units = None if earlier is None else earlier.units
        self.tree, self.earlier = TreeSplitting(problem, loss, start, units), earlier
        self._first_gap = 0, math.inf  # The first finite one, with its iteration.
        self.polisher = Polisher(self.tree)

    def init(self) -> State:
        if (state := resumed(self.tree, self.earlier)) is not None:
            return State(state, STEPS_PER_DIGIT)
        return State(dr.start(self.tree.start, self.tree.rho), 4 * STEPS_PER_DIGIT)

    def step(self, state: State, status: Status) -> tuple[Iterate, int]:
        if state.paused is not None:
            found, n_iter = self.polisher.run(status)
            return Iterate(state.paused, state.next_certificate, found), n_iter
        until_certificate = state.next_certificate - status.n_iter
        limit = min(until_certificate, state.splitting.until_balancing, status.remaining)
        round_ = dr.iterate(self.tree.iteration, state.splitting, limit)
        return Iterate(round_, state.next_certificate), round_.n_iter

    def certify(self, iterate: Iterate, status: Status) -> Certificate | None:
        if iterate.polished is not None:
            return iterate.polished
        if status.n_iter < iterate.next_certificate and not status.is_last:
            return None
        point, bound = certify(self.tree, iterate.round.last, status.tol)
        if not math.isfinite(point.objective - max(bound)):
            self._require_optimum(iterate.round.last, point.objective < math.inf)
        return Certificate(point, *bound)

    def adapt(self, iterate: Iterate, status: Status) -> State:
        round_, due, polished = iterate
        if status.n_iter >= due:
            if polished is None and self.tree.scores is None:
                self.polisher.consider(round_, status)
            if self.polisher.goes_on(status):
                return State(round_.state, due, round_)
            due = status.n_iter + math.ceil(self._pause(status))
        new_rho = partial(self._new_rho, round_.last, status.overall_gap)
        return State(dr.balanced(round_, round_.last.x, new_rho), due)

    def _pause(self, status: Status) -> float:
        """The iterations until the next certificate, from the gap's mean rate so far.

        A nonsmooth loss splits off the predictions (`tree.scores`). Their ρ is set from the gap, so
        the pause is then the shortest.
        """
        (then, first), digits = self._first_gap, math.log10(max(status.gap / status.tol, 1))
        least = max(STEPS_PER_DIGIT * min(max(digits, 1), 5), status.n_iter / 20)
        if first == math.inf:
            self._first_gap = status.n_iter, status.gap
        elif digits and status.gap < first and self.tree.scores is None:
            left = digits * (status.n_iter - then) / math.log10(first / status.gap)
            return max(least, min(FORESIGHT * left, status.n_iter / 2, LONG_PAUSE))
        return least

    def _require_optimum(self, last: TreeStep, is_feasible: bool) -> None:
        """Refuse a problem that the certificate has proved infeasible or unbounded."""
        for step in last.compiled:
            node, multipliers = step.node, step.node.dual.interior
            if is_feasible:
                if multipliers is not None and multipliers.is_empty and node.program.floor < 0:
                    raise UnboundedError("The objective has no lower limit.")
            elif node.interior.is_empty or (
                not node.interior.meets_equations(step.point.x)
                and equations_conflict(node.graph, step.projected)
            ):
                raise InfeasibleError("No point meets all the constraints.")

    def _new_rho(
        self, last: TreeStep, gap: float, movement: dr.Movement, is_first: bool
    ) -> Array | None:
        """Factorise for a balanced ρ and return it, unless it is too near the old one."""
        tree = self.tree
        rho, cone = tree.balanced(last, movement, cone_only=is_first, gap=gap)
        change = np.abs(np.log(rho / tree.rho))
        slight = max(change[span].mean() for span in tree.spans) < np.log(WORTH_CHANGING)
        if slight and tree.scores is None:  # The scores have already taken their new ρ.
            return None
        tree.factorise(rho, cone)
        return rho
