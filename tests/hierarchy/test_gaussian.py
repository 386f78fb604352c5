"""The equations by blocks, against the dense covariance of all targets."""

import numpy as np
import pytest
from scipy.linalg import block_diag

import mtrlcvx as mx
from mtrlcvx.hierarchy.evidence import MarginalLikelihood
from mtrlcvx.hierarchy.hyperprior import Hyperprior
from mtrlcvx.hierarchy.information import deviance_derivatives
from mtrlcvx.hierarchy.likelihood import Likelihood
from mtrlcvx.hierarchy.moments import ScaledRows
from mtrlcvx.hierarchy.roles import FeatureRoles
from mtrlcvx.terms import SquaredLoss


@pytest.fixture
def fitted(make_table):
    X, mean, rng = make_table(7, 5)
    y, weights = mean + rng.normal(size=35), rng.uniform(0.5, 2, 35)
    return mx.MultiTaskRegressor(task_column="task").fit(X, y, weights), X, y, weights


def test_the_posterior_is_that_of_the_dense_model(fitted):
    regressor, X, y, weights = fitted
    model = regressor.model_
    data = regressor.scaling_.apply(regressor.task_data(X, y, weights))
    design = block_diag(*np.split(data.X, 7))
    prior = (
        np.kron(np.ones((7, 7)), np.diag(model.common**2))
        + np.kron(np.eye(7), model.own @ model.own.T)
        + np.kron(model.omega_factor @ model.omega_factor.T, model.related @ model.related.T)
    )
    gain = prior @ design.T @ np.linalg.inv(design @ prior @ design.T + np.diag(1 / data.weights))
    np.testing.assert_allclose(regressor.scaled_solution_.W.T.ravel(), gain @ data.y, atol=1e-7)


@pytest.mark.parametrize("n_tasks", [6, 50], ids=["exact kernel", "landmarks"])
def test_the_gradient_is_that_of_the_deviance(make_table, n_tasks):
    X, mean, rng = make_table(n_tasks, 4)
    data = mx.TaskData.from_rows(X.drop(columns="task"), mean + rng.normal(size=len(X)), X.task)
    roles, scaling = FeatureRoles.find(data, None, "auto")
    data = scaling.apply(data)
    hyperprior = Hyperprior(roles, roles.coordinates(data.X[data.starts]), n_tasks)
    likelihood = Likelihood(SquaredLoss(), ScaledRows(data, roles.varying), len(X))
    evidence, (start, base) = MarginalLikelihood(likelihood, hyperprior), hyperprior.start.free
    vector = start + 0.2 * rng.normal(size=len(start))

    def trial(at):
        return evidence.trial(hyperprior.setting(at, base))

    setting, gaussian, noise, _ = trial(vector)
    found = deviance_derivatives(hyperprior, setting, gaussian, noise, True)[0]
    steps = 1e-4 * np.eye(len(vector))
    numeric = [(trial(vector + h).deviance - trial(vector - h).deviance) / 2e-4 for h in steps]
    np.testing.assert_allclose(found + hyperprior.derivatives(setting)[0], numeric, atol=5e-3)
