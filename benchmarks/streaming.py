"""`mtrlcvx fit` and `predict` on synthetic tables of 30 features and 1,000 tasks, streamed.

Run as ``python -m benchmarks.streaming [--rows N]``. It needs a POSIX system, and 2.5 GB of
temporary disk space for the default of ten million rows.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from .timing import print_table

N_FEATURES, N_TASKS, ROW_GROUP = 30, 1000, 1_000_000
COLUMNS = ("--task", "task", "--target", "y")


def write_rows(path: Path, n_rows: int) -> None:
    """Tasks in random order, with a common slope and deviations of rank 3."""
    import numpy as np
    import pyarrow.csv
    import pyarrow.parquet

    rng = np.random.default_rng(0)
    deviations = rng.normal(size=(N_TASKS, 3)) @ rng.normal(size=(3, N_FEATURES))
    slopes, intercepts = rng.normal(size=N_FEATURES) + 0.2 * deviations, rng.normal(size=N_TASKS)
    names = pyarrow.array([f"task {k}" for k in range(N_TASKS)])

    def draw(size: int) -> Any:
        task, X = rng.integers(N_TASKS, size=size), rng.normal(size=(N_FEATURES, size))
        y = np.vecdot(X.T, slopes[task]) + intercepts[task] + rng.normal(size=size)
        features = {f"x{j}": column for j, column in enumerate(X)}
        return pyarrow.table({"task": names.take(task), "y": y, **features})

    writer = pyarrow.csv.CSVWriter if path.suffix == ".csv" else pyarrow.parquet.ParquetWriter
    with writer(path, draw(0).schema) as file:
        for start in range(0, n_rows, ROW_GROUP):
            file.write_table(draw(min(ROW_GROUP, n_rows - start)))


def table_of(folder: Path, n_rows: int, suffix: str) -> Path:
    """Write in another process, since a child's peak memory starts from its parent's."""
    path = folder / f"rows{suffix}"
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write_rows, path, n_rows).result()
    return path


def run(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak megabytes of one command."""
    command = [sys.executable, "-m", "mtrlcvx", *map(str, arguments)]
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=log, stderr=log).pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read())
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def scaling(folder: Path, suffix: str, sizes: list[int]) -> Iterator[list[str]]:
    """Time is linear in the rows if each further million costs the same."""
    model, out = folder / "model.mtrl", folder / "predictions.parquet"
    earlier: dict[str, tuple[int, float]] = {}
    for n_rows in sizes:
        table = table_of(folder, n_rows, suffix)
        commands = {
            "fit": [table, *COLUMNS, "--stream", "--out", model],
            "predict": [model, table, "--out", out],
        }
        row = [f"{n_rows:,}"]
        for name, arguments in commands.items():
            seconds, megabytes = run(name, *arguments)
            further = ""
            if name in earlier:
                further = f"{1e6 * (seconds - earlier[name][1]) / (n_rows - earlier[name][0]):.1f}"
            earlier[name] = n_rows, seconds
            row += [f"{seconds:.1f}", further, f"{megabytes:.0f}"]
        yield row


def agreement(folder: Path, n_rows: int) -> Iterator[list[str]]:
    table = table_of(folder, n_rows, ".parquet")
    models = {
        "default, tuned": [],
        "mtrl": ["--model", "mtrl", "--lambda1", 0.01, "--lambda2", 0.01],
    }
    for name, options in models.items():
        for way in ("--stream", "--no-stream"):
            run("fit", table, *COLUMNS, *options, way, "--out", folder / way)
        yield [name, f"{n_rows:,}", *differences(folder / "--stream", folder / "--no-stream")]


def differences(streamed: Path, in_memory: Path) -> list[str]:
    import mtrlcvx as mx

    one, other = (mx.load_model(path).solution_ for path in (streamed, in_memory))
    in_weights = abs(one.W - other.W).max() / abs(other.W).max()
    return [f"{abs(one.objective / other.objective - 1):.0e}", f"{in_weights:.0e}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="the largest table")
    most = parser.parse_args().rows
    figures = ("s", "s per further million rows", "peak MB")
    header = [f"{command}, {figure}" for command in ("fit", "predict") for figure in figures]
    with tempfile.TemporaryDirectory() as name:
        for suffix, shares in ((".parquet", (10, 4, 2, 1)), (".csv", (20, 10))):
            rows = scaling(Path(name), suffix, [most // share for share in shares])
            print_table(f"Streaming a {suffix} file", ["rows", *header], rows)
        print_table(
            "Streamed against in memory: relative differences",
            ["model", "rows", "objective", "largest in W"],
            agreement(Path(name), most // 20),
        )


if __name__ == "__main__":
    main()
