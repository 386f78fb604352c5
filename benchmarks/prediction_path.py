"""The paper's 24-point grid on School, as one warm-started path and as 24 cold solves."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mtrlcvx as mx
from examples.papers.protocol import GRID

from .school import school_problem
from .timing import best_time, data_folder, print_table


def compare(name: str, model: mx.Model, data: mx.TaskData) -> list[Any]:
    warm_time, path = best_time(lambda: mx.solve_path(model, data, GRID), budget=10)
    models = [model.replace(**point) for point, _ in path]
    cold_time, cold = best_time(lambda: [mx.solve(each, data) for each in models], budget=10)
    warm = [solution for _, solution in path]
    iterations = [sum(solution.n_iter for solution in each) for each in (cold, warm)]
    gap = max(solution.gap for solution in warm + cold)
    times = f"{cold_time:.2f}", f"{warm_time:.2f}", f"{warm_time / cold_time:.2f}"
    return [name, *iterations, *times, f"{gap:.0e}"]


def rows(folder: Path) -> Iterator[list[Any]]:
    Xs, ys, orders = school_problem(folder)
    data = mx.TaskData.from_arrays(Xs, ys)
    yield compare("MTRL", mx.MTRL(), data)
    yield compare("kMTRL, 80 orders", mx.KMTRL(constraints=orders), data)


if __name__ == "__main__":
    header = ["model", "cold iterations", "warm", "cold seconds", "warm", "ratio", "worst gap"]
    print_table("The 24-point grid on School", header, rows(data_folder(__doc__)))
