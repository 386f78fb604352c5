"""Losses, penalties and constraints: the parts that models are made of.

Each term has a CVXPY form, and may have a NumPy form. The two share parameters, never arithmetic.
"""

from .constraint import Constraint, Statement
from .covariance import FixedCovariance, TaskCovariance
from .entrywise import L1Norm, NonNegative, SquaredNorm
from .fused import FusedTasks
from .graph import GraphSmoothness
from .groups import ColumnNorms, RowMaxima, RowNorms
from .knowledge import (
    Bound,
    Clusters,
    Decay,
    EqualVariances,
    Independent,
    MustLink,
    NearPrior,
    Order,
    Ranking,
    Sign,
    Similar,
)
from .losses import HingeLoss, LogisticLoss, Loss, SquaredLoss
from .low_rank import NuclearBall, NuclearNorm, SharedSubspace
from .penalty import Penalty
from .shared import EqualColumns
from .subspace import SubspaceRidge

__all__ = [
    "Bound",
    "Clusters",
    "ColumnNorms",
    "Constraint",
    "Decay",
    "EqualColumns",
    "EqualVariances",
    "FixedCovariance",
    "FusedTasks",
    "GraphSmoothness",
    "HingeLoss",
    "Independent",
    "L1Norm",
    "LogisticLoss",
    "Loss",
    "MustLink",
    "NearPrior",
    "NonNegative",
    "NuclearBall",
    "NuclearNorm",
    "Order",
    "Penalty",
    "Ranking",
    "RowMaxima",
    "RowNorms",
    "SharedSubspace",
    "Sign",
    "Similar",
    "SquaredLoss",
    "SquaredNorm",
    "Statement",
    "SubspaceRidge",
    "TaskCovariance",
]
