"""A user's function as a metric: ``function(y_true, y_pred)``, as in `sklearn.metrics`."""

import inspect
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from ..data import Array, Data, TaskData
from ..errors import InputError
from ..terms import Loss
from ..terms.signature import as_written

MetricFunction: TypeAlias = Callable[..., float]
"""From the targets and the predicted means, and perhaps `task` and `sample_weight`, to a number."""


@dataclass(frozen=True)
class OwnMetric:
    """The function, and whether it is to be maximised."""

    function: MetricFunction
    higher_is_better: bool = False

    @classmethod
    def tried_on(cls, function: MetricFunction, data: Data, loss: Loss) -> Self:
        """Find the direction, by holding nearly perfect predictions against their mirror image.

        So `r2_score` is maximised and `mean_absolute_error` minimised. A tie counts as a cost.
        """
        y = (metric := cls(function))._rows(data).y
        y = (y > 0).astype(float) if loss.binary else y
        # Neither is quite at an end of the range, where a deviance would be infinite.
        good, bad = (y + share * (y.max() + y.min() - 2 * y) for share in (0.01, 0.99))
        return replace(
            metric, higher_is_better=metric.overall(data, good) > metric.overall(data, bad)
        )

    def overall(self, data: Data, means: Array | None) -> float:
        """The function of all rows."""
        return self._value(self._rows(data), np.asarray(means), slice(None))

    def by_task(self, data: Data, means: Array | None) -> Array:
        """The function of each task's rows. It is NaN where it fails, as AUC does on one class."""
        rows, values = self._rows(data), np.full(data.n_tasks, np.nan)
        for k in range(data.n_tasks):
            with suppress(InputError), warnings.catch_warnings(action="ignore"):
                values[k] = self._value(rows, np.asarray(means), rows.span(k))
        return values

    def _value(self, rows: TaskData, means: Array, at: slice) -> float:
        offered = {"task": rows.task, "sample_weight": rows.weights}
        wanted = inspect.signature(self.function).parameters
        named = {name: x[at].copy() for name, x in offered.items() if name in wanted}
        try:
            return float(self.function(rows.y[at].copy(), means[at].copy(), **named))
        except Exception as error:
            raise InputError(
                f"The metric {self} must give one number from (y_true, y_pred), where y_pred holds "
                f"means or probabilities. {type(error).__name__}: {error}"
            ) from error

    def _rows(self, data: Data) -> TaskData:
        if not isinstance(data, TaskData):
            raise InputError(f"The metric {self} needs the rows, and not only statistics.")
        return data

    def __str__(self) -> str:
        return getattr(as_written(self.function), "__name__", "metric").replace(
            "<lambda>", "metric"
        )
