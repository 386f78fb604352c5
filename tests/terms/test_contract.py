"""The contract of every built-in term: its two forms agree, and what it declares is true."""

import inspect
import itertools

import cvxpy as cp
import numpy as np
import pytest

import mtrlcvx as mx
from mtrlcvx import knowledge, terms
from mtrlcvx.terms.protocols import Proximable, ProximableLoss, Smooth, SmoothLoss

RNG = np.random.default_rng(0)
ROOT = RNG.normal(size=(4, 2))
BUILT_IN = [
    terms.KroneckerGaussian(0.7, np.tri(5, 3), np.tri(4, 2)),
    terms.KroneckerGaussian(0.7, np.tri(5)),
    terms.KroneckerGaussian(0.7, np.tri(5, 3), task_scales=1 + np.tri(5, 4)),
    terms.SquaredNorm(0.7),
    terms.L1Norm(0.7),
    terms.NonNegative(),
    terms.RowNorms(0.7),
    terms.ColumnNorms(0.7),
    terms.RowMaxima(0.7),
    terms.FusedTasks(0.7),
    terms.GraphSmoothness(0.7, np.abs(ROOT @ ROOT.T)),
    terms.NuclearNorm(0.7),
    terms.NuclearBall(2.0),
    terms.SharedSubspace(0.1, 0.7, 2),
    terms.SharedSubspace(0.1, 0.7, 2, over_tasks=True),
    terms.SubspaceRidge(np.linalg.qr(RNG.normal(size=(5, 2)))[0], np.array([0.1, 0.3]), 0.7),
    terms.SubspaceRidge(np.linalg.qr(ROOT)[0], np.array([0.1, 0.3]), 0.7, over_tasks=True),
    terms.SquaredNuclearNorm(0.7),
    terms.FixedCovariance(0.7, ROOT @ ROOT.T),
    terms.FixedCovariance(0.7, ROOT @ ROOT.T + np.eye(4)),
    terms.EqualColumns(0.7),
    terms.SquaredLoss(),
    terms.LogisticLoss(),
    terms.HingeLoss(),
    terms.PoissonLoss(),
    terms.Huber(0.7),
    terms.Quantile(0.8),
    mx.Order((0, 0), (1, 2), margin=0.01),
    mx.Ranking([(0, 1), (0, 2), (2, 3)], margin=0.01),
    mx.Decay([2, 0, 1, 3], margin=0.01),
    mx.Similar((0, 1), (2, 3)),
    mx.Similar((0, 1), (2, 3), tolerance=0.02),
    mx.Sign((0, 1), -1, margin=0.01),
    mx.Bound((0, 1), -0.05, 0.02),
    mx.Independent((0, 3)),
    mx.MustLink((1, 2), 0.1),
    mx.Clusters([[0, 2, 3], [1]], margin=0.01),
    mx.EqualVariances([0, 1, 3]),
    mx.NearPrior(ROOT @ ROOT.T, 0.5),
]


def test_the_list_has_every_built_in_term():
    named = [getattr(package, name) for package in (terms, knowledge) for name in package.__all__]
    kinds = mx.Penalty, mx.Loss, mx.Constraint
    classes = {item for item in named if inspect.isclass(item) and issubclass(item, kinds)}
    convex = {item for item in classes if getattr(item, "convex", True)}
    convex.remove(terms.SoftmaxLoss)  # It is not entrywise. tests/solving/test_softmax.py has it.
    assert {type(term) for term in BUILT_IN} == {c for c in convex if not inspect.isabstract(c)}


@pytest.mark.parametrize("term", BUILT_IN, ids=lambda term: type(term).__name__)
def test_every_built_in_term_keeps_the_contract(term):
    report = mx.check_term(term)
    assert report.ok, report
    assert {check.name for check in report.checks} & {"value", "rows", "project"}
    if isinstance(term, mx.Penalty):
        check_penalty(term)
    if isinstance(term, mx.Loss):
        check_loss(term)


def check_penalty(term):
    assert isinstance(term, Proximable | Smooth)
    V = 3 * np.random.default_rng(1).normal(size=(5, 4))
    # As the step goes to 0, a prox becomes the projection onto the term's domain.
    moved = isinstance(term, Proximable) and not np.allclose(term.prox(V, 1e-12), V)
    assert term.constrains is moved


def check_loss(loss):
    assert isinstance(loss, SmoothLoss | ProximableLoss)
    rng = np.random.default_rng(1)
    p, y = rng.normal(size=40), loss.sample(rng, 40)
    values = loss.value(p, y)
    assert np.array_equal(loss.targets(y), y)
    assert np.allclose(loss.link(loss.inverse_link(p)), p)
    assert loss.has_link is not np.allclose(loss.inverse_link(p), p)
    assert loss.binary is (set(y) == {-1, 1})
    assert loss.quadratic is np.allclose(values, (p - y) ** 2)
    assert loss.residual is np.allclose(loss.value(p + 1, y + 1), values)
    if loss.degree is not None:
        assert np.allclose(loss.value(3 * p, 3 * y), 3**loss.degree * values)
    grid = np.array([loss.value(np.full(40, score), y) for score in np.linspace(-30, 30, 1201)])
    assert np.all((loss.least <= grid.min(axis=0) + 1e-12) & (grid.min(axis=0) < loss.least + 0.03))
    changes = np.diff(grid, axis=0)
    rises, falls = (changes >= 0).all(axis=0), (changes < 0).all(axis=0)
    assert np.array_equal(loss.recession(y), 1.0 * falls - (rises & (grid[0] > loss.least)))


STAGED = [term for term in BUILT_IN if isinstance(term, mx.Penalty) and term.stage is not None]


@pytest.mark.parametrize(
    "pair",
    [pair for pair in itertools.permutations(STAGED, 2) if pair[0].stage < pair[1].stage],
    ids=lambda pair: "+".join(type(term).__name__ for term in pair),
)
def test_proxes_in_rising_stages_give_the_prox_of_the_sum(pair):
    V, W = 2 * np.random.default_rng(2).normal(size=(5, 4)), cp.Variable((5, 4))
    forms = [term.cvxpy(W) for term in pair]
    cost = sum(form for form in forms if not isinstance(form, list))
    constraints = [item for form in forms if isinstance(form, list) for item in form]
    cp.Problem(cp.Minimize(cost + cp.sum_squares(W - V) / 2), constraints).solve(cp.CLARABEL)
    assert np.allclose(pair[1].prox(pair[0].prox(V, 1.0), 1.0), W.value, atol=1e-3)
