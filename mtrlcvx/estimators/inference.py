"""What a mixed model's posterior says, as tables, and learning new tasks from it."""

import copy
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import repeat
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ..data import Array, Indices, TaskIndex
from ..errors import InputError, listing, tell
from ..fits import Estimates, PosteriorFit, require_posterior
from ..tables.column import Column
from .base import Estimator


class MultiTaskEstimator(Estimator):
    """An estimator with the methods that need a posterior. See `Parameters` and `Estimator`."""

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """The fixed effects, by generalised least squares at the estimated variances.

        Prediction may shrink them, but these estimates are not shrunk. An effect that the data
        cannot identify, such as that of a collinear column, is NaN, with a warning.

        Parameters
        ----------
        level : float
            The probability that an interval holds its effect.

        Returns
        -------
        DataFrame
            A row for "intercept" and for each feature but the levels of a grouping factor, with
            its `estimate`, `std_error`, and Student's interval from `lower` to `upper`. `spread`
            is the standard deviation of its random effect across tasks. A classifier's effects
            are on the log odds, and with more than two classes there is such a block of rows for
            each pair.

        Examples
        --------
        >>> import mtrlcvx as mx
        >>> X = pd.DataFrame({"shop": np.arange(200) % 10, "price": np.arange(200.0) % 7})
        >>> sales = X["shop"] - 2 * X["price"] + np.cos(np.arange(200))
        >>> table = mx.MultiTaskRegressor(task_column="shop").fit(X, sales).summary()
        >>> table.loc["price", ["estimate", "std_error"]].round(1).tolist()
        [-2.0, 0.1]
        """

        def table(fit: PosteriorFit) -> pd.DataFrame:
            columns = _with_intervals(fit.fixed_effects(), level)
            return pd.DataFrame(
                columns | {"spread": fit.variances().tasks}, self._effect_names(fit)
            )

        found = self._without_stand_in(self._posterior_table(table))
        if len(names := found.index[found["estimate"].isna()].get_level_values(-1).unique()):
            tell(
                f"The data cannot identify the effect of {listing(names)}: a column that never "
                "varies, or that follows from others, has none of its own. Predictions still hold."
            )
        return found

    def variances(self) -> pd.DataFrame:
        """The estimated standard deviations of the random effects and of the noise.

        Returns
        -------
        DataFrame
            With the column `sd`, indexed by `group` and `term`. The groups are the task column,
            with "intercept" and each slope that varies; each further grouping column; its
            interaction with the task, as "task:column"; and "residual", with "noise" or, for
            counts of variance μ + αμ², "overdispersion" for √α. If the model has a covariance Ω
            of the tasks, `through_omega` is the share of each variance that goes through it. If
            slopes vary, `correlation` is that of each with the task's intercept, which is its score
            where all features are 0. It is NaN in the other rows.

        Examples
        --------
        >>> import mtrlcvx as mx
        >>> X = pd.DataFrame({"shop": np.arange(200) % 10, "price": np.arange(200.0) % 7})
        >>> sales = X["shop"] - 2 * X["price"] + np.cos(np.arange(200))
        >>> table = mx.MultiTaskRegressor(task_column="shop").fit(X, sales).variances()
        >>> table["sd"].loc[[("shop", "intercept"), ("residual", "noise")]].round().tolist()
        [3.0, 1.0]
        """

        def table(fit: PosteriorFit) -> pd.DataFrame:
            found, names = fit.variances(), self.encoder_.task_columns or ["task"]
            task = names[0] if len(names) == 1 else ":".join(map(str, names))
            correlations = np.append(np.nan, found.correlation[1:])
            columns = found.tasks, correlations, found.through_omega
            rows = list(zip(repeat(task), self._effect_names(fit), *columns))
            for at, sds in found.factors.items():
                groups = (name := self.encoder_.columns[at].name), f"{task}:{name}"
                rows += [(x, "intercept", sd, np.nan, 0) for x, sd in zip(groups, sds, strict=True)]
            rows = [row for row in rows if row[2] > 0]
            rows += [("residual", term, sd, np.nan, 0) for term, sd in found.residual.items()]
            frame = pd.DataFrame(
                rows, columns=["group", "term", "sd", "correlation", "through_omega"]
            )
            frame = frame.set_index(["group", "term"]).astype(float)
            return frame.loc[:, [True, found.tasks[1:].any(), found.through_omega.any()]]

        return self._posterior_table(table)

    def task_effects(self, level: float = 0.95) -> pd.DataFrame:
        """Each task's intercept and coefficients: the fixed effects plus its random effects.

        Parameters
        ----------
        level : float
            The probability that an interval holds its effect.

        Returns
        -------
        DataFrame
            Indexed by `task` and `feature`, with the first four columns of `summary`. A pair of
            classes omits the tasks that showed neither.
        """

        def table(fit: PosteriorFit) -> pd.DataFrame:
            levels = [_index(fit.names), self._effect_names(fit)]
            index = pd.MultiIndex.from_product(levels, names=["task", "feature"])
            return pd.DataFrame(_with_intervals(fit.task_effects(), level), index)

        return self._without_stand_in(self._posterior_table(table))

    def level_effects(self, level: float = 0.95) -> pd.DataFrame:
        """The random effect of each level of the grouping columns, given the data.

        Parameters
        ----------
        level : float
            The probability that an interval holds its effect.

        Returns
        -------
        DataFrame
            A row for each feature that `summary` lacks, with its first four columns. A column's
            levels are in their stated order if they have one, and numbers in that of their values.
        """

        def table(fit: PosteriorFit) -> pd.DataFrame:
            names = _index(["intercept", *self.encoder_.names]).delete(fit.fixed_features)
            places = np.arange(len(self.encoder_.names))
            for column, span in zip(
                self.encoder_.columns, self.encoder_.spans.values(), strict=True
            ):
                if len(column.levels) > 2:
                    places[span] = span.start + _ranks(column)
            order = np.argsort(np.delete(places, fit.fixed_features[1:] - 1))
            return pd.DataFrame(_with_intervals(fit.level_effects(), level), names).iloc[order]

        return self._posterior_table(table)

    def relatedness(self, tasks: Sequence[Hashable] | None = None) -> pd.DataFrame:
        """How alike each two tasks' random effects are, from −1 to 1.

        It is the correlation of their effects on a typical row that follows from what the tasks
        are found to share: attributes, a grouping factor, the covariance Ω, or membership of
        distinct groups. Independent tasks have about 0, however close their estimates happen to
        be. With more than two classes, it is the mean over the pairs of classes.

        Parameters
        ----------
        tasks : list, optional
            The tasks to compare. By default, all. At most 10,000.

        Returns
        -------
        DataFrame
            Symmetric, with a row and a column for each task.
        """
        self._require_posterior()
        names = self.tasks_ if tasks is None else list(tasks)
        values = self.fit_.relatedness(TaskIndex(self.tasks_).positions(names))
        return pd.DataFrame(values, _index(names), _index(names))

    def add_tasks(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A new estimator that also knows the tasks of these rows. It needs no training rows.

        The variances, `summary` and the coefficients of the earlier tasks stay as they are.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`, with only tasks that have had no rows yet.
        """
        self._require_posterior()
        if self.encoder_.task is None:
            raise InputError("Only an estimator with a task column can add tasks.")
        data, fitted = self.task_data(X, y, sample_weight), TaskIndex(self.fit_.names_with_rows)
        if known := [name for name in data.names if name in fitted]:
            raise InputError(f"Task {listing(known)} is known already. Fit again to add its rows.")
        grown = copy.copy(self)
        grown.fit_ = self.fit_.with_tasks(data)
        grown.encoder_ = replace(
            self.encoder_, tasks=list(dict.fromkeys([*self.encoder_.tasks, *data.names]))
        )
        return grown

    def _without_stand_in(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table with no feature is encoded with a constant one, which is not reported."""
        is_intercept = table.index.get_level_values(-1) == "intercept"
        return table if self.encoder_.columns else table[is_intercept]

    def _effect_names(self, fit: PosteriorFit) -> pd.Index:
        return _index(["intercept", *self.encoder_.names])[fit.fixed_features]

    def _posterior_table(self, table: Callable[[PosteriorFit], pd.DataFrame]) -> pd.DataFrame:
        """The table of the fit. A classifier of several classes stacks those of its pairs."""
        return table(self._require_posterior()[0])

    def _require_posterior(self) -> list[PosteriorFit]:
        """The fit's `linear_fits`, or an `InputError` if one has no posterior."""
        self._require_fit()
        if "predates_posterior_" in vars(self):
            raise InputError(
                "This model's file is of format 1, which holds no posterior. A refit is needed for "
                "errors, intervals, relatedness and new tasks."
            )
        return [require_posterior(fit) for fit in self.fit_.linear_fits]


def upper_quantile(level: object) -> float:
    """The quantile at which a central interval of probability `level` ends."""
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.9, not {level!r}.")
    return (1 + float(level)) / 2


def _with_intervals(estimates: Estimates, level: float) -> dict[str, Array]:
    """The estimates, their errors and Student's intervals, as flat columns."""
    value, std_error, degrees_of_freedom = map(np.ravel, estimates)
    half_width = stdtrit(degrees_of_freedom, upper_quantile(level)) * std_error
    return {
        "estimate": value,
        "std_error": std_error,
        "lower": value - half_width,
        "upper": value + half_width,
    }


def _ranks(column: Column) -> Indices:
    """Each level's place: in the stated order, or else numbers by their values and then text."""
    stated = pd.Index(column.order).get_indexer(column.levels)
    values = pd.to_numeric(pd.Series(column.levels), errors="coerce").to_numpy(float)
    return np.argsort(np.lexsort([values, stated, stated < 0]))


def _index(names: Sequence[Hashable]) -> pd.Index:
    """A name that is a tuple stays one name."""
    return pd.Index(list(names), tupleize_cols=False)
