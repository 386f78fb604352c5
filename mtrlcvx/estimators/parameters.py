"""The estimators' parameters, and what they ask of `choose`.

Ω is the covariance matrix of the K tasks.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Literal

import numpy as np

from ..errors import InputError, unknown
from ..models import AnyModel, MixedModel, default_model
from ..models.mixed import Attributes, ColumnFeatures, with_default_loss, with_knowledge
from ..selection.progress import Progress
from ..selection.tune import TRIAL_TOL, check_model
from ..solving.solve import check_settings
from ..tables.schema import Schema
from ..terms import Loss


@dataclass(frozen=True)
class Unsaved:
    """Stands for a parameter that a model file could not hold, since it was code."""

    description: str


class Parameters:
    """Any model as a scikit-learn estimator.

    Parameters
    ----------
    model : Model or MixedModel, optional
        The model that is fitted, after its unset penalties are tuned. By default it is
        `MixedModel`, or `MTRL` where that does not apply, in which case `notes_` says why.
    task_column : name, position or list of them, optional
        The column or index level of X that names each row's task. Without it, a vector y is one
        task, and a matrix y has a column for each task, with NaN where it is not observed.
    task_attributes : "auto", list of columns, or None
        The columns of X that describe the task and not the row. They shape a mixed model's Ω,
        and predict new tasks. "auto" takes those that are constant within every task.
    loss : str or Loss
        With "auto", the model's own. A mixed model's is squared, or logistic for classes.
    knowledge : list, optional
        Constraints on Ω, for `MixedModel`, `MTRL` or `KMTRL`.
    standardize : bool or "auto"
        With "auto", features are standardised only if every penalty is unset.
    cv : int, splitter, or pairs of training and test rows, optional
        As for `tune`.
    method, tol, max_iter
        As for `solve`.
    n_jobs, progress
        As for `tune`.
    random_state : int, RandomState or None
        For dealing rows to folds.
    dayfirst : bool, optional
        The order in dates written like 01/02/2024, where no date shows it.
    schema : Schema, optional
        Another estimator's `encoder_`, to use instead of learning the columns.
    """

    usual_loss: ClassVar[str]

    def __init__(
        self,
        model: AnyModel | None = None,
        task_column: Any = None,
        *,
        task_attributes: Any = "auto",
        loss: str | Loss = "auto",
        knowledge: Sequence[Any] | None = (),
        standardize: bool | Literal["auto"] = "auto",
        cv: Any = None,
        method: str = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
        n_jobs: int | None = None,
        progress: Progress = False,
        random_state: int | np.random.RandomState | None = 0,
        dayfirst: bool | None = None,
        schema: Schema | None = None,
    ) -> None:
        self.model = model
        self.task_column = task_column
        self.task_attributes = task_attributes
        self.loss = loss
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

    @property
    def parameters(self) -> dict[str, Any]:
        """The arguments that would make this estimator again, unfitted."""
        return {name: getattr(self, name) for name in vars(Parameters())}

    def requested_model(self) -> AnyModel:
        """The model with the loss and the knowledge, once the parameters are checked."""
        for name, value in self.parameters.items():
            if isinstance(value, Unsaved):
                raise InputError(
                    f"The parameter {name!r} was {value.description}, which a model file cannot "
                    "hold. Set it again before fitting."
                )
        check_settings(self.method, self.tol, self.max_iter)
        model = default_model(self.usual_loss) if self.model is None else self.model
        check_model(model)
        if self.loss != "auto":
            model = model.replace(loss=self.loss)
        model = with_default_loss(model, self.usual_loss)
        return with_knowledge(model, () if self.knowledge is None else self.knowledge)

    def choose_options(self, schema: Schema) -> dict[str, Any]:
        """The options of `choose`, but for `cv`."""
        return {
            "task_attributes": attribute_names(self.task_attributes, schema),
            "sources": _sources(schema),
            "standardize": self.standardize,
            "seed": _seed(self.random_state),
            "n_jobs": self.n_jobs,
            "progress": self.progress,
            # Both routes reach the same optimum, so trial fits take the quicker one.
            "method": "auto" if self.method == "exact" else self.method,
            "tol": max(self.tol, TRIAL_TOL),
            "max_iter": self.max_iter,
        }

    def solve_options(self) -> dict[str, Any]:
        """The options of `solve`."""
        options = {"method": self.method, "tol": self.tol, "max_iter": self.max_iter}
        if callable(report := self.progress):
            options["progress"] = lambda step, gap: report(f"iteration {step}, gap {gap:.0e}")
        return options


def _sources(schema: Schema) -> list[ColumnFeatures]:
    """For each column of the table, the features that it became."""
    found = []
    for column, span in zip(schema.columns, schema.spans.values(), strict=True):
        rank_of = {level: rank for rank, level in enumerate(column.order)}
        ranks = [rank_of[level] for level in column.levels if level in rank_of]
        features = np.arange(span.start, span.stop)
        ordered = np.array(ranks, float) if len(ranks) == len(features) else None
        found.append(ColumnFeatures(column.name, features, bool(column.levels), ordered))
    return found


def attribute_names(given: Any, schema: Schema) -> Attributes:
    """`task_attributes`, with any columns checked and named."""
    if given is None or (isinstance(given, str) and given == "auto"):
        return given
    return _column_names([given] if np.isscalar(given) else given, schema, "task attribute")


def with_named_columns(model: AnyModel, schema: Schema) -> AnyModel:
    """The model with the columns of its random slopes and random effects checked and named."""
    if not isinstance(model, MixedModel):
        return model
    listed = {
        name: _column_names(given, schema, name.replace("_", " ").removesuffix("s"))
        for name in ("random_slopes", "random_effects")
        if not isinstance(given := getattr(model, name), str)
    }
    return model.replace(**listed) if listed else model


def _column_names(given: Iterable[Hashable], schema: Schema, what: str) -> list[Hashable]:
    """Columns given by name or position, without any that the schema left out."""
    names = list(map(schema.column_name, given))
    for name in names:
        if name in schema.task_columns:
            raise InputError(
                f"Column {name!r} names the task. To use it as a {what} too, add a copy of it."
            )
        if name not in schema.inputs:
            raise unknown(what, name, schema.inputs)
    return [name for name in names if name in schema.spans]


def _seed(random_state: object) -> int:
    """A whole number, from any form of `random_state` that scikit-learn allows."""
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int((random_state or np.random).randint(2**31))
    raise InputError(f"{random_state!r} cannot be used to seed: give a whole number from 0.")
