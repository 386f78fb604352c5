"""Every convex model, with every loss and option, against its page in formulations/."""

import importlib
import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import mtrlcvx as mx
from formulations import losses, options, ridge, shared_component, soft_orders
from tests.solving import oracle

SHAPES = {"tall": (4, (25, 12, 30, 18)), "wide": (11, (6, 8, 5, 7))}
LOSSES = {"squared": ridge.squared, "logistic": losses.logistic, "hinge": losses.hinge}
MORE_LOSSES = {
    "poisson": losses.poisson,
    "huber": losses.huber,
    mx.Quantile(0.8): partial(losses.quantile, q=0.8),
}
ORDERS, MARGIN = [(0, 1, 0, 2), (0, 2, 2, 3), (1, 3, 0, 3), (2, 2, 1, 1)], 0.01
STATEMENTS = oracle.as_statements(ORDERS, MARGIN)
ROOT = np.array([[2, 0, 1], [1, 1, 0], [0, 2, 1], [-1, 1, 2]])
GRAPH = np.array([[0, 1, 0, 2], [1, 0, 0.5, 0], [0, 0.5, 0, 0], [2, 0, 0, 0]])

# The page, and the parameters that it and the model have in common.
TABLE = {
    mx.KMTRL: ("kmtrl", {"lambda1": 0.02, "lambda2": 0.05}),
    mx.MTRL: ("mtrl", {"lambda1": 0.02, "lambda2": 0.05}),
    mx.EMTRL: ("emtrl", {"lambda1": 0.02, "lambda2": 0.05, "omega": ROOT @ ROOT.T / 18}),
    mx.Ridge: ("ridge", {"alpha": 0.1}),
    mx.TraceNorm: ("trace_norm", {"alpha": 0.15}),
    mx.L21: ("l21", {"alpha": 0.15}),
    mx.CASO: ("caso", {"alpha": 0.02, "beta": 0.3, "rank": 2}),
    mx.SparseLowRank: ("sparse_low_rank", {"gamma": 0.08, "tau": 1.0}),
    mx.Robust: ("robust", {"alpha": 0.2, "beta": 0.15}),
    mx.Lasso: ("lasso", {"alpha": 0.05}),
    mx.ElasticNet: ("elastic_net", {"alpha": 0.05, "ridge": 0.05}),
    mx.Dirty: ("dirty", {"alpha": 0.15, "beta": 0.06}),
    mx.RobustFeatures: ("robust_features", {"alpha": 0.12, "beta": 0.15}),
    mx.GraphRegularized: ("graph_regularized", {"alpha": 0.05, "ridge": 0.03, "graph": GRAPH}),
    mx.Clustered: ("clustered", {"alpha": 0.02, "beta": 0.3, "n_clusters": 2}),
    mx.TemporalGroupLasso: (
        "temporal_group_lasso",
        {"alpha": 0.1, "smoothness": 0.05, "ridge": 0.01},
    ),
    mx.FusedSparseGroupLasso: (
        "fused_sparse_group_lasso",
        {"alpha": 0.02, "fusion": 0.03, "group": 0.05},
    ),
}
every_model = pytest.mark.parametrize("kind", TABLE, ids=lambda kind: kind.__name__)
PAGES = sorted(Path(ridge.__file__).parent.glob("*.py"))


def pose(
    kind,
    Xs,
    ys,
    loss="squared",
    weighting="tasks",
    shared=None,
    nonnegative=False,
    fit_intercept=True,
):
    """The model with these options, and its optimum by the page."""
    name, parameters = TABLE[kind]
    model = kind(**parameters, loss=loss, weighting=weighting, shared=shared)
    model = model.replace(nonnegative=nonnegative, fit_intercept=fit_intercept)
    formulate = importlib.import_module(f"formulations.{name}").formulate
    formulate = partial(formulate, Xs, ys, **parameters)
    if kind is mx.KMTRL:
        model = model.replace(constraints=STATEMENTS)
        formulate = partial(formulate, orders=ORDERS, c=MARGIN)
    task_loss = (LOSSES | MORE_LOSSES)[loss]
    task_loss = options.weigh_rows(task_loss, ys) if weighting == "rows" else task_loss
    task_loss = task_loss if fit_intercept else options.without_intercept(task_loss)
    if shared is None:
        page = formulate(loss=task_loss)
    else:
        page = options.with_shared(formulate, task_loss, Xs[0].shape[1], **vars(shared))
    if nonnegative:
        parts = page.var_dict.keys() & {"W", "P", "Q", "A", "S", "w0"}
        page = options.nonnegative(page, sorted(parts))
    return model, oracle.optimum(page)


def assert_routes_agree(model, data, best):
    fast, exact = mx.solve(model, data, "fast"), mx.solve(model, data, "exact")
    oracle.assert_reaches(fast, best)
    oracle.assert_reaches(exact, best)
    assert fast.objective == pytest.approx(exact.objective, rel=oracle.AGREE)
    oracle.assert_brackets_when_stopped_early(model, data, best, limits=(1, 10))


def test_the_table_has_every_convex_model():
    assert set(TABLE) == set(mx.models.MODELS.values()) - {mx.IASO}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("loss", LOSSES)
@every_model
def test_every_model_and_loss(kind, loss, shape):
    Xs, ys = oracle.synthetic(1, *SHAPES[shape], labels=loss != "squared")
    model, best = pose(kind, Xs, ys, loss)
    assert_routes_agree(model, mx.TaskData.from_arrays(Xs, ys), best)


