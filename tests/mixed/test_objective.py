"""The objective and its derivatives, against dense matrices and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import mtrlcvx as mx
from mtrlcvx.mixed import omega, shared_levels
from mtrlcvx.mixed.absorption import Absorbed
from mtrlcvx.mixed.derivatives import deviance_derivatives
from mtrlcvx.mixed.design import Design
from mtrlcvx.mixed.hyperprior import Hyperprior, TaskSizes
from mtrlcvx.mixed.likelihoods import first_likelihood
from mtrlcvx.mixed.observations import Gaussian, Propagated
from mtrlcvx.mixed.optimisation import Objective, Trial
from mtrlcvx.mixed.structure import find_structure
from mtrlcvx.mixed.task_noise import TaskNoise
from mtrlcvx.models.mixed import ColumnFeatures
from mtrlcvx.terms import Huber, LogisticLoss, PoissonLoss, Quantile

INTERCEPT_SD = 3.0


@pytest.fixture(autouse=True)
def strata_for_small_tables(monkeypatch):
    monkeypatch.setattr("mtrlcvx.mixed.design.STRATUM_WORK", 0)
    monkeypatch.setattr("mtrlcvx.mixed.design.STRATUM_ENTRIES", 1500)


def random_table(rng):
    """Unbalanced tasks, with slopes, and with crossed and nested factors of any size."""
    n_tasks = int(rng.choice([4, 25, 110]))
    if rng.random() < 0.2:
        Y = np.where(rng.random((30, 4)) < 0.1, np.nan, rng.normal(size=(30, 4)))
        return mx.TaskData.from_matrix(rng.normal(size=(30, 2)), Y), None
    task = np.append(np.arange(n_tasks), rng.integers(n_tasks, size=150))
    blocks = [rng.normal(size=(len(task), 1)) for _ in range(rng.integers(1, 4))]
    for size in rng.choice([3, 15, 60], rng.integers(4)):
        codes = task // 2 % size if rng.random() < 0.3 else rng.integers(size, size=len(task))
        blocks.append(np.eye(size)[codes])
    return table_of(blocks, task, rng)


def table_of(blocks, task, rng):
    ends = np.cumsum([block.shape[1] for block in blocks])
    sources = [
        ColumnFeatures(j, np.arange(end - block.shape[1], end), block.shape[1] > 1)
        for j, (block, end) in enumerate(zip(blocks, ends, strict=True))
    ]
    X, y = sparse.csr_array(np.hstack(blocks)), rng.normal(size=len(task))
    return mx.TaskData.from_rows(X, y, task, weights=rng.uniform(0.5, 2, len(y))), sources


def random_short_table(rng):
    """Tasks of a few rows, with up to 20 slopes, and with attributes that may have many levels."""
    task = np.arange(60).repeat(rng.integers(1, rng.choice([4, 9, 15], p=[0.4, 0.3, 0.3]), 60))
    blocks = [rng.normal(size=(len(task), 1)) for _ in range(rng.choice([2, 7, 20]))]
    blocks += [rng.normal(size=(60, 1))[task], np.eye(size := rng.choice([4, 12, 55]))[task % size]]
    blocks += [np.eye(size)[rng.integers(size, size=len(task))] for size in rng.choice([3, 60], 1)]
    return table_of(blocks[: len(blocks) - rng.integers(2)], task, rng)


def random_objective(rng, loss=None, table=random_table):
    data, sources = table(rng)
    attributes = None if table is random_table else "auto"
    structure, scaling = find_structure(data, data.n_rows, mx.MixedModel(), sources, attributes, [])
    rows = scaling.apply(data)
    structure.row_effect, structure.task_noise = rows.shared_design, not loss and rng.random() < 0.6
    if rng.random() < 0.6:
        places = [rng.normal(size=(rows.n_tasks, size)) for size in (1, 2)]
        structure.omega = omega.FromAttributes(places, 6)
        structure.through_omega = np.arange(rng.integers(2), len(structure.varying))
    terms = structure.varying, structure.interaction >= 0, structure.row_effect
    design = Design(rows, structure.features, *terms, summarise=loss is None)
    if loss is None:
        levels = TaskNoise.equal(rows.counts) if structure.task_noise else None
        levels = levels and replace(levels, precisions=rng.uniform(0.3, 3, rows.n_tasks))
        observations = Gaussian(design, rows.n_rows, levels)
    else:
        y = rows.y if loss.residual else loss.sample(rng, rows.n_rows)
        likelihood = replace(first_likelihood(loss, replace(rows, y=y), None), prior=None)
        observations = Propagated(design, likelihood, 0.0)
    sizes = TaskSizes(3.0, 2.0, np.arange(rows.n_tasks) % 3 / 2)
    objective = Objective(observations, Hyperprior(structure, INTERCEPT_SD, sizes))
    vector, base = objective.hyperprior.start()
    return objective, rows, (vector + 0.3 * rng.normal(size=len(vector)), base)


def score_covariance(rows, prior):
    """The prior covariance of all rows' scores, term by term as the manual states it."""
    X = sparse.csr_array(rows.X).toarray()
    X = X[rows.origin] if rows.shared_design else X
    Z, task = X[:, prior.varying], rows.task
    Omega = prior.factor @ prior.factor.T + np.diag(prior.unexplained)
    own = Z * prior.own_scales[task] @ prior.own
    within = own @ own.T + X * prior.interaction_sd**2 @ X.T
    related = Z @ prior.related @ prior.related.T @ Z.T * Omega[np.ix_(task, task)]
    of_rows = prior.row_sd**2 * np.equal.outer(rows.origin, rows.origin)
    return X * prior.shared_sd**2 @ X.T + within * np.equal.outer(task, task) + related + of_rows


