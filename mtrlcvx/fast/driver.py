"""The loop that runs every engine of the fast route.

An engine minimises a convex problem. It supplies a first state, a step, and a *certificate*: a
feasible point with a lower bound on the optimum. The driver repeats

    iterate = step(state);  record certify(iterate);  stop, or state = adapt(iterate)

and so is the only code that counts iterations, keeps the history, reports progress and stops. The
rule for stopping is in `monitor`. Engines that split the objective take their steps through
`douglas_rachford`, which has Anderson acceleration and the rule for ρ.

References
----------
Rader, Lyons and Kidger (2024), Optimistix: modular optimisation in JAX and Equinox.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, TypeVar

from ..models.result import Result
from .monitor import Certificate, Monitor, Status

State = TypeVar("State")
Iterate = TypeVar("Iterate")


class Engine(ABC, Generic[State, Iterate]):
    """An algorithm. A step starts from a `State`, and its result is an `Iterate`.

    Each method may read the run's `Status`, and none can change it.
    """

    @abstractmethod
    def init(self) -> State:
        """The first state."""

    @abstractmethod
    def step(self, state: State, status: Status) -> tuple[Iterate, int]:
        """Take up to `status.remaining` iterations. Return their result and their number."""

    @abstractmethod
    def certify(self, iterate: Iterate, status: Status) -> Certificate | None:
        """A feasible point and a lower bound. If `status.is_last` is false, it may be put off."""

    @abstractmethod
    def adapt(self, iterate: Iterate, status: Status) -> State:
        """The next state, with step sizes and the like that suit the gap just measured."""

    def is_exhausted(self, iterate: Iterate) -> bool:
        """Whether further steps of this engine are pointless, whatever the gap."""
        return False

    def uncertified_point(self, iterate: Iterate) -> Result | None:
        """The iterate for an observer, from an engine whose certificates may be only estimates."""
        return None


def drive(
    engine: Engine[State, Iterate],
    monitor: Monitor,
    budget: float = math.inf,
    interlude: Callable[[], bool] | None = None,
) -> Iterate:
    """Run an engine, and return its last iterate. The best point and bound are in the monitor.

    The run ends when the monitor is done, when the engine is exhausted, or after `budget`
    iterations. In the last two cases, another engine may go on with the same monitor.

    `interlude` is called after each certificate that leaves the run open. It may run another engine
    on the monitor, and tells whether this one should stop.
    """
    limit = int(min(monitor.n_iter + budget, monitor.max_iter))
    state = engine.init()
    while True:
        iterate, n_iter = engine.step(state, monitor.status(limit))
        monitor.n_iter += n_iter
        status = monitor.status(monitor.n_iter if engine.is_exhausted(iterate) else limit)
        if (certificate := engine.certify(iterate, status)) is not None:
            monitor.record(certificate)
            if monitor.observer is not None:
                point = monitor.best if certificate.point else engine.uncertified_point(iterate)
                if point is not None:
                    monitor.observer(monitor.n_iter, point)
            if monitor.done or status.is_last or (interlude and (interlude() or monitor.done)):
                return iterate
        state = engine.adapt(iterate, monitor.status(limit))
        del iterate  # It may hold a factorisation that the new state has replaced.
