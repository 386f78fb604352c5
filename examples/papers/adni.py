"""The data of the two ADNI studies: a real table if the user has one, or else a stand-in."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

import mtrlcvx as mx
from mtrlcvx.data import Array
from mtrlcvx.tables.tables import Table

from .command import Options


def with_table_options(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("--table", type=Path, help="real data, with a row for each subject")
    parser.add_argument("--targets", default="", help="a regular expression for its task columns")
    parser.add_argument("--features", default="", help="one for its features (all other columns)")
    return parser


def load(options: Options, stand_in: Callable[[], tuple[Array, Array]]) -> tuple[str, mx.TaskData]:
    """A caption that says what the data is, and the data."""
    if options.table is None:
        return "a synthetic stand-in for ADNI", mx.TaskData.from_matrix(*stand_in())
    X, Y = _read(options.table, options.targets, options.features)
    # A feature that is missing gets its mean, and a target that is missing is left out.
    return options.table.name, mx.TaskData.from_matrix(X.fillna(X.mean()), Y)


def _read(path: Path, targets: str, features: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    table = Table(path)
    tasks = [name for name in table.columns if re.search(targets, name)]
    others = [name for name in table.columns if name not in tasks and re.search(features, name)]
    if len(tasks) < 3 or not others:
        raise mx.InputError(
            f"--targets must match three or more columns of {path} and leave some as features. "
            f"It matches {len(tasks)}, and leaves {len(others)}."
        )
    frame = table.read(numbers=[*others, *tasks])
    return frame[others], frame[tasks]
