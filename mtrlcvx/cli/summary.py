"""A fit in a few lines."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import count, listing
from ..models import Hierarchical, Model
from ..solving import Entry, Solution
from ..tables.cells import as_text
from .choosing import model_name, own_options

STATEMENTS_SHOWN, EFFECTS_SHOWN = 15, 20


def describe_fit(estimator: Any) -> list[str]:
    """The model, its size, the certificate, the common effects, and how the knowledge stands."""
    pairs = getattr(estimator, "pairs_", {})
    facts = {
        "Tasks": f"{len(estimator.tasks_):,}: {listing(estimator.tasks_, 6)}",
        "Classes": describe_classes(estimator),
    }
    if not pairs:
        return _describe_one(estimator, facts)
    lines = _aligned(facts)
    for (a, b), pair in pairs.items():
        lines += ["", f"{as_text(b)} against {as_text(a)}", *_describe_one(pair, {})]
    return lines


def _describe_one(estimator: Any, shared_facts: dict[str, str]) -> list[str]:
    solution, posterior = estimator.solution_, estimator.posterior_
    facts = {
        "Model": describe_model(estimator.model_),
        "Penalties": describe_penalties(estimator.model_, estimator.model.unset),
        **shared_facts,
        "Features": _features(solution),
        "Attributes": "" if posterior is None else listing(_attributes(estimator)),
        "Outliers": listing(solution.outlier_tasks),
        "Objective": f"{solution.objective:.10g}",
        "Optimum": _certificate(solution),
    }
    account = describe_account(solution.account, posterior is not None)
    return _aligned(facts) + account + _describe_effects(estimator)


def _aligned(facts: dict[str, str]) -> list[str]:
    return [f"{name:<11}{fact}" for name, fact in facts.items() if fact]


def _describe_effects(estimator: Any) -> list[str]:
    if estimator.posterior_ is None:
        absent = "not shown: this model has no posterior, as only the default model has one"
        return _aligned({"Effects": absent})
    table = estimator.summary()
    evidence = (table["estimate"] / table["std_error"]).abs().fillna(0).to_numpy()[1:]
    shown = table.iloc[[0, *1 + np.sort(np.argsort(-evidence, kind="stable")[:EFFECTS_SHOWN])]]
    scale = estimator.model_.loss_term.score_name
    heading = "common to all tasks, with 95% intervals and the spread across tasks"
    heading += f", on {scale}" * bool(scale)
    rows = shown.rename(index=str).to_string(float_format="{:z.4g}".format).splitlines()
    rest = len(table) - len(shown)
    more = [f"  and {rest:,} with less evidence"] * bool(rest)
    return [*_aligned({"Effects": heading}), *(f"  {row}" for row in rows), *more]


def _attributes(estimator: Any) -> list[Any]:
    roles = estimator.posterior_.roles
    columns = np.unique(roles.source[roles.attribute >= 0])
    return [estimator.encoder_.columns[at].name for at in columns]


def describe_model(model: Model) -> str:
    traits = {
        f"{_loss_name(model)} loss": True,
        f"{model.weighting} weighted equally": True,
        "shared component": model.shared is not None,
        "no negative coefficients": model.nonnegative,
        "no intercept": not (model.fit_intercept or isinstance(model, Hierarchical)),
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


def describe_account(account: Sequence[Entry], by_evidence: bool) -> list[str]:
    """A count, and then the statements. A long list is cut to those that press hardest."""
    if not account:
        return []
    met, binding = (sum(getattr(entry, flag) for entry in account) for flag in ("met", "binding"))
    lines = [f"{'Knowledge':<11}{met} of {len(account)} met, {binding} binding"]
    if (binding or by_evidence) and account[0].price is None:
        lines[0] += "; --prices finds what each costs"
    elif by_evidence:
        lines[0] += "; a price below 0 means that the data favours the statement"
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


def _features(solution: Solution) -> str:
    unused = len(solution.W) - len(solution.selected_features)
    return f"{len(solution.W):,}" + f", of which no task uses {unused:,}" * bool(unused)


def describe_classes(estimator: Any) -> str:
    labels = list(map(as_text, getattr(estimator, "labels_", ())))
    if len(labels) == 2:
        return "{0} and {1}; a probability is that of {1}".format(*labels)
    return ", ".join(labels)


def _loss_name(model: Model) -> str:
    return model.loss if isinstance(model.loss, str) else repr(model.loss)


def _certificate(solution: Solution) -> str:
    route = f"{solution.method} route, {count(solution.n_iter, 'iteration')}"
    if solution.local:
        return f"a local one, since the model is not convex ({route})"
    state = "reached" if solution.converged else "NOT reached"
    doubt = "" if solution.proved else f". It is not proved. {solution.assumption}"
    return f"{state}, with a relative gap of {solution.gap:.1e} ({route}){doubt}"
