"""The way back from a fitted estimator's plain data."""

from typing import Any

from ..errors import unknown
from ..models import Model
from ..selection import Scaling
from ..solving import Solution
from ..tables.schema import Schema
from .base import MultiTaskEstimator
from .classifier import MultiTaskClassifier
from .regressor import MultiTaskRegressor

ESTIMATORS = {kind.__name__: kind for kind in (MultiTaskRegressor, MultiTaskClassifier)}


def from_state(
    state: dict[str, Any], model: Model | None, solution: Solution
) -> MultiTaskEstimator:
    """Rebuild an estimator from its `to_state`, `model_` and `solution_`.

    Predicting does not need the model. Fitting the result again tunes the default model afresh.
    """
    if state["estimator"] not in ESTIMATORS:
        raise unknown("estimator", state["estimator"], ESTIMATORS)
    encoder = Schema.from_state(state["encoder"])
    estimator = ESTIMATORS[state["estimator"]](task_column=encoder.task)
    estimator._adopt(encoder, Scaling(solution.names, **state["scaling"]), model, solution)
    estimator.trials_ = None
    for name in estimator._plain_attributes:
        setattr(estimator, name, state["attributes"][name])
    return estimator
