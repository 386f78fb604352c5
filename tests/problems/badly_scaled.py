"""Synthetic problems that are hard in floating point, and a judge of their certificates.

Every objective is recomputed here from the rows, in extended precision and by no code of the
package. A bound is false if any known feasible point lies below it.
"""

import contextlib
import dataclasses
import warnings
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

import mtrlcvx as mx

LOSSES = {
    "squared": lambda p, y: (p - y) ** 2,
    "huber": lambda p, y: np.where(abs(p - y) < 1, (p - y) ** 2, 2 * abs(p - y) - 1),
    "poisson": lambda p, y: np.exp(p) - y * p + y * np.log(np.maximum(y, 1)) - y,
    "logistic": lambda p, y: np.logaddexp(0, -y * p),
    "hinge": lambda p, y: np.maximum(0, 1 - y * p),
    mx.Quantile(0.8): lambda p, y: np.maximum(0.8 * (y - p), 0.2 * (p - y)),
}
MODELS = (mx.Ridge, mx.Lasso, mx.L21, mx.TraceNorm, mx.Dirty, mx.MTRL, mx.KMTRL, mx.KMTRL)
TRAITS = ("offsets", "scales", "collinear", "weights", "units")
MAX_ITER = 10_000


class Case(NamedTuple):
    model: Any
    Xs: list[Any]
    ys: list[Any]
    weights: list[Any]
    traits: list[str]

    @property
    def data(self) -> mx.TaskData:
        return mx.TaskData.from_arrays(self.Xs, self.ys, weights=self.weights)


def draw(seed: int) -> Case:
    """A small problem that has each of the traits with probability 0.4."""
    rng = np.random.default_rng(seed)
    traits = [trait for trait in TRAITS if rng.random() < 0.4]
    n_tasks, n_features, loss = rng.integers(3, 7), rng.integers(2, 8), rng.choice(list(LOSSES))
    task = np.repeat(np.arange(n_tasks), rng.integers(15, 50, n_tasks))
    X = rng.normal(size=(len(task), n_features))
    W = (rng.normal(size=n_features) + rng.normal(size=(n_tasks, n_features))) / n_features
    y = np.vecdot(X, W[task]) + rng.normal(size=len(task))
    if loss in ("logistic", "hinge"):
        y = np.where(y > 0, 1.0, -1.0)
    elif "units" in traits:
        y = (
            y + rng.uniform(0, 8, n_tasks)[task]
            if loss == "poisson"
            else y * _decades(rng, -2, 2, n_tasks)[task]
        )
    if loss == "poisson":
        y = rng.poisson(np.exp(y + 1)).astype(float)
    if "collinear" in traits:
        X[:, 1] = X[:, 0] + _decades(rng, -9, -3) * X[:, 1]
    if "scales" in traits:
        X *= np.where(rng.random(n_features) < 0.4, _decades(rng, -4, 9, n_features), 1)
    if "offsets" in traits:
        X[:, rng.integers(n_features)] += _decades(rng, 3, 12)
    weights = _decades(rng, -4, 4, len(task)) if "weights" in traits else np.ones(len(task))
    model = _model(rng, n_tasks).replace(loss=loss, weighting=rng.choice(["tasks", "rows"]))
    if rng.random() < 0.5:
        model = model.replace(shared=mx.Shared(_decades(rng, -2, 0), rng.choice([0, 0.3])))
    split = (np.split(part, np.flatnonzero(np.diff(task)) + 1) for part in (X, y, weights))
    return Case(model, *split, traits)


def _decades(rng: np.random.Generator, low: float, high: float, size: Any = None) -> Any:
    return 10 ** rng.uniform(low, high, size)


def _model(rng: np.random.Generator, n_tasks: int) -> Any:
    kind = MODELS[rng.integers(len(MODELS))]
    model = kind(*(_decades(rng, -2.5, 0) for _ in kind().unset))
    if kind is not mx.KMTRL:
        return model
    orders = []
    for i in range(rng.integers(1, 3)):  # Orders on different diagonal bands cannot conflict.
        k = int(rng.integers(n_tasks - i - 1))
        pairs = [(k, k + i), (k + 1, k + i + 1)] if i == 0 else [(0, 1), (0, 2)]
        confidence = rng.choice([None, 2.0])
        orders.append(mx.Order(*pairs[:: rng.choice([1, -1])], 0.02, confidence=confidence))
    return model.replace(constraints=orders)


