"""Containers for the tasks' rows, their names and their sufficient statistics."""

from numpy.typing import ArrayLike

from .arrays import Array, Indices, Mask, Matrix, MatrixLike, as_matrix, as_numbers
from .duck_types import Frame, column_names
from .statistics import Data, TaskStatistics
from .task_data import TaskData
from .tasks import Names, TaskIndex, TaskName, Tasks

__all__ = [
    "Array",
    "ArrayLike",
    "Data",
    "Frame",
    "Indices",
    "Mask",
    "Matrix",
    "MatrixLike",
    "Names",
    "TaskData",
    "TaskIndex",
    "TaskName",
    "TaskStatistics",
    "Tasks",
    "as_matrix",
    "as_numbers",
    "column_names",
]
