"""What scikit-learn's feature selectors need: one importance for each column of X."""

import sys
from typing import Any

import numpy as np

from ..data import Array
from ..errors import InputError

SELECTORS = "sklearn.feature_selection"


class ColumnImportances:
    """Lets `SelectFromModel` and `RFE` choose among the columns, and keep those of the task."""

    @property
    def coef_(self: Any) -> Array:
        # The selectors prefer `coef_`, and take its columns for those of X unchecked. Nothing but
        # its absence sends them on to `feature_importances_`.
        caller = sys._getframe(1).f_globals.get("__name__", "")
        if caller.startswith(SELECTORS) and self.encoder_.names != self.encoder_.inputs:
            self._check_task_position()
            raise AttributeError("coef_ is not by column of X. Use feature_importances_.")
        return super().coef_  # type: ignore[misc]

    @property
    def feature_importances_(self: Any) -> Array:
        """The size of each column's standardised coefficients. The task's columns come highest."""
        schema, tasks = self.encoder_, self.encoder_.task_columns
        fits = getattr(self, "pairs_", {None: self}).values()
        squares = np.mean(
            [np.mean((f.coef_ * f.feature_spread_) ** 2, axis=0) for f in fits], axis=0
        )
        sizes = {name: np.sqrt(squares[span].sum()) for name, span in schema.spans.items()}
        sizes |= dict.fromkeys(tasks, np.nextafter(max(sizes.values()), np.inf))
        return np.array([sizes.get(name, 0.0) for name in schema.inputs])

    def _check_task_position(self: Any) -> None:
        """RFE drops columns from an array, which moves all but the first and the last."""
        wanted, n_tasks = np.ravel(self.task_column).tolist(), len(self.encoder_.task_columns)
        ends = {*range(n_tasks)}, {*range(-n_tasks, 0)}
        if n_tasks and not self.encoder_.named and set(wanted) not in ends:
            raise InputError(
                "To select among columns without names, put the task first or last, and give "
                f"task_column as 0 or -1, not {self.task_column!r}."
            )
