import cvxpy as cp
import numpy as np
import pytest

import mtrlcvx as mx
from mtrlcvx.knowledge import embedding
from mtrlcvx.knowledge.compiled import compile_knowledge


def correlations(statements, n_tasks):
    return embedding.correlations(compile_knowledge(statements, range(n_tasks)).rows)


def random_statement(rng, G):
    """A soft statement about the first five of six tasks, and its slacks in correlations."""
    (a, b, c), size = rng.permutation(5)[:3].tolist(), rng.uniform(0.1, 0.6)
    soft, difference = {"confidence": rng.uniform(0.2, 2)}, G[a, b] - G[a, c]
    return [
        (mx.Order((a, b), (a, c), size / 6, **soft), [difference - size]),
        (mx.Similar((a, b), (a, c), **soft), [difference, -difference]),
        (mx.Sign((a, b), -1, size / 6, **soft), [-G[a, b] - size]),
        (mx.Independent((a, b), **soft), [G[a, b], -G[a, b]]),
        (mx.MustLink((a, b), size / 6, **soft), [size - 2 + 2 * G[a, b]]),
        (mx.Bound((a, a), lower=size, **soft), [G[a, a] - 6 * size]),
    ][rng.integers(6)]


@pytest.mark.parametrize("seed", range(5))
def test_it_is_the_optimum_that_a_conic_solver_finds(seed):
    rng, G = np.random.default_rng(seed), cp.Variable((6, 6), symmetric=True)
    said = [random_statement(rng, G) for _ in range(8)]
    cost = sum(s.confidence * cp.logistic(-slack / 0.3) for s, slacks in said for slack in slacks)
    objective = cp.Minimize(cost - embedding.ENTROPY_WEIGHT * cp.log_det(G))
    cp.Problem(objective, [cp.diag(G) == 1]).solve("CLARABEL")
    found = correlations([statement for statement, _ in said], 6)
    np.testing.assert_allclose(found, G.value, atol=5e-3)
    np.testing.assert_array_equal(found[5], np.eye(6)[5])


def test_statements_that_call_no_pair_related_count():
    linked = [mx.Sign((0, 1), confidence=5), mx.Sign((1, 2), confidence=5)]
    assert correlations(linked, 3)[0, 2] > 0.5
    assert correlations([*linked, mx.Independent((0, 2), confidence=25)], 3)[0, 2] < 0.1
    assert correlations([mx.Order((0, 1), (2, 3), confidence=5)], 4)[2, 3] < -0.5


def test_many_separate_pairs_stay_apart_past_the_limit_on_the_rank(monkeypatch):
    monkeypatch.setattr(embedding, "MAX_RANK", 30)
    G = correlations([mx.Sign((k, k + 40), confidence=5) for k in range(40)], 80)
    assert G.diagonal(40).min() > 0.7 > 0.4 > np.abs(np.triu(G[:40, :40], 1)).max()


def test_a_sequence_is_laid_out_in_its_order():
    order = np.random.default_rng(0).permutation(12).tolist()
    (points,) = embedding.coordinates(compile_knowledge([mx.Decay(order)], range(12)))
    assert np.all(np.diff(np.linalg.norm(points[order] - points[order[0]], axis=1)) > 0)
