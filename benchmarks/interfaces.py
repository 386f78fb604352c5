"""Each feature through the function, the estimator and the command line, at two sizes."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cvxpy as cp
import numpy as np
import pandas as pd

import mtrlcvx as mx
from tests.problems.synthetic import related_tasks

from .timing import best_time, print_table

SIZES = 100, 1000
FEATURES = [f"x{j}" for j in range(8)]
Call = Callable[[], Any]


def synthetic_table(n_tasks: int) -> pd.DataFrame:
    """About 20 rows a task, an attribute that moves the intercepts, and three kinds of target."""
    Xs, ys, _ = related_tasks(n_tasks, len(FEATURES), 20, seed=41)
    rng, task = np.random.default_rng(41), np.repeat(np.arange(n_tasks), [len(y) for y in ys])
    place = rng.uniform(0, 6, n_tasks)[task]
    y = np.concatenate(ys) + np.sin(place)
    return pd.DataFrame(np.vstack(Xs), columns=FEATURES).assign(
        task=task,
        place=place,
        y=y,
        count=rng.poisson(np.exp(y / 2)),
        grade=np.array(["low", "middle", "high"])[np.digitize(y, [-0.7, 0.7])],
    )


def command(*arguments: Any) -> Call:
    line = [sys.executable, "-m", "mtrlcvx", *map(str, arguments)]
    return partial(subprocess.run, line, check=True, capture_output=True)


def calls(
    n_tasks: int, folder: Path
) -> Iterator[tuple[str, Call | None, Call | None, Call | None]]:
    """Each feature as a function, an estimator and a command, where it has that interface."""
    table = synthetic_table(n_tasks)
    table.to_csv(path := folder / "table.csv", index=False)

    def data(target: str = "y", features: list[str] = FEATURES) -> mx.TaskData:
        return mx.TaskData.from_frame(table[["task", target, *features]], "task", target)

    def columns(target: str = "y", features: list[str] = FEATURES) -> list[Any]:
        return [path, "--task", "task", "--target", target, "--features", ",".join(features)]

    def fit(target: str = "y", features: list[str] = FEATURES, **parameters: Any) -> Call:
        kind = mx.MultiTaskClassifier if target == "grade" else mx.MultiTaskRegressor
        X, y = table[["task", *features]], table[target]
        return lambda: kind(task_column="task", **parameters).fit(X, y)

    mtrl = ["--model", "mtrl", "--lambda1", "0.1", "--lambda2", "0.1"]
    losses = [
        ("squared", "y", []),
        ("poisson", "count", ["--loss", "poisson"]),
        ("huber", "y", ["--loss", "huber"]),
        (mx.Quantile(0.9), "y", ["--quantile", "0.9"]),
    ]
    for loss, target, options in losses:
        model, line = mx.MTRL(0.1, 0.1, loss=loss), ["fit", *columns(target), *options]
        solve = partial(lambda model, target: mx.solve(model, data(target)), model, target)
        yield f"`MTRL`, {loss}", solve, fit(target, model=model), command(*line, *mtrl)
        choose = partial(lambda loss, target: mx.choose(data(target), loss=loss), loss, target)
        yield f"default, {loss}", choose, fit(target, loss=loss), command(*line)
    placed = [*FEATURES, "place"]
    yield (
        "default, an attribute",
        lambda: mx.choose(data("y", placed)),
        fit("y", placed),
        command("fit", *columns("y", placed)),
    )
    yield "default, three classes", None, fit("grade"), command("fit", *columns("grade"))
    box = mx.L21(0.1, penalties=[lambda W: [cp.abs(W) <= 0.5]])
    yield "a function of W", lambda: mx.solve(box, data()), fit(model=box), None
    sparse = mx.KMTRL(0.1, 0.1, [lambda omega: [0.05 * cp.sum(cp.abs(omega))]])
    yield "a function of Ω", lambda: mx.solve(sparse, data()), fit(model=sparse), None

    X, fitted = table[["task", *placed]], fit("y", placed)()
    mx.save_model(fitted, saved := folder / "model.mtrl")
    intervals = command("predict", saved, path, "--interval", "0.9")
    yield "intervals", None, lambda: fitted.predict_interval(X), intervals
    new = table[table["task"] < n_tasks // 10].assign(task=lambda rows: rows["task"] + n_tasks)
    new.to_csv(more := folder / "new.csv", index=False)
    yield (
        "adding a tenth more tasks",
        None,
        lambda: fitted.add_tasks(new[X.columns], new["y"]),
        command("add-tasks", saved, more, "--target", "y", "--out", folder / "larger.mtrl"),
    )
    answer = mx.solve(ridge := mx.Ridge(0.1), data())
    np.savez(stored := folder / "answer.npz", W=answer.W, b=answer.b)
    yield (
        "verifying a ridge fit",
        lambda: mx.verify(ridge, data(), W=answer.W, b=answer.b),
        None,
        command("verify", *columns(), "--model", "ridge", "--alpha", "0.1", "--answer", stored),
    )


def rows() -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        for pair in zip(*map(calls, SIZES, [Path(small), Path(large)]), strict=True):
            (name, *first), (_, *second) = pair
            yield [
                name,
                *(
                    " / ".join(f"{best_time(call, 3, budget=1.5)[0]:.2g}" for call in both)
                    if both[0]
                    else ""
                    for both in zip(first, second, strict=True)
                ),
            ]


if __name__ == "__main__":
    title = "Seconds with {:,} / {:,} synthetic tasks".format(*SIZES)
    print_table(title, ["", "function", "estimator", "command"], rows())
    print(f"\n`mtrlcvx --help` takes {best_time(command('--help'))[0]:.2f} s.")
