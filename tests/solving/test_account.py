"""The account of a fit, against refits."""

from dataclasses import replace

import cvxpy as cp
import pytest

import mtrlcvx as mx
from tests.solving.statements import NAMES, animals

DATA = animals(0)
ANT, BEE, CAT, DOG, EEL, FOX = NAMES
KNOWLEDGE = [
    mx.Bound((ANT, ANT), lower=0.4),
    mx.Bound((BEE, BEE), upper=0.9),
    mx.Ranking([(CAT, DOG), (EEL, FOX), (ANT, BEE)], margin=0.03),
    mx.Sign((ANT, CAT), margin=0.05, confidence=1),
]


def fit(constraints, method="fast", tol=1e-9):
    return mx.solve(mx.KMTRL(0.05, 0.3, constraints), DATA, method, tol)


@pytest.mark.parametrize("method", ["fast", "exact"])
def test_multipliers_are_the_slopes_of_the_optimum(method):
    solution = fit(KNOWLEDGE, method, 1e-7)
    for at, field in ((0, "lower"), (2, "margin"), (3, "margin")):
        tighter, looser = (
            fit([replace(s, **{field: getattr(s, field) + step}) if k == at else s
                 for k, s in enumerate(KNOWLEDGE)]).objective
            for step in (1e-4, -1e-4)
        )  # fmt: skip
        assert solution.account[at].multiplier == pytest.approx((tighter - looser) / 2e-4, rel=3e-3)
    assert [entry.statement for entry in solution.account] == KNOWLEDGE
    assert [entry.binding for entry in solution.account] == [True, False, True, True]
    assert all(entry.met for entry in solution.account[:3])
    assert solution.account[1].slack == pytest.approx(0.9 - solution.omega[1, 1])


def test_constraints_without_a_numpy_form_are_accounted_for():
    def cap(limit):
        return lambda omega: [cp.lambda_max(omega) <= limit]

    tight, loose = fit([cap(0.3), cap(0.8)], "exact", 1e-6).account
    tighter, looser = (fit([cap(limit)], "exact", 1e-6).objective for limit in (0.299, 0.301))
    assert (tight.met, tight.binding, loose.met, loose.binding) == (True, True, True, False)
    assert (tight.slack, loose.slack) == pytest.approx((0, 0.5), abs=1e-6)
    assert tight.multiplier == pytest.approx((tighter - looser) / 0.002, rel=1e-2)


def test_a_projections_multiplier_is_the_slope_in_its_distance():
    def near(radius):
        return fit([mx.NearPrior([[i == j for i in NAMES] for j in NAMES], radius)], tol=1e-8)

    slope = (near(0.099).objective - near(0.101).objective) / 0.002
    assert near(0.1).account[0].multiplier == pytest.approx(slope, rel=1e-2)


def test_a_price_is_the_fall_without_the_statement():
    model = mx.KMTRL(0.05, 0.3, KNOWLEDGE)
    solution = mx.price_knowledge(model, DATA, fit(KNOWLEDGE), tol=1e-9)
    for at, entry in enumerate(solution.account):
        without = fit(KNOWLEDGE[:at] + KNOWLEDGE[at + 1 :], "exact", 1e-7)
        assert entry.price == pytest.approx(solution.objective - without.objective, abs=1e-6)
    assert solution.account[0].price > 1e-3
    assert str(solution.account[1]).startswith(f"{KNOWLEDGE[1]}: met, not binding, slack 0.")


def test_prices_keep_the_other_margins():
    """Without the bound, the sign's default margin would be larger and cost more."""
    knowledge = [mx.Sign((ANT, BEE), 1), mx.Bound((ANT, BEE), upper=1e-3), mx.Sign((ANT, CAT), -1)]
    knowledge += [mx.Sign((CAT, DOG), 1), mx.Sign((EEL, FOX), -1)]
    solution = mx.price_knowledge(mx.KMTRL(0.05, 0.3, knowledge), DATA, fit(knowledge), tol=1e-9)
    fixed = [
        entry.statement.with_margin(entry.margin) for entry in solution.account if entry.margin
    ]
    assert solution.account[1].binding
    assert solution.account[1].price == pytest.approx(solution.objective - fit(fixed).objective)


def test_only_a_fit_of_the_model_is_priced():
    model = mx.KMTRL(0.05, 0.3, KNOWLEDGE)
    with pytest.raises(mx.InputError, match="constraints differ"):
        mx.price_knowledge(model, DATA, fit(KNOWLEDGE[:1]))
    with pytest.raises(mx.InputError, match="not converged"):
        mx.price_knowledge(model, DATA, replace(fit(KNOWLEDGE), converged=False))
