"""What the regressor and the classifier have in common.

An estimator joins two things: an encoder, which turns a table into features and task labels, and a
`Fit`, which scores those. X and y are annotated `Any`, as they may be any library's tables.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from typing import Any, ClassVar, Literal, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..data import Array, Indices, Matrix, TaskData
from ..errors import InputError, count, listing, tell, unknown
from ..fits import NEW_TASK, Fit, LinearFit, PosteriorFit, SoftmaxFit
from ..fits.posterior import Posterior
from ..fits.records import scaling_record
from ..models import AnyModel, MixedModel, Model
from ..records.schema import DescriptionRecord, PreprocessingRecord
from ..selection.choosing import fit_model
from ..selection.tune import Source
from ..solving import Solution
from ..solving.scaling import Scaling
from ..tables.frames import as_pandas, as_weights, check_paired
from ..tables.schema import Schema
from .parameters import Parameters, attribute_names, with_named_columns
from .task_rows import doubts_about_attributes, doubts_about_order, task_rows


@runtime_checkable
class Splitter(Protocol):
    """A cross-validation splitter of scikit-learn."""

    def get_n_splits(self) -> int: ...

    def split(self, X: Any, y: Any, groups: Any) -> Iterable[tuple[Indices, Indices]]: ...


class Estimator(Parameters, ABC):
    """The parameters are those of `Parameters`.

    Attributes
    ----------
    fit_ : Fit
        The fitted model. The attributes from `coef_` to `trials_` are read from it.
    coef_, intercept_ : arrays of K × d and of K
        In the user's units. The tasks are `tasks_`, and the features `encoder_.names`.
    solution_, scaled_solution_ : Solution
        The second is that of `model_` on ``scaling_.apply(task_data(X, y))``, and is not saved.
        The first is the same with its coefficients in the user's units.
    model_ : Model
        The convex model, with every penalty set. For a `MixedModel` it is `Hierarchical`.
    posterior_ : Posterior or None
        Only a `MixedModel` has one.
    feature_spread_ : array of d
        Each feature's standard deviation in training.
    trials_ : DataFrame or None
        The settings that were tried on held-out rows.
    notes_ : list of str
        What was decided about the data, and why if the default gave way to another model.
    encoder_ : Schema
        How the columns of X become features.
    multi_output_ : bool
        Whether y was a matrix, with a column for each task.
    """

    kind: ClassVar[Literal["regressor", "classifier"]]

    encoder_: Schema
    fit_: Fit
    notes_: list[str]
    multi_output_: bool
    origin_: dict[str, Any]  # Only the command line sets it: the table that was fitted.
    predates_posterior_: bool  # Only loading a model file of format 1 sets it.

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the columns, set what the model leaves to the data, and solve.

        Parameters
        ----------
        X : table, array or sparse matrix
            The features, and the task column if there is one.
        y : vector, or matrix with a column for each task
        sample_weight : array, optional
        groups : array, optional
            Passed to the splitter in `cv`.
        """
        model, X, y = self.requested_model(), as_pandas(X), as_pandas(y)
        encoder = self._schema([(X, sample_weight)])
        data = self._rows(encoder, X, y, sample_weight, False)
        cv = list(self.cv.split(X, y, groups)) if isinstance(self.cv, Splitter) else self.cv
        wanted = attribute_names(self.task_attributes, encoder)
        is_mixed = isinstance(model, MixedModel)
        doubts = doubts_about_attributes(data, encoder, wanted) if is_mixed else []
        self._fit_rows(model, encoder, data, y, cv)
        self.notes_ += doubts + doubts_about_order(model, data, X, encoder)
        return self

    def set_fit(self, encoder: Schema, fit: Fit, multi_output: bool) -> None:
        """Become the estimator of this encoder and this fit, and forget any earlier one."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self.encoder_, self.fit_, self.multi_output_ = encoder, fit, multi_output
        on_model = dict.fromkeys(note for each in fit.linear_fits for note in each.notes)
        self.notes_ = [*encoder.notes, *on_model]

    def task_data(self, X: Any, y: Any, sample_weight: Any = None) -> TaskData:
        """The table as `TaskData`: encoded, but not standardised.

        Before `fit`, the encoding is learnt from this table and then forgotten.
        """
        fitted = self.__sklearn_is_fitted__()
        encoder = self.encoder_ if fitted else self._schema([(X, sample_weight)])
        return self._rows(encoder, X, as_pandas(y), sample_weight, fitted)

    def to_state(self) -> PreprocessingRecord:
        """The preprocessing and the notes, as JSON values and arrays.

        `mtrlcvx.estimators.from_state` joins them with a solution into an estimator again.

        Examples
        --------
        >>> import mtrlcvx as mx
        >>> fitted = mx.MultiTaskRegressor(mx.Ridge(0.1), standardize=True).fit([[1], [3]], [0, 1])
        >>> fitted.to_state()["scaling"]["feature_centre"]
        array([2.])
        """
        self._require_fit()
        description = self.description_record()
        if not isinstance(self.fit_, LinearFit):
            return {**description, "scaling": None, "feature_sd": None, "log_odds_scale": 1}
        scaling = scaling_record(self.fit_.scaling)
        if scaling["mixed_model"]:  # A sparse matrix, which only the posterior needs.
            scaling["mixed_model"]["task_attributes"] = None
        return {
            **description,
            "scaling": scaling,
            "feature_sd": self.fit_.feature_sd,
            "log_odds_scale": self.fit_.log_odds_scale,
        }

    def description_record(self) -> DescriptionRecord:
        """What a model file keeps of this estimator, besides its parameters and its fit."""
        return {
            "kind": self.kind,
            "table": self.encoder_.to_state(),
            "target_is_matrix": self.multi_output_,
            "classes": vars(self).get("labels_"),
            "notes": self.notes_,
            "origin": vars(self).get("origin_"),
            "from_format_1": "predates_posterior_" in vars(self),
        }

    @property
    def solution_(self) -> Solution:
        return self._linear_fit.solution

    @property
    def scaled_solution_(self) -> Solution | None:
        return self._linear_fit.scaled_solution

    @property
    def model_(self) -> Model | None:
        return self._linear_fit.model

    @property
    def scaling_(self) -> Scaling:
        return self._linear_fit.scaling

    @property
    def posterior_(self) -> Posterior | None:
        fit = self._linear_fit
        return fit.posterior if isinstance(fit, PosteriorFit) else None

    @property
    def feature_spread_(self) -> Array:
        return self._linear_fit.feature_sd

    @property
    def trials_(self) -> pd.DataFrame | None:
        return pd.DataFrame(trials) if (trials := self._linear_fit.trials) else None

    @property
    def coef_(self) -> Array:
        return self.solution_.W.T

    @property
    def intercept_(self) -> Array:
        return self.solution_.b

    @property
    def tasks_(self) -> list[Hashable]:
        return list(self.fit_.names)

    @property
    def n_iter_(self) -> int:
        return sum(fit.solution.n_iter for fit in self.fit_.linear_fits)

    @property
    def n_features_in_(self) -> int:
        return len(self.encoder_.inputs)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        if not self.encoder_.named:
            raise AttributeError("feature_names_in_ is set only by fitting a DataFrame.")
        return np.array(self.encoder_.inputs, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return "fit_" in vars(self)

    @property
    def _linear_fit(self) -> LinearFit:
        if isinstance(self.fit_, SoftmaxFit):
            return self.fit_.linear
        if not isinstance(self.fit_, LinearFit):
            raise AttributeError(
                "With more than two classes, the coefficients, the model and the solution are "
                "those of each classifier in pairs_."
            )
        return self.fit_

    @abstractmethod
    def _targets(self, y: Any, fitted: bool = True) -> Array:
        """y as a vector or a matrix of numbers. If `fitted`, labels mean what they did then."""

    def _schema(self, chunks: Iterable[tuple[Any, Any]]) -> Schema:
        factors = self.model.random_effects if isinstance(self.model, MixedModel) else ()
        factors = () if isinstance(factors, str) else factors
        return self.schema or Schema.learn(
            chunks, self.task_column, self.dayfirst, categories=factors
        )

    def _rows(self, encoder: Schema, X: Any, y: Any, sample_weight: Any, fitted: bool) -> TaskData:
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        check_paired(X, y=y, sample_weight=sample_weight)
        features, labels = encoder.encode(X)
        weights = as_weights(sample_weight, features.shape[0])
        return task_rows(features, labels, self._targets(y, fitted), y, weights, encoder.names)

    @abstractmethod
    def _fit_rows(self, model: AnyModel, encoder: Schema, data: TaskData, y: Any, cv: Any) -> None:
        """Fit the encoded rows, and call `set_fit`. `y` is the targets as they were given."""

    def _fit_model(self, model: AnyModel, encoder: Schema, data: Source, cv: Any) -> LinearFit:
        model = with_named_columns(model, encoder)
        return fit_model(data, model, self.solve_options(), cv=cv, **self.choose_options(encoder))

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call 'fit' first.")

    def _encoded(self, X: Any) -> tuple[Matrix, Indices | None]:
        """The features, and each row's position among the fitted tasks, or `NEW_TASK`.

        After a matrix y there are no positions, since every row is scored in every task.
        """
        self._require_fit()
        features, labels = self.encoder_.transform(X, type(self).__name__)
        if labels is None:
            return features, None if self.multi_output_ else np.zeros(features.shape[0], np.intp)
        positions = labels.positions(self.tasks_)
        if unseen := [labels.names[at] for at in np.flatnonzero(positions == NEW_TASK)]:
            if not self.fit_.predicts_new_tasks:
                error = unknown("task", unseen[0], self.tasks_)
                raise InputError(
                    f"{error} Only a model with a shared component predicts new tasks."
                )
            tell(
                f"Task {listing(unseen)} was not seen in training, so the shared component "
                f"predicts {count((positions[labels.codes] == NEW_TASK).sum(), 'row')}."
            )
        return features, positions[labels.codes]

    def _scores(self, features: Matrix, tasks: Indices | None) -> Array:
        """The scores of what `_encoded` returns."""
        if tasks is None:
            return self._linear_fit.scores_in_every_task(features)
        return self.fit_.scores(features, tasks)
