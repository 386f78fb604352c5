"""Training rows from MATLAB files, laid out as MALSAR and the multi-label collections do."""

import re
import zlib
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.io
from scipy import sparse

from ..data import as_matrix, as_numbers
from ..errors import InputError, listing, unknown
from .dataset import Dataset, Rows

USUAL_VARIABLES = (
    ("X", "Y"),
    ("x", "y"),
    ("X", "y"),
    ("fea", "gnd"),
    ("train_data", "train_target"),
    ("trainallX", "trainallY"),
)


def is_matlab(path: Path) -> bool:
    """Whether the path is a .mat file, or a folder of them."""
    return path.suffix.lower() == ".mat" or (path.is_dir() and any(path.glob("*.mat")))


class MatlabDataset(Dataset):
    """Cell arrays with a cell for each task, two matrices, or a folder with a file for each task.

    Tasks are numbered from 0. `variables` names the features and, if wanted, the targets.
    """

    def __init__(self, path: Path, variables: Sequence[str] = ()) -> None:
        self.path = path
        self.n_cells = 0  # A .mat file cannot be read in parts, so its size decides nothing.
        self.row_tasks: np.ndarray | None = None
        self.files = sorted(path.glob("*.mat"), key=_natural_order) if path.is_dir() else [path]
        contents = list(map(_load, self.files))
        self.variables = variables or _usual_variables(contents[0], path)
        found = [[_variable(held, name, path) for held in contents] for name in self.variables]
        if path.is_dir():
            self._rows = self._long(*found)
        elif _is_cell_array(found[0][0]):
            self._rows = self._long(*(list(cells.ravel()) for (cells,) in found))
        else:
            self._rows = self._wide(*(matrix for (matrix,) in found))

    def _long(self, Xs: list[Any], ys: list[Any] | None = None) -> Rows:
        Xs = [as_matrix(X, f"{self.variables[0]} of task {k}") for k, X in enumerate(Xs)]
        self._n_tasks, self._n_features = len(Xs), Xs[0].shape[1]
        if ys is not None and len(ys) != len(Xs):
            raise InputError(
                f"{self.path} has features for {len(Xs)} tasks and targets for {len(ys)}."
            )
        for k, X in enumerate(Xs):
            expected = (X.shape[0] if ys is None else np.size(ys[k]), self._n_features)
            if X.shape != expected or not X.shape[0]:
                raise InputError(
                    f"{self.path}: task {k} has {expected[0]} targets and features of shape "
                    f"{X.shape}. It needs a row for each target, and {expected[1]} columns."
                )
        task = np.repeat(np.arange(len(Xs)), [X.shape[0] for X in Xs])
        if any(map(sparse.issparse, Xs)):
            self.task_column = self._n_features
            X = sparse.hstack([sparse.vstack(Xs), task[:, None]], format="csr")
        else:
            self.task_column = "task"
            X = _named(np.vstack(Xs)).assign(task=task)
        self.row_tasks = task
        if ys is None:
            return Rows(X, None)
        y = [as_numbers(y, f"{self.variables[1]} of task {k}").ravel() for k, y in enumerate(ys)]
        return Rows(X, np.concatenate(y))

    def _wide(self, X: Any, Y: Any = None) -> Rows:
        X = as_matrix(X, self.variables[0])
        self.task_column, self._n_features = None, X.shape[1]
        X = X if sparse.issparse(X) else _named(X)
        if Y is None:
            return Rows(X, None)
        Y = as_numbers(Y.toarray() if sparse.issparse(Y) else Y, self.variables[1], allow_nan=True)
        if Y.ndim != 2 or X.shape[0] not in Y.shape:
            raise InputError(f"{self.path} has features of shape {X.shape}, but targets {Y.shape}.")
        # The multi-label collections store a row, not a column, for each task.
        Y = Y if len(Y) == X.shape[0] else Y.T
        self._n_tasks = Y.shape[1]
        return Rows(X, Y if self._n_tasks > 1 else Y[:, 0])

    def chunks(self) -> Iterator[Rows]:
        yield self._rows

    @property
    def names(self) -> list[Hashable]:
        return list(range(self._n_tasks))

    def describe(self) -> list[str]:
        order = f", in the order {listing(file.name for file in self.files)}"
        return [
            f"Read {self._rows.X.shape[0]:,} rows of {self._n_features:,} features from "
            f"{self.path}, variables {' and '.join(self.variables)}.",
            f"The tasks are named 0 to {self._n_tasks - 1}{order if self.path.is_dir() else ''}.",
        ]


def _natural_order(file: Path) -> str:
    """Sort task2 before task10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name)


def _load(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        try:
            contents = scipy.io.loadmat(file)
        except NotImplementedError as error:
            raise InputError(f"{path} is in MATLAB's 7.3 format. Save it with -v7.") from error
        except (scipy.io.matlab.MatReadError, ValueError, OSError, IndexError, zlib.error) as error:
            raise InputError(f"{path} is damaged, or is not a MATLAB file.") from error
    return {name: value for name, value in contents.items() if not name.startswith("__")}


def _usual_variables(contents: dict[str, Any], path: Path) -> Sequence[str]:
    for pair in USUAL_VARIABLES:
        if contents.keys() >= set(pair):
            return pair
    raise InputError(
        f"Say which variables of {path} hold the features and the targets, as in "
        f"--variables X,Y. It has {listing(contents, 30)}."
    )


def _variable(contents: dict[str, Any], name: str, path: Path) -> Any:
    if name not in contents:
        raise InputError(f"{path}: {unknown('variable', name, contents)}")
    return contents[name]


def _is_cell_array(value: Any) -> bool:
    return value.dtype == object and value.size > 0


def _named(X: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(X, columns=[f"x{j}" for j in range(X.shape[1])])
