"""What a simulated expert's answers are worth: ``python -m benchmarks.answers [DATA_FOLDER]``.

Each cell is the fall in error from the same model without an interview, in percent: the mean over
seeds, and its standard error.
"""

import argparse
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import mtrlcvx as mx
from examples.papers import datasets
from mtrlcvx.data import Array
from mtrlcvx.models import default_model
from tests.problems.interviews import FIRST_SEED, FIXED_MODEL, SOFT_RANDOM, STRUCTURES, Case, errors

from .timing import print_table

WAYS: dict[str, dict[str, Any]] = {
    "default strategy": {},
    "default strategy, 15% of answers wrong": {"error_rate": 0.15},
    "default strategy, 30% of answers wrong": {"error_rate": 0.3},
    "random questions, answers used in the same way": {"strategy": SOFT_RANDOM},
    "paper's questions, hard orders": {"strategy": "inconsistency"},
    "random questions, hard orders": {"strategy": "random"},
    "paper's questions and algorithm": {"strategy": "inconsistency", "method": "paper"},
}
LONGER = {"clusters, K = 50": 160, "School": 80}


def imtrl_synthetic(folder: Path, seed: int) -> Case:
    """The iMTRL authors' 25 rows a task, split anew into halves. The error is the test RMSE."""
    *parts, W = datasets.imtrl_synthetic(folder)
    pooled = mx.TaskData.from_rows(
        *(np.concatenate([getattr(part, name) for part in parts]) for name in ("X", "y", "task"))
    )
    train, test = mx.split_tasks(pooled, 0.52, seed=seed)
    return Case(seed, train, W, partial(mx.score, data=test, metric="rmse"))


def school(folder: Path, seed: int) -> Case:
    """Train on 20% of the pupils. The expert knows MTRL's fit to 80%, and the rest is the test."""
    raw = mx.TaskData.from_arrays(*datasets.school(folder))
    X, y = ((part - part.mean(axis=0)) / part.std(axis=0) for part in (raw.X, raw.y))
    seen, test = mx.split_tasks(mx.TaskData.from_rows(X, y, raw.task), 0.8, seed=seed)
    train, _ = mx.split_tasks(seen, 0.25, seed=seed)
    known = mx.solve(mx.MTRL(0.01, 0.03), seen).W
    return Case(seed, train, known, partial(mx.score, data=test, metric="rmse"))


def best_mtrl(case: Case) -> mx.MTRL:
    """MTRL at the penalty with the lowest true error, which favours the fit without answers."""
    models = [mx.MTRL(size / 10, size, loss=case.loss) for size in np.geomspace(5e-4, 2, 13)]
    return min(models, key=lambda model: case.error(mx.solve(model, case.data, tol=1e-4)))


def fall(before: Array, after: Array) -> str:
    falls = 100 * (1 - after / before)
    return f"{falls.mean():z.1f} ± {falls.std(ddof=1) / np.sqrt(len(falls)):.1f}"


def compare_ways(cases: list[Case]) -> Iterable[list[str]]:
    for name, options in WAYS.items():
        plain, *later = np.array([errors(case, FIXED_MODEL, 40, **options) for case in cases]).T
        yield [name, *(fall(plain, after) for after in later)]
    told = np.array([_with_true_omega(case) for case in cases])
    yield ["no questions, but given the true Ω (`EMTRL`)", "", "", "", fall(plain, told)]


def _with_true_omega(case: Case) -> float:
    omega = mx.SimulatedExpert.from_weights(case.known).omega
    told = mx.EMTRL(FIXED_MODEL.lambda1, FIXED_MODEL.lambda2, omega)
    return case.error(mx.solve(told, case.data))


def compare_problems(
    problems: dict[str, list[Case]], model_for: Callable[[Case], Any]
) -> Iterable[list[str]]:
    for name, cases in problems.items():
        total, runs = LONGER.get(name, 40), [(case, model_for(case)) for case in cases]
        plain = np.array([_without_interview(*run) for run in runs])
        chosen, random = (
            np.array([errors(*run, total, strategy=way) for run in runs]).T
            for way in ("auto", SOFT_RANDOM)
        )
        cells = [fall(plain, later) for later in (*chosen, random[-1])]
        yield [name, str(total), f"{plain.mean():.3f}", *cells]


def _without_interview(case: Case, model: Any) -> float:
    return case.error(mx.choose(case.data, model, seed=case.seed).solve(case.data))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="the folder of public data sets")
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    makers = dict(STRUCTURES)
    if folder := arguments.folder:
        makers["iMTRL synthetic"] = partial(imtrl_synthetic, folder)
        makers["School"] = partial(school, folder)
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.seeds)
    problems = {name: list(map(make, seeds)) for name, make in makers.items()}

    with warnings.catch_warnings():
        # The paper's algorithm stops short of the optimum, and says so at every refit.
        warnings.filterwarnings("ignore", ".*paper", mx.ConvergenceWarning)
        header = ["how questions are chosen and used", "10 answers", "20", "30", "40"]
        print_table(
            "Three clusters, MTRL(0.01, 0.02)", header, compare_ways(problems["three clusters"])
        )
    header = ["problem", "answers", "error before", "none", "¼", "½", "¾", "all", "all, at random"]
    print_table("MTRL at its best penalty", header, compare_problems(problems, best_mtrl))
    tuned = compare_problems(problems, lambda case: default_model(case.loss))
    print_table("The tuned default model", header, tuned)


if __name__ == "__main__":
    main()
