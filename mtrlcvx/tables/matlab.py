"""Training rows from MATLAB files, in the layouts of MALSAR and of the multi-label collections.

MALSAR is the MATLAB toolbox for multi-task learning of Zhou, Chen and Ye (2011).
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from ..data import Array, Indices, Matrix, as_matrix, as_numbers
from ..errors import InputError, listing, unknown
from .dataset import Batch, Dataset
from .formats.mat import read_mat
from .formats.source import visible_entries
from .frames import FeatureTable

# The names under which published data sets keep the features, the targets and perhaps the tasks.
USUAL_VARIABLES = (
    ("x", "y", "task_indexes"),
    ("X", "Y"),
    ("x", "y"),
    ("X", "y"),
    ("fea", "gnd"),
    ("train_data", "train_target"),
    ("trainallX", "trainallY"),
)


def _mat_files(folder: Path) -> list[Path]:
    return [entry for entry in visible_entries(folder) if entry.suffix.lower() == ".mat"]


def is_matlab(path: Path) -> bool:
    """Whether the path is a .mat file, or a folder of them."""
    return path.suffix.lower() == ".mat" or (path.is_dir() and bool(_mat_files(path)))


class MatlabDataset(Dataset):
    """The rows of a .mat file or of a folder of them, in one of three layouts.

    - Each task has its own X and y, in the cells of two cell arrays or in a file of its own.
    - All rows are stacked in one X and one y, and a third variable gives their tasks.
    - The tasks share one X, and are the columns of Y.

    `variables` names the features, then perhaps the targets, then perhaps that third variable.
    Tasks are numbered from 0, unless that variable numbers each row's.
    """

    def __init__(self, path: Path, variables: Sequence[str] = ()) -> None:
        self.path = path
        self.row_tasks: np.ndarray | None = None
        self.files = _mat_files(path) if path.is_dir() else [path]
        contents = list(map(read_mat, self.files))
        self.variables = variables or _usual_variables(contents[0], path)
        found = [[_variable(held, name, path) for held in contents] for name in self.variables]
        if len(found) == 3 and (path.is_dir() or _is_cell_array(found[0][0])):
            raise InputError(f"{path} holds its tasks apart, so name only two --variables.")
        if len(found) == 3:
            self.rows = self._from_stacked_rows(*(matrix for (matrix,) in found))
        elif path.is_dir():
            self.rows = self._from_parts(*found)
        elif _is_cell_array(found[0][0]):
            self.rows = self._from_parts(*(list(cells.ravel()) for (cells,) in found))
        else:
            self.rows = self._from_shared_design(*(matrix for (matrix,) in found))

    def _from_parts(self, Xs: list[Matrix], ys: list[Matrix] | None = None) -> Batch:
        """Stack the tasks' own matrices."""
        Xs = [as_matrix(X, f"{self.variables[0]} of task {k}") for k, X in enumerate(Xs)]
        self._n_features = Xs[0].shape[1]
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
        X = self._with_tasks(
            sparse.vstack(Xs) if any(map(sparse.issparse, Xs)) else np.vstack(Xs), task
        )
        if ys is None:
            return Batch(X, None)
        y = [as_numbers(y, f"{self.variables[1]} of task {k}").ravel() for k, y in enumerate(ys)]
        return Batch(X, np.concatenate(y))

    def _from_stacked_rows(self, X: Matrix, y: Array, tasks: Array) -> Batch:
        """`tasks` gives each row's task or else each task's first row, counted from 1."""
        X, y = as_matrix(X, self.variables[0]), as_numbers(y, self.variables[1]).ravel()
        X, tasks = X if X.shape[0] == len(y) else X.T, as_numbers(tasks, self.variables[2]).ravel()
        counts = np.diff(tasks, append=len(y) + 1)
        if tasks[:1] == 1 and (counts > 0).all() and not (tasks % 1).any():
            tasks = np.repeat(np.arange(len(tasks)), counts.astype(int))
        if not X.shape[0] == len(y) == len(tasks) or (tasks % 1).any():
            raise InputError(
                f"{self.path} has {len(y)} targets. The features need a row for each, and "
                f"{self.variables[2]} must give each row's task, or each task's first row from 1."
            )
        self._n_features = X.shape[1]
        return Batch(self._with_tasks(X, tasks.astype(int)), y)

    def _with_tasks(self, X: Matrix, tasks: Indices) -> FeatureTable:
        """X with a last column that holds the task."""
        self.row_tasks, self.names = tasks, np.unique(tasks).tolist()
        if sparse.issparse(X):
            self.task_column = self._n_features
            return sparse.hstack([X, tasks[:, None]], format="csr")
        self.task_column = "task"
        return _with_column_names(X).assign(task=tasks)

    def _from_shared_design(self, X: Matrix, Y: Matrix | None = None) -> Batch:
        """One X for all tasks, and a matrix of targets in either orientation."""
        X = as_matrix(X, self.variables[0])
        self.task_column, self._n_features = None, X.shape[1]
        X = X if sparse.issparse(X) else _with_column_names(X)
        if Y is None:
            return Batch(X, None)
        Y = as_numbers(Y.toarray() if sparse.issparse(Y) else Y, self.variables[1], allow_nan=True)
        if Y.ndim != 2 or X.shape[0] not in Y.shape:
            raise InputError(f"{self.path} has features of shape {X.shape}, but targets {Y.shape}.")
        # The multi-label collections store a row, not a column, for each task.
        Y = Y if len(Y) == X.shape[0] else Y.T
        self.names = list(range(Y.shape[1]))
        return Batch(X, Y if Y.shape[1] > 1 else Y[:, 0])

    def describe(self) -> list[str]:
        order = f", in the order {listing(file.name for file in self.files)}" * self.path.is_dir()
        return [
            f"Read {self.rows.X.shape[0]:,} rows of {self._n_features:,} features from "
            f"{self.path}, variables {' and '.join(self.variables)}.",
            f"The tasks are named {self.names[0]} to {self.names[-1]}{order}.",
        ]


def _usual_variables(contents: dict[str, Matrix], path: Path) -> Sequence[str]:
    """The first set of `USUAL_VARIABLES` that the file has in full."""
    for pair in USUAL_VARIABLES:
        if contents.keys() >= set(pair):
            return pair
    raise InputError(
        f"Say which variables of {path} hold the features and the targets, as in "
        f"--variables X,Y. It has {listing(contents, 30)}."
    )


def _variable(contents: dict[str, Matrix], name: str, path: Path) -> Matrix:
    if name not in contents:
        raise InputError(f"{path}: {unknown('variable', name, contents)}")
    return contents[name]


def _is_cell_array(value: Matrix) -> bool:
    return value.dtype == object and value.size > 0


def _with_column_names(X: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(X, columns=[f"x{j}" for j in range(X.shape[1])])
