"""Containers for the tasks' rows, their names and their sufficient statistics."""

from numpy.typing import ArrayLike

from .arrays import Array, Indices, Mask, Matrix, MatrixLike, as_matrix, as_numbers
from .statistics import Data, TaskStatistics
from .task_data import TaskData
from .tasks import Names, TaskIndex, TaskName

__all__ = [
    "Array",
    "ArrayLike",
    "Data",
    "Indices",
    "Mask",
    "Matrix",
    "MatrixLike",
    "Names",
    "TaskData",
    "TaskIndex",
    "TaskName",
    "TaskStatistics",
    "as_matrix",
    "as_numbers",
]
