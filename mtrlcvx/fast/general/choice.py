"""Run the general engine's two methods, the splitting and `InteriorPoint`, the cheaper one first.

Both solve the same compiled problem and share its certificate. The interior-point method's work is
known from the sizes of its arrays, and is its *price* in iterations of the splitting. It goes first
if the splitting usually needs more. Otherwise it is bought once the splitting has spent as much
without coming near the end, which at most doubles the work (Karlin et al., 1988).

Work is counted and never timed, so a fit takes the same steps on every machine. Its unit is about a
second of one core, and only ratios matter.

References
----------
Karlin, Manasse, Rudolph and Sleator (1988), Competitive snoopy caching.
"""

import math
from collections.abc import Callable

from ...compiler.cones import Exponential, SecondOrder
from ...errors import NotCompiled
from ...models.result import SplittingState
from ..driver import drive
from ..monitor import Monitor
from .engine import GeneralEngine
from .interior_point import MAX_STEPS, InteriorPoint, has_one_program
from .resumption import saved
from .splitting import TreeSplitting

USUAL_STEPS = 18
"""The steps of the interior-point method, with its set-up counted as five."""
USUAL_ITERATIONS, WITH_OWN_CONES = 100, 250
"""The splitting's iterations, and those where curved cones hold a term's own variables."""
STEP, ROW, FLOP = 1.3e-3, 1.7e-7, 6e-10
"""The work in a step for its Python calls, for a row of the cones, and for an operation of LDLᵀ."""
ITERATION, ENTRY, DENSE_FLOP = 2e-4, 8e-8, 3e-10
"""The work in an iteration, with its share of the certificates: for its calls, for an entry of the
state, and for an operation of a dense product."""
NEAR_THE_END = 100.0
"""Within this factor of the tolerance, the splitting is left to finish."""


def solve_general(
    engine: GeneralEngine, monitor: Monitor, interlude: Callable[[], bool] | None
) -> SplittingState | None:
    """Minimise until the monitor is done. Return the splitting's last state, if it ran."""
    offer = _Offer(engine.tree, monitor)
    if engine.earlier is None and offer.buy_for(_usual_iterations(engine.tree)):
        return None

    def between_certificates() -> bool:
        is_far = monitor.gap > NEAR_THE_END * monitor.tol
        return (is_far and offer.buy_for(monitor.n_iter)) or bool(interlude and interlude())

    return saved(engine.tree, drive(engine, monitor, interlude=between_certificates).round)


class _Offer:
    """One run of the interior-point method. It is set up only once a lower estimate has passed."""

    def __init__(self, tree: TreeSplitting, monitor: Monitor) -> None:
        self.tree, self.monitor, self.price = tree, monitor, math.inf
        self.method: InteriorPoint | None = None
        if has_one_program(tree):
            d, K = tree.shape
            self.price = self._price(len(tree.start) - d * K, K * d**3 / 3)

    def buy_for(self, iterations: int) -> bool:
        """Run it if it costs no more than so many iterations. Tell whether that ended the fit."""
        if self.price > iterations or self.monitor.status().remaining <= 2 * MAX_STEPS:
            return False
        if self.method is None:
            try:
                self.method = InteriorPoint(self.tree)
            except NotCompiled:
                self.price = math.inf
                return False
            self.price = self._price(len(self.method.g), self.method.system.flops)
        if self.price <= iterations and not self.method.start.is_stuck:
            # The start has factorised the system, which shows if the estimate was far too low.
            counted = self._price(len(self.method.g), self.method.system.counted_flops())
            self.price = max(self.price, counted / 2)
        if self.price <= iterations:
            drive(self.method, self.monitor)
            self.method, self.price = None, math.inf
        return self.monitor.done

    def _price(self, rows: int, flops: float) -> float:
        tree, (d, K) = self.tree, self.tree.shape
        step = STEP + ROW * rows + FLOP * flops
        iteration = ITERATION + ENTRY * len(tree.start) + DENSE_FLOP * K * d**2
        if not tree.loss.is_quadratic:  # A step makes the Hessian, and a prox some ten gradients.
            entries = tree.problem.n_compressed_entries
            step += DENSE_FLOP * (20 + d) * entries
            iteration += 2 * ITERATION + DENSE_FLOP * 40 * entries
        return USUAL_STEPS * step / iteration


def _usual_iterations(tree: TreeSplitting) -> int:
    for _, node, _ in tree.graphs:
        pairs = zip(node.graph.functions, node.dual.on_own, strict=True)
        if any(
            on_own and isinstance(function, SecondOrder | Exponential) for function, on_own in pairs
        ):
            return WITH_OWN_CONES
    return USUAL_ITERATIONS
