"""The rows of all tasks, in one container."""

import copy
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..errors import InputError, listing, unknown
from .arrays import Array, Indices, Matrix, MatrixLike, as_matrix, as_numbers, as_vector
from .duck_types import Frame, column_names
from .offsets import take_offsets
from .products import column_moments, scores_by_task
from .tasks import Names, TaskIndex, Tasks, as_names, plain

Part = TypeVar("Part")


@dataclass(eq=False, repr=False)
class TaskData(Tasks):
    """Observations of K tasks on the same d features. Build one with a ``from_`` method.

    An observation is one target of one task. With a shared design, a row of X has one in each task.
    A method without a docstring is described in the base class, `Tasks`.

    Attributes
    ----------
    X : array or CSR array
        One row for each observation or, with `shared_design`, the design that all tasks use.
    y, task, weights, origin : arrays
        For each observation, sorted by task: its target, its task's position, its weight, and
        its row in the input. With `shared_design`, `origin` is its row in `X`.
    names, feature_names : tuple
        The names of the tasks and of the features.
    counts, mass : arrays of K
        Each task's number of observations, and their total weight.
    starts : array of K
        The position of each task's first observation.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> mx.TaskData.from_arrays([[[1], [2]], [[3]]], [[1, 2], [3]], names=["a", "b"])
    TaskData(tasks=2, features=1, rows=3)
    """

    has_rows = True

    X: Matrix
    y: Array
    task: Indices
    weights: Array
    origin: Indices
    names: tuple[Hashable, ...]
    feature_names: tuple[Hashable, ...]
    shared_design: bool = False
    counts: Indices = field(init=False)
    starts: Indices = field(init=False)

    def __post_init__(self) -> None:
        if not self.names or not self.feature_names:
            raise InputError(f"The data has no {'features' if self.names else 'tasks'}.")
        if (self.weights < 0).any():
            raise InputError(f"Row {self.origin[self.weights.argmin()]} has a negative weight.")
        self.counts = np.bincount(self.task, minlength=self.n_tasks)
        self.starts = np.cumsum(self.counts) - self.counts
        self.mass = np.bincount(self.task, self.weights, self.n_tasks).astype(float)
        if not self.mass.all():
            empty = listing(self.names[k] for k in np.flatnonzero(self.mass == 0))
            raise InputError(f"Task {empty} is empty: it has no rows, or none with any weight.")

    @classmethod
    def from_rows(
        cls,
        X: MatrixLike,
        y: ArrayLike,
        tasks: Names,
        *,
        names: Names | None = None,
        feature_names: Names | None = None,
        weights: ArrayLike | None = None,
    ) -> Self:
        """Data in long form: one matrix, with a label that names each row's task.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of N × d
            The features.
        y, tasks : arrays of N
            Each row's target, and the name of its task.
        names : list, optional
            The order of the tasks. By default it is that of their first rows.
        feature_names : list, optional
            By default a DataFrame's columns, or else 0 to d − 1.
        weights : array of N, optional
            A row with weight 2 counts as that row twice.

        Examples
        --------
        >>> import mtrlcvx as mx
        >>> mx.TaskData.from_rows([[1], [2], [3]], [2, 4, 9], ["b", "a", "b"]).names
        ('b', 'a')
        """
        feature_names = column_names(X) if feature_names is None else feature_names
        X = as_matrix(X, "X")
        n_rows, n_features = X.shape
        labels = plain(tasks)
        if len(labels) != n_rows:
            raise InputError(f"There are {len(labels)} task labels, but X has {n_rows} rows.")
        if names is None:
            names = list(dict.fromkeys(labels))
            for name in filter(_is_missing, names):
                row = next(row for row, label in enumerate(labels) if label is name)
                raise InputError(f"Row {row} has no task name.")
        names = as_names(given := plain(names), len(given), "task")
        task = TaskIndex(names).positions(labels)
        order = np.argsort(task, kind="stable")
        return cls(
            X[order],
            as_vector(y, "y", n_rows)[order],
            task[order],
            _as_weights(weights, n_rows)[order],
            order,
            names,
            as_names(feature_names, n_features, "feature"),
        )

    @classmethod
    def from_arrays(
        cls,
        Xs: Sequence[MatrixLike],
        ys: Sequence[ArrayLike],
        names: Names | None = None,
        *,
        feature_names: Names | None = None,
        weights: Sequence[ArrayLike] | None = None,
    ) -> Self:
        """Data with a matrix and a vector of targets for each task.

        Parameters
        ----------
        Xs : list of K arrays, sparse matrices or DataFrames
            Each task's nₖ × d features. DataFrames are aligned by their columns.
        ys : list of K arrays
            Each task's nₖ targets.
        names : list, optional
            The tasks' names, by default 0 to K − 1.
        feature_names : list, optional
            By default a DataFrame's columns, or else 0 to d − 1.
        weights : list of K arrays, optional
            Each task's row weights.

        Examples
        --------
        >>> import mtrlcvx as mx
        >>> mx.TaskData.from_arrays([[[1], [2]], [[3]]], [[1, 2], [3]]).counts
        array([2, 1])
        """
        Xs, ys = _by_position(Xs, "Xs"), _by_position(ys, "ys")
        weights = None if weights is None else _by_position(weights, "weights")
        for what, given in (("ys", ys), ("weights", weights)):
            if given is not None and len(given) != len(Xs):
                raise InputError(f"Xs has {len(Xs)} tasks, but {what} has {len(given)}.")
        names = as_names(names, len(Xs), "task")
        if not names:
            raise InputError("The data has no tasks.")
        columns = column_names(Xs[0])
        blocks, targets, row_weights = [], [], []
        for k, name in enumerate(names):
            if np.shape(ys[k])[:1] == (0,):
                raise InputError(f"Task {name!r} is empty: it has no rows.")
            X = as_matrix(_aligned(Xs[k], columns, name), f"X of task {name!r}")
            blocks.append(X)
            if X.shape[1] != blocks[0].shape[1]:
                raise InputError(
                    f"Task {name!r} has {X.shape[1]} features, "
                    f"but task {names[0]!r} has {blocks[0].shape[1]}."
                )
            targets.append(as_vector(ys[k], f"y of task {name!r}", X.shape[0]))
            row_weights.append(_as_weights(None if weights is None else weights[k], X.shape[0]))
        if any(map(sparse.issparse, blocks)):
            X = sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")
        else:
            X = np.vstack(blocks)
        return cls(
            X,
            np.concatenate(targets),
            np.repeat(np.arange(len(names)), [len(y) for y in targets]),
            np.concatenate(row_weights),
            np.arange(X.shape[0]),
            names,
            as_names(columns if feature_names is None else feature_names, X.shape[1], "feature"),
        )

    @classmethod
    def from_matrix(
        cls,
        X: MatrixLike,
        Y: MatrixLike,
        names: Names | None = None,
        *,
        feature_names: Names | None = None,
        weights: ArrayLike | None = None,
    ) -> Self:
        """Data with a shared design: all tasks have the same rows X, which are stored once.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of n × d
            The features.
        Y : array or DataFrame of n × K
            A column of targets for each task. NaN stands for a target that was not observed.
        names : list, optional
            The tasks' names. By default Y's columns, or else 0 to K − 1.
        feature_names : list, optional
            By default a DataFrame's columns, or else 0 to d − 1.
        weights : array of n, optional
            A weight for each row, in all tasks.

        Examples
        --------
        >>> import mtrlcvx as mx
        >>> mx.TaskData.from_matrix([[1], [2]], [[1, 5], [2, float("nan")]])
        TaskData(tasks=2, features=1, rows=3)
        """
        feature_names = column_names(X) if feature_names is None else feature_names
        names = column_names(Y) if names is None else names
        X = as_matrix(X, "X")
        Y = as_numbers(
            sparse.coo_array(Y).toarray() if sparse.issparse(Y) else Y, "Y", allow_nan=True
        )
        if Y.ndim not in (1, 2) or len(Y) != X.shape[0]:
            raise InputError(f"Y has shape {Y.shape}, but X has {X.shape[0]} rows.")
        by_task = np.atleast_2d(Y.T)
        task, row = np.nonzero(~np.isnan(by_task))
        return cls(
            X,
            by_task[task, row],
            task,
            _as_weights(weights, len(Y))[row],
            row,
            as_names(names, len(by_task), "task"),
            as_names(feature_names, X.shape[1], "feature"),
            shared_design=True,
        )

    @classmethod
    def from_frame(
        cls,
        frame: Frame,
        task: Hashable,
        target: Hashable,
        *,
        features: Sequence[Hashable] | None = None,
        weight: Hashable | None = None,
    ) -> Self:
        """Data from a DataFrame in long form, whose features are numbers.

        Parameters
        ----------
        frame : DataFrame
            A row for each observation.
        task, target : column names
            The columns of the tasks' names and of the targets.
        features : list of column names, optional
            By default, every column that has no other role.
        weight : column name, optional
            The column of row weights.

        Examples
        --------
        >>> import mtrlcvx as mx
        >>> import pandas as pd
        >>> frame = pd.DataFrame({"shop": ["a", "b"], "price": [1, 2], "sales": [9, 7]})
        >>> mx.TaskData.from_frame(frame, task="shop", target="sales").feature_names
        ('price',)
        """
        if not isinstance(frame, Frame):
            raise InputError(f"Expected a DataFrame, not a {type(frame).__name__}. Use from_rows.")
        roles = [task, target] if weight is None else [task, target, weight]
        if features is None:
            features = [column for column in frame.columns if column not in roles]
        as_names([*roles, *features], len(roles) + len(features), "column")
        for column in [*roles, *features]:
            if column not in frame.columns:
                raise unknown("column", column, frame.columns)
        X = np.empty((len(frame), len(features)))
        for position, column in enumerate(features):
            X[:, position] = as_numbers(frame[column], f"Column {column!r}")
        return cls.from_rows(
            X,
            as_numbers(frame[target], f"Column {target!r}"),
            frame[task],
            feature_names=features,
            weights=None if weight is None else frame[weight],
        )

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def n_entries(self) -> int:
        return self.X.size * self.n_rows // self.X.shape[0]

    @cached_property
    def is_uniform(self) -> bool:
        if not self.shared_design or self.counts.min() != self.counts.max():
            return False
        by_task = (part.reshape(self.n_tasks, -1) for part in (self.origin, self.weights))
        return all((part == part[0]).all() for part in by_task)

    def span(self, k: int) -> slice:
        """The observations of the task at position k."""
        return slice(self.starts[k], self.starts[k] + self.counts[k])

    def task_rows(self, k: int) -> tuple[Matrix, Array, Array]:
        """X, y and the weights of the task at position k."""
        span = self.span(k)
        rows = self.origin[span] if self.shared_design else span
        whole = self.shared_design and np.array_equal(self.origin[span], np.arange(self.X.shape[0]))
        X = self.X if whole else self.X[rows]
        return X, self.y[span], self.weights[span]

    def task_sums(self, weights: Array) -> Matrix:
        """The sparse K × N matrix that sums observations, with these weights, within tasks."""
        ends = np.append(self.starts, self.n_rows)
        return sparse.csr_array((weights, np.arange(self.n_rows), ends))

    def task_totals(self, values: Array) -> Array:
        """The weighted sum, within each task, of one value for each observation."""
        return np.add.reduceat(self.weights * values, self.starts)

    def target_moments(self) -> tuple[Array, Array]:
        mean = self.task_totals(self.y) / self.mass
        return mean, self.task_totals((self.y - mean.repeat(self.counts)) ** 2)

    def feature_moments(self) -> tuple[Array, Array, Array]:
        weights = self.weights
        if self.shared_design:
            weights = np.bincount(self.origin, weights, self.X.shape[0])
        return column_moments(self.X, weights / weights.sum())

    def cross_products(self) -> Array:
        residuals = self.weights * (self.y - self.target_moments()[0][self.task])
        return np.array(
            [residuals[self.span(k)] @ self.task_rows(k)[0] for k in range(self.n_tasks)]
        ).T

    def scores(self, W: Array, b: Array) -> Array:
        """x·wₖ + bₖ for each observation."""
        if self.shared_design:
            return (self.X @ W)[self.origin, self.task] + b[self.task]
        return scores_by_task(self.X, W, self.task) + b[self.task]

    def score_matrix(self, centres: Array | None = None) -> Matrix:
        """The sparse matrix that maps W, column after column, to every observation's x·wₖ.

        With `centres`, of K × d, each task's rows have their centre subtracted first.
        """
        X = self.X[self.origin] if self.shared_design else self.X
        entries = sparse.coo_array(X if centres is None else X - centres[self.task])
        columns = self.task[entries.row] * self.n_features + entries.col
        shape = self.n_rows, self.n_tasks * self.n_features
        return sparse.csr_array((entries.data, (entries.row, columns)), shape=shape)

    def mean_rows(self) -> Array:
        """Each task's weighted mean row, as an array of K × d."""
        shares, shape = self.weights / self.mass[self.task], (self.n_tasks, self.X.shape[0])
        rows = self.origin if self.shared_design else np.arange(self.n_rows)
        means = sparse.csr_array((shares, (self.task, rows)), shape=shape) @ self.X
        return means.toarray() if sparse.issparse(means) else means

    def squared_errors(self, W: Array, b: Array) -> Array:
        return self.task_totals((self.scores(W, b) - self.y) ** 2)

    def without_offsets(self, targets: bool) -> tuple[Self, Array, Array]:
        X, x_offsets = take_offsets(self.X, None if self.shared_design else self.counts)
        y, y_offsets = (
            take_offsets(self.y[:, None], self.counts) if targets else (self.y, np.zeros(1))
        )
        shifted = x_offsets.any() or y_offsets.any()
        return replace(self, X=X, y=y.ravel()) if shifted else self, x_offsets, y_offsets.ravel()

    @property
    def effective_counts(self) -> Array:
        return self.mass**2 / self.task_totals(self.weights)

    def as_rows(self) -> Self:
        """This object itself. `TaskStatistics.as_rows` makes equivalent rows instead."""
        return self

    def take(self, observations: Array) -> Self:
        """The same tasks with only some observations, given as positions or as a mask."""
        keep = np.sort(np.arange(self.n_rows)[observations])
        return self._keep(keep, self.task[keep], self.names)

    def subset(self, mask: Array) -> Self:
        """The observations in a mask, with only the tasks that they belong to."""
        present, task = np.unique(self.task[mask], return_inverse=True)
        return self._keep(np.flatnonzero(mask), task, tuple(self.names[k] for k in present))

    def take_tasks(self, tasks: Indices) -> Self:
        counts = self.counts[tasks]
        shifts = self.starts[tasks] - (counts.cumsum() - counts)
        keep = np.arange(counts.sum()) + shifts.repeat(counts)
        names = tuple(self.names[k] for k in tasks)
        return self._keep(keep, np.arange(len(names)).repeat(counts), names)

    def take_features(self, features: Indices) -> Self:
        taken = copy.copy(self)  # The observations stay the same, and need no second count.
        taken.X = self.X[:, features] if sparse.issparse(self.X) else self.X.take(features, axis=1)
        taken.feature_names = tuple(
            map(self.feature_names.__getitem__, np.asarray(features).tolist())
        )
        return taken

    def _keep(self, observations: Indices, task: Indices, names: tuple[Hashable, ...]) -> Self:
        X = self.X if self.shared_design else self.X[observations]
        y, weights, origin = (part[observations] for part in (self.y, self.weights, self.origin))
        return replace(self, X=X, y=y, task=task, weights=weights, origin=origin, names=names)

    def __repr__(self) -> str:
        return f"TaskData(tasks={self.n_tasks}, features={self.n_features}, rows={self.n_rows})"


def _by_position(parts: Iterable[Part], what: str) -> list[Part]:
    """A list of the tasks' parts. A pandas Series would otherwise be indexed by its labels."""
    if isinstance(parts, Mapping) or not isinstance(parts, Iterable):
        kind = type(parts).__name__
        raise InputError(f"{what} must be a list with an item for each task, not a {kind}.")
    return list(parts)


def _as_weights(weights: ArrayLike | None, n_rows: int) -> Array:
    return np.ones(n_rows) if weights is None else as_vector(weights, "weights", n_rows)


def _aligned(X: MatrixLike, columns: Sequence[Hashable] | None, name: Hashable) -> MatrixLike:
    """Put a task's DataFrame in the first task's column order."""
    if columns is None or not isinstance(X, Frame) or plain(X.columns) == plain(columns):
        return X
    if differing := set(X.columns) ^ set(columns):
        raise InputError(f"Task {name!r} and the first task differ in {listing(differing)}.")
    return X[columns]


def _is_missing(label: object) -> bool:
    # NaN and NaT differ from themselves, and pandas' NA is neither equal nor unequal.
    return label is None or (label == label) is not True
