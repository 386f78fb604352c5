"""kMTRL against the SCS baseline: on School's 18 grid points, and with many tasks."""

import itertools
import tracemalloc
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import mtrlcvx as mx
from tests.problems.synthetic import related_tasks, true_orders

from .baselines import scs_kmtrl
from .school import school_problem
from .timing import best_time, data_folder, print_table

GRID = list(itertools.product((0.001, 0.01, 0.1), (0.001, 0.01, 0.1, 1, 10, 100)))


def fit(Xs: Any, ys: Any, lambdas: tuple[float, float], orders: Any, tol: float) -> mx.Solution:
    """Everything that a user pays for, from arrays to a certified solution."""
    solution = mx.solve(mx.KMTRL(*lambdas, orders), mx.TaskData.from_arrays(Xs, ys), tol=tol)
    assert solution.converged
    return solution


def school_rows(folder: Path) -> Iterator[list[Any]]:
    Xs, ys, orders = school_problem(folder)
    ratios = []
    for lambdas in GRID:
        ours, solution = best_time(lambda at=lambdas: fit(Xs, ys, at, orders, 1e-6))
        theirs, (value, finished) = best_time(lambda at=lambdas: scs_kmtrl(Xs, ys, *at, orders), 2)
        ratios.append(theirs / ours)
        error = f"{value / solution.objective - 1:+.0e}" + ("" if finished else " (stopped)")
        yield [*lambdas, f"{ours * 1e3:.0f} ms", f"{theirs:.1f} s", error, f"{ratios[-1]:.0f}x"]
    yield ["least", "", "", "", "", f"{min(ratios):.0f}x"]
    yield ["geometric mean", "", "", "", "", f"{geometric_mean(ratios):.0f}x"]


def many_task_rows() -> Iterator[list[Any]]:
    sizes = (1000, 500, 0.1), (10_000, 500, 0.1), (10_000, 5000, 0.1), (10_000, 5000, 0.001)
    for n_tasks, n_orders, lambda2 in sizes:
        Xs, ys, W = related_tasks(n_tasks, 30, 20, seed=11)
        problem = Xs, ys, (0.1, lambda2), true_orders(W, n_orders, 0.1 / n_tasks, seed=11)
        ours, solution = best_time(lambda problem=problem: fit(*problem, 1e-5), 3, budget=10)
        tracemalloc.start()
        fit(*problem, 1e-5)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        row = [n_tasks, n_orders, lambda2, f"{ours:.2f} s", f"{solution.gap:.0e}"]
        row.append(f"{peak / 1e9:.2f} GB")
        if n_tasks > 1000:
            yield [*row, "not run", ""]
            continue
        theirs, (_, finished) = best_time(
            lambda Xs=Xs, ys=ys, orders=problem[3]: scs_kmtrl(Xs, ys, 0.1, 0.1, orders, 1e-5, 120),
            1,
        )
        yield [
            *row,
            f"{theirs:.0f} s" + ("" if finished else " (stopped)"),
            f"{theirs / ours:.0f}x",
        ]


def main(folder: Path) -> None:
    print_table(
        "kMTRL on School, 80 orders, gap 1e-6",
        ["λ₁", "λ₂", "mtrlcvx", "SCS", "SCS's error", "ratio"],
        school_rows(folder),
    )
    print_table(
        "kMTRL with many synthetic tasks, 30 features, about 20 rows a task, gap 1e-5",
        ["tasks", "orders", "λ₂", "mtrlcvx", "gap", "arrays at peak", "SCS", "ratio"],
        many_task_rows(),
    )


if __name__ == "__main__":
    main(data_folder(__doc__))
