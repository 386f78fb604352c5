"""The default on real tables: attributes, new tasks, intervals, statements and relatedness.

``python -m benchmarks.attributes``
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error as rmse

import mtrlcvx as mx

from .grouped_tables import WITH_ATTRIBUTES, Split, columns, splits
from .timing import print_table

Tables = dict[str, dict[str, list[Split]]]
# mgcv's test RMSE on seen and on new tasks, with smooths of the attributes and random effects.
MGCV = {
    "electricity": (0.3871, 0.3665),
    "earnings": (0.4763, 0.4834),
    "diamonds": (0.1407, 0.1524),
    "ames": (0.1954, 0.2883),
    "countries": (3.708, 5.696),
}


def fitted(train: pd.DataFrame, kinds: str = "xa", **options: Any) -> Any:
    return mx.MultiTaskRegressor(task_column="task", **options).fit(columns(train, kinds), train.y)


def error(parts: list[Split], kinds: str = "xa", **options: Any) -> float:
    return np.mean([rmse(b.y, fitted(a, kinds, **options).predict(b)) for a, b in parts]).item()


def pooled(parts: list[Split]) -> float:
    def one(train: pd.DataFrame, test: pd.DataFrame) -> float:
        X, X_test = (columns(part, "x").drop(columns="task") for part in (train, test))
        return rmse(test.y, LinearRegression().fit(X, train.y).predict(X_test))

    return np.mean([one(*part) for part in parts]).item()


def accuracy(tables: Tables) -> None:
    rows, gains, against = [], [], []
    for name, parts in tables.items():
        seen, new = ([error(parts[side], kinds) for kinds in ("x", "xa")] for side in parts)
        figures = [f"{x:.4g}" for x in (*seen, pooled(parts["new"]), *new)]
        rows.append([name, *figures[:2], f"{seen[1] / seen[0] - 1:+.1%}", *figures[2:]])
        if name in MGCV:
            gains.append(seen[1] / seen[0] - 1)
            against.append(np.log(np.divide([seen[1], new[1]], MGCV[name])))
    header = ["table", "seen", "with attributes", "change", "new: pooled", "default", "with them"]
    print_table("Test RMSE, 3 splits", header, rows)
    seen_ratio, new_ratio = np.expm1(np.mean(against, axis=0))
    print(f"On the first five, attributes change the RMSE by {np.mean(gains):+.1%} on average.")
    print(f"Against mgcv: {seen_ratio:+.1%} on seen tasks, {new_ratio:+.1%} on new ones.\n")


def coverage(tables: Tables) -> None:
    def covered(train: pd.DataFrame, test: pd.DataFrame) -> float:
        return test.y.between(*fitted(train).predict_interval(test, 0.9).T).mean()

    def added(seen: Split, new: Split) -> tuple[float, float]:
        rows = seen.train.drop(new.train.index)
        models = fitted(new.train).add_tasks(columns(rows), rows.y), fitted(seen.train)
        first, second = (rmse(new.test.y, model.predict(new.test)) for model in models)
        return first, second

    found = {}
    for name, parts in tables.items():
        errors = np.mean(list(map(added, parts["seen"], parts["new"])), axis=0)
        shares = (np.mean([covered(*part) for part in parts[side]]) for side in parts)
        found[name] = [*shares, errors[0] / errors[1] - 1]
    found["mean"] = np.mean(list(found.values()), axis=0).tolist()
    print_table(
        "90% intervals, and add_tasks",
        ["table", "seen tasks covered", "new tasks covered", "add_tasks against a refit"],
        ([name, f"{a:.1%}", f"{b:.1%}", f"{c:+.1%}"] for name, (a, b, c) in found.items()),
    )


def _decay(about: pd.DataFrame, confidence: float | None) -> list[Any]:
    """One statement along each attribute, for each value of the others."""
    return [
        mx.Decay(line.sort_values(name).index.tolist(), confidence=confidence)
        for name in about
        for _, line in about.groupby([about[other] * (other != name) for other in about])
    ]


def _clusters(about: pd.DataFrame, confidence: float | None) -> list[Any]:
    groups = about.groupby(list(about)).groups.values()
    return [mx.Clusters([group.tolist() for group in groups], confidence=confidence)]


def statements(tables: Tables) -> None:
    ways: dict[str, Callable[..., list[Any]]] = dict.fromkeys(
        ("electricity", "earnings", "diamonds"), _decay
    )
    ways["countries"] = _clusters

    def rows() -> Iterator[list[str]]:
        for name, parts in tables.items():
            seen, rng = parts["seen"], np.random.default_rng(0)
            about = columns(seen[0].train, "a").groupby("task").first()
            wrong = about.set_axis(rng.permutation(about.index))
            misled = [Split(*(columns(t, "xy").join(wrong, on="task") for t in s)) for s in seen]
            triples = [
                rng.choice(about.index, 3, replace=False).tolist() for _ in 2 * [*about.index]
            ]
            random = [mx.Order((a, b), (a, c), confidence=1) for a, b, c in triples]
            told = [
                error(seen, "x", knowledge=ways[name](about, sure)) if name in ways else np.nan
                for sure in (1, None)
            ]
            found = [error(seen), *told, error(misled), error(seen, "x", knowledge=random)]
            plain = error(seen, "x")
            yield [name, *("" if np.isnan(x) else f"{x / plain - 1:+.1%}" for x in found)]

    header = [
        "table",
        "attributes",
        "soft statements",
        "hard ones",
        "wrong attributes",
        "random orders",
    ]
    print_table("Change in the RMSE on seen tasks", header, rows())


def relatedness(tables: Tables) -> None:
    def strong(train: pd.DataFrame, seed: int | None = None) -> float:
        if seed is not None:
            train = train.assign(task=np.random.default_rng(seed).permutation(train.task))
        values = fitted(train, "x").relatedness().to_numpy()
        return np.mean(np.abs(values[np.triu_indices(len(values), 1)]) > 0.5).item()

    def rows() -> Iterator[list[str]]:
        for name, parts in tables.items():
            shuffled = [strong(parts["seen"][0].train, seed) for seed in range(10)]
            shares = strong(parts["seen"][0].train), np.mean(shuffled), max(shuffled)
            yield [name, *(f"{share:.1%}" for share in shares)]

    header = ["table", "real labels", "shuffled: mean of 10", "worst"]
    print_table("Pairs whose relatedness is above 0.5 in size", header, rows())


def simulation(_: Tables) -> None:
    """Synthetic trials: a slope that varies, one that does not, a null, and a task's treatment."""
    truth = pd.Series({"intercept": 1.0, "x0": 0.5, "x1": -1.0, "x2": 0.0, "a0": 0.8})

    def covered(n_tasks: int, n_rows: int, seed: int) -> pd.Series:
        rng, task = np.random.default_rng(seed), np.arange(n_tasks).repeat(n_rows)
        X = pd.DataFrame(rng.normal(size=(len(task), 3))).add_prefix("x").assign(a0=task % 2)
        own = rng.normal(size=(2, n_tasks))[:, task]
        y = 1 + X @ truth[1:] + own[0] + 0.5 * own[1] * X.x0 + rng.normal(size=len(task))
        summary = fitted(X.assign(task=task, y=y)).summary()
        return truth.between(summary.lower, summary.upper)

    def rows() -> Iterator[list[Any]]:
        for size in (8, 20), (30, 8), (100, 4):
            shares = np.mean([covered(*size, seed) for seed in range(400)], axis=0)
            yield [*size, *(f"{share:.1%}" for share in shares)]

    print_table("95% intervals that cover, of 400", ["tasks", "rows", *truth.index], rows())


def main() -> None:
    parts = {f.__name__: f for f in (accuracy, coverage, statements, relatedness, simulation)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, help="run one part")
    arguments = parser.parse_args()
    tables = {f.__name__: splits(f) for f in WITH_ATTRIBUTES}
    warnings.simplefilter("ignore", mx.DataWarning)
    for name in [arguments.only] if arguments.only else parts:
        parts[name](tables)


if __name__ == "__main__":
    main()
