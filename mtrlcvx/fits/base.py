"""What every fit offers, and the basic kind: coefficients and an intercept for each task."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Self

import numpy as np

from ..data import Array, Data, Indices, Matrix, TaskData, TaskIndex
from ..errors import InputError
from ..mixed.records import scaling_record
from ..models import Model
from ..records.calls import to_calls_or
from ..records.schema import FitRecord, LinearFitRecord
from ..records.solution import solution_record
from ..solving import Solution
from ..solving.scaling import Scaling
from ..terms import Loss

NEW_TASK = -1
"""The position of a task that training did not see."""
NO_POSTERIOR = (
    "This model has no posterior, so it gives no errors, intervals, relatedness or new tasks. Only "
    "MixedModel has one. The default is that model, unless notes_ says otherwise."
)


class Fit(ABC):
    """A fitted model. It takes features in the user's units, and tasks by their positions."""

    @property
    @abstractmethod
    def names(self) -> Sequence[Hashable]:
        """The tasks that it knows."""

    @property
    def names_with_rows(self) -> Sequence[Hashable]:
        """The tasks that it has seen rows of. It may know others from a given covariance."""
        return self.names

    @property
    @abstractmethod
    def linear_fits(self) -> Sequence["LinearFit"]:
        """The fit itself or, among several classes, that of each pair."""

    @property
    @abstractmethod
    def predicts_new_tasks(self) -> bool:
        """Whether the model says what a new task is like. If not, `scores` can only guess."""

    @abstractmethod
    def scores(self, X: Matrix, tasks: Indices) -> Array:
        """The score of each row in the task at its position, which may be `NEW_TASK`."""

    @abstractmethod
    def relatedness(self, tasks: Indices) -> Array:
        """How alike each two of these tasks are, from −1 to 1. It needs a posterior."""

    @abstractmethod
    def with_tasks(self, data: TaskData) -> Self:
        """The fit that has also learnt these new tasks from their rows. It needs a posterior."""

    @abstractmethod
    def to_state(self) -> FitRecord:
        """The fit as plain data, for a model file. `fit_from` is the way back."""

    def positions(self, names: Iterable[Hashable]) -> Indices:
        """Each task's position among the known ones, or `NEW_TASK`."""
        known = TaskIndex(self.names)
        return np.array([known.get(name, NEW_TASK) for name in names], dtype=np.intp)


@dataclass(eq=False)
class LinearFit(Fit):
    """Scores a row x of task k as x·wₖ + bₖ.

    A new task has the model's shared component or, failing that, the mean of the known tasks'
    coefficients.

    Attributes
    ----------
    model : Model or None
        The convex model, with every penalty set. None if it was loaded and held a user's code.
    scaling : Scaling
        From the user's data to that which the model was solved on.
    solution : Solution
        With its coefficients in the user's units.
    feature_sd : array of d
        Each feature's standard deviation in training.
    log_odds_scale : float
        For two classes, the factor that turns a score into log odds.
    scaled_solution : Solution or None
        The optimum as it was found, on the scaled data.
    trials : list of dict
        The settings that were tried on held-out rows, with their scores.
    notes : list of str
        If the default was asked for and is not a `MixedModel` here, the reason.

    The last three describe the training run, and a model file does not keep them.
    """

    model: Model | None
    scaling: Scaling = field(repr=False)
    solution: Solution = field(repr=False)
    feature_sd: Array = field(repr=False)
    _: KW_ONLY
    log_odds_scale: float = field(default=1.0, repr=False)
    scaled_solution: Solution | None = field(default=None, repr=False)
    trials: list[dict[str, object]] = field(default_factory=list, repr=False)
    notes: list[str] = field(default_factory=list, repr=False)

    @property
    def names(self) -> Sequence[Hashable]:
        return self.solution.names

    @property
    def linear_fits(self) -> Sequence["LinearFit"]:
        return [self]

    @property
    def predicts_new_tasks(self) -> bool:
        return self.solution.shared_w is not None

    @property
    def loss(self) -> Loss | None:
        """The loss whose link turns a score into a prediction. None if `model` is."""
        return None if self.model is None else self.model.loss_term

    def scores(self, X: Matrix, tasks: Indices) -> Array:
        scores = self.solution.scores_at(X, tasks.clip(0))
        if (new := tasks == NEW_TASK).any():
            scores[new] = self.new_task_scores(X[new])
        return scores

    def scores_in_every_task(self, X: Matrix) -> Array:
        """The scores of each row, with a column for each task."""
        return self.solution.predict(X)

    def new_task_scores(self, X: Matrix) -> Array:
        """The scores of rows whose tasks training did not see."""
        solution = self.solution
        if solution.shared_w is None:
            return X @ solution.W.mean(axis=1) + solution.b.mean()
        return X @ solution.shared_w + solution.shared_b

    def relatedness(self, tasks: Indices) -> Array:
        raise InputError(NO_POSTERIOR)

    def with_tasks(self, data: TaskData) -> Self:
        raise InputError(NO_POSTERIOR)

    def to_state(self) -> LinearFitRecord:
        return {
            "kind": "linear",
            "model": to_calls_or(self.model, None),
            "solution": solution_record(self.solution),
            "scaling": scaling_record(self.scaling),
            "feature_sd": self.feature_sd,
            "log_odds_scale": self.log_odds_scale,
            "posterior": None,
        }


def feature_sd(data: Data) -> Array:
    """Each feature's standard deviation over the rows of all tasks."""
    return np.sqrt(data.feature_moments()[1])
