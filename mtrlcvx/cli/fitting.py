"""Reading, tuning and solving: the steps that several commands share."""

import warnings
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..data import Data, TaskStatistics
from ..errors import DataWarning, InfeasibleError, InputError, listing
from ..estimators.classifier import Classifier
from ..estimators.regressor import Regressor
from ..fits import LinearFit
from ..models import AnyModel, FusedSparseGroupLasso, Model, TemporalGroupLasso
from ..storage.model_file import save_model
from ..tables.dataset import Dataset
from .choosing import configured, has_words, loss_for, named_columns, named_model, stated_loss
from .console import killable, say, working
from .inputs import attributes_for, open_dataset, should_stream
from .options import DataOptions, ModelOptions
from .saved_model import Origin


@dataclass
class TableFit:
    """A fitted estimator, and the problem that it solved."""

    estimator: Classifier | Regressor
    source: DataOptions
    dataset: Dataset
    streamed: bool

    @property
    def model(self) -> Model:
        """The model, with its penalties set and its knowledge."""
        model = self.require_one_problem().model
        assert model is not None  # Only a loaded fit can lack it.
        return model

    @cached_property
    def data(self) -> Data:
        """The data as the model saw it."""
        return self.require_one_problem().scaling.apply(self.unscaled)

    @cached_property
    def unscaled(self) -> Data:
        """The encoded table. A streamed one is read once more for this."""
        if self.streamed:
            parts = (self.estimator.task_data(*rows) for rows in self.dataset.chunks())
            return TaskStatistics.from_chunks(parts)
        return self.estimator.task_data(*self.dataset.rows)

    def require_one_problem(self) -> LinearFit:
        """The fit, which must not be one of several classes."""
        if not isinstance(fit := self.estimator.fit_, LinearFit):
            raise InputError(
                "This command takes a target with two classes at most, since more make a problem "
                "for each pair of them. Keep the rows of two."
            )
        return fit

    def fit(self) -> None:
        """Fit the estimator to the table, with a line of progress."""
        estimator, dataset = self.estimator, self.dataset
        with working("Fitting") as show, warnings.catch_warnings():
            # Each of these is also among the notes.
            warnings.simplefilter("ignore", DataWarning)
            estimator.progress = dataset.progress = show
            try:
                with killable() if estimator.method == "exact" else nullcontext():
                    if self.streamed:
                        assert isinstance(estimator, Regressor)
                        estimator.fit_chunks(dataset.chunks)
                    else:
                        estimator.fit(*dataset.rows)
            except InfeasibleError as error:
                advice = "Edit the knowledge, or add --drop-conflicts."
                raise InputError(f"{error}\n{advice}") from error
        estimator.progress = False

    def save(self, path: Path) -> None:
        """Write the model file, with a record of the table that it was fitted to."""
        self.estimator.origin_ = vars(Origin.of_table(self.dataset, self.source, path))
        save_model(self.estimator, path, overwrite=True)  # The command has checked the path.


def fit_table(
    source: DataOptions,
    model_options: ModelOptions,
    stream: bool | None = None,
    own_model: AnyModel | None = None,
) -> TableFit:
    """Read a table, say what was read, tune the penalties that are not given, and solve.

    By default a large table is streamed if the loss allows it. `own_model` stands in for --model.
    """
    loss = stated_loss(model_options.loss, model_options.quantile, source)
    model = own_model or named_model(model_options.model, loss or "squared")
    if factors := named_columns(model_options.random_effects):
        # A grouping column holds labels, even if they are numbers.
        source = replace(source, categorical=[*(source.categorical or ()), *factors])
    if source.features:
        slopes = named_columns(model_options.random_slopes)
        source = replace(source, features=[*source.features, *slopes, *factors])
    loss_is_open = not (own_model or loss)
    with working("Reading") as show:
        dataset = open_dataset(source)
        dataset.progress = show
        streamed = should_stream(dataset, None if loss_is_open else model.loss, stream)
        if loss_is_open and not streamed:
            model = model.replace(loss=loss_for(dataset.rows.y))
        description = dataset.describe() if streamed else read_whole(dataset)
    say(*description)
    estimator = estimator_for(
        configured(model, model_options, dataset),
        source,
        dataset,
        streamed,
        standardize="auto" if model_options.standardize is None else model_options.standardize,
        n_jobs=model_options.jobs,
        random_state=model_options.seed,
        **solve_options(model_options),
    )
    (fitted := TableFit(estimator, source, dataset, streamed)).fit()
    say(*(note for note in estimator.notes_ if note not in description))
    if isinstance(model, TemporalGroupLasso | FusedSparseGroupLasso):
        say(f"Time runs in the order of the tasks' first rows: {listing(estimator.tasks_)}.")
    return fitted


def read_whole(dataset: Dataset) -> list[str]:
    """Bring all rows into memory, and describe them."""
    _ = dataset.rows
    return dataset.describe()


def solve_options(model_options: ModelOptions) -> dict[str, Any]:
    """The options of `solve` that the command was given."""
    return {
        "method": model_options.method.value,
        "tol": model_options.tol,
        "max_iter": model_options.max_iter,
    }


def estimator_for(
    model: AnyModel, source: DataOptions, dataset: Dataset, streamed: bool = False, **options: Any
) -> Classifier | Regressor:
    """A classifier if the loss or the target calls for one, and otherwise a regressor."""
    classifies = not streamed and (model.loss_term.binary or has_words(dataset.rows.y))
    options |= {"schema": dataset.schema, "task_attributes": attributes_for(source, dataset)}
    return (Classifier if classifies else Regressor)(model, dataset.task_column, **options)
