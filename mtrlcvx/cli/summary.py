"""A fit in a few lines, and as tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import listing
from ..models import Hierarchical, Model
from ..solving import Entry, Solution
from .choosing import model_name, own_options
from .fitting import Fitted

STATEMENTS_SHOWN = 15


def describe_fit(fitted: Fitted) -> list[str]:
    """The model, its size, the certificate, and how the knowledge stands."""
    solution: Solution = fitted.estimator.solution_
    facts = {
        "Model": describe_model(fitted.model),
        "Penalties": describe_penalties(fitted.model, fitted.tuned),
        "Tasks": f"{len(solution.names):,}: {listing(solution.names, 6)}",
        "Features": _features(solution),
        "Outliers": listing(solution.outlier_tasks),
        "Classes": describe_classes(fitted.estimator),
        "Objective": f"{solution.objective:.10g}",
        "Optimum": _certificate(solution),
    }
    lines = [f"{name:<11}{fact}" for name, fact in facts.items() if fact]
    return lines + describe_account(solution.account)


def describe_model(model: Model) -> str:
    traits = {
        f"{model.loss} loss": True,
        f"{model.weighting} weighted equally": True,
        "shared component": model.shared is not None,
        "no negative coefficients": model.nonnegative,
    }
    return ", ".join([model_name(model), *filter(traits.get, traits)])


def describe_penalties(model: Model, tuned: Sequence[str]) -> str:
    if isinstance(model, Hierarchical):
        return "from the marginal likelihood (tuned)"
    values = model.get_params()
    names = [*own_options(model), *(name for name in values if name.startswith("shared__"))]
    return ", ".join(
        f"{name.replace('__', '_').replace('_', '-')} "
        + (f"{values[name]:.4g}" if np.isscalar(values[name]) else "by feature")
        + " (tuned)" * (name in tuned)
        for name in names
        if np.ndim(values[name]) < 2
    )


def describe_account(account: Sequence[Entry]) -> list[str]:
    """A count, and then the statements. A long list is cut to those that press hardest."""
    if not account:
        return []
    met, binding = (sum(getattr(entry, flag) for entry in account) for flag in ("met", "binding"))
    lines = [f"{'Knowledge':<11}{met} of {len(account)} met, {binding} binding"]
    if binding and account[0].price is None:
        lines[0] += "; --prices finds what each costs"
    shown = list(account)
    if len(shown) > STATEMENTS_SHOWN:
        shown = sorted(shown, key=lambda entry: (entry.met, -entry.multiplier))[:STATEMENTS_SHOWN]
    for entry in shown:
        standing = ("met" if entry.met else "NOT met") + ", binding" * entry.binding
        price = "" if entry.price is None else f"price {entry.price:<9.2g}"
        lines.append(f"  {standing:<18}{price}{entry.statement}")
    if len(shown) < len(account):
        lines.append(f"  and {len(account) - len(shown)} more, which --account FILE lists")
    return lines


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


def _features(solution: Solution) -> str:
    unused = len(solution.W) - len(solution.selected_features)
    return f"{len(solution.W):,}" + f", of which no task uses {unused:,}" * bool(unused)


def describe_classes(estimator: Any) -> str:
    labels = [f"{x:g}" if isinstance(x, float) else x for x in getattr(estimator, "labels_", ())]
    return "{0} and {1}; a probability is that of {1}".format(*labels) if labels else ""


def _certificate(solution: Solution) -> str:
    route = f"{solution.method} route, {solution.n_iter} iterations"
    if solution.local:
        return f"a local one, since the model is not convex ({route})"
    state = "reached" if solution.converged else "NOT reached"
    return f"{state}, with a relative gap of {solution.gap:.1e} ({route})"
