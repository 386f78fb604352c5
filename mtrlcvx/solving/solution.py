"""What `solve` returns."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np

from ..data import Array, Frame, Indices, Matrix, MatrixLike, Names, TaskIndex, TaskName, as_matrix
from ..data.products import scores_by_task
from ..errors import InputError, listing, unknown
from ..knowledge.compiled import MAX_TASKS_DENSE
from ..models.problem import SHARED
from ..models.result import Screening, SplittingState
from . import display
from .account import Entry

if TYPE_CHECKING:
    import pandas as pd


@dataclass(eq=False, repr=False)
class Solution:
    """Fitted coefficients for d features and K tasks, with a certificate of their optimality.

    Attributes
    ----------
    W, b : arrays of d × K and of K
        Each task's coefficients, any shared part included, and its intercept.
    names, feature_names : tuple
        The names of W's columns, which are the tasks, and of its rows.
    components : dict of d × K arrays
        The parts that sum to W, by name.
    omega_factor : array of K × r, or None
        R with Ω = RRᵀ, for a model with a task covariance.
    objective, lower_bound : float
        The optimum lies between them. The objective is inf if no feasible point was found.
        The paper's algorithm alone gives the objective of a point that may miss constraints.
    gap : float
        Their difference, as a share of the objective.
    converged : bool
        Whether the gap is within the tolerance that was asked for. For a `local` answer, whether
        neither the coefficients nor the shared subspace can gain that much with the other fixed.
    method : {"fast", "exact", "paper"}
        The route that found it. See `solve`.
    n_iter : int
        The iterations that it took.
    history : array of n × 3
        The iteration, the objective and the lower bound at each check.
    account : list of Entry
        The slack and the multiplier of each constraint on Ω.
    subspace_rank : int or None
        The dimension of the shared subspace, if the model fixes it.
    local : bool
        The model is not convex, and this answer is not proved to be its global optimum.
    variables : dict
        The values of the CVXPY variables that the model's own functions made, by name.
    assumption : str
        What `lower_bound` rests on, or nothing if it is a proof.
    is_softmax : bool
        The tasks are the classes of one multinomial model, so their scores are read together.
    omega_over_features : bool
        Ω is a d × d covariance of the features instead.
    row_multipliers : list of arrays
        For each constraint, the multipliers of its linear inequalities, for warm starts.
    solver_state : tuple or None
        Where the engine ended, for warm starts. It is not saved to a file.
    """

    W: Array
    b: Array
    names: tuple[Hashable, ...]
    feature_names: tuple[Hashable, ...]
    components: dict[str, Array]
    omega_factor: Array | None
    objective: float
    lower_bound: float
    gap: float
    converged: bool
    method: str
    n_iter: int
    history: Array
    account: list[Entry] = field(default_factory=list)
    subspace_rank: int | None = None
    local: bool = False
    variables: dict[str, Array] = field(default_factory=dict)
    assumption: str = ""
    omega_over_features: bool = False
    is_softmax: bool = False
    row_multipliers: list[Array] = field(default_factory=list)
    solver_state: SplittingState | Screening | None = None

    @property
    def proved(self) -> bool:
        """Whether `lower_bound` is a proof: it is finite, and rests on no `assumption`."""
        return not self.assumption and self.lower_bound > -np.inf

    @cached_property
    def omega(self) -> Array | None:
        """The K × K task covariance, formed on first use."""
        return None if self.omega_factor is None else self.omega_factor @ self.omega_factor.T

    @property
    def correlation(self) -> Array | None:
        """Ω with a unit diagonal. A task without variance is uncorrelated with the others."""
        if self.omega_factor is None:
            return None
        lengths = np.linalg.norm(self.omega_factor, axis=1, keepdims=True)
        directions = self.omega_factor / np.where(lengths > 1e-10 * lengths.max(), lengths, np.inf)
        correlation = np.clip(directions @ directions.T, -1, 1)
        np.fill_diagonal(correlation, 1)
        return correlation

    @property
    def shared_w(self) -> Array | None:
        """The coefficients w₀ that all tasks share, in a model with a shared component."""
        return self.components[SHARED][:, 0] if SHARED in self.components else None

    @property
    def shared_b(self) -> float | None:
        """The mean b₀ of the intercepts, in a model with a shared component."""
        return float(self.b.mean()) if SHARED in self.components else None

    @property
    def slack(self) -> Array:
        """Each constraint's slack, which is negative if it is not met."""
        return np.array([entry.slack for entry in self.account])

    @property
    def multipliers(self) -> Array:
        """For each constraint, how fast the objective rises as it is tightened."""
        return np.array([entry.multiplier for entry in self.account])

    @property
    def selected_features(self) -> list[Hashable]:
        """The features that some task uses."""
        used = self._nonzero(np.abs(self.W).max(axis=1))
        return [self.feature_names[j] for j in np.flatnonzero(used)]

    @property
    def outlier_tasks(self) -> list[Hashable]:
        """The tasks with a column in the component "outliers"."""
        part = self.components.get("outliers", np.zeros_like(self.W))
        return [self.names[k] for k in np.flatnonzero(self._nonzero(np.abs(part).max(axis=0)))]

    @property
    def subspace(self) -> Array:
        """Orthonormal columns for the feature subspace that the tasks share."""
        own = (part for name, part in self.components.items() if name != SHARED)
        part = self.components["low_rank"] if "low_rank" in self.components else sum(own)
        vectors, values, _ = np.linalg.svd(part, full_matrices=False)
        return vectors[:, self._nonzero(values, 1e-11)][:, : self.subspace_rank]

    @property
    def rank(self) -> int:
        """The dimension of `subspace`."""
        return self.subspace.shape[1]

    def predict(self, X: MatrixLike, tasks: TaskName | Names | None = None) -> Array:
        """The scores x·wₖ + bₖ.

        Parameters
        ----------
        X : matrix of rows by features
            A DataFrame's columns are found by name.
        tasks : name, or one name for each row, optional
            Without it, the result has a column for every task.

        Examples
        --------
        >>> import mtrlcvx as mx
        >>> data = mx.TaskData.from_arrays([[[0], [1]], [[0], [2]]], [[0, 1], [0, 4]], ["a", "b"])
        >>> mx.solve(mx.Ridge(1e-4), data).predict([[1.0], [1.0]], ["a", "b"]).round(1)
        array([1., 2.])
        """
        if isinstance(X, Frame):
            if not (missing := [name for name in self.feature_names if name not in X.columns]):
                X = X[list(self.feature_names)]
            elif self.feature_names != tuple(range(len(self.feature_names))):
                raise InputError(f"X lacks the features {listing(missing)}.")
        X = as_matrix(X, "X")
        if X.shape[1] != len(self.feature_names):
            raise InputError(
                f"X has {X.shape[1]} features, but the model has {len(self.feature_names)}."
            )
        if tasks is None:
            return self.scores_at(X, None)
        index = TaskIndex(self.names)
        is_tuple_name = isinstance(tasks, tuple) and tasks in index
        if isinstance(tasks, str) or not isinstance(tasks, Iterable) or is_tuple_name:
            return self.scores_at(X, np.full(X.shape[0], index[cast(TaskName, tasks)]))
        at = index.positions(tasks)
        if len(at) != X.shape[0]:
            raise InputError(f"There are {len(at)} task labels, but X has {X.shape[0]} rows.")
        return self.scores_at(X, at)

    def scores_at(self, X: Matrix, positions: Indices | None) -> Array:
        """As `predict`, for a checked matrix and the position of each row's task.

        Parameters
        ----------
        X : array or sparse array
        positions : array or None
            With None, the result has a column for every task.
        """
        if positions is None:
            return X @ self.W + self.b
        return scores_by_task(X, self.W, positions) + self.b[positions]

    def coefficients_of(self, features: Indices | slice) -> Array:
        """Some rows of W. A mixed model gives them without forming the rest.

        Parameters
        ----------
        features : array or slice
            Their positions.
        """
        return self.W[features]

    def to_frame(self, part: str = "W") -> "pd.DataFrame":
        """A labelled DataFrame of "W", "b", "omega", "correlation", or a component by its name.

        Parameters
        ----------
        part : str
            Which of these to give.

        Examples
        --------
        >>> import mtrlcvx as mx
        >>> data = mx.TaskData.from_arrays([[[0], [1]], [[0], [2]]], [[0, 1], [0, 4]], ["a", "b"])
        >>> mx.solve(mx.MTRL(0.01, 0.01), data).to_frame("omega").round(1)
             a    b
        a  0.2  0.4
        b  0.4  0.8
        """
        import pandas as pd

        tasks, features = (
            pd.Index(x, tupleize_cols=False) for x in (self.names, self.feature_names)
        )
        if part in ("omega", "correlation") and self.omega_factor is not None:
            labels = features if self.omega_over_features else tasks
            return pd.DataFrame(getattr(self, part), labels, labels)
        if part == "b":
            return pd.DataFrame({"b": self.b}, tasks)
        if part not in (parts := self.components | {"W": self.W}):
            matrices = ["omega", "correlation"] * (self.omega_factor is not None)
            raise unknown("part of this solution", part, [*parts, "b", *matrices])
        return pd.DataFrame(parts[part], features, tasks)

    def _repr_html_(self) -> str:
        parts = [display.paragraph(repr(self), strong=True)]
        parts += [display.paragraph(self.assumption)] if self.assumption else []
        parts += [
            display.table(self.to_frame(), "Coefficients W"),
            display.table(self.to_frame("b").T, "Intercepts"),
        ]
        if self.omega_factor is not None and len(self.omega_factor) <= MAX_TASKS_DENSE:
            parts.append(display.table(self.to_frame("correlation"), "Correlation in Ω", "{:.2f}"))
        return display.block(*parts, display.bullets(list(map(str, self.account))))

    def _nonzero(self, sizes: Array, rounding: float = 1e-14) -> Array:
        """Which sizes count as nonzero. The fast route's zeros are exact, unlike a solver's."""
        noise = 1e-6 if self.method == "exact" else rounding
        return sizes > noise * np.abs(self.W).max()

    def __repr__(self) -> str:
        state = "converged" if self.converged else "NOT converged"
        state += ", local and not proved global" if self.local else ""
        return (
            f"Solution({self.method}, {state}: objective {self.objective:.8g}, gap {self.gap:.1e}, "
            f"{len(self.names)} tasks, {len(self.feature_names)} features)"
        )
