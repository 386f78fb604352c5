"""What every experiment's command shares: its options, and its tables and pictures."""

import argparse
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from matplotlib.figure import Figure

from benchmarks.timing import print_table

T = TypeVar("T")


class Options(argparse.Namespace):
    """The parsed command line."""

    def size(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    @property
    def seeds(self) -> range:
        """One seed for each split."""
        return range(self.seed, self.seed + (self.splits or self.size(self.full_splits, 1)))

    def wanted(self, methods: Mapping[str, T]) -> dict[str, T]:
        return {name: method for name, method in methods.items() if re.search(self.only, name)}

    def save(self, figure: Figure, name: str) -> None:
        if self.out is not None:
            self.out.mkdir(parents=True, exist_ok=True)
            figure.savefig(self.out / name)
            print(f"\nWrote {self.out / name}")


def parser(
    description: str | None, splits: int, data: str | None = None
) -> argparse.ArgumentParser:
    """The common options. `data` is "required" or "optional" if the public data sets are used."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    if data is not None:
        count: dict[str, Any] = {"nargs": "?"} if data == "optional" else {}
        parser.add_argument("folder", type=_folder, help="the data; see docs/papers.md", **count)
    parser.add_argument("--quick", action="store_true", help="a small run, to see that it works")
    parser.add_argument("--splits", type=int, help=f"how many random splits ({splits})")
    parser.add_argument("--seed", type=int, default=0, help="the first split's seed")
    parser.add_argument("--only", default="", help="a regular expression for the methods to run")
    parser.add_argument("--out", type=Path, help="a folder for the pictures, if there are any")
    parser.set_defaults(full_splits=splits)
    return parser


def _folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {text}")
    return Path(text)


class Table:
    """Values by row and column, one for each split. Cells print as mean ± standard deviation."""

    def __init__(self, title: str, digits: int = 3) -> None:
        self.title, self.digits = title, digits
        self.rows: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def add(self, row: str, values: Mapping[Any, float]) -> None:
        for column, value in values.items():
            self.rows[row][str(column)].append(value)

    def print(self) -> None:
        columns = list(dict.fromkeys(column for row in self.rows.values() for column in row))
        lines = (
            [name, *(self._cell(row.get(column, [])) for column in columns)]
            for name, row in self.rows.items()
        )
        print_table(self.title, ["", *columns], lines)

    def _cell(self, values: list[float]) -> str:
        figures = [np.mean(values), np.std(values, ddof=1)] if len(values) > 1 else values
        return " ± ".join(f"{figure:z.{self.digits}f}" for figure in figures)
