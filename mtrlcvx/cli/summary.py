"""The lines that the commands print about a fit.

A *statement* is a piece of an expert's knowledge about the tasks. A solution's *account* says
whether each is met and binding, and its *price*: what the fit would gain without it. A
`Hierarchical` model is the convex problem that a `MixedModel` becomes once its variances are known.
"""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..errors import DataWarning, count, listing
from ..estimators.classifier import Classifier
from ..estimators.inference import MultiTaskEstimator
from ..fits import OneVsOneFit, PosteriorFit
from ..models import AnyModel, Hierarchical, Model
from ..models.mixed import penalised
from ..solving import Entry, Solution
from ..tables.cells import as_text
from .choosing import model_name, own_options

STATEMENTS_SHOWN, EFFECTS_SHOWN = 15, 20
"""Longer lists are cut to these, so that a fit's summary stays about one screen."""


def describe_fit(estimator: MultiTaskEstimator) -> list[str]:
    """The model, its size, the certificate, the fixed effects, and how the knowledge stands."""
    facts = {
        "Tasks": f"{len(estimator.tasks_):,}: {listing(estimator.tasks_, 6)}",
        "Classes": describe_classes(estimator),
    }
    if not (isinstance(estimator, Classifier) and isinstance(estimator.fit_, OneVsOneFit)):
        return _describe_linear_fit(estimator, facts)
    lines = _aligned(facts)
    for (a, b), pair in estimator.pairs_.items():
        lines += ["", f"{as_text(b)} against {as_text(a)}", *_describe_linear_fit(pair, {})]
    return lines


def _describe_linear_fit(estimator: MultiTaskEstimator, about_data: dict[str, str]) -> list[str]:
    (fit,) = estimator.fit_.linear_fits
    assert fit.model is not None  # Only a loaded fit can lack it.
    solution, attributes, tuned = fit.solution, [], []
    if isinstance(fit, PosteriorFit):
        attributes = [estimator.encoder_.columns[at].name for at in fit.attribute_columns]
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # The table says it.
            table = estimator.summary()
        effects = _describe_effects(table, fit.loss.score_name)
        effects += _describe_variances(
            estimator.variances(), table.index.difference(_largest(table).index, sort=False)
        )
        model = f"{model_name(fit.model)}, {_loss_name(estimator.requested_model())} loss"
    else:
        tuned = penalised(estimator.requested_model()).unset
        model = describe_model(fit.model)
        absent = "not shown: this model has no posterior, as only the default MixedModel has one"
        effects = _aligned({"Effects": absent})
    facts = {
        "Model": model,
        "Penalties": describe_penalties(fit.model, tuned),
        **about_data,
        "Features": _features(solution) if estimator.encoder_.columns else "none",
        "Attributes": listing(attributes),
        "Outliers": listing(solution.outlier_tasks),
        "Objective": f"{solution.objective:.10g}",
        "Optimum": _certificate(solution),
    }
    account = describe_account(solution.account, isinstance(fit, PosteriorFit))
    return _aligned(facts) + account + effects


def _aligned(facts: dict[str, str]) -> list[str]:
    """A line for each fact that is not empty, with the names in a column."""
    return [f"{name:<11}{fact}" for name, fact in facts.items() if fact]


def _largest(table: pd.DataFrame) -> pd.DataFrame:
    """The intercept, and the fixed effects of largest |t|."""
    t_values = (table["estimate"] / table["std_error"]).abs().fillna(0).to_numpy()[1:]
    return table.iloc[[0, *1 + np.sort(np.argsort(-t_values, kind="stable")[:EFFECTS_SHOWN])]]


def _describe_effects(table: pd.DataFrame, scale: str) -> list[str]:
    """The `_largest` of a summary. `scale` names a link's scale."""
    shown = _largest(table)
    heading = "fixed, with 95% intervals; spread is the standard deviation across tasks"
    heading += f", on {scale}" * bool(scale)
    rows = shown.rename(index=str).to_string(float_format="{:z.4g}".format, na_rep="?").splitlines()
    rows += ["? The data cannot identify this effect."] * bool(shown["estimate"].isna().any())
    rest = len(table) - len(shown)
    more = [f"  and {rest:,} with smaller t-values"] * bool(rest)
    return [*_aligned({"Effects": heading}), *(f"  {row}" for row in rows), *more]


