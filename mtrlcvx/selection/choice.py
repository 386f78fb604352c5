"""What tuning returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..data import Array, Data, Indices, Matrix, TaskData
from ..data.products import own_scores
from ..errors import InputError
from ..hierarchy.new_tasks import new_scores
from ..hierarchy.posterior import Posterior
from ..models import Model
from ..solving import Solution, solve
from ..solving.scaling import Scaling
from .path import summarised


@dataclass(eq=False)
class Choice:
    """A model with every penalty set, and the scaling of the data that it is meant for.

    Attributes
    ----------
    model : Model
    scaling : Scaling
    records : list of dict
        For each setting that was tried on held-out rows: the penalties, the mean score, and
        whether all fits converged.
    posterior : Posterior or None
        Only the default model has one.
    """

    model: Model
    scaling: Scaling = field(repr=False)
    records: list[dict[str, Any]] = field(default_factory=list, repr=False)
    posterior: Posterior | None = field(default=None, repr=False)

    @property
    def trials(self) -> Any:
        """`records` as a DataFrame, or None if there are none."""
        import pandas as pd

        return pd.DataFrame(self.records) if self.records else None

    def solve(self, data: Data, **options: Any) -> Solution:
        """Scale the data, call `solve`, and put the coefficients into the data's own units."""
        return self.scaling.restore(self.solve_scaled(data, **options))

    def solve_scaled(self, data: Data, **options: Any) -> Solution:
        """The same without the last step."""
        return solve(self.model, self.scaling.apply(summarised(self.model, data)), **options)

    def scores(self, solution: Solution, data: TaskData) -> Array:
        """The score of each observation, also in tasks that the solution has not seen."""
        position = {name: k for k, name in enumerate(solution.names)}
        tasks = np.array([position.get(name, -1) for name in data.names])[data.task]
        X = data.X[data.origin] if data.shared_design else data.X
        return row_scores(solution, self.posterior, X, tasks)


def row_scores(solution: Solution, posterior: Posterior | None, X: Matrix, tasks: Indices) -> Array:
    """x·wₖ + bₖ for rows in the user's units. A task at position −1 is new."""
    scores, new = own_scores(X, solution.W, tasks.clip(0)) + solution.b[tasks], tasks < 0
    if not new.any():
        return scores
    if posterior is not None:
        scores[new] = new_scores(posterior, X[new])
    elif solution.shared_w is not None:
        scores[new] = X[new] @ solution.shared_w + solution.shared_b
    else:
        raise InputError("Only a model with a shared component predicts new tasks.")
    return scores
