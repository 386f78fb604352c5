"""Choosing penalties, standardising for them, and comparing models."""

from ..solving.scaling import Scaling
from .choice import Choice
from .choosing import choose
from .compare import Comparison, compare
from .folds import split_tasks
from .metrics import score, task_scores
from .path import solve_path
from .streaming import FoldedStatistics
from .tune import tune

__all__ = [
    "Choice",
    "Comparison",
    "FoldedStatistics",
    "Scaling",
    "choose",
    "compare",
    "score",
    "solve_path",
    "split_tasks",
    "task_scores",
    "tune",
]
