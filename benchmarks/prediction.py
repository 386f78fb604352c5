"""How well the untouched default predicts: on School, on grouped tables, and on Yahoo."""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

import mtrlcvx as mx
from examples.papers import datasets
from mtrlcvx.data import Array, TaskIndex

from .prediction_baselines import MIXED_MODELS, mixed_model, per_task_logistic, pooled_ridge
from .prediction_tables import DEVELOPMENT, HELD_OUT, Table
from .timing import print_table

Predictor = Callable[[mx.TaskData, mx.TaskData], Array]


def default(train: mx.TaskData, test: mx.TaskData) -> Array:
    """The regressor with no argument but the task column, which is the first."""

    def table(data: mx.TaskData) -> Array:
        tasks = TaskIndex(train.names).positions(data.names)[data.task]
        return np.column_stack([tasks, data.X])

    return mx.MultiTaskRegressor(task_column=0).fit(table(train), train.y).predict(table(test))


def mean_rmse(predictor: Predictor, data: mx.TaskData, share: float, n_splits: int) -> float:
    splits = (mx.split_tasks(data, share, seed) for seed in range(n_splits))
    errors = [np.sqrt(np.mean((predictor(train, test) - test.y) ** 2)) for train, test in splits]
    return float(np.mean(errors))


def school(folder: Path) -> None:
    data = mx.TaskData.from_arrays(*datasets.school(folder))
    predictors: dict[str, Predictor] = {
        "default": default,
        "pooled ridge": pooled_ridge,
        "MixedLM, random intercepts": partial(mixed_model, random_effects="intercepts"),
    }
    results = {name: _timed(mean_rmse, each, data, 0.2, 10) for name, each in predictors.items()}
    ours = results["default"][0]
    print_table(
        "School in raw units: 20% for training, 10 splits",
        ["model", "test RMSE", "default against it", "seconds a fit"],
        (
            [name, f"{rmse:.3f}", f"{ours / rmse - 1:+.2%}", f"{seconds / 10:.2f}"]
            for name, (rmse, seconds) in results.items()
        ),
    )


def tables(title: str, chosen: Sequence[Table]) -> None:
    def rows() -> Iterator[list[Any]]:
        for table in chosen:
            data = table.load()
            mixed = [partial(mixed_model, random_effects=kind) for kind in MIXED_MODELS]
            *rivals, ours = (mean_rmse(each, data, 0.5, 5) for each in (*mixed, default))
            shape = [data.n_rows, data.n_tasks, data.n_features]
            figures = ["fails" if np.isnan(rmse) else f"{rmse:.4g}" for rmse in (*rivals, ours)]
            yield [
                f"{table.package}::{table.name}",
                *shape,
                *figures,
                f"{ours / np.nanmin(rivals) - 1:+.1%}",
            ]

    header = ["table", "rows", "tasks", "features", *MIXED_MODELS, "default", "against the best"]
    print_table(f"{title}: test RMSE, half for training, 5 splits", header, rows())


def yahoo(folder: Path) -> None:
    def rows() -> Iterator[list[Any]]:
        for name in datasets.YAHOO:
            X, Y, X_test, Y_test = datasets.yahoo(folder, name)
            classifier, seconds = _timed(mx.MultiTaskClassifier().fit, X, Y)
            scores = per_task_logistic(X, Y, X_test), classifier.decision_function(X_test)
            aucs = [f"{roc_auc_score(Y_test, each):.4f}" for each in scores]
            yield [name, Y.shape[1], *aucs, f"{seconds:.0f}"]

    header = ["set", "topics", "per-task logistic", "default", "seconds, default"]
    print_table("Yahoo: mean test AUC", header, rows())


def _timed(call: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return call(*arguments), time.perf_counter() - start


def main() -> None:
    parts: dict[str, Callable[[Path], None]] = {
        "school": school,
        "held-out": lambda _: tables("Held-out tables", HELD_OUT),
        "development": lambda _: tables("Development tables", DEVELOPMENT),
        "yahoo": yahoo,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the public data sets; see docs/papers.md")
    parser.add_argument("--only", choices=parts, help="run one part")
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else parts:
        parts[name](arguments.folder)


if __name__ == "__main__":
    main()
