"""Terms of several variables and losses with only a CVXPY form, and their plain CVXPY problem."""

import inspect
import warnings

import cvxpy as cp
import numpy as np

import mtrlcvx as mx
from formulations.softmax import softmax


def rows_of(data, k):
    return data.task_rows(k)[0]


def capped_predictions(W, b, data):
    return [rows_of(data, k) @ W[:, k] + b[k] <= 1 for k in range(data.n_tasks)]


def equal_mean_predictions(W, b, data):
    means = [cp.mean(rows_of(data, k) @ W[:, k]) + b[k] for k in range(data.n_tasks)]
    return [mean == cp.mean(cp.hstack(means)) for mean in means]


def sparse_intercepts(W, b):
    return 0.3 * cp.norm1(b)


def small_with_intercepts(W, b):
    return [cp.sum_squares(W) + cp.sum_squares(b) <= 0.5]


def within_variances(omega, W):
    return [cp.abs(W[0]) <= 0.5 * cp.diag(omega)]


def variances_follow_intercepts(W, b, omega):
    return cp.sum_squares(cp.diag(omega) - b) + cp.norm1(W[1] - omega[0])


class Absolute(mx.Loss):
    def cvxpy(self, p, y, costs):
        return costs @ cp.abs(p - y)


class Worst(mx.Loss):
    def cvxpy(self, p, y, costs, task):
        errors = cp.multiply(np.sqrt(costs), p - y)
        return cp.max(cp.hstack([cp.sum_squares(errors[task == k]) for k in np.unique(task)]))


class RootOfEachTask(mx.Loss):
    def cvxpy(self, p, y, costs, task):
        errors = cp.multiply(np.sqrt(costs), p - y)
        return sum(cp.norm(errors[task == k]) for k in np.unique(task))


class ValueAtRisk(mx.Loss):
    """The mean of the worse half of the tasks' absolute errors, with a variable of its own."""

    def cvxpy(self, p, y, costs, task):
        errors = (task == np.unique(task)[:, None]) * costs @ cp.abs(p - y)
        level = cp.Variable()
        return level + 2 * cp.mean(cp.pos(errors - level))


class WorstTwo(mx.Loss):
    def cvxpy(self, p, y, costs, task):
        return cp.sum_largest((task == np.unique(task)[:, None]) * costs @ cp.square(p - y), 2)


class Insensitive(mx.Loss):
    def cvxpy(self, p, y, costs):
        return costs @ cp.pos(cp.abs(p - y) - 0.2)


class Expectile(mx.Loss):
    def cvxpy(self, p, y, costs):
        return costs @ (0.8 * cp.square(cp.pos(y - p)) + 0.2 * cp.square(cp.neg(y - p)))


class Pinball(mx.Loss):
    """CVXPY cannot tell that it is never negative."""

    def cvxpy(self, p, y, costs):
        return costs @ cp.maximum(0.8 * (y - p), 0.2 * (p - y))


class WorstOfEachRow(mx.Loss):
    def cvxpy(self, p, y, costs, row):
        errors = cp.multiply(costs, cp.abs(p - y))
        return sum(cp.max(errors[row == i]) for i in np.unique(row))


LOSSES = [
    Absolute(),
    Worst(),
    RootOfEachTask(),
    ValueAtRisk(),
    WorstTwo(),
    Insensitive(),
    Expectile(),
    Pinball(),
]
BUILT_IN = {
    "squared": lambda p, y: cp.square(p - y),
    "huber": lambda p, y: cp.huber(p - y),
    "logistic": lambda p, y: cp.logistic(-cp.multiply(y, p)),
    "hinge": lambda p, y: cp.pos(1 - cp.multiply(y, p)),
}


def called(function, *first, **available):
    """What the function returns, with its further arguments filled by name."""
    names = list(inspect.signature(function).parameters)[len(first) :]
    found = function(*first, **{name: available[name] for name in names})
    return found if isinstance(found, list) else [found]


def plain_loss(model, data, W, b):
    p = cp.hstack([rows_of(data, k) @ W[:, k] + b[k] for k in range(data.n_tasks)])
    loss, by_task = model.loss, model.weighting == "tasks"
    costs = 1 / np.where(by_task, data.counts[data.task], data.counts.mean())
    if loss == "softmax":
        return [softmax(data.X, data.y.reshape(data.n_tasks, -1).T, W, b)]
    if isinstance(loss, str):
        return [costs @ BUILT_IN[loss](p, data.y)]
    return called(loss.cvxpy, p, data.y, costs, task=data.task, row=data.origin)


def plain_optimum(model, data):
    """The optimum of a Ridge, Lasso, L21, TraceNorm, MTRL or KMTRL, written out in CVXPY."""
    d, K = data.n_features, data.n_tasks
    V, u, omega = cp.Variable((d, K), nonneg=model.nonnegative), cp.Variable(K), None
    W, b, items = V, u if model.fit_intercept else np.zeros(K), []
    if model.shared:
        w0 = cp.Variable((d, 1))
        W, b = V + w0 @ np.ones((1, K)), u + cp.Variable()
        items += [model.shared.alpha / 2 * cp.sum_squares(w0)]
        items += [model.shared.intercept / 2 * cp.sum_squares(u)]
    penalties = {
        mx.Ridge: cp.sum_squares(V) / 2,
        mx.Lasso: cp.sum(cp.abs(V)),
        mx.L21: cp.mixed_norm(V, 2, 1),
        mx.TraceNorm: cp.normNuc(V),
    }
    if type(model) in penalties:
        items += [model.alpha * penalties[type(model)]]
    else:
        omega, T = cp.Variable((K, K), symmetric=True), cp.Variable((d, d), symmetric=True)
        items += [cp.bmat([[omega, V.T], [V, T]]) >> 0, cp.trace(omega) == 1]
        items += [model.lambda1 / 2 * cp.sum_squares(V) + model.lambda2 / 2 * cp.trace(T)]
    items += plain_loss(model, data, W, b)
    on_omega = model.constraints if isinstance(model, mx.KMTRL) else []
    for first, terms in (W, model.penalties), (omega, on_omega):
        items += [x for f in terms for x in called(f, first, W=W, b=b, omega=omega, data=data)]
    constraints = [item for item in items if isinstance(item, cp.Constraint)]
    cost = sum(item for item in items if not isinstance(item, cp.Constraint))
    problem = cp.Problem(cp.Minimize(cost), constraints)
    with warnings.catch_warnings(action="ignore"):  # It may stop just short of these tolerances.
        problem.solve("CLARABEL", tol_gap_abs=1e-9, tol_gap_rel=1e-9, tol_feas=1e-9)
    return problem.solution.opt_val
