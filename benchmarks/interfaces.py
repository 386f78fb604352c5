"""One fit through the function, the estimator and the command line, and with BLAS threads."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import mtrlcvx as mx
from examples.papers.datasets import school

from .synthetic import related_tasks
from .timing import best_time, data_folder, print_table

COMMAND = [sys.executable, "-m", "mtrlcvx"]


def timings(name: str, Xs: list[Any], ys: list[Any], folder: Path) -> list[str]:
    tasks = np.repeat(np.arange(len(ys)), [len(y) for y in ys])
    X, y = pd.DataFrame(np.vstack(Xs)).add_prefix("x").assign(task=tasks), np.concatenate(ys)
    X.assign(y=y).to_csv(table := folder / "table.csv", index=False)
    fit = [*COMMAND, "fit", str(table), "--task", "task", "--target", "y"]
    given, model = ["--model", "mtrl", "--lambda1", "0.1", "--lambda2", "0.1"], mx.MTRL(0.1, 0.1)
    calls = [
        lambda: mx.solve(model, mx.TaskData.from_arrays(Xs, ys)),
        lambda: mx.MultiTaskRegressor(model, task_column="task").fit(X, y),
        lambda: subprocess.run([*fit, *given], check=True, capture_output=True),
        lambda: mx.MultiTaskRegressor(task_column="task").fit(X, y),
        lambda: subprocess.run(fit, check=True, capture_output=True),
    ]
    seconds = [best_time(call, 3, budget=10)[0] for call in calls]
    with threadpool_limits(1):
        alone = best_time(calls[3], 3, budget=10)[0]
    return [name, *(f"{each * 1e3:.0f} ms" for each in seconds), f"{seconds[3] / alone:.2f}"]


def rows(folder: Path) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as scratch:
        yield timings("10 synthetic tasks", *related_tasks(10, 5, 20)[:2], Path(scratch))
        yield timings("School, 15,362 rows", *school(folder), Path(scratch))
        yield timings("5,000 synthetic tasks", *related_tasks(5000, 30, 20)[:2], Path(scratch))


if __name__ == "__main__":
    header = ["data", "`solve`", "estimator", "command", "default estimator", "default command"]
    print_table("Interfaces", [*header, "default ÷ one thread"], rows(data_folder(__doc__)))
    seconds, _ = best_time(lambda: subprocess.run([*COMMAND, "--help"], capture_output=True))
    print(f"\n`mtrlcvx --help` takes {seconds:.2f} s.")