@pytest.mark.parametrize("table", [random_table, random_short_table])
@pytest.mark.parametrize("seed", range(16))
def test_the_equations_agree_with_the_dense_gaussian(seed, table):
    objective, rows, free = random_objective(np.random.default_rng(seed), table=table)
    setting, equations = objective.trial(*free)
    weights, design = rows.weights, objective.observations.design
    if (precisions := objective.observations.task_precisions) is not None:
        weights = weights * precisions[rows.task]
    G = score_covariance(rows, setting.prior) * np.sqrt(np.outer(weights, weights))
    V, y = np.eye(len(G)) + G, rows.y * np.sqrt(weights)
    assert equations.log_determinant == pytest.approx(np.linalg.slogdet(V)[1])
    assert equations.misfit == pytest.approx(y @ np.linalg.solve(V, y))
    leverages = np.bincount(rows.task, np.linalg.solve(V, G).diagonal())
    assert design.by_task(equations.leverages.sum(axis=1)) == pytest.approx(leverages)
    assert equations.squared_error() < 1e-16


@pytest.mark.parametrize("table", [random_table, random_short_table])
@pytest.mark.parametrize("seed", range(16))
def test_the_gradient_agrees_with_finite_differences(seed, table):
    objective, _, (vector, base) = random_objective(rng := np.random.default_rng(seed), table=table)
    gradient, information, _ = objective.derivatives(trial := objective.trial(vector, base))
    for step in 1e-5 * rng.normal(size=(2, len(vector))):
        above, below = (objective.value(objective.trial(vector + s, base)) for s in (step, -step))
        assert gradient @ step == pytest.approx((above - below) / 2, rel=1e-4)
    assert np.linalg.eigvalsh(information)[0] > 0

    if levels := objective.observations.task_noise:
        noise, rho = objective.observations.noise(trial.equations), objective.hyperprior.rho(vector)
        freedom, squares = levels.statistics(trial.equations, noise, rho)
        step, values = 1e-5 * rng.normal(size=len(freedom)), []
        for precisions in levels.precisions * np.exp([step, -step]):
            objective.observations.task_noise = replace(levels, precisions=precisions)
            values.append(objective.value(objective.trial(vector, base)))
        slopes = levels.precisions * (squares + levels.nu) - freedom - levels.nu
        assert slopes @ step == pytest.approx((values[0] - values[1]) / 2, rel=1e-4)


