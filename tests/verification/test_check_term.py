"""The faults that `check_term` must find."""

import cvxpy as cp
import numpy as np
import pytest

import mtrlcvx as mx
from mtrlcvx import terms


def altered(term, **parts):
    """The term, with some parts of its NumPy form replaced."""
    return type("Altered", (type(term),), parts)(**vars(term))


@pytest.mark.parametrize("weight", [1e-5, 1.0, 1e5])
def test_a_prox_that_is_a_thousandth_off_fails_at_any_weight(weight):
    right = terms.NuclearNorm(weight)
    wrong = altered(right, prox=lambda self, V, step: right.prox(V, 1.001 * step))
    assert mx.check_term(right).ok
    report = mx.check_term(wrong)
    assert not report
    assert report.failed == ["prox"]
    assert str(report).endswith("Altered FAILS: prox.")


L1, RIDGE, LOGISTIC = terms.L1Norm(0.7), terms.SquaredNorm(0.7), terms.LogisticLoss()
FAULTS = [
    ("prox", L1, {"prox": lambda self, V, step: L1.prox(V, 1.0)}),
    ("prox", terms.NuclearNorm(1), {"prox": lambda self, V, step: V.T}),
    ("prox", terms.NuclearBall(2), {"prox": lambda self, V, step: V * np.nan}),
    ("gradient", RIDGE, {"gradient": lambda self, W: 2 * RIDGE.gradient(W)}),
    ("value", L1, {"value": lambda self, W: 0.7 * np.linalg.norm(W, 1)}),
    ("dual_norm", L1, {"dual_norm": lambda self, G: np.abs(G).max()}),
    ("dual_norm", RIDGE, {"dual_norm": lambda self, G: np.linalg.norm(G) / 0.7}),
    ("conjugate", RIDGE, {"conjugate": lambda self, G: np.sum(G**2) / 2}),
    ("degree", L1, {"degree": 2}),
    ("rowwise", terms.NuclearNorm(1), {"rowwise": True, "prox": lambda self, V, step: V}),
    ("rowwise", L1, {"prox": lambda self, V, step: L1.prox(V, np.max(step))}),
    ("entrywise", terms.RowNorms(1), {"entrywise": True}),
    ("value", LOGISTIC, {"value": lambda self, p, y: np.log1p(np.exp(y * p))}),
    ("first derivative", LOGISTIC, {"derivatives": lambda self, p, y: (p - y, np.ones(len(y)))}),
    ("second derivative", terms.SquaredLoss(), {"derivatives": lambda _, p, y: (2 * (p - y), y)}),
    ("rows", mx.Sign((0, 1)), {"cvxpy": lambda self, omega, tasks: [omega[0, 1] <= 0]}),
]


@pytest.mark.parametrize(("part", "term", "change"), FAULTS, ids=[fault[0] for fault in FAULTS])
def test_a_fault_is_found_and_named(part, term, change):
    assert part in mx.check_term(altered(term, **change)).failed


def test_a_users_constraint_is_checked_by_task_name():
    class Capped(mx.Constraint):
        mirrored = True

        def cvxpy(self, omega, tasks):
            return [cp.abs(omega[tasks["a"], tasks["c"]]) <= 0.1]

        def project(self, omega, tasks):
            omega, a, c = omega.copy(), tasks["a"], tasks["c"]
            omega[a, c] = np.clip(omega[a, c], -0.1, 0.1)
            omega[c, a] = omega[a, c] if self.mirrored else omega[c, a]
            return omega

    assert mx.check_term(Capped(), names=["a", "b", "c"]).ok
    assert mx.check_term(altered(Capped(), mirrored=False), names="abc").failed == ["project"]


def test_a_penalty_may_be_negative():
    class Lowered(mx.Penalty):
        def cvxpy(self, W):
            return cp.sum_squares(W) - 1

        def value(self, W):
            return np.sum(W**2) - 1

    assert mx.check_term(Lowered()).ok


def test_a_loss_is_tried_on_its_own_targets_and_its_prox_is_checked():
    def value(self, p, y):
        assert (y >= 0).all()
        return terms.PoissonLoss.value(self, p, y)

    assert mx.check_term(altered(terms.PoissonLoss(), value=value)).ok
    mirrored = altered(terms.Quantile(0.8), prox=lambda self, *at: terms.Quantile(0.2).prox(*at))
    assert mx.check_term(mirrored).failed == ["prox"]


def test_what_cannot_be_checked_is_refused():
    class OnlyCvxpy(mx.Penalty):
        def cvxpy(self, W):
            return cp.sum_squares(W)

    with pytest.raises(mx.InputError, match="OnlyCvxpy has only a CVXPY form"):
        mx.check_term(OnlyCvxpy())
    with pytest.raises(mx.InputError, match="Expected a Penalty"):
        mx.check_term(terms.L1Norm)
    with pytest.raises(mx.InputError, match="shape must be"):
        mx.check_term(L1, shape=(1000, 4))
