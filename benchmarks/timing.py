"""Time calls, and print the results as Markdown."""

import argparse
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


def best_time(call: Callable[[], T], repeats: int = 5, budget: float = 2.0) -> tuple[float, T]:
    """The least wall time of some calls, which stop early once `budget` seconds are spent."""
    times: list[float] = []
    while not times or (len(times) < repeats and sum(times) < budget):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print each row as soon as it is computed."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def data_folder(description: str | None) -> Path:
    """The one argument of a benchmark."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="the public data sets; see docs/papers.md")
    return parser.parse_args().folder
