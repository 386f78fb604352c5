"""What `fit` reports besides the model: the statements' prices, and its two tables.

A solution's *account* says how each statement of knowledge stands. A statement's *price* is what
the fit would gain without it: in the objective or, for the mixed model, in the log marginal
likelihood. Finding it takes a refit.
"""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from ..estimators.classifier import Classifier
from ..estimators.regressor import Regressor
from ..fits import LinearFit, OneVsOneFit, PosteriorFit
from ..models import KMTRL, MixedModel
from ..selection.choosing import price_by_marginal_likelihood
from ..solving import Solution, price_knowledge
from .console import working
from .fitting import TableFit

# Without --prices, they are found only if the refits have at most this many coefficients in all.
# A larger limit shows prices more often, and makes `fit` slower.
QUICK_REFITS = 40_000
# The mixed model is fitted anew for each statement, at the cost of about this many warm refits.
WHOLE_FIT = 10


def price(fitted: TableFit, asked: bool | None) -> None:
    """Put the prices in the fit's account. A fit of three classes or more gets none."""
    estimator, fit = fitted.estimator, fitted.estimator.fit_
    if not isinstance(fit, LinearFit) or not (account := fit.solution.account):
        return
    if not (_is_quick(fit, fitted.streamed) if asked is None else asked):
        return
    with working("Pricing the statements"):
        if not isinstance(fit, PosteriorFit):
            start, options = fit.scaled_solution, estimator.solve_options()
            assert isinstance(fitted.model, KMTRL)
            assert start is not None
            priced = price_knowledge(fitted.model, fitted.data, start, **options).account
        else:
            choosing = estimator.choose_options(estimator.encoder_)
            assert isinstance(estimator.model, MixedModel)
            prices = price_by_marginal_likelihood(fitted.unscaled, estimator.model, **choosing)
            priced = [replace(e, price=each) for e, each in zip(account, prices, strict=True)]
    fit.solution.account = priced


def _is_quick(fit: LinearFit, streamed: bool) -> bool:
    """Whether pricing is cheap enough to do without being asked."""
    solution, is_mixed = fit.solution, isinstance(fit, PosteriorFit)
    n_refits = sum(WHOLE_FIT if is_mixed else entry.binding for entry in solution.account)
    quick = solution.converged and solution.method == "fast" and not streamed
    return quick and 0 < n_refits * len(solution.b) * len(solution.feature_names) <= QUICK_REFITS


def by_pair(
    estimator: Regressor | Classifier, table: Callable[[Solution], pd.DataFrame]
) -> pd.DataFrame:
    """The table of the fit's solution or, with several classes, of each pair's in turn."""
    if not (isinstance(estimator, Classifier) and isinstance(estimator.fit_, OneVsOneFit)):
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
