"""Choosing penalties, standardising for them, and comparing models."""

from ..solving.scaling import Scaling
from .choice import Choice
from .compare import Comparison, compare
from .default import choose, default_model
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
    "default_model",
    "score",
    "solve_path",
    "split_tasks",
    "task_scores",
    "tune",
]