@pytest.mark.parametrize("table", [random_table, random_short_table])
@pytest.mark.parametrize("seed", range(8))
def test_the_information_is_the_average_of_the_dense_ones(seed, table):
    objective, rows, (vector, base) = random_objective(
        rng := np.random.default_rng(seed), table=table
    )
    hyperprior, precisions = objective.hyperprior, objective.observations.task_precisions
    roots = np.sqrt(rows.weights * (1 if precisions is None else precisions[rows.task]))

    def covariance(at):
        prior = hyperprior.setting(at, base, precisions).prior
        return np.eye(rows.n_rows) + score_covariance(rows, prior) * np.outer(roots, roots)

    V, step = covariance(vector), 1e-5 * rng.normal(size=len(vector))
    change = (covariance(vector + step) - covariance(vector - step)) / 2
    moved = change @ np.linalg.solve(V, roots * rows.y)
    found = deviance_derivatives(hyperprior, *objective.trial(vector, base), 1.0, np.inf)
    expected = moved @ np.linalg.solve(V, moved)
    assert step @ found.information @ step == pytest.approx(expected, rel=1e-5, abs=0)


def test_absorbing_in_two_steps_changes_nothing(monkeypatch):
    kinds = []
    for seed in range(20):
        objective, _, free = random_objective(np.random.default_rng(seed))
        found = []
        for absorbed in Absorbed, shared_levels.absorbed:
            monkeypatch.setattr("mtrlcvx.mixed.equations.absorbed", absorbed)
            trial = objective.trial(*free)
            equations, derivatives = trial.equations, objective.derivatives(trial)
            posterior = equations.mean, equations.variances, equations.leverages
            found.append(np.concatenate([*posterior, *derivatives], axis=None))
        np.testing.assert_allclose(*found, atol=1e-8)
        kinds.append(type(equations.parts[0]))
    assert kinds.count(shared_levels.AbsorbedInTwoSteps) >= 4


def test_strata_change_no_effect(monkeypatch):
    n_strata = []
    for seed in range(10):
        found = []
        for work, entries in (0, 2000), (np.inf, 10**9):
            monkeypatch.setattr("mtrlcvx.mixed.design.STRATUM_ENTRIES", entries)
            monkeypatch.setattr("mtrlcvx.mixed.design.STRATUM_WORK", work)
            rng = np.random.default_rng(seed)
            objective, _, free = random_objective(rng, Huber(), random_short_table)
            equations = objective.trial(*free).equations
            cavities, effects = objective.observations.cavities(equations)[0], equations.effects()
            cells = [] if effects.interactions is None else effects.interactions.toarray()
            found.append(np.concatenate([*cavities, *effects[:4], cells], axis=None))
            n_strata.append(len(equations.parts))
        np.testing.assert_allclose(*found, atol=1e-8)
    assert max(n_strata) > 1


@pytest.mark.parametrize("loss", [LogisticLoss(), PoissonLoss(), Huber(), Quantile(0.8)], ids=str)
@pytest.mark.parametrize("seed", [1, 5])
def test_so_does_that_of_expectation_propagation(loss, seed):
    objective, _, (vector, base) = random_objective(rng := np.random.default_rng(seed), loss)

    def settled(at):
        setting = objective.hyperprior.setting(at, base, None)
        return Trial(setting, objective.observations.settle(setting.prior, 1e-6))

    gradient, step = objective.derivatives(settled(vector))[0], 1e-3 * rng.normal(size=len(vector))
    above, below = (objective.value(settled(vector + s)) for s in (step, -step))
    assert gradient @ step == pytest.approx((above - below) / 2, rel=5e-3)
