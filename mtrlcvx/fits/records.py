"""A fit from the record that its `to_state` gave. `mtrlcvx.records.schema` describes the fields."""

from typing import cast

from ..mixed.records import posterior_from, scaling_from, scaling_record
from ..mixed.scaling import MixedScaling
from ..models import Model
from ..records.calls import from_calls
from ..records.schema import FitRecord, LinearFitRecord
from ..records.solution import solution_from
from .base import Fit, LinearFit
from .one_vs_one import OneVsOneFit
from .posterior import PosteriorFit
from .softmax import SoftmaxFit

# The estimators also save a scaling without a fit, and may not import `mixed` themselves.
__all__ = ["fit_from", "scaling_from", "scaling_record"]


def fit_from(record: FitRecord) -> Fit:
    """The inverse of `Fit.to_state`."""
    if record["kind"] == "linear":
        return _linear_fit_from(record)
    if record["kind"] == "softmax":
        return SoftmaxFit(record["tasks"], _linear_fit_from(record["linear"]))
    pairs = dict(zip(record["pair_classes"], map(_linear_fit_from, record["pairs"]), strict=True))
    return OneVsOneFit(record["tasks"], record["n_classes"], pairs)


def _linear_fit_from(record: LinearFitRecord) -> LinearFit:
    model = cast(Model | None, from_calls(record["model"]))
    solution = solution_from(record["solution"])
    scaling = scaling_from(record["scaling"], solution.names)
    parts = model, scaling, solution, record["feature_sd"]
    if record["posterior"] is None:
        return LinearFit(*parts, log_odds_scale=record["log_odds_scale"])
    posterior = posterior_from(record["posterior"], cast(MixedScaling, scaling))
    return PosteriorFit(*parts, posterior, log_odds_scale=record["log_odds_scale"])
