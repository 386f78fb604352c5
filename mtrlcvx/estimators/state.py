"""Rebuilding a fitted estimator from the plain data of its `to_state`."""

from typing import Any

from ..errors import unknown
from ..hierarchy.posterior import Posterior
from ..models import Model
from ..solving import Solution
from ..solving.scaling import Scaling
from ..tables.schema import Schema
from .classifier import Classifier
from .regressor import Regressor

PLAIN = {"MultiTaskRegressor": Regressor, "MultiTaskClassifier": Classifier}


def from_state(
    state: dict[str, Any],
    model: Model | None,
    solution: Solution | None,
    posterior: Posterior | None = None,
    parameters: dict[str, Any] | None = None,
    *,
    plain: bool = False,
) -> Any:
    """Rebuild an estimator from its `to_state`, `model_` and `solution_`.

    Predicting does not need the model. Without `parameters`, fitting the result again tunes the
    default model afresh. With `plain` it is a `Regressor` or a `Classifier`.
    """
    if (name := state["estimator"]) not in PLAIN:
        raise unknown("estimator", name, PLAIN)
    kind: Any = PLAIN[name]
    if not plain:
        from . import scikit_learn

        kind = getattr(scikit_learn, name)
    encoder = Schema.from_state(state["encoder"])
    estimator = kind(**{"task_column": encoder.task} | (parameters or {}))
    estimator.encoder_ = encoder
    for attribute in estimator.plain_attributes:
        if attribute in state["attributes"]:
            setattr(estimator, attribute, state["attributes"][attribute])
    if solution is not None:
        scaling = posterior.scaling if posterior else Scaling(solution.names, **state["scaling"])
        estimator.model_, estimator.solution_, estimator.scaling_ = model, solution, scaling
        estimator.posterior_, estimator.trials_, estimator.scaled_solution_ = posterior, None, None
    return estimator
