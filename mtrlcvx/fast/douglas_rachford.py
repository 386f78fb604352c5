"""Douglas–Rachford splitting, with Anderson acceleration and a rule that adapts ρ.

To minimise f + g, with proximal operators taken in the norm Σ ρᵢ(·)ᵢ², the iteration is

    x = prox_f(v),    z = prox_g(2x − v),    v ← v + (z − x).

At a fixed point x = z is a minimiser, and the multipliers ρ(v − x) are a subgradient of f there.
This is ADMM with the penalty parameter ρ. A caller supplies the two proxes as one *operator*, from
v to z − x. The loop, the extrapolation of v, and the balancing of ρ are here.

Convergence is quickest when ρ is about the ratio at which the multipliers and the variables change.
`Movement` measures that ratio, for a group of entries and for each entry within its group.

References
----------
Lions and Mercier (1979), Splitting algorithms for the sum of two nonlinear operators.
Fu, Zhang and Boyd (2020), Anderson accelerated Douglas–Rachford splitting.
Xu, Figueiredo and Goldstein (2017), Adaptive ADMM with spectral penalty parameter selection.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from ..data import Array
from .numerics.anderson import Anderson

FIRST_BALANCING, PERIOD, SLOWDOWN = 9, 15, 1.3
"""A change of ρ costs factorisations and Anderson's memory, so it comes ever more rarely."""
MAX_CHANGE = 5.0
"""The usual limit on the factor by which ρ changes at once. More adapts sooner, and oscillates."""
SMALL_STATE = 10_000
"""Below this size, a longer memory in Anderson's method costs less than the steps that it saves."""


class Evaluation(Protocol):
    """What an operator returns. It also carries whatever its engine needs for a certificate."""

    @property
    def change(self) -> Array:
        """z − x, as a flat vector."""


Last = TypeVar("Last", bound=Evaluation)


class PrimalDual(NamedTuple):
    """The result x of the first prox, and the multipliers there."""

    x: Array
    multipliers: Array

    def v(self, rho: Array) -> Array:
        """The v that gives this pair under ρ. From there, a change of ρ loses no progress."""
        return self.x + self.multipliers / rho


class Movement(NamedTuple):
    """The squared change in each entry of x and in its multiplier, both in the metric of ρ."""

    primal: Array
    dual: Array

    @classmethod
    def between(cls, earlier: PrimalDual | None, now: PrimalDual, rho: Array) -> Self:
        """Without an earlier pair, the change is measured from 0."""
        primal, dual = now if earlier is None else np.subtract(now, earlier)
        return cls(rho * primal**2, dual**2 / rho)

    def at(self, entries: slice | int) -> Self:
        return type(self)(self.primal[entries], self.dual[entries])

    def ratio(self, damping: float = 0.5, limit: float = MAX_CHANGE) -> float:
        """The factor on ρ that would make the two movements equal, to the power `damping`."""
        ratio = ((self.dual.sum() + 1e-200) / (self.primal.sum() + 1e-200)) ** (damping / 2)
        return min(max(float(ratio), 1 / limit), limit)

    def entry_ratios(self, damping: float, limit: float) -> Array:
        """`ratio` for each entry. It is large where x is held, at 0 say, and small where free."""
        tiny = 1e-6 * (self.primal + self.dual).mean() + 1e-300
        return (((self.dual + tiny) / (self.primal + tiny)) ** (damping / 2)).clip(1 / limit, limit)

    def relative_ratios(self, damping: float, limit: float) -> Array:
        """The `entry_ratios` over their geometric mean, which leave the level of ρ alone."""
        ratios = self.entry_ratios(damping, limit)
        return ratios / np.exp(np.log(ratios).mean())


class State(NamedTuple):
    """Where the next iteration starts.

    Attributes
    ----------
    v, rho : flat arrays
    anderson : Anderson or None
        The last few steps, from which v is extrapolated.
    n_iter, next_balancing : int
        The iterations so far, and the one after which `balanced` next looks at ρ.
    reference : PrimalDual or None
        The pair at the last balancing, from which the movement is measured.
    """

    v: Array
    rho: Array
    anderson: Anderson | None
    n_iter: int = 0
    next_balancing: int = FIRST_BALANCING
    reference: PrimalDual | None = None

    @property
    def until_balancing(self) -> int:
        return self.next_balancing - self.n_iter


@dataclass(frozen=True)
class Round(Generic[Last]):
    """`n_iter` iterations: the last one's v, the operator's result there, and the next state."""

    n_iter: int
    v: Array
    last: Last
    state: State

    def pair(self, x: Array) -> PrimalDual:
        """The x that the last first prox gave, with its multipliers."""
        return PrimalDual(x, self.state.rho * (self.v - x))


def start(v: Array, rho: Array, memory: int | None = None) -> State:
    """The first state. Anderson's method uses the last `memory` steps, and 0 turns it off."""
    if memory is None:
        memory = 20 if len(v) < SMALL_STATE else 10
    return State(v, rho, Anderson(len(v), memory) if memory else None)


def iterate(
    operator: Callable[[Array], Last],
    state: State,
    limit: int,
    reduction: float | None = None,
    until: Callable[[Last], bool] | None = None,
) -> Round[Last]:
    """Take at least one iteration, and at most `limit`.

    Stop sooner once the residual ‖z − x‖, in the metric of ρ, is `reduction` times its first value,
    or once `until` holds for the operator's result.
    """
    following, weights, target = state.v, np.sqrt(state.rho), -1.0
    for count in range(1, max(limit, 1) + 1):
        v = following
        last = operator(v)
        following, residual = v + last.change, weights * last.change
        if state.anderson is not None:
            following = state.anderson.step(following, residual)
        if until is not None and until(last):
            break
        if reduction is not None:
            if (size := float(residual @ residual)) <= target:
                break
            if count == 1:
                target = size * reduction**2
    return Round(count, v, last, state._replace(v=following, n_iter=state.n_iter + count))


def balanced(
    round_: Round[Last], x: Array, new_rho: Callable[[Movement, bool], Array | None]
) -> State:
    """The state after a round whose last first prox gave x, with a new ρ if one is due.

    `new_rho` gets the movement since the last balancing, and whether this is the first. It
    factorises the operator for the ρ that it returns, or returns None to keep the old one.
    """
    state = round_.state
    if state.until_balancing > 0:
        return state
    now = round_.pair(x)
    rho = new_rho(Movement.between(state.reference, now, state.rho), state.reference is None)
    due = math.ceil(max(state.n_iter + PERIOD, state.n_iter * SLOWDOWN))
    state = state._replace(next_balancing=due, reference=now)
    if rho is None:
        return state
    if state.anderson is not None:
        state.anderson.reset()
    return state._replace(v=now.v(rho), rho=rho)
