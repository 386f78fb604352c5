from .inference import MultiTaskEstimator as MultiTaskEstimator
from .scikit_learn import EXPECTED_FAILED_CHECKS as EXPECTED_FAILED_CHECKS
from .scikit_learn import MultiTaskClassifier as MultiTaskClassifier
from .scikit_learn import MultiTaskRegressor as MultiTaskRegressor
from .splitter import WithinTaskKFold as WithinTaskKFold
from .state import from_state as from_state
