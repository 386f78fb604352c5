"""A fitted estimator as the record of a model file, and back."""

from typing import Any

import numpy as np

from ..errors import InputError
from ..fits import Fit, LinearFit, PosteriorFit, fit_from
from ..fits.posterior import Posterior
from ..fits.records import scaling_from
from ..models import Model
from ..records.calls import NotPlainData, from_calls, to_calls
from ..records.schema import (
    DescriptionRecord,
    EstimatorRecord,
    PreprocessingRecord,
)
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
        **estimator.description_record(),
        "parameters": parameters,
        "unsaved_parameters": unsaved,
        "fit": estimator.fit_.to_state(),
    }


def estimator_from(record: EstimatorRecord, *, plain: bool = False) -> Regressor | Classifier:
    """The inverse of `estimator_record`. With `plain`, scikit-learn is not imported."""
    parameters = {name: from_calls(value) for name, value in record["parameters"].items()}
    parameters |= {name: Unsaved(text) for name, text in record["unsaved_parameters"].items()}
    return _assembled(record, fit_from(record["fit"]), parameters, plain)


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
    scaling = posterior.scaling if posterior else scaling_from(state["scaling"], solution.names)
    parts = model, scaling, solution, np.asarray(state["feature_sd"])
    fit = PosteriorFit(*parts, posterior) if posterior else LinearFit(*parts)
    fit.log_odds_scale = state["log_odds_scale"]
    return _assembled(state, fit, parameters, plain)


def _assembled(
    record: DescriptionRecord, fit: Fit, parameters: dict[str, Any], plain: bool
) -> Regressor | Classifier:
    """The estimator that has this description and this fit."""
    classes: dict[str, type[Regressor | Classifier]]
    if plain:
        classes = {"regressor": Regressor, "classifier": Classifier}
    else:
        from .scikit_learn import MultiTaskClassifier, MultiTaskRegressor

        classes = {"regressor": MultiTaskRegressor, "classifier": MultiTaskClassifier}
    estimator = classes[record["kind"]](**parameters)
    estimator.set_fit(Schema.from_state(record["table"]), fit, record["target_is_matrix"])
    estimator.notes_ = list(record["notes"])
    if isinstance(estimator, Classifier):
        estimator.labels_ = list(record["classes"] or ())
    if record["origin"] is not None:
        estimator.origin_ = dict(record["origin"])
    if record["from_format_1"]:
        estimator.predates_posterior_ = True
    return estimator
