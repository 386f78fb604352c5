"""What each constraint on the task covariance Ω adds to the optimal objective."""

from dataclasses import replace
from typing import Any

from ..data import Data
from ..errors import InputError
from ..models import KMTRL
from ..terms.constraint import confidence_of
from .solution import Solution
from .solve import solve


def price_knowledge(model: KMTRL, data: Data, solution: Solution, **options: Any) -> Solution:
    """The solution, with the `price` of each entry in its account.

    A constraint's price is how far the objective falls without it, the others keeping their
    margins. That takes one warm-started refit for each constraint that is binding or soft. Two
    constraints that say the same each have the price 0.

    Parameters
    ----------
    model : KMTRL
        The loss and the terms, with a value for every hyperparameter.
    data : TaskData or TaskStatistics
        The tasks' rows, or their sufficient statistics.
    solution : Solution
        What `solve` returned for this model and data.
    **options
        Passed to `solve` for the refits.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_arrays([[[0], [1]], [[0], [2]]], [[0, 1], [0, 4]])
    >>> model = mx.KMTRL(0.1, 0.1, [mx.Sign((0, 1), 1), mx.Order((0, 0), (1, 1))])
    >>> priced = mx.price_knowledge(model, data, mx.solve(model, data))
    >>> [entry.price > 0 for entry in priced.account]
    [False, True]
    """
    account = solution.account
    if list(getattr(model, "constraints", ())) != [entry.statement for entry in account]:
        raise InputError("The solution is not a fit of this model: their constraints differ.")
    if not solution.converged:
        raise InputError("Prices are differences of optima, and this solution is not converged.")
    settled = [
        replace(e, statement=e.statement.with_margin(e.margin)) if e.margin is not None else e
        for e in account
    ]
    start = replace(solution, account=settled)

    def price(at: int) -> float:
        if not account[at].binding and not confidence_of(account[at].statement):
            return 0.0
        others = [entry.statement for entry in settled[:at] + settled[at + 1 :]]
        refit = solve(model.replace(constraints=others), data, start=start, **options)
        return max(solution.objective - refit.objective, 0.0)

    return replace(solution, account=[replace(e, price=price(at)) for at, e in enumerate(account)])