def _describe_variances(table: pd.DataFrame, left_out: pd.Index) -> list[str]:
    """The standard deviations and correlations, without the slopes of the features `left_out`."""
    table = table.reindex(columns=["sd", "correlation"])
    is_slope = table["correlation"].notna()
    shown = table[~(is_slope & table.index.get_level_values("term").isin(left_out))]
    names = [f"{group} {term}" for group, term in shown.index]
    width = max(map(len, names), default=0)
    lines = [
        f"  {name:<{width}}  {sd:<9.4g}  {'' if np.isnan(r) else f'{r:z5.2f}'}".rstrip()
        for name, (sd, r) in zip(names, shown.to_numpy(), strict=True)
    ]
    lines += [f"  and {len(table) - len(shown):,} more slopes"] * (len(shown) < len(table))
    heading = "as standard deviations" * bool(lines)
    heading += ", and each slope's correlation with the intercept" * bool(is_slope.any())
    return [*_aligned({"Variances": heading}), *lines]


def describe_model(model: Model) -> str:
    """The model's name, its loss, and the options that apply to every model."""
    traits = {
        f"{_loss_name(model)} loss": True,
        f"{model.weighting} weighted equally": True,
        "shared component": model.shared is not None,
        "no negative coefficients": model.nonnegative,
        "no intercept": not (model.fit_intercept or isinstance(model, Hierarchical)),
    }
    return ", ".join([model_name(model), *filter(traits.get, traits)])


def describe_penalties(model: Model, tuned: Sequence[str]) -> str:
    """Each penalty's value under its option's name, with a mark on those in `tuned`."""
    if isinstance(model, Hierarchical):
        return "from the marginal likelihood (tuned)"
    values = model.get_params()
    names = [*own_options(model), *(name for name in values if name.startswith("shared__"))]
    names = list(
        dict.fromkeys([*names, *(n for n in model.tunable_values if n in model.term_parameters)])
    )
    return ", ".join(
        f"{name.replace('__', '_').replace('_', '-')} "
        + (f"{values[name]:.4g}" if np.isscalar(values[name]) else "by feature")
        + " (tuned)" * (name in tuned)
        for name in names
        if np.ndim(values[name]) < 2
    )


def describe_account(account: Sequence[Entry], is_mixed: bool) -> list[str]:
    """How many statements are met and binding, and then a line for each.

    A long list is cut to those that are not met or have the largest multipliers. A mixed model
    prices a statement by the marginal likelihood, so there a price may be negative.
    """
    if not account:
        return []
    met, binding = (sum(getattr(entry, flag) for entry in account) for flag in ("met", "binding"))
    lines = [f"{'Knowledge':<11}{met} of {len(account)} met, {binding} binding"]
    if (binding or is_mixed) and account[0].price is None:
        lines[0] += "; --prices finds what each costs"
    elif is_mixed:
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
    unused = len(solution.feature_names) - len(solution.selected_features)
    return f"{len(solution.feature_names):,}" + f", of which no task uses {unused:,}" * bool(unused)


def describe_classes(estimator: MultiTaskEstimator) -> str:
    """A classifier's labels, and nothing for a regressor."""
    labels = list(map(as_text, estimator.labels_)) if isinstance(estimator, Classifier) else []
    if len(labels) == 2:
        return "{0} and {1}; a probability is that of {1}".format(*labels)
    return ", ".join(labels)


def _loss_name(model: AnyModel) -> str:
    return model.loss if isinstance(model.loss, str) else repr(model.loss)


def _certificate(solution: Solution) -> str:
    route = f"{solution.method} route, {count(solution.n_iter, 'iteration')}"
    if solution.local:
        return f"a local one, since the model is not convex ({route})"
    state = "reached" if solution.converged else "NOT reached"
    doubt = "" if solution.proved else f". It is not proved. {solution.assumption}"
    return f"{state}, with a relative gap of {solution.gap:.1e} ({route}){doubt}"
