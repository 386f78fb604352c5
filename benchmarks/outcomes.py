"""The default on counts, outliers, quantiles and several classes.

``python -m benchmarks.outcomes``
"""

import importlib.util
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, mean_poisson_deviance
from sklearn.preprocessing import StandardScaler

import mtrlcvx as mx

from .attributes import error, fitted
from .grouped_tables import CLASSES, COUNTS, WITH_ATTRIBUTES, Split, columns, splits
from .timing import print_table


def features(train: pd.DataFrame, test: pd.DataFrame) -> list[np.ndarray]:
    """Z-scores, for the peers."""
    parts = [columns(part, "x").drop(columns="task") for part in (train, test)]
    return list(map(StandardScaler().fit(parts[0]).transform, parts))


def exposure(table: pd.DataFrame) -> np.ndarray:
    return np.asarray(table.get("exposure", np.ones(len(table))))


def by_gpboost(train: pd.DataFrame, test: pd.DataFrame, likelihood: str) -> np.ndarray:
    """Counts, with random intercepts."""
    import gpboost

    X, X_test = (np.insert(part, 0, 1, axis=1) for part in features(train, test))
    model = gpboost.GPModel(group_data=train.task.to_numpy(), likelihood=likelihood)
    model.fit((train.y * exposure(train)).round().to_numpy(), X, offset=np.log(exposure(train)))
    offsets = {"offset": np.log(exposure(train)), "offset_pred": np.log(exposure(test))}
    return model.predict(X_pred=X_test, group_data_pred=test.task.to_numpy(), **offsets)["mu"]


def counts() -> Iterator[list[str]]:
    def deviances(train: pd.DataFrame, test: pd.DataFrame) -> list[float]:
        ours = mx.MultiTaskRegressor(task_column="task", loss="poisson")
        found = [ours.fit(columns(train), train.y, exposure(train)).predict(test) * exposure(test)]
        if importlib.util.find_spec("gpboost"):
            found += [by_gpboost(train, test, kind) for kind in ("poisson", "negative_binomial")]
        return [mean_poisson_deviance(test.y * exposure(test), each) for each in found]

    for make in COUNTS:
        means = np.mean([deviances(*part) for part in splits(make)["seen"]], axis=0)
        yield [make.__name__, *(f"{x:.3f}" for x in means)]


def spoilt(part: Split) -> Split:
    """3% of the training targets, raised by 20 of their standard deviations."""
    hit = np.random.default_rng(0).random(len(part.train)) < 0.03
    return part._replace(train=part.train.assign(y=part.train.y + 20 * part.train.y.std() * hit))


def robust() -> Iterator[list[str]]:
    for make in WITH_ATTRIBUTES:
        parts = splits(make)
        clean, dirty = parts["seen"], list(map(spoilt, parts["seen"]))
        errors = [error(dirty), error(dirty, loss="huber"), error(clean, loss="huber")]
        below = [
            np.mean([np.mean(b.y <= fitted(a, loss=mx.Quantile(0.9)).predict(b)) for a, b in side])
            for side in parts.values()
        ]
        changes = np.divide(errors, error(clean)) - 1
        yield [make.__name__, *(f"{x:+.1%}" for x in changes), *(f"{x:.1%}" for x in below)]


def classes() -> Iterator[list[Any]]:
    def losses(train: pd.DataFrame, test: pd.DataFrame) -> list[float]:
        X, X_test = features(train, test)
        pooled = LogisticRegression().fit(X, train.y).predict_proba(X_test)
        ours = mx.MultiTaskClassifier(task_column="task").fit(columns(train), train.y)
        return [log_loss(test.y, each) for each in (pooled, ours.predict_proba(test))]

    for make in CLASSES:
        parts = splits(make)["seen"]
        means = np.mean([losses(*part) for part in parts], axis=0)
        yield [make.__name__, parts[0].train.y.nunique(), *(f"{x:.4f}" for x in means)]


def main() -> None:
    warnings.simplefilter("ignore", mx.DataWarning)
    header = ["table", "default", "GPBoost, Poisson", "GPBoost, negative binomial"]
    print_table("Counts: mean Poisson deviance, 3 splits", header, counts())
    header = [
        "table",
        "outliers, squared",
        "outliers, Huber",
        "none, Huber",
        "below the 0.9 quantile",
        "in new tasks",
    ]
    print_table("RMSE against the clean fit, and quantiles", header, robust())
    header = ["table", "classes", "pooled multinomial", "default"]
    print_table("Several classes: log loss, 3 splits", header, classes())


if __name__ == "__main__":
    main()
