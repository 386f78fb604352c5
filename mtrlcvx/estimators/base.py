"""Fitting and scoring, which the regressor and the classifier have in common."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from typing import Any, ClassVar, Literal, Self

import numpy as np

from ..data import Array, Indices, Matrix, TaskData
from ..errors import InputError, count, listing, tell, unknown
from ..hierarchy.posterior import Posterior
from ..hierarchy.records import scaling_record
from ..models import Model
from ..records.schema import DescriptionRecord, PreprocessingRecord
from ..selection.choice import row_scores
from ..selection.default import choose
from ..selection.tune import Source, whole_data
from ..solving import Solution
from ..solving.scaling import Scaling
from ..tables.frames import as_pandas, as_weights, check_paired
from ..tables.schema import Schema
from .parameters import Parameters, attribute_names
from .task_rows import doubts_about_attributes, doubts_about_order, task_rows


class Estimator(Parameters, ABC):
    """The parameters are those of `Parameters`.

    Attributes
    ----------
    coef_, intercept_ : arrays of K × d and of K
        In the user's units. The tasks are `tasks_`, and the features `encoder_.names`.
    solution_, scaled_solution_ : Solution
        The second is that of `model_` on ``scaling_.apply(task_data(X, y))``, and is not saved.
        The first is the same with its coefficients in the user's units.
    model_ : Model
        With every penalty set.
    posterior_ : Posterior or None
        Only the default model has one.
    feature_spread_ : array of d
        Each feature's standard deviation in training.
    trials_ : DataFrame or None
        The settings that were tried on held-out rows.
    notes_ : list of str
        What was decided about the data.
    """

    kind: ClassVar[Literal["regressor", "classifier"]]

    encoder_: Schema
    origin_: dict[str, Any]  # Only the command line sets it.
    scaling_: Scaling
    model_: Any
    solution_: Solution
    posterior_: Posterior | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the columns, tune the unset penalties, and solve. `groups` goes to a splitter."""
        model, X, y = self.requested_model(), as_pandas(X), as_pandas(y)
        encoder = self._schema([(X, sample_weight)])
        data = self._rows(encoder, X, y, sample_weight, False)
        cv = list(self.cv.split(X, y, groups)) if hasattr(self.cv, "get_n_splits") else self.cv
        wanted = attribute_names(self.task_attributes, encoder)
        doubts = doubts_about_attributes(data, encoder, wanted) if self.model is None else []
        self._fit_rows(model, encoder, data, y, cv)
        self.notes_ += doubts + doubts_about_order(model, data, X, encoder)
        return self

    def task_data(self, X: Any, y: Any, sample_weight: Any = None) -> TaskData:
        """The table as `TaskData`: encoded, but not standardised.

        Before `fit`, the encoding is learnt from this table and then forgotten.
        """
        fitted = hasattr(self, "encoder_")
        encoder = self.encoder_ if fitted else self._schema([(X, sample_weight)])
        return self._rows(encoder, X, as_pandas(y), sample_weight, fitted)

    def to_state(self) -> PreprocessingRecord:
        """The preprocessing and the notes, as JSON values and arrays.

        `mtrlcvx.estimators.from_state` joins them with a solution into an estimator again.
        """
        self._require_fit()
        scaling = scaling_record(self.scaling_) if hasattr(self, "scaling_") else None
        if scaling and scaling["mixed_model"]:  # A sparse matrix, which only the posterior needs.
            scaling["mixed_model"]["task_attributes"] = None
        return {
            **self._description(),
            "scaling": scaling,
            "feature_sd": getattr(self, "feature_spread_", None),
            "log_odds_scale": getattr(self, "steepness_", 1.0),
        }

    def _description(self) -> DescriptionRecord:
        return {
            "kind": self.kind,
            "table": self.encoder_.to_state(),
            "target_is_matrix": self.multi_output_,
            "classes": getattr(self, "labels_", None),
            "notes": self.notes_,
            "origin": getattr(self, "origin_", None),
            "from_format_1": hasattr(self, "predates_posterior_"),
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

    @abstractmethod
    def _targets(self, y: Any, fitted: bool = True) -> Array:
        """y as a vector or a matrix of numbers. If `fitted`, labels mean what they did then."""

    def _schema(self, chunks: Iterable[tuple[Any, Any]]) -> Schema:
        return self.schema or Schema.learn(chunks, self.task_column, self.dayfirst)

    def _rows(self, encoder: Schema, X: Any, y: Any, sample_weight: Any, fitted: bool) -> TaskData:
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        check_paired(X, y=y, sample_weight=sample_weight)
        features, labels = encoder.encode(X)
        weights = as_weights(sample_weight, features.shape[0])
        return task_rows(features, labels, self._targets(y, fitted), y, weights, encoder.names)

    def _fit_rows(self, model: Model, encoder: Schema, data: TaskData, y: Any, cv: Any) -> None:
        self._fit(model, encoder, data, cv)

    def _fit(self, model: Model, encoder: Schema, data: Source, cv: Any) -> None:
        whole = whole_data(model, data)
        choice = choose(data, model, cv=cv, **self.choose_options(encoder))
        solution = choice.solve_scaled(whole, **self.solve_options())
        self._reset(encoder, data)
        self.scaling_, self.posterior_ = choice.scaling, choice.posterior
        self.model_, self.trials_ = choice.model.replace(), choice.trials
        self.scaled_solution_: Solution | None = solution
        self.solution_ = choice.scaling.restore(solution)
        self.feature_spread_ = np.sqrt(whole.feature_moments()[1])

    def _reset(self, encoder: Schema, data: Source) -> None:
        """Forget an earlier fit, once the new one has succeeded."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self.encoder_, self.notes_ = encoder, list(encoder.notes)
        self.multi_output_: bool = getattr(data, "shared_design", False)

    def _require_fit(self) -> None:
        if not hasattr(self, "encoder_"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call 'fit' first.")

    def _encoded(self, X: Any) -> tuple[Matrix, Indices | None]:
        """The features, and each row's position among the fitted tasks, or −1 for a new task."""
        self._require_fit()
        features, labels = self.encoder_.transform(X, type(self).__name__)
        if labels is None:
            return features, None if self.multi_output_ else np.zeros(features.shape[0], np.intp)
        positions = labels.positions(self.tasks_)
        if unseen := [labels.names[at] for at in np.flatnonzero(positions < 0)]:
            if not self._predicts_new_tasks():
                error = unknown("task", unseen[0], self.tasks_)
                raise InputError(
                    f"{error} Only a model with a shared component predicts new tasks."
                )
            tell(
                f"Task {listing(unseen)} was not seen in training, so the shared component "
                f"predicts {count((positions[labels.codes] < 0).sum(), 'row')}."
            )
        return features, positions[labels.codes]

    def _predicts_new_tasks(self) -> bool:
        return self.solution_.shared_w is not None

    def _scores(self, features: Matrix, tasks: Indices | None) -> Array:
        """x·wₖ + bₖ for each row's task or, after a matrix y, for every task."""
        if tasks is None:
            return self.solution_.predict(features)
        return row_scores(self.solution_, self.posterior_, features, tasks)