def objective(case: Case, solution: mx.Solution) -> float:
    """The objective of a solution's coefficients at its intercepts, or inf if it is infeasible."""
    model, b = case.model, solution.b.astype(np.longdouble)
    mass = np.array([weights.sum() for weights in case.weights])
    scale = 1 / (mass if model.weighting == "tasks" else np.full(len(mass), mass.mean()))
    total = sum(
        scale[k]
        * case.weights[k]
        @ LOSSES[model.loss](_scores(X, solution.W[:, k], solution.b[k]), y)
        for k, (X, y) in enumerate(zip(case.Xs, case.ys, strict=True))
    )
    if model.shared is not None:
        total += model.shared.alpha / 2 * np.sum(solution.shared_w**2)
        total += model.shared.intercept / 2 * np.sum((b - b.mean()) ** 2)
    return float(total + _penalty(case, solution))


def _scores(X: Any, w: Any, b: float) -> Any:
    """The first row's score is exact: an offset of 1e12 is too much for extended precision."""
    first = Fraction(b) + sum(Fraction(x) * Fraction(v) for x, v in zip(X[0], w, strict=True))
    return (X.astype(np.longdouble) - X[0]) @ w + float(first)


def _penalty(case: Case, solution: mx.Solution) -> float:
    model, parts = case.model, solution.components
    if isinstance(model, mx.Dirty):
        rows = abs(parts["row_sparse"]).max(axis=1).sum()
        return model.alpha * rows + model.beta * abs(parts["sparse"]).sum()
    V = parts["W"]
    ridge, nuclear = np.sum(V**2) / 2, np.linalg.norm(V, "nuc")
    if isinstance(model, mx.MTRL):
        return model.lambda1 * ridge + model.lambda2 / 2 * nuclear**2
    if isinstance(model, mx.KMTRL):
        return model.lambda1 * ridge + _with_knowledge(case, V, solution.omega_factor)
    norms = {mx.Lasso: abs(V).sum(), mx.L21: np.linalg.norm(V, axis=1).sum(), mx.Ridge: ridge}
    return model.alpha * norms.get(type(model), nuclear)


def _with_knowledge(case: Case, V: Any, R: Any) -> float:
    vectors, lengths, _ = np.linalg.svd(R)
    variances = np.pad(lengths**2, (0, len(R) - len(lengths))) + 1e-17
    total = case.model.lambda2 / 2 * np.sum((V @ vectors) ** 2 / variances)
    omega, unit = R @ R.T, mx.models.Problem.bind(case.model, case.data).soft_unit
    for order in case.model.constraints:
        slack = omega[order.first] - omega[order.second] - order.margin
        if order.confidence:
            total += unit * order.confidence * np.logaddexp(0, -slack * len(R) / 0.3)
        elif slack < -1e-11:
            return np.inf
    return total if abs(np.trace(omega) - 1) < 1e-11 else np.inf


def judge(case: Case, with_cvxpy: bool = False) -> str:
    """One of "certified", "uncertified", "false bound" and "false objective"."""
    with warnings.catch_warnings(action="ignore", category=mx.ConvergenceWarning):
        found = mx.solve(case.model, case.data, "fast", max_iter=MAX_ITER)
        rivals = [mx.solve(case.model, case.data, "fast", 1e-10, 100, start=found)]
        if with_cvxpy:
            with contextlib.suppress(mx.InputError):
                rivals.append(mx.solve(case.model, case.data, "exact", solver="Clarabel"))
    own, *others = (objective(case, solution) for solution in (found, *rivals))
    if found.lower_bound > min(own, *others) + 1e-9 * abs(own):
        return "false bound"
    if own > found.objective + 1e-6 * abs(own) + _intercepts_rounding(case, found):
        return "false objective"
    return "certified" if found.converged and not found.assumption else "uncertified"


def _intercepts_rounding(case: Case, solution: mx.Solution) -> float:
    """What the objective can gain from the last digit of the intercepts, beside an offset."""
    if not solution.converged:
        return np.inf
    step = 4 * np.spacing(np.abs(np.vstack(case.Xs)).max(axis=0) @ np.abs(solution.W))
    moved = (dataclasses.replace(solution, b=solution.b + sign * step) for sign in (1, -1))
    return max(abs(objective(case, each) - objective(case, solution)) for each in moved)
