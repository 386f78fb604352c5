"""The second paper's two algorithms, and the parts of a solution that its models expose."""

import numpy as np
import pytest

import mtrlcvx as mx
from tests.solving import oracle
from tests.solving.test_models_oracle import SHAPES, STATEMENTS, pose

ALTERNATE = [mx.CASO, mx.Clustered, mx.SparseLowRank, mx.Robust, mx.Dirty, mx.RobustFeatures]
CASES = [(kind, loss, {}) for kind in ALTERNATE for loss in ("squared", "logistic")] + [
    (mx.CASO, "hinge", {}),
    (mx.CASO, "squared", {"shared": mx.Shared(0.2, 0.5), "nonnegative": True}),
    (mx.MTRL, "squared", {"shared": mx.Shared(0.2, 0.5)}),
]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("kind", "loss", "option"), CASES)
def test_both_algorithms_reach_the_pages_optimum(kind, loss, option, shape):
    Xs, ys = oracle.synthetic(1, *SHAPES[shape], labels=loss != "squared")
    model, best = pose(kind, Xs, ys, loss, **option)
    data = mx.TaskData.from_arrays(Xs, ys)
    for algorithm in ("alternating", "apg"):
        oracle.assert_reaches(mx.solve(model, data, algorithm=algorithm), best)
        oracle.assert_brackets_when_stopped_early(model, data, best, (1, 4), algorithm=algorithm)


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (mx.L21(1), {"algorithm": "alternating"}, "'alternating' does not apply: .* neither"),
        (mx.MTRL(1, 1), {"algorithm": "alternating"}, "method 'paper' alternates"),
        (mx.Robust(1, 1, loss="hinge"), {"algorithm": "alternating"}, "nonsmooth"),
        (mx.KMTRL(1, 1, STATEMENTS), {"algorithm": "apg"}, "'apg' does not apply: terms on Ω"),
        (mx.L21(1), {"algorithm": "apg", "method": "exact"}, "'apg' does not apply"),
        (mx.L21(1), {"algorithm": "alternate"}, "Did you mean 'alternating'"),
    ],
)
def test_an_algorithm_that_does_not_apply_is_refused(model, settings, message):
    data = mx.TaskData.from_arrays(*oracle.synthetic(0, *SHAPES["tall"], labels=True))
    with pytest.raises(mx.InputError, match=message):
        mx.solve(model, data, **settings)


def planted(W):
    rng = np.random.default_rng(0)
    X = np.linalg.qr(rng.normal(size=(200, len(W))))[0] * np.sqrt(200)
    Y = X @ W + 0.05 * rng.normal(size=(200, W.shape[1]))
    return mx.TaskData.from_matrix(X, Y, names=list("abcdefgh"))


DIRECTION = np.array([1, 1, 1, 1, 0, 0]) / 2
RANK_ONE = np.outer(DIRECTION, [3, 2, -3, 2, 3, -2, 3, 2])


@pytest.mark.parametrize("algorithm", [None, "apg", "alternating"])
def test_the_planted_parts_come_back_with_exact_zeros_and_rank(algorithm):
    stray = np.zeros_like(RANK_ONE)
    stray[4, 2] = 3
    data = planted(RANK_ONE + stray)
    robust = mx.solve(mx.Robust(1.0, 0.7), data, algorithm=algorithm)
    assert robust.outlier_tasks == ["c"]
    assert np.count_nonzero(robust.components["outliers"].any(axis=0)) == 1
    both = mx.solve(mx.SparseLowRank(0.3, 6.8), data, algorithm=algorithm)
    assert np.argwhere(both.components["sparse"]).tolist() == [[4, 2]]
    for solution in (robust, both):
        assert np.linalg.matrix_rank(solution.components["low_rank"]) == solution.rank == 1
        assert abs(DIRECTION @ solution.subspace[:, 0]) > 0.95


def test_selected_features_and_the_shared_subspace():
    data = planted(RANK_ONE)
    assert mx.solve(mx.L21(1.0), data).selected_features == [0, 1, 2, 3]
    for model in (mx.CASO(0.01, 1, 1), mx.IASO(0.01, 1, 1), mx.TraceNorm(0.5)):
        assert np.abs(DIRECTION @ mx.solve(model, data).subspace) == pytest.approx([1], abs=1e-3)
