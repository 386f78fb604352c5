"""A synthetic table, and all that a user can ask of an estimator that was fitted to it."""

import dataclasses
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import mtrlcvx as mx

SHOPS = list("abcdef")
SOLUTION = ["W", "b", "names", "feature_names", "components", "omega", "objective", "lower_bound"]
SOLUTION += ["gap", "converged", "method", "n_iter", "local", "slack", "multipliers"]
PARAMETERS = ["task_column", "task_attributes", "standardize", "method", "tol", "random_state"]


@cache
def table(part):
    """The rows for training ("past"), of "known" and "new" tasks, and of an "added" task."""
    rows = pd.read_csv(Path(__file__).with_name("shops.csv"))
    rows["grade"] = pd.Categorical(rows["grade"], ["low", "middle", "high"], ordered=True)
    return rows[rows["part"] == part].reset_index(drop=True)


def observe(fitted, columns, target, refit=False):
    """The answer to each question as JSON values. One that the estimator refuses is left out."""
    past, known, new, added = (table(part)[columns] for part in ("past", "known", "new", "added"))
    both = pd.concat([known, new])

    def grown():
        return fitted.add_tasks(added, table("added")[target])

    def scaled():
        data = fitted.scaling_.apply(fitted.task_data(past, table("past")[target]))
        return [data.X[:3], data.y[:3], data.weights.sum()]

    questions = {
        "tasks": lambda: fitted.tasks_,
        "notes": lambda: fitted.notes_,
        "classes": lambda: fitted.classes_,
        "pairs": lambda: [(at, pair.classes_, pair.coef_) for at, pair in fitted.pairs_.items()],
        "coefficients": lambda: [fitted.coef_, fitted.intercept_, fitted.feature_spread_],
        "solution": lambda: {name: getattr(fitted.solution_, name) for name in SOLUTION},
        "account": lambda: [(e.met, e.binding, e.margin) for e in fitted.solution_.account],
        "model": lambda: fitted.model_,
        "scaled data": scaled,
        "parameters": lambda: {name: getattr(fitted, name) for name in PARAMETERS},
        "origin": lambda: fitted.origin_,
        "known tasks": lambda: fitted.predict(known),
        "new tasks": lambda: fitted.predict(new),
        "probabilities": lambda: fitted.predict_proba(known),
        "probabilities in new tasks": lambda: fitted.predict_proba(new),
        "standard deviations": lambda: fitted.predict(both, return_std=True)[1],
        "intervals": lambda: fitted.predict_interval(both),
        "summary": lambda: fitted.summary().to_numpy(),
        "task effects": lambda: fitted.task_effects().to_numpy()[:8],
        "relatedness": lambda: fitted.relatedness().to_numpy()[:2],
        "added task": lambda: getattr(grown(), "decision_function", grown().predict)(added[:3]),
        "added task's intervals": lambda: grown().predict_interval(added[:3]),
    }
    if refit:  # Last, since it changes the estimator.
        questions["refit"] = lambda: fitted.fit(past, table("past")[target]).predict(known)
    found = {}
    for name, question in questions.items():
        try:
            found[name] = as_json(question())
        except (AttributeError, TypeError, mx.InputError):
            continue
    return found


def as_json(value):
    if isinstance(value, pd.DataFrame):
        return as_json(value.to_dict("split"))
    if sparse.issparse(value):
        return as_json(value.toarray())
    if isinstance(value, np.ndarray | np.generic):
        return as_json(value.tolist())
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.init]
        return {"class": type(value).__name__} | as_json({at: getattr(value, at) for at in names})
    if isinstance(value, dict):
        return {name: as_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    return float(f"{value:.11g}") if isinstance(value, float) else value