def in_turn(kind, choices, offset=0):
    """Deal the choices out over the models, so that each option meets every loss and shape."""
    return list(choices)[(list(TABLE).index(kind) + offset) % len(choices)]


def with_targets_for(loss, seed, shape):
    Xs, ys = oracle.synthetic(seed, *SHAPES[shape], labels=loss in ("logistic", "hinge"))
    return Xs, [np.floor(np.exp(y / 2 + 1)) for y in ys] if loss == "poisson" else ys


@pytest.mark.parametrize(("turn", "loss"), list(enumerate(MORE_LOSSES)), ids=str)
@every_model
def test_every_model_with_counts_outliers_and_quantiles(kind, turn, loss):
    Xs, ys = with_targets_for(loss, 1, in_turn(kind, SHAPES, turn))
    model, best = pose(kind, Xs, ys, loss)
    assert_routes_agree(model, mx.TaskData.from_arrays(Xs, ys), best)


@every_model
def test_without_intercepts(kind):
    loss, shared = (
        in_turn(kind, LOSSES | MORE_LOSSES),
        in_turn(kind, [None, mx.Shared(0.1, 1)] * 2 + [None]),
    )
    Xs, ys = with_targets_for(loss, 6, in_turn(kind, SHAPES))
    model, best = pose(kind, Xs, ys, loss, shared=shared, fit_intercept=False)
    solution = mx.solve(model, mx.TaskData.from_arrays(Xs, ys))
    oracle.assert_reaches(solution, best)
    assert not solution.b.any()


def test_the_page_of_the_shared_component():
    Xs, ys = oracle.synthetic(7, *SHAPES["tall"])
    best = oracle.optimum(shared_component.formulate(Xs, ys, 0.02, 0.05, 0.1, 0.5, ORDERS, MARGIN))
    model = mx.KMTRL(0.02, 0.05, STATEMENTS, shared=mx.Shared(0.1, 0.5))
    assert_routes_agree(model, mx.TaskData.from_arrays(Xs, ys), best)


def test_the_page_of_soft_orders():
    Xs, ys = oracle.synthetic(7, *SHAPES["tall"])
    orders = [(0, 1, 0, 2, 3.0), (0, 2, 0, 1, 1.0), (2, 2, 1, 3, 0.5)]
    best = oracle.optimum(soft_orders.formulate(Xs, ys, 0.02, 0.05, orders))
    statements = [mx.Order(order[:2], order[2:4], confidence=order[4]) for order in orders]
    assert_routes_agree(mx.KMTRL(0.02, 0.05, statements), mx.TaskData.from_arrays(Xs, ys), best)


@pytest.mark.parametrize(
    ("turn", "option"),
    [
        (0, {"weighting": "rows"}),
        (1, {"shared": mx.Shared(0.05, 0.0)}),
        (2, {"shared": mx.Shared(0.2, 0.5), "weighting": "rows"}),
    ],
    ids=["rows", "shared", "shared-rows"],
)
@every_model
def test_weighting_and_the_shared_component(kind, turn, option):
    loss, shape = in_turn(kind, LOSSES, turn), in_turn(kind, SHAPES, turn)
    Xs, ys = oracle.synthetic(2, *SHAPES[shape], labels=loss != "squared")
    model, best = pose(kind, Xs, ys, loss, **option)
    assert_routes_agree(model, mx.TaskData.from_arrays(Xs, ys), best)


@every_model
def test_nonnegative_coefficients(kind):
    loss, shape = in_turn(kind, LOSSES), in_turn(kind, SHAPES)
    Xs, ys = oracle.synthetic(3, *SHAPES[shape], labels=loss != "squared")
    model, best = pose(kind, Xs, ys, loss, nonnegative=True)
    solution = mx.solve(model, mx.TaskData.from_arrays(Xs, ys))
    assert solution.method == "fast"
    oracle.assert_reaches(solution, best)
    assert solution.W.min() >= -1e-8


@every_model
def test_sparse_features(kind):
    loss, shape = in_turn(kind, LOSSES, 1), in_turn(kind, SHAPES, 1)
    Xs, ys = oracle.synthetic(4, *SHAPES[shape], labels=loss != "squared")
    Xs = [np.where(np.abs(X) > 1, X, 0) for X in Xs]
    model, best = pose(kind, Xs, ys, loss)
    data = mx.TaskData.from_arrays([sparse.csr_array(X) for X in Xs], ys)
    assert sparse.issparse(data.X)
    assert_routes_agree(model, data, best)


@every_model
def test_one_design_with_missing_targets(kind):
    loss, rng = in_turn(kind, LOSSES, 2), np.random.default_rng(5)
    X = rng.normal(size=(24, 5))
    Y = X @ rng.normal(size=(5, 4)) + rng.normal(size=(24, 4))
    Y = Y if loss == "squared" else np.sign(Y)
    seen = rng.random(Y.shape) < 0.8
    Xs, ys = [X[rows] for rows in seen.T], [Y[rows, k] for k, rows in enumerate(seen.T)]
    model, best = pose(kind, Xs, ys, loss)
    data = mx.TaskData.from_matrix(X, np.where(seen, Y, np.nan))
    oracle.assert_reaches(mx.solve(model, data, "fast"), best)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_runs_by_itself(page, tmp_path, monkeypatch, capsys):
    _, _docstring, code = page.read_text("utf-8").split('"""', 2)
    assert "mtrlcvx" not in code
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(page), run_name="__main__")
    word, value = capsys.readouterr().out.split()[:2]
    assert word == "optimum"
    assert 0 < float(value) < np.inf
