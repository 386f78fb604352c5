"""The tables that `fit` writes."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from ..solving import Solution


def by_pair(estimator: Any, table: Callable[[Solution], pd.DataFrame]) -> pd.DataFrame:
    """The estimator's table. With several classes, that of each pair of them in turn."""
    if not hasattr(estimator, "pairs_"):
        return table(estimator.solution_)
    parts = {(b, a): table(pair.solution_) for (a, b), pair in estimator.pairs_.items()}
    return pd.concat(parts, names=["for class", "against class"]).reset_index(level=[0, 1])


def account_table(solution: Solution) -> pd.DataFrame:
    columns = ["statement", "met", "binding", "slack", "multiplier", "price"]
    rows = [[getattr(entry, name) for name in columns] for entry in solution.account]
    return pd.DataFrame(rows, columns=columns).astype({"statement": str, "price": float})


def coefficient_table(solution: Solution) -> pd.DataFrame:
    own = {"task": list(solution.names), "intercept": solution.b}
    features = [
        f"{name} (feature)" if name in own else str(name) for name in solution.feature_names
    ]
    return pd.concat([pd.DataFrame(own), pd.DataFrame(solution.W.T, columns=features)], axis=1)
