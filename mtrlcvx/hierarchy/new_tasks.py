"""Tasks that training did not see: predicting them, and learning them from a few rows."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ..data import Array, Matrix, TaskData
from ..errors import InputError, listing
from ..solving import Solution
from . import quantile
from .convex import components
from .gaussian import Unknowns
from .likelihood import LONGEST_MOVE, count_weights, pseudo_observations
from .mode import find_mode, is_close
from .moments import ScaledRows
from .posterior import Normal, Posterior

DRIFT_STEPS = 4


def new_scores(posterior: Posterior, features: Matrix) -> Array:
    """The score whose prediction is the mean over all tasks that these rows could be in."""
    scaling = posterior.scaling
    rows = scaling.rows(features)
    normal = posterior.unseen(rows, with_variance=not posterior.loss.quadratic)
    scores = _averaged(posterior, normal) + rows[:, posterior.prior.varying] @ posterior.drift
    return (scores + scaling.level) * scaling.target_scale[0]


def with_tasks(posterior: Posterior, old: Solution, data: TaskData) -> tuple[Posterior, Solution]:
    """The posterior and the solution, in the user's units, that also have these new tasks."""
    posterior, parts = _updated(posterior, data)
    scaling, feature_names = posterior.scaling, ("", *old.feature_names)
    W, b = np.sum(list(parts.values()), axis=0), np.zeros(data.n_tasks)
    new = replace(old, W=W, b=b, names=data.names, feature_names=feature_names, components={})
    new = scaling.restore(new)
    # The fixed effects stay, so the new tasks' random effects hold whatever differs from them.
    shared = old.components["shared"][:, :1]
    fixed = posterior.roles.constant[1:]
    new.b += data.X[data.starts][:, fixed] @ (new.W - shared)[fixed, 0]
    new.W[fixed] = shared[fixed]
    added = {"shared": shared.repeat(data.n_tasks, 1), "own": new.W - shared}
    if (factor := posterior.prior.factor).size:
        factor = factor / np.linalg.norm(factor)
    else:
        assert old.omega_factor is not None
        factor = np.pad(old.omega_factor, [(0, data.n_tasks), (0, 0)])
    return posterior, replace(
        old,
        W=np.hstack([old.W, new.W]),
        b=np.append(old.b, new.b),
        names=scaling.names,
        components={k: np.hstack([V, added.get(k, 0 * new.W)]) for k, V in old.components.items()},
        omega_factor=factor,
    )


def _updated(posterior: Posterior, data: TaskData) -> tuple[Posterior, dict[str, Array]]:
    """The posterior that has also seen these new tasks, and their scaled components.

    The hyperparameters stay. What the earlier tasks have shown enters as the prior of c.
    """
    old, loss, gaussian = posterior.scaling, posterior.loss, posterior.gaussian
    data = replace(data, y=loss.targets(data.y))
    ones = np.ones(data.n_tasks)
    scaling = replace(
        old,
        names=old.names + data.names,
        task_weights=np.append(old.task_weights, ones / posterior.unit_weight),
        target_scale=np.append(old.target_scale, ones * old.target_scale[0]),
    )
    data = scaling.apply(data)
    if moving := posterior.roles.moving_attributes(data):
        raise InputError(
            f"The task attribute {listing(moving)} differs between rows of a new task, or has "
            "gaps. Give each task one value."
        )
    firsts = data.X[data.starts]
    if old.attributes is not None:
        scaling.attributes = sparse.vstack([old.attributes, posterior.roles.values(firsts)], "csr")
    prior, (factor, unexplained) = posterior.prior, posterior.place(firsts)
    earlier = gaussian.mean.shared, gaussian.cholesky.T @ gaussian.cholesky
    own = replace(prior, factor=factor, unexplained=unexplained, earlier=earlier)
    design = ScaledRows(data, prior.varying)
    factors = count_weights(loss, design, own, posterior.overdispersion)
    scaling.task_weights[posterior.n_tasks :] *= factors
    design = design.reweighted(data.weights * factors[data.task])
    data = design.data
    mode = find_mode(loss, design, data.weights / posterior.unit, own, None, is_close)
    observed = pseudo_observations(loss, posterior.unit, data, mode.scores, mode.gradient)
    before = np.zeros(posterior.n_tasks) if prior.unexplained is None else prior.unexplained
    joined = replace(
        prior, factor=np.vstack([prior.factor, factor]), unexplained=np.append(before, unexplained)
    )
    moments = posterior.moments.joined(design.moments(*observed))
    noise = posterior.task_noise.with_new_tasks(data.n_tasks)
    grown = replace(posterior, scaling=scaling, prior=joined, moments=moments, task_noise=noise)
    return grown, components(mode.point, own)


def fit_drift(posterior: Posterior, design: ScaledRows, point: Unknowns) -> Array:
    """The pooled regression of the targets on top of what is predicted for a new task.

    The common slopes are those within tasks. But where a task's departure goes with its rows'
    features, those features tell of the departure, and a pooled regression takes that in.
    """
    data, prior, loss = design.data, posterior.prior, posterior.loss
    drift, Z = np.zeros(len(prior.varying)), design.varying_columns
    if data.shared_design:
        return drift
    ridge = np.eye(len(drift))
    if loss.residual:
        # A robust loss would take whole tasks for outliers, so regress their departures.
        departures = np.vecdot(Z, point.own_part(prior)[data.task])
        return np.linalg.solve((Z.T * data.weights) @ Z + ridge, data.weights * departures @ Z)
    mean = design.scores(point._replace(multipliers=0 * point.multipliers).coefficients(prior))
    own = Z @ prior.own
    offset = _averaged(posterior, Normal(mean, posterior.noise * np.vecdot(own, own)))
    # Counts weigh less where they are high, which would bias the mean over tasks.
    weights = data.weights / posterior.scaling.task_weights[data.task]
    for _ in range(DRIFT_STEPS):
        first, second = loss.derivatives(offset + Z @ drift, data.y)
        hessian = (Z.T * (weights * second)) @ Z + ridge
        step = np.linalg.solve(hessian, (weights * first) @ Z + drift)
        drift -= step / max(1, np.abs(Z @ step).max() / LONGEST_MOVE)
    return drift


def _averaged(posterior: Posterior, normal: Normal) -> Array:
    loss, (mean, variance) = posterior.loss, normal
    if loss.residual:
        widening = np.sqrt(posterior.noise + variance) - np.sqrt(posterior.noise)
        return mean + quantile.deviations(loss) * widening
    # The probit approximation (MacKay, 1992), and the mean of a log-normal.
    return mean / np.sqrt(1 + np.pi / 8 * variance) if loss.binary else mean + variance / 2
