"""What `fit` reports besides the model: the statements' prices, and its two tables.

A solution's *account* says how each statement of knowledge stands. A statement's *price* is what
the fit would gain without it: in the objective or, for the mixed model, in the log marginal
likelihood. Finding it takes a refit.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd

from ..models import KMTRL, MixedModel
from ..selection.choosing import price_by_marginal_likelihood
from ..solving import Solution, price_knowledge
from .console import working
from .fitting import TableFit

# Without --prices, they are found only if the refits have at most this many coefficients in all.
QUICK_REFITS = 40_000
# The mixed model is fitted anew for each statement, at the cost of about this many warm refits.
WHOLE_FIT = 10


def price(fitted: TableFit, asked: bool | None) -> None:
    """Put the prices in the estimator's account. Those of several classes are not priced."""
    estimator = fitted.estimator
    account = estimator.solution_.account if hasattr(estimator, "solution_") else []
    if not (account and (_is_quick(fitted) if asked is None else asked)):
        return
    with working("Pricing the statements"):
        if estimator.posterior_ is None:
            start, options = estimator.scaled_solution_, estimator.solve_options()
            assert isinstance(fitted.model, KMTRL)
            assert start is not None
            priced = price_knowledge(fitted.model, fitted.data, start, **options).account
        else:
            choosing = estimator.choose_options(estimator.encoder_)
            assert isinstance(estimator.model, MixedModel)
            prices = price_by_marginal_likelihood(fitted.unscaled, estimator.model, **choosing)
            priced = [replace(e, price=each) for e, each in zip(account, prices, strict=True)]
    estimator.solution_.account = priced


def _is_quick(fitted: TableFit) -> bool:
    """Whether pricing is cheap enough to do without being asked."""
    solution, is_default = fitted.estimator.solution_, fitted.estimator.posterior_ is not None
    n_refits = sum(WHOLE_FIT if is_default else entry.binding for entry in solution.account)
    quick = solution.converged and solution.method == "fast" and not fitted.streamed
    return quick and 0 < n_refits * solution.W.size <= QUICK_REFITS


def by_pair(estimator: Any, table: Callable[[Solution], pd.DataFrame]) -> pd.DataFrame:
    """The estimator's table. With several classes, that of each pair of them in turn."""
    if not hasattr(estimator, "pairs_"):
        return table(estimator.solution_)
    parts = {(b, a): table(pair.solution_) for (a, b), pair in estimator.pairs_.items()}
    return pd.concat(parts, names=["for class", "against class"]).reset_index(level=[0, 1])


def account_table(solution: Solution) -> pd.DataFrame:
    """A row for each statement of the solution's account."""
    columns = ["statement", "met", "binding", "slack", "multiplier", "price"]
    rows = [[getattr(entry, name) for name in columns] for entry in solution.account]
    return pd.DataFrame(rows, columns=columns).astype({"statement": str, "price": float})


def coefficient_table(solution: Solution) -> pd.DataFrame:
    """A row for each task, with its intercept and a column for each feature."""
    own = {"task": list(solution.names), "intercept": solution.b}
    features = [
        f"{name} (feature)" if name in own else str(name) for name in solution.feature_names
    ]
    return pd.concat([pd.DataFrame(own), pd.DataFrame(solution.W.T, columns=features)], axis=1)
