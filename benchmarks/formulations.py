"""Functions on Ω and W against well-posed CVXPY with SCS, on School and with 1,000 tasks.

The reference set, and the baseline of both sets, are in formulation_zoo.py beside the data folder.
"""

import resource
import runpy
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import cvxpy as cp

import mtrlcvx as mx
from examples.papers.datasets import school_reference
from tests.problems.own_formulations import formulations
from tests.problems.synthetic import related_tasks

from .timing import best_time, data_folder, print_table

SECONDS = 40.0


def fit(Xs: Any, ys: Any, on_omega: Any, on_w: Any) -> mx.Solution:
    """From arrays to a certified solution, compiling included."""
    model = mx.KMTRL(0.1, 0.1, [on_omega] if on_omega else [], penalties=[on_w] if on_w else [])
    solution = mx.solve(model, mx.TaskData.from_arrays(Xs, ys))
    assert (solution.method, solution.converged, solution.proved) == ("fast", True, True)
    return solution


def by_scs(baseline: Any, Xs: Any, ys: Any, terms: Any) -> Any:
    problem = baseline(Xs, ys, 0.1, 0.1, *terms)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        problem.solve("SCS", eps_abs=1e-6, eps_rel=1e-6, time_limit_secs=SECONDS, max_iters=10**6)
    return problem


def school_rows(baseline: Any, Xs: Any, ys: Any, entries: dict[str, Any]) -> Iterator[list[Any]]:
    ratios = []
    for name, terms in entries.items():
        ours, solution = best_time(partial(fit, Xs, ys, *terms), 3, 1.0)
        theirs, problem = best_time(partial(by_scs, baseline, Xs, ys, terms), 3, 1.0)
        ratios.append(theirs / ours)
        error = f"{problem.value / solution.objective - 1:+.0e}"
        error += "" if problem.status == cp.OPTIMAL else " (stopped)"
        yield [name, f"{ours:.2f} s", f"{theirs:.1f} s", error, f"{ratios[-1]:.1f}x"]
    yield ["geometric mean", "", "", "", f"{geometric_mean(ratios):.1f}x"]


def large_rows(zoo: Any, folder: Path) -> Iterator[list[Any]]:
    school = mx.TaskData.from_arrays(*school_reference(folder)[:2])
    for statement in mx.EqualVariances(), mx.Decay(school.names):
        seconds, solution = best_time(partial(mx.solve, mx.KMTRL(0.1, 0.1, [statement]), school), 1)
        yield [
            f"{type(statement).__name__} on School",
            f"{seconds:.1f} s",
            f"{solution.gap:.0e}",
            "",
        ]
    Xs, ys, _ = related_tasks(1000, 30, 20, seed=11)
    for name in "sparse Ω", "mixture of kernels":
        seconds, solution = best_time(partial(fit, Xs, ys, *zoo(1000, [[0, 1, 0, 2]])[name]), 1)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        yield [
            f"{name}, 1,000 synthetic tasks",
            f"{seconds:.0f} s",
            f"{solution.gap:.0e}",
            f"{peak:.1f} GB",
        ]


def main(folder: Path) -> None:
    given = runpy.run_path(str(folder.parent / "formulation_zoo.py"))
    header = ["formulation", "mtrlcvx", "gap", "peak of the process"]
    print_table("Many constraints, and many tasks", header, large_rows(given["zoo"], folder))
    Xs, ys, orders = school_reference(folder)
    sets = {
        "The reference formulations": given["zoo"](
            len(Xs), [(*o.first, *o.second) for o in orders]
        ),
        "Further formulations": formulations(len(Xs), Xs[0].shape[1]),
    }
    for title, entries in sets.items():
        print_table(
            f"{title} on School, λ₁ = λ₂ = 0.1, gap 1e-6",
            ["formulation", "mtrlcvx", "SCS", "SCS's error", "ratio"],
            school_rows(given["baseline"], Xs, ys, entries),
        )


if __name__ == "__main__":
    main(data_folder(__doc__))
