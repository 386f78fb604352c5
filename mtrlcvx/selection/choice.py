"""What `choose` and `tune` return."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..data import Data
from ..fits.base import LinearFit, feature_sd
from ..fits.posterior import Posterior, PosteriorFit
from ..models import Model
from ..solving import Solution, solve
from ..solving.scaling import Scaling
from .path import as_statistics_if_faster

if TYPE_CHECKING:
    import pandas as pd


@dataclass(eq=False)
class Choice:
    """A convex model with every penalty set, and the scaling of the data that it is meant for.

    Attributes
    ----------
    model : Model
    scaling : Scaling
    records : list of dict
        For each setting that was tried on held-out rows: the penalties, the mean score, and
        whether all fits converged.
    notes : list of str
        Why the model is not the mixed one, if the default was asked for.
    mixed_fit : PosteriorFit or None
        Estimating a mixed model's variances also fits it, and this is that fit.
    data : TaskData, TaskStatistics or None
        What `mixed_fit` was fitted to.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> data = mx.TaskData.from_arrays([[[0], [10]], [[0], [20]]], [[0, 1], [0, 4]])
    >>> Choice(mx.Ridge(1e-9), mx.Scaling.standard(data)).solve(data).W.round(3)
    array([[0.1, 0.2]])
    """

    model: Model
    scaling: Scaling = field(repr=False)
    records: list[dict[str, Any]] = field(default_factory=list, repr=False)
    notes: list[str] = field(default_factory=list, repr=False)
    mixed_fit: PosteriorFit | None = field(default=None, repr=False)
    data: Data | None = field(default=None, repr=False)

    @property
    def trials(self) -> "pd.DataFrame | None":
        """`records` as a DataFrame, or None if there are none."""
        import pandas as pd

        return pd.DataFrame(self.records) if self.records else None

    @property
    def posterior(self) -> Posterior | None:
        """The mixed model's posterior. Other models have none."""
        return None if self.mixed_fit is None else self.mixed_fit.posterior

    def solve(self, data: Data, **options: Any) -> Solution:
        """Scale the data, call `solve`, and put the coefficients into the data's own units.

        Parameters
        ----------
        data : TaskData or TaskStatistics
            With the features, and any of the tasks, that the choice was made on.
        **options
            Passed to `solve`.
        """
        return self.scaling.restore(self.solve_scaled(data, **options))

    def solve_scaled(self, data: Data, **options: Any) -> Solution:
        """As `solve`, but the coefficients are left in the units of the scaled data."""
        fit = self.mixed_fit
        if fit and fit.scaled_solution and data.names == fit.names:
            if data is self.data and not options:
                return fit.scaled_solution
            options = {"start": fit.scaled_solution} | options
        rows = data if fit else as_statistics_if_faster(self.model, data)
        solution = solve(self.model, self.scaling.apply(rows), **options)
        return fit.with_omega(solution) if fit else solution

    def linear_fit(self, data: Data, **options: Any) -> LinearFit:
        """As `solve`, but the result is a fit, which can score rows."""
        scaled = self.solve_scaled(data, **options)
        return LinearFit(
            self.model.replace(),  # A copy, as the caller may go on to change the model in place.
            self.scaling,
            self.scaling.restore(scaled),
            feature_sd(data),
            scaled_solution=scaled,
            trials=self.records,
            notes=self.notes,
        )
