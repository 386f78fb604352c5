"""scikit-learn estimators around any model."""

from ..errors import DataWarning
from .base import MultiTaskEstimator
from .classifier import MultiTaskClassifier
from .regressor import MultiTaskRegressor
from .splitter import WithinTaskKFold
from .state import from_state

__all__ = [
    "DataWarning",
    "MultiTaskClassifier",
    "MultiTaskEstimator",
    "MultiTaskRegressor",
    "WithinTaskKFold",
    "from_state",
]
