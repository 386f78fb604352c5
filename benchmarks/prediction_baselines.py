"""What the default model is measured against: statsmodels and scikit-learn, well set up."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.regression.mixed_linear_model import MixedLM, MixedLMParams

import mtrlcvx as mx
from mtrlcvx.data import Array, Matrix, TaskIndex

MIXED_MODELS = ("intercepts", "independent slopes", "correlated slopes")


def pooled_ridge(train: mx.TaskData, test: mx.TaskData) -> Array:
    """Predictions that ignore the tasks, with the penalty chosen by leave-one-out."""
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 5, 33)))
    return ridge.fit(train.X, train.y).predict(test.X)


def mixed_model(train: mx.TaskData, test: mx.TaskData, random_effects: str) -> Array:
    """Best linear unbiased predictions from REML on standardised data, or NaN if that fails."""
    design, test_design = _designs(train.X, test.X)
    level, unit = train.y.mean(), train.y.std()
    y = (train.y - level) / unit
    width = 1 if random_effects == "intercepts" else design.shape[1]
    free = None
    if random_effects == "independent slopes":
        free = MixedLMParams.from_components(np.ones(width), np.eye(width))
    fit = _reml(MixedLM(y, design, train.task, design[:, :width]), free)
    if fit is None:
        return np.full(test.n_rows, np.nan)
    # statsmodels' own random_effects refuses a singular covariance, which REML often reaches.
    effects = np.tile(fit.fe_params, (train.n_tasks, 1))
    for k in range(train.n_tasks):
        rows = train.span(k)
        Z, residuals = design[rows, :width], y[rows] - design[rows] @ fit.fe_params
        system = fit.cov_re @ Z.T @ Z + fit.scale * np.eye(width)
        effects[k, :width] += np.linalg.solve(system, fit.cov_re @ Z.T @ residuals)
    tasks = TaskIndex(train.names).positions(test.names)[test.task]
    return level + unit * np.vecdot(test_design, effects[tasks])


def per_task_logistic(X: Matrix, Y: Array, X_test: Matrix) -> Array:
    """Scores from one logistic regression for each label, each with its own C, chosen by AUC."""
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    grid = {"C": np.logspace(-1.5, 1.5, 7)}
    search = GridSearchCV(LogisticRegression(max_iter=1000), grid, scoring="roc_auc", cv=folds)
    return np.column_stack([search.fit(X, y).decision_function(X_test) for y in Y.T])


def _reml(model: MixedLM, free: MixedLMParams | None) -> Any:
    """statsmodels raises if it stops where the Hessian is singular, so try its other optimisers."""
    for method in (None, "lbfgs", "powell", "nm"):
        with warnings.catch_warnings(action="ignore"), suppress(np.linalg.LinAlgError):
            return model.fit(free=free, method=method)
    return None


def _designs(X: Array, X_test: Array) -> tuple[Array, Array]:
    """A column of ones, and z-scores of as many features as are linearly independent."""
    scaler = StandardScaler().fit(X)
    triangle, order = linalg.qr(scaler.transform(X), mode="r", pivoting=True)
    pivots = np.abs(np.diag(triangle))
    kept = np.sort(order[: (pivots > 1e-8 * pivots[0]).sum()])
    train, test = (np.insert(scaler.transform(rows)[:, kept], 0, 1, axis=1) for rows in (X, X_test))
    return train, test
