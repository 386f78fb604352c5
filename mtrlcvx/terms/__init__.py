"""Losses, penalties and constraints: the terms that models are made of.

Each term has a CVXPY form, and may have a NumPy form, whose methods `protocols` lists. The two
forms share parameters and never arithmetic, so that each is a check on the other.

Throughout, W is the d × K matrix of coefficients, with a row for each feature and a column wₖ for
each task. ‖W‖ is the Frobenius norm, and ‖W‖_* the nuclear norm, the sum of the singular values.
"""

from .constraint import Constraint
from .covariance import FeatureCovariance, FixedCovariance, SquaredNuclearNorm, TaskCovariance
from .entrywise import L1Norm, NonNegative
from .fused import FusedTasks
from .groups import ColumnNorms, RowMaxima, RowNorms
from .loss import Loss
from .losses import HingeLoss, Huber, LogisticLoss, PoissonLoss, Quantile, SquaredLoss
from .low_rank import NuclearBall, NuclearNorm
from .penalty import Penalty
from .quadratic import EqualColumns, GraphSmoothness, KroneckerGaussian, SquaredNorm
from .softmax import SoftmaxLoss
from .subspace import NearSubspace, SharedSubspace, SubspaceRidge

__all__ = [
    "ColumnNorms",
    "Constraint",
    "EqualColumns",
    "FeatureCovariance",
    "FixedCovariance",
    "FusedTasks",
    "GraphSmoothness",
    "HingeLoss",
    "Huber",
    "KroneckerGaussian",
    "L1Norm",
    "LogisticLoss",
    "Loss",
    "NearSubspace",
    "NonNegative",
    "NuclearBall",
    "NuclearNorm",
    "Penalty",
    "PoissonLoss",
    "Quantile",
    "RowMaxima",
    "RowNorms",
    "SharedSubspace",
    "SoftmaxLoss",
    "SquaredLoss",
    "SquaredNorm",
    "SquaredNuclearNorm",
    "SubspaceRidge",
    "TaskCovariance",
]
