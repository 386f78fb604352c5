"""Asking an expert how the tasks are related, and refitting with the answers."""

from .expert import SimulatedExpert, learning_curve
from .inconsistency import Inconsistency
from .informative import Informative
from .loop import Interview, Round
from .questions import Answer, Question
from .strategy import RandomQuestions, Strategy

__all__ = [
    "Answer",
    "Inconsistency",
    "Informative",
    "Interview",
    "Question",
    "RandomQuestions",
    "Round",
    "SimulatedExpert",
    "Strategy",
    "learning_curve",
]
