"""Reading, tuning and solving: the steps that several commands share."""

import copy
import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from ..data import Data, TaskStatistics
from ..errors import DataWarning, InfeasibleError, InputError, listing
from ..estimators import MultiTaskClassifier, MultiTaskRegressor
from ..models import FusedSparseGroupLasso, Model, TemporalGroupLasso
from ..solving import Solution
from ..storage.model_file import save_model
from ..tables.dataset import Dataset
from .choosing import configured, has_words, loss_for, named_model, target_values
from .console import killable, say, working
from .inputs import open_dataset
from .options import DataOptions, ModelOptions
from .streaming import should_stream


@dataclass
class Fitted:
    """A fitted estimator, and the problem that it solved."""

    estimator: Any
    dataset: Dataset
    streamed: bool
    tuned: list[str]

    @property
    def model(self) -> Model:
        """The model, with its penalties set and its knowledge."""
        return self.estimator.model_

    @cached_property
    def data(self) -> Data:
        """The data as the model saw it."""
        return self.estimator.scaling_.apply(self.unscaled)

    @cached_property
    def unscaled(self) -> Data:
        """The encoded table. A streamed one is read once more for this."""
        if self.streamed:
            parts = (self.estimator.task_data(*rows) for rows in self.dataset.chunks())
            return TaskStatistics.from_chunks(parts)
        return self.estimator.task_data(*self.dataset.rows)

    def with_solution(self, model: Model, solution: Solution) -> Self:
        """The same, with another model's solution on `data`."""
        changed = copy.copy(self)
        changed.estimator = copy.copy(self.estimator)
        changed.estimator.model_ = model
        changed.estimator.solution_ = self.estimator.scaling_.restore(solution)
        return changed

    def save(self, path: Path) -> None:
        save_model(self.estimator, path, overwrite=True)  # The command has checked the path.


def fit_table(
    source: DataOptions,
    choice: ModelOptions,
    stream: bool | None = None,
    own_model: Model | None = None,
) -> Fitted:
    """Read a table, say what was read, tune the penalties that are not given, and solve.

    By default a large table is streamed if the loss allows it. `own_model` stands in for --model.
    """
    model = own_model or named_model(choice.model, choice.loss or "squared")
    loss_is_open = not (own_model or choice.loss)
    with working("Reading") as show:
        dataset = open_dataset(source)
        dataset.progress = show
        streamed = should_stream(dataset, None if loss_is_open else model.loss, stream)
        if loss_is_open and not streamed:
            model = model.replace(loss=loss_for(dataset.rows.y))
        description = dataset.describe() if streamed else read_whole(dataset)
    say(*description)
    model = configured(model, choice, dataset)
    with working("Fitting") as show, warnings.catch_warnings():
        # Each of these is also among the notes, which follow.
        warnings.simplefilter("ignore", DataWarning)
        estimator = estimator_for(model, dataset, streamed).set_params(
            standardize="auto" if choice.standardize is None else choice.standardize,
            n_jobs=choice.jobs,
            random_state=choice.seed,
            progress=show,
            **solve_options(choice),
        )
        dataset.progress = show
        _fit(estimator, dataset, streamed)
    estimator.progress = False
    say(*(note for note in estimator.notes_ if note not in description), *_cautions(estimator))
    return Fitted(estimator, dataset, streamed, model.unset)


def read_whole(dataset: Dataset) -> list[str]:
    """Bring all rows into memory, and describe them."""
    _ = dataset.rows
    return dataset.describe()


def solve_options(choice: ModelOptions) -> dict[str, Any]:
    return {"method": choice.method.value, "tol": choice.tol, "max_iter": choice.max_iter}


def estimator_for(model: Model, dataset: Dataset, streamed: bool = False) -> Any:
    """A classifier if the loss or the target calls for one, and otherwise a regressor."""
    if streamed or not (model.loss_term.binary or has_words(dataset.rows.y)):
        return MultiTaskRegressor(model, dataset.task_column, schema=dataset.schema)
    if len(classes := target_values(dataset.rows.y)) != 2:
        raise InputError(
            "A target of words, or for the logistic or hinge loss, must have two values, but "
            f"this one has {listing(classes)}."
        )
    return MultiTaskClassifier(model, dataset.task_column, schema=dataset.schema)


def _fit(estimator: Any, dataset: Dataset, streamed: bool) -> None:
    try:
        with killable() if estimator.method == "exact" else nullcontext():
            if streamed:
                estimator.fit_chunks(dataset.chunks)
            else:
                estimator.fit(*dataset.rows)
    except InfeasibleError as error:
        raise InputError(f"{error}\nEdit the knowledge, or add --drop-conflicts.") from error


def _cautions(estimator: Any) -> Iterator[str]:
    """What a person may not have meant, although it can be fitted."""
    if isinstance(estimator.model_, TemporalGroupLasso | FusedSparseGroupLasso):
        yield f"Time runs in the order of the tasks' first rows: {listing(estimator.tasks_)}."
