"""Polishing on random degenerate problems, against the exact route."""

import cvxpy as cp
import numpy as np
import pytest

import mtrlcvx as mx
from mtrlcvx.fast.general import polishing
from mtrlcvx.fast.general.splitting import TreeSplitting

K, D = 10, 4


def degenerate(seed):
    """Synthetic tasks, and a model whose point or multipliers are far from unique."""
    random = np.random.default_rng(seed)
    Xs = [random.normal(size=(8, D)) * 10 ** random.uniform(-1, 0.5, D) for _ in range(K)]
    ys = [X @ random.normal(1, 0.7, D) + random.normal(size=8) for X in Xs]
    factor, weight = random.normal(size=(K, 2)), random.uniform(0.02, 0.2)

    def sparse_plus_low_rank(omega):
        sparse, low = cp.Variable((K, K), symmetric=True), cp.Variable((K, K), PSD=True)
        return [omega == sparse + low, weight * cp.sum(cp.abs(sparse)) + cp.trace(low)]

    def completed(W):
        A, B = (cp.Variable((n, n), symmetric=True) for n in W.shape)
        return [
            cp.bmat([[A, W], [W.T, B]]) >> 0,
            5 * weight * cp.max(cp.hstack([cp.diag(A), cp.diag(B)])),
        ]

    models = [
        mx.KMTRL(0.1, 0.1, [lambda omega: [K * omega << 1.5 * np.eye(K) + factor @ factor.T]]),
        mx.KMTRL(0.1, 0.1, [sparse_plus_low_rank]),
        mx.KMTRL(0.1, 0.1, nonnegative=True, penalties=[lambda W: [weight * cp.tv(W)]]),
        mx.Ridge(0.1, penalties=[completed]),
    ]
    return models[seed % len(models)], mx.TaskData.from_arrays(Xs, ys)


@pytest.mark.parametrize("seed", range(8))
def test_every_polished_certificate_encloses_the_optimum(monkeypatch, seed):
    model, data = degenerate(seed)
    run, lagrangian, certificates, values = polishing.Polisher.run, TreeSplitting.lagrangian, [], []

    def watched(self, status):
        rho = self.tree.rho
        found, n_iter = run(self, status)
        assert self.tree.rho is rho
        certificates.append(found)
        return found, n_iter

    def recorded(*arguments):
        values.append(lagrangian(*arguments))
        return values[-1]

    monkeypatch.setattr(polishing, "WORTH_POLISHING", 0)  # These are too small to need it.
    monkeypatch.setattr(polishing, "SETTLED", 1e6)
    monkeypatch.setattr(polishing, "RUN", 4)
    monkeypatch.setattr(polishing.Polisher, "run", watched)
    monkeypatch.setattr(TreeSplitting, "lagrangian", recorded)
    found = mx.solve(model, data, "fast", tol=1e-8)
    optimum = mx.solve(model, data, "exact", tol=1e-8).objective
    assert found.converged
    assert found.proved
    assert certificates
    for each in certificates:
        assert each.proved <= optimum * (1 + 1e-8)
        assert each.point.objective >= optimum * (1 - 2e-8)
    assert values[-1] == pytest.approx(optimum, rel=1e-6)
