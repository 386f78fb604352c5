"""What the default model's posterior says, as tables, and learning new tasks from it."""

import copy
from collections.abc import Hashable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ..data import Array, TaskData, TaskIndex
from ..errors import InputError, listing
from ..hierarchy import effects
from ..hierarchy.new_tasks import with_tasks
from ..hierarchy.posterior import Posterior
from ..hierarchy.relatedness import relatedness
from ..solving.threads import one_blas_thread
from .base import Estimator


class MultiTaskEstimator(Estimator):
    """An estimator with the methods that need a posterior. See `Parameters` and `Estimator`."""

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """The common effects: the intercept and coefficients of the average task.

        Returns
        -------
        DataFrame
            A row for "intercept" and for each feature. `lower` and `upper` hold the effect with
            the probability `level`, and `spread` is its standard deviation across tasks.

        Examples
        --------
        >>> import mtrlcvx as mx
        >>> X = pd.DataFrame({"shop": np.arange(200) % 10, "price": np.arange(200.0) % 7})
        >>> sales = X["shop"] - 2 * X["price"] + np.cos(np.arange(200))
        >>> table = mx.MultiTaskRegressor(task_column="shop").fit(X, sales).summary()
        >>> table.loc["price", ["estimate", "std_error"]].round(1).tolist()
        [-2.0, 0.1]
        """
        posterior = self._posterior()
        found, scales = effects.common_effects(posterior), posterior.scaling.target_scale
        # Targets in different units have common effects only in their standard deviations.
        unit = scales[0] if (scales == scales[0]).all() else 1.0
        columns = _with_bounds(unit * found.estimate, unit * found.std_error, found.freedom, level)
        index = pd.Index(["intercept", *self.encoder_.names], tupleize_cols=False)
        return pd.DataFrame(columns | {"spread": unit * found.spread}, index)

    def task_effects(self, level: float = 0.95) -> pd.DataFrame:
        """Each task's intercept and coefficients, with errors as in `summary`.

        Returns
        -------
        DataFrame
            Indexed by `task` and `feature`.
        """
        posterior = self._posterior()
        common = effects.common_effects(posterior)
        errors = effects.task_errors(posterior, common) * posterior.scaling.target_scale[:, None]
        estimates = effects.centred(posterior, np.column_stack([self.intercept_, self.coef_]))
        freedom = np.tile(common.freedom, len(errors))
        names = self.tasks_, ["intercept", *self.encoder_.names]
        levels = [pd.Index(each, tupleize_cols=False) for each in names]
        index = pd.MultiIndex.from_product(levels, names=["task", "feature"])
        return pd.DataFrame(_with_bounds(estimates.ravel(), errors.ravel(), freedom, level), index)

    def relatedness(self, tasks: Sequence[Hashable] | None = None) -> pd.DataFrame:
        """How alike each two tasks' departures from the average task are, from −1 to 1.

        It is their cosine, shrunk towards 0 by the doubt about them. `tasks` picks some.
        """
        posterior = self._posterior()
        names = self.tasks_ if tasks is None else list(tasks)
        values = relatedness(posterior, TaskIndex(self.tasks_).positions(names))
        index = pd.Index(names, tupleize_cols=False)
        return pd.DataFrame(values, index, index)

    def add_tasks(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A new estimator that also knows the tasks of these rows. It needs no training rows.

        The variances, and the coefficients of the earlier tasks, stay as they are.
        """
        self._posterior()
        return self._with_tasks(self._new_tasks(X, y, sample_weight))

    def _new_tasks(self, X: Any, y: Any, sample_weight: Any) -> TaskData:
        if self.encoder_.task is None:
            raise InputError("Only an estimator with a task column can add tasks.")
        data = self.task_data(X, y, sample_weight)
        if known := [name for name in data.names if name in TaskIndex(self.tasks_)]:
            raise InputError(f"Task {listing(known)} is known already. Fit again to add its rows.")
        return data

    def _with_tasks(self, data: TaskData) -> Self:
        old, grown = self.solution_, copy.copy(self)
        with one_blas_thread():
            posterior, parts = with_tasks(self._posterior(), data)
        scaling, constant = posterior.scaling, ("", *old.feature_names)
        W, b = np.sum(list(parts.values()), axis=0), np.zeros(data.n_tasks)
        new = replace(old, W=W, b=b, names=data.names, feature_names=constant, components={})
        new = scaling.restore(new)
        # The common coefficients stay, so the new tasks' own parts hold whatever differs from them.
        shared = old.components["shared"][:, :1]
        fixed = posterior.roles.constant[1:]
        new.b += data.X[data.starts][:, fixed] @ (new.W - shared)[fixed, 0]
        new.W[fixed] = shared[fixed]
        added = {"shared": shared.repeat(data.n_tasks, 1), "own": new.W - shared}
        grown.solution_ = replace(
            old,
            W=np.hstack([old.W, new.W]),
            b=np.append(old.b, new.b),
            names=scaling.names,
            components={
                k: np.hstack([V, added.get(k, 0 * new.W)]) for k, V in old.components.items()
            },
            omega_factor=_grown_factor(old.omega_factor, posterior),
        )
        grown.encoder_ = replace(self.encoder_, tasks=[*self.encoder_.tasks, *data.names])
        grown.posterior_, grown.scaling_, grown.scaled_solution_ = posterior, scaling, None
        return grown

    def _posterior(self) -> Posterior:
        self._require_fit()
        if self.posterior_ is not None:
            return self.posterior_
        if hasattr(self, "predates_posterior_"):
            raise InputError(
                "This model's file is of format 1, which holds no posterior. A refit is needed for "
                "errors, intervals, relatedness and new tasks."
            )
        raise InputError(
            "This model has no posterior, so it gives no errors, intervals, relatedness or new "
            "tasks. Only the default model has one, with its penalties unset, a loss other than "
            "the hinge, and at most 200 features that vary within tasks."
        )


def upper_quantile(level: Any) -> float:
    """The quantile at which a central interval ends."""
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.9, not {level!r}.")
    return (1 + float(level)) / 2


def _with_bounds(estimate: Array, error: Array, freedom: Array, level: float) -> dict[str, Array]:
    reach = stdtrit(freedom, upper_quantile(level)) * error
    return {
        "estimate": estimate,
        "std_error": error,
        "lower": estimate - reach,
        "upper": estimate + reach,
    }


def _grown_factor(old: Any, posterior: Posterior) -> Array:
    factor = posterior.prior.factor
    if not factor.size:
        return np.vstack([old, np.zeros((posterior.n_tasks - len(old), old.shape[1]))])
    return factor / np.linalg.norm(factor)
