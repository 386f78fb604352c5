"""Containers for the tasks' rows, their names and their sufficient statistics."""

from .arrays import Array, Indices, Matrix, as_matrix, as_numbers
from .statistics import Data, TaskStatistics
from .task_data import TaskData
from .tasks import TaskIndex

__all__ = [
    "Array",
    "Data",
    "Indices",
    "Matrix",
    "TaskData",
    "TaskIndex",
    "TaskStatistics",
    "as_matrix",
    "as_numbers",
]
