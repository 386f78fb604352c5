"""A fitted estimator as the record of a model file, and back."""

from itertools import combinations
from typing import Any

import numpy as np

from ..errors import InputError
from ..hierarchy.posterior import Posterior
from ..hierarchy.records import posterior_from, posterior_record, scaling_from, scaling_record
from ..models import Model
from ..records.calls import NotPlainData, from_calls, to_calls, to_calls_or
from ..records.schema import (
    DescriptionRecord,
    EstimatorRecord,
    FitRecord,
    LinearFitRecord,
    PreprocessingRecord,
)
from ..records.solution import solution_from, solution_record
from ..selection.default import default_model
from ..solving import Solution
from ..tables.schema import Schema
from .classifier import Classifier
from .parameters import Unsaved
from .regressor import Regressor

# These serve one call to `fit`: a progress display, and another estimator's columns.
TRANSIENT_PARAMETERS = "progress", "schema"


def estimator_record(estimator: Regressor | Classifier) -> EstimatorRecord:
    """All that a model file keeps of a fitted estimator."""
    parameters, unsaved = {}, {}
    for name, value in estimator.parameters.items():
        if name in TRANSIENT_PARAMETERS:
            continue
        try:
            parameters[name] = to_calls(value)
        except NotPlainData:
            unsaved[name] = value.description if isinstance(value, Unsaved) else repr(value)
    return {
        **estimator._description(),
        "parameters": parameters,
        "unsaved_parameters": unsaved,
        "fit": _fit_record(estimator),
    }


def estimator_from(record: EstimatorRecord, *, plain: bool = False) -> Regressor | Classifier:
    """The inverse of `estimator_record`. With `plain`, scikit-learn is not imported."""
    parameters = {name: _parameter(value) for name, value in record["parameters"].items()}
    parameters |= {name: Unsaved(text) for name, text in record["unsaved_parameters"].items()}
    estimator, fit = _described(record, parameters, plain), record["fit"]
    if fit["kind"] == "linear":
        _adopt(estimator, fit)
        return estimator
    estimator.all_tasks_, estimator.pairs_ = fit["tasks"], {}
    for labels, part in zip(combinations(estimator.labels_, 2), fit["pairs"], strict=True):
        pair = estimator.pairs_[labels] = _described(record, parameters, plain)
        pair.labels_ = list(labels)
        _adopt(pair, part)
    return estimator


def from_state(
    state: PreprocessingRecord,
    model: Model | None,
    solution: Solution,
    posterior: Posterior | None = None,
    parameters: dict[str, object] | None = None,
    *,
    plain: bool = False,
) -> Regressor | Classifier:
    """Put a fitted estimator together from its preprocessing and its solution.

    Parameters
    ----------
    state : dict
        What the estimator's `to_state` gave.
    model : Model or None
        Its `model_`. Only a loss with a link, such as Poisson's, needs it to predict.
    solution : Solution
        Its `solution_`.
    posterior : Posterior, optional
        Its `posterior_`, for intervals and new tasks.
    parameters : dict, optional
        The constructor's arguments. Without them, fitting the result again fits the default model.
    plain : bool
        Leave out `score` and scikit-learn's other methods, which saves importing it.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> fitted = mx.MultiTaskRegressor(mx.Ridge(1e-6)).fit([[0], [1], [2]], [1, 3, 5])
    >>> from_state(fitted.to_state(), fitted.model_, fitted.solution_).predict([[3]]).round(3)
    array([7.])
    """
    if state["scaling"] is None:
        raise InputError("There is a model for each pair of classes. Use save_model to keep them.")
    parameters = {"task_column": state["table"]["task_column"], **(parameters or {})}
    estimator = _described(state, parameters, plain)
    scaling = posterior.scaling if posterior else scaling_from(state["scaling"], solution.names)
    estimator.model_, estimator.solution_, estimator.scaling_ = model, solution, scaling
    estimator.posterior_, estimator.trials_, estimator.scaled_solution_ = posterior, None, None
    estimator.feature_spread_ = np.asarray(state["feature_sd"])
    estimator.steepness_ = state["log_odds_scale"]
    return estimator


def _described(record: DescriptionRecord, parameters: dict[str, Any], plain: bool) -> Any:
    """An estimator that lacks only its fit."""
    classes: dict[str, type[Regressor | Classifier]]
    if plain:
        classes = {"regressor": Regressor, "classifier": Classifier}
    else:
        from .scikit_learn import MultiTaskClassifier, MultiTaskRegressor

        classes = {"regressor": MultiTaskRegressor, "classifier": MultiTaskClassifier}
    estimator: Any = classes[record["kind"]](**parameters)
    estimator.encoder_ = Schema.from_state(record["table"])
    estimator.multi_output_, estimator.notes_ = record["target_is_matrix"], list(record["notes"])
    if record["classes"] is not None:
        estimator.labels_ = record["classes"]
    if record["origin"] is not None:
        estimator.origin_ = record["origin"]
    if record["from_format_1"]:
        estimator.predates_posterior_ = True
    return estimator


def _parameter(value: Any) -> object:
    if isinstance(value, dict) and value["kind"] == "default":
        arguments: Any = from_calls(value | {"kind": "dict"})
        return default_model(arguments["loss"], arguments["constraints"])
    return from_calls(value)


def _fit_record(estimator: Any) -> FitRecord:
    if not hasattr(estimator, "pairs_"):
        return _linear_fit_record(estimator)
    return {
        "kind": "one-vs-one",
        "tasks": estimator.tasks_,
        "n_classes": len(estimator.labels_),
        "pairs": list(map(_linear_fit_record, estimator.pairs_.values())),
    }


def _linear_fit_record(estimator: Any) -> LinearFitRecord:
    return {
        "kind": "linear",
        "model": to_calls_or(estimator.model_, None),
        "solution": solution_record(estimator.solution_),
        "scaling": scaling_record(estimator.scaling_),
        "feature_sd": estimator.feature_spread_,
        "log_odds_scale": getattr(estimator, "steepness_", 1.0),
        "posterior": estimator.posterior_ and posterior_record(estimator.posterior_),
    }


def _adopt(estimator: Any, record: LinearFitRecord) -> None:
    estimator.model_ = from_calls(record["model"])
    estimator.solution_ = solution_from(record["solution"])
    estimator.scaling_ = scaling = scaling_from(record["scaling"], estimator.solution_.names)
    estimator.posterior_ = record["posterior"] and posterior_from(record["posterior"], scaling)
    estimator.feature_spread_, estimator.steepness_ = record["feature_sd"], record["log_odds_scale"]
    estimator.trials_ = estimator.scaled_solution_ = None
