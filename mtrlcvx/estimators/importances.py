"""Feature importances, and what scikit-learn's selectors need in order to rank columns by them.

The selectors take `coef_` if an estimator has it, and only otherwise `feature_importances_`. No tag
or method changes that order. But `coef_` is in the columns' own units, has no entry for the task,
and has several for a category. So `coef_` has to see who asks, and hide from a selector.
"""

import inspect
import sys
from operator import attrgetter

import numpy as np

from ..data import Array
from ..errors import InputError
from .base import Estimator

SELECTORS = "sklearn.feature_selection"
LEAST_TASK_IMPORTANCE = 1e-100  # It outranks features of importance 0, even after RFE squares it.


class Selectable(Estimator):
    """Lets `SelectFromModel`, `RFE` and `RFECV` choose among the columns of X, keeping the task."""

    @property
    def coef_(self) -> Array:
        caller = sys._getframe(1)
        if caller.f_globals.get("__name__", "").startswith(SELECTORS):
            was_named = isinstance(caller.f_locals.get("getter"), attrgetter)
            if not (was_named and self.encoder_.names == self.encoder_.inputs):
                raise AttributeError("Select columns by feature_importances_, and not by coef_.")
        return super().coef_

    @property
    def feature_importances_(self) -> Array:
        """The size of each column's standardised coefficients. The task's columns come highest."""
        encoder, fits = self.encoder_, self.fit_.linear_fits
        if self._task_may_move() and _is_eliminating():
            raise InputError(
                "RFE drops columns, which moves the others. So put the task first or last, and "
                f"give task_column as 0 or -1, not {self.task_column!r}."
            )
        squares = np.mean([np.mean((f.solution.W.T * f.feature_sd) ** 2, 0) for f in fits], axis=0)
        sizes = {name: np.sqrt(squares[span].sum()) for name, span in encoder.spans.items()}
        highest = np.nextafter(max([LEAST_TASK_IMPORTANCE, *sizes.values()]), np.inf)
        sizes |= dict.fromkeys(encoder.task_columns, highest)
        return np.array([sizes.get(name, 0.0) for name in encoder.inputs])

    def _task_may_move(self) -> bool:
        """Whether the task is given by a position that dropping another column could change."""
        encoder, given = self.encoder_, self.task_column
        wanted = list(given) if isinstance(given, list | tuple) else [given]
        if not encoder.task_columns or (encoder.named and wanted == encoder.task_columns):
            return False
        return set(wanted) not in ({*range(len(wanted))}, {*range(-len(wanted), 0)})


def _is_eliminating() -> bool:
    """Whether `RFE` or `RFECV` is among the callers."""
    modules = (each.frame.f_globals.get("__name__") for each in inspect.stack(context=0))
    return f"{SELECTORS}._rfe" in modules
