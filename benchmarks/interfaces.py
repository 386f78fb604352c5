"""Each feature through the function, the estimator and the command line, at two sizes."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import pandas as pd

import mtrlcvx as mx
from tests.problems.synthetic import related_tasks

from .timing import best_time, print_table

SIZES = 100, 1000
FEATURES = [f"x{j}" for j in range(8)]
Call = Callable[[], Any]


class Feature(NamedTuple):
    """A job, and the call that does it in each interface that has it."""

    name: str
    function: Call | None = None
    estimator: Call | None = None
    command: Call | None = None


def synthetic_table(n_tasks: int) -> pd.DataFrame:
    """About 20 rows a task, with an attribute, two further factors and four kinds of target.

    Items are crossed with the tasks, which are nested in regions.
    """
    Xs, ys, _ = related_tasks(n_tasks, len(FEATURES), 20, seed=41)
    rng, task = np.random.default_rng(41), np.repeat(np.arange(n_tasks), [len(y) for y in ys])
    place = rng.uniform(0, 6, n_tasks)[task]
    item, region = rng.integers(n_tasks // 2, size=len(task)), task // 5
    effects = rng.normal(0, 0.3, (2, n_tasks))
    y = np.concatenate(ys) + np.sin(place) + effects[0, item] + effects[1, region]
    return pd.DataFrame(np.vstack(Xs), columns=FEATURES).assign(
        task=task,
        place=place,
        item=[f"i{level}" for level in item],
        region=[f"r{level}" for level in region],
        y=y,
        count=rng.poisson(np.exp(y / 2)),
        label=np.where(y > 0, "yes", "no"),
        grade=np.array(["low", "middle", "high"])[np.digitize(y, [-0.7, 0.7])],
    )


def command(*arguments: Any) -> Call:
    line = [sys.executable, "-m", "mtrlcvx", *map(str, arguments)]
    return partial(subprocess.run, line, check=True, capture_output=True)


class Bench:
    """A synthetic table, in memory and in a file, and the ways to fit it."""

    def __init__(self, n_tasks: int, folder: Path) -> None:
        self.n_tasks, self.folder, self.path = n_tasks, folder, folder / "table.csv"
        self.table = synthetic_table(n_tasks)
        self.table.to_csv(self.path, index=False)

    def data(self, target: str = "y", extra: Sequence[str] = ()) -> mx.TaskData:
        columns = ["task", target, *FEATURES, *extra]
        return mx.TaskData.from_frame(self.table[columns], "task", target)

    def solve(self, model: mx.Model, target: str = "y") -> Call:
        return lambda: mx.solve(model, self.data(target))

    def choose(self, target: str = "y", extra: Sequence[str] = (), **options: Any) -> Call:
        return lambda: mx.choose(self.data(target, extra), **options)

    def estimate(self, target: str = "y", extra: Sequence[str] = (), **parameters: Any) -> Call:
        kind = mx.MultiTaskClassifier if target in ("label", "grade") else mx.MultiTaskRegressor
        X, y = self.table[["task", *FEATURES, *extra]], self.table[target]
        return lambda: kind(task_column="task", **parameters).fit(X, y)

    def columns(self, target: str = "y", extra: Sequence[str] = ()) -> list[str]:
        return ["--task", "task", "--target", target, "--features", ",".join([*FEATURES, *extra])]

    def fit(self, target: str = "y", extra: Sequence[str] = (), *options: Any) -> Call:
        return command("fit", self.path, *self.columns(target, extra), *options)


def losses(bench: Bench) -> Iterator[Feature]:
    mtrl = ["--model", "mtrl", "--lambda1", "0.1", "--lambda2", "0.1"]
    for name, loss, target, options in [
        ("squared", "squared", "y", []),
        ("Poisson", "poisson", "count", ["--loss", "poisson"]),
        ("Huber", "huber", "y", ["--loss", "huber"]),
        ("0.9 quantile", mx.Quantile(0.9), "y", ["--quantile", "0.9"]),
    ]:
        model = mx.MTRL(0.1, 0.1, loss=loss)
        yield Feature(
            f"`MTRL`, {name}",
            bench.solve(model, target),
            bench.estimate(target, model=model),
            bench.fit(target, (), *options, *mtrl),
        )
        yield Feature(
            f"default, {name}",
            bench.choose(target, loss=loss),
            bench.estimate(target, loss=loss),
            bench.fit(target, (), *options),
        )
    for name, target in ("two classes", "label"), ("three classes", "grade"):
        yield Feature(f"default, {name}", None, bench.estimate(target), bench.fit(target))


def structures(bench: Bench) -> Iterator[Feature]:
    for name, extra in [
        ("an attribute", ["place"]),
        ("a crossed factor", ["item"]),
        ("a nested factor", ["region"]),
    ]:
        yield Feature(
            f"default, {name}",
            bench.choose("y", extra) if extra == ["place"] else None,
            bench.estimate("y", extra),
            bench.fit("y", extra),
        )
    orders = [mx.Order((k, k + 1), (k, k + 5), confidence=0.8) for k in range(bench.n_tasks // 2)]
    mx.write_knowledge(orders, stated := bench.folder / "knowledge.csv")
    yield Feature(
        "default, a statement for every second task",
        bench.choose(knowledge=orders),
        bench.estimate(knowledge=orders),
        bench.fit("y", (), "--knowledge", stated),
    )


@dataclass
class Expectile(mx.Loss):
    """A loss with only a CVXPY form, in which an error upwards costs twice one downwards."""

    def cvxpy(self, p: Any, y: np.ndarray, costs: np.ndarray) -> Any:
        return costs @ (cp.square(p - y) + cp.square(cp.pos(p - y)))


def own_formulations(bench: Bench) -> Iterator[Feature]:
    def near_the_mean(W: Any, b: Any) -> list[Any]:
        return [cp.norm(W - cp.mean(W, axis=1, keepdims=True), 2, axis=0) <= 1, cp.abs(b) <= 1]

    def exclusive(W: Any, *, gamma: float) -> Any:
        return gamma * cp.sum_squares(cp.sum(cp.abs(W), axis=0))

    for name, model in {
        "a function of W": mx.L21(0.1, penalties=[lambda W: [cp.abs(W) <= 0.5]]),
        "a function of W and b": mx.Ridge(0.1, penalties=[near_the_mean]),
        "a function of Ω": mx.KMTRL(0.1, 0.1, [lambda omega: [0.05 * cp.sum(cp.abs(omega))]]),
        "a loss of your own": mx.L21(0.1, loss=Expectile()),
    }.items():
        yield Feature(name, bench.solve(model), bench.estimate(model=model))
    unset = mx.Composite([exclusive])
    yield Feature(
        "tuning a function's weight",
        lambda: mx.tune(unset, bench.data()),
        bench.estimate(model=unset),
    )


def after_the_fit(bench: Bench) -> Iterator[Feature]:
    table, folder = bench.table, bench.folder
    X, fitted = table[["task", *FEATURES, "place"]], bench.estimate("y", ["place"])()
    mx.save_model(fitted, saved := folder / "model.mtrl")
    yield Feature(
        "intervals",
        None,
        lambda: fitted.predict_interval(X),
        command("predict", saved, bench.path, "--interval", "0.9"),
    )
    yield Feature("`summary` and `variances`", None, lambda: (fitted.summary(), fitted.variances()))
    yield Feature("`relatedness`", None, fitted.relatedness)
    yield Feature("saving and loading", None, lambda: _saved_and_loaded(fitted, folder))
    new = table[table["task"] < bench.n_tasks // 10]
    new = new.assign(task=new["task"] + bench.n_tasks)
    new.to_csv(more := folder / "new.csv", index=False)
    yield Feature(
        "adding a tenth more tasks",
        None,
        lambda: fitted.add_tasks(new[X.columns], new["y"]),
        command("add-tasks", saved, more, "--target", "y", "--out", folder / "larger.mtrl"),
    )
    answer = mx.solve(ridge := mx.Ridge(0.1), bench.data())
    np.savez(stored := folder / "answer.npz", W=answer.W, b=answer.b)
    options = "--model", "ridge", "--alpha", "0.1", "--answer", stored
    yield Feature(
        "verifying a ridge fit",
        lambda: mx.verify(ridge, bench.data(), W=answer.W, b=answer.b),
        None,
        command("verify", bench.path, *bench.columns(), *options),
    )


def _saved_and_loaded(fitted: Any, folder: Path) -> Any:
    mx.save_model(fitted, folder / "again.mtrl")
    return mx.load_model(folder / "again.mtrl")


def features(n_tasks: int, folder: str) -> Iterator[Feature]:
    bench = Bench(n_tasks, Path(folder))
    return chain(losses(bench), structures(bench), own_formulations(bench), after_the_fit(bench))


def rows() -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        for pair in zip(*map(features, SIZES, [small, large]), strict=True):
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
