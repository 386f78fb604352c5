"""Losses, penalties and constraints: the parts that models are made of.

Each term has a CVXPY form, and may have a NumPy form. The two share parameters, never arithmetic.
"""

from .constraint import Constraint
from .covariance import FeatureCovariance, FixedCovariance, SquaredNuclearNorm, TaskCovariance
from .entrywise import L1Norm, NonNegative, SquaredNorm
from .fused import FusedTasks
from .gaussian import KroneckerGaussian
from .graph import GraphSmoothness
from .groups import ColumnNorms, RowMaxima, RowNorms
from .loss import Loss
from .losses import HingeLoss, Huber, LogisticLoss, PoissonLoss, Quantile, SquaredLoss
from .low_rank import NearSubspace, NuclearBall, NuclearNorm, SharedSubspace
from .penalty import Penalty
from .shared import EqualColumns
from .subspace import SubspaceRidge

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
    "SquaredLoss",
    "SquaredNorm",
    "SquaredNuclearNorm",
    "SubspaceRidge",
    "TaskCovariance",
]
