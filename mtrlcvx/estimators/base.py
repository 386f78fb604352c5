"""What the regressor and the classifier have in common."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..data import Array, Indices, TaskData
from ..data.moments import feature_moments
from ..errors import InputError, count, listing, tell, unknown
from ..models import Model
from ..selection import Scaling, choose, default_model
from ..selection.tune import TRIAL_TOL, Source, all_rows
from ..selection.workers import Progress
from ..solving import Solution
from ..solving.solve import check_settings
from ..tables.frames import as_pandas, as_weights, check_paired
from ..tables.labels import TaskLabels
from ..tables.schema import Schema
from .assembly import assemble, doubts_about_order
from .inputs import as_seed, doubts_about


class MultiTaskEstimator(BaseEstimator, ABC):
    """Any model as a scikit-learn estimator.

    Parameters
    ----------
    model : Model, optional
        Its unset penalties are tuned. By default, `default_model`.
    task_column : name, position or list of them, optional
        The column or index level of X that names each row's task. Without it, a vector y is one
        task, and a matrix y has a column for each task, with NaN where it is not observed.
    knowledge : list
        Constraints on Ω, for the default model, `MTRL` or `KMTRL`.
    standardize : bool or "auto"
        With "auto", features are standardised only if every penalty is unset.
    cv : int, splitter, or pairs of training and test rows, optional
        As for `tune`.
    method, tol, max_iter
        As for `solve`.
    n_jobs, progress
        As for `tune`.
    random_state : int, RandomState or None
    dayfirst : bool, optional
        The order in dates written like 01/02/2024, where no date shows it.
    schema : Schema, optional
        Another estimator's `encoder_`, to use instead of learning the columns.

    Attributes
    ----------
    coef_, intercept_ : arrays of K × d and of K
        In the user's units. The tasks are `tasks_`, and the features `encoder_.names`.
    solution_ : Solution
        Its coefficients are in the user's units. Its objective and gap are those of `model_` on
        ``scaling_.apply(task_data(X, y))``.
    model_ : Model
        With every penalty set.
    feature_spread_ : array of d
        Each feature's standard deviation in training.
    trials_ : DataFrame or None
        The settings that were tried on held-out rows.
    notes_ : list of str
        What was decided about the data.
    """

    _default_loss: ClassVar[str]
    # The fitted attributes, beyond the encoder and the scaling, that `to_state` keeps.
    _plain_attributes: ClassVar[tuple[str, ...]] = ("notes_", "multi_output_", "feature_spread_")

    def __init__(
        self,
        model: Model | None = None,
        task_column: Any = None,
        *,
        knowledge: Sequence[Any] = (),
        standardize: bool | Literal["auto"] = "auto",
        cv: Any = None,
        method: str = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
        n_jobs: int | None = None,
        progress: Progress = False,
        random_state: Any = 0,
        dayfirst: bool | None = None,
        schema: Schema | None = None,
    ) -> None:
        self.model = model
        self.task_column = task_column
        self.knowledge = knowledge
        self.standardize = standardize
        self.cv = cv
        self.method = method
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.progress = progress
        self.random_state = random_state
        self.dayfirst = dayfirst
        self.schema = schema

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the columns, tune the unset penalties, and solve."""
        X, y = as_pandas(X), as_pandas(y)
        encoder = self._schema([(X, sample_weight)])
        data = self._rows(encoder, X, y, sample_weight)
        cv = self.cv.split(X, y) if hasattr(self.cv, "get_n_splits") else self.cv
        self._fit(encoder, data, cv)
        self._finish(data, y)
        self.notes_ += doubts_about_order(self.model_, data, X, encoder)
        if self.model is None:
            self.notes_ += doubts_about(data.weights)
        return self

    def task_data(self, X: Any, y: Any, sample_weight: Any = None) -> TaskData:
        """The table as `TaskData`: encoded, but not standardised.

        Before `fit`, the encoding is learnt from this table and then forgotten.
        """
        known = getattr(self, "encoder_", None)
        encoder = known or self._schema([(X, sample_weight)])
        return self._rows(encoder, X, as_pandas(y), sample_weight)

    def to_state(self) -> dict[str, Any]:
        """All that was fitted but `model_` and `solution_`, as JSON values and arrays.

        `from_state` is the way back.
        """
        check_is_fitted(self)
        scaling = asdict(self.scaling_)
        del scaling["names"]
        return {
            "estimator": type(self).__name__,
            "encoder": self.encoder_.to_state(),
            "scaling": scaling,
            "attributes": {name: getattr(self, name) for name in self._plain_attributes},
        }

    @property
    def coef_(self) -> Array:
        return self.solution_.W.T

    @property
    def intercept_(self) -> Array:
        return self.solution_.b

    @property
    def tasks_(self) -> list[Hashable]:
        return list(self.solution_.names)

    @property
    def n_iter_(self) -> int:
        return self.solution_.n_iter

    @property
    def n_features_in_(self) -> int:
        return len(self.encoder_.inputs)

    @property
    def feature_names_in_(self) -> Any:
        if not self.encoder_.named:
            raise AttributeError("feature_names_in_ is set only by fitting a DataFrame.")
        return np.array(self.encoder_.inputs, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    @abstractmethod
    def _targets(self, y: Any) -> Array:
        """y as a vector or a matrix of numbers."""

    def _finish(self, data: TaskData, y: Any) -> None:
        """Learn whatever else predicting needs."""

    def _schema(self, chunks: Iterable[tuple[Any, Any]]) -> Schema:
        return self.schema or Schema.learn(chunks, self.task_column, self.dayfirst)

    def _rows(self, encoder: Schema, X: Any, y: Any, sample_weight: Any) -> TaskData:
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        check_paired(X, y=y, sample_weight=sample_weight)
        features, labels = encoder.encode(X)
        weights = as_weights(sample_weight, features.shape[0])
        return assemble(features, labels, self._targets(y), y, weights, encoder.names)

    def _fit(self, encoder: Schema, data: Source, cv: Any) -> None:
        check_settings(self.method, self.tol, self.max_iter)
        model = default_model(self._default_loss) if self.model is None else self.model
        whole = all_rows(model, data)
        if model.loss_term.binary and self._default_loss == "squared":
            raise InputError(f"The loss {model.loss!r} is for labels. Use MultiTaskClassifier.")
        choice = choose(
            data,
            model,
            knowledge=self.knowledge,
            standardize=self.standardize,
            seed=as_seed(self.random_state),
            cv=cv,
            n_jobs=self.n_jobs,
            progress=self.progress,
            # Both routes reach the same optimum, so trial fits take the quicker one.
            method="auto" if self.method == "exact" else self.method,
            tol=max(self.tol, TRIAL_TOL),
            max_iter=self.max_iter,
        )
        options = {"method": self.method, "tol": self.tol, "max_iter": self.max_iter}
        if callable(report := self.progress):
            options["progress"] = lambda step, gap: report(f"iteration {step}, gap {gap:.0e}")
        solution = choice.solve(whole, **options)
        self._adopt(encoder, choice.scaling, choice.model.replace(), solution)
        self.trials_ = choice.trials
        self.notes_ = list(encoder.notes)
        self.feature_spread_ = np.sqrt(feature_moments(whole)[1])
        self.multi_output_ = getattr(data, "shared_design", False)

    def _adopt(self, encoder: Schema, scaling: Scaling, model: Any, solution: Solution) -> None:
        self.encoder_ = encoder
        self.scaling_ = scaling
        self.model_ = model
        self.solution_ = solution

    def _scores(self, X: Any) -> Array:
        """x·wₖ + bₖ for each row's task or, after a matrix y, for every task."""
        check_is_fitted(self)
        features, labels = self.encoder_.transform(X, type(self).__name__)
        if labels is None:
            scores = self.solution_.predict(features)
            return scores if self.multi_output_ else scores[:, 0]
        solution, tasks = self.solution_, self._task_positions(labels)[labels.codes]
        seen = tasks >= 0
        by_position = replace(solution, names=tuple(range(len(solution.names))))
        scores = by_position.predict(features, tasks.clip(0))
        if not seen.all():
            scores[~seen] = features[~seen] @ solution.shared_w + solution.shared_b
        return scores

    def _task_positions(self, labels: TaskLabels) -> Indices:
        """Each name's position among the fitted tasks, or −1 if the shared part predicts it."""
        known = self.solution_.names
        positions = labels.positions(known)
        if unseen := [labels.names[at] for at in np.flatnonzero(positions < 0)]:
            if self.solution_.shared_w is None:
                error = unknown("task", unseen[0], known)
                raise InputError(
                    f"{error} Only a model with a shared component predicts new tasks."
                )
            n_rows = (positions[labels.codes] < 0).sum()
            tell(
                f"Task {listing(unseen)} was not seen in training, so the shared component "
                f"predicts {count(n_rows, 'row')}."
            )
        return positions
