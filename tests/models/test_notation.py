import re

import cvxpy as cp
import numpy as np
import pytest
from matplotlib.mathtext import MathTextParser

import mtrlcvx as mx

NAMED = [*mx.models.MODELS.values(), mx.Hierarchical]
GIVEN = {mx.EMTRL: {"omega": np.eye(3)}, mx.GraphRegularized: {"graph": np.ones((3, 3))}}
GIVEN[mx.Hierarchical] = {"alpha": 1.0, "common": np.ones(2), "own": np.eye(2)}


def test_a_model_prints_its_problem():
    model = mx.KMTRL(0.1, 0.5, [mx.Order(("a", "b"), ("a", "c"))], fit_intercept=False)
    assert str(model).splitlines() == [
        "minimise    Σₖ (1/nₖ) Σᵢ ℓ(xₖᵢᵀ wₖ, yₖᵢ)",
        "            + (λ₁/2) ‖W‖²",
        "            + (λ₂/2) tr(Ω⁻¹ Wᵀ W)",
        "subject to  Ω ⪰ 0",
        "            tr Ω = 1",
        "            (a, b) is more related than (a, c)",
        "where       ℓ(p, y) = (p − y)²",
        "            λ₁ = 0.1, λ₂ = 0.5",
    ]
    assert repr(model).startswith("KMTRL(")


@pytest.mark.parametrize("kind", NAMED)
def test_every_model_has_formulas_that_typeset(kind):
    model = kind(**GIVEN.get(kind, {}), loss="huber", shared=mx.Shared(1e-6))
    assert "with the terms" not in str(model)
    for line in model._repr_latex_().splitlines()[1:-1]:
        formula = line.split("&&")[1].removesuffix(r"\\")
        MathTextParser("path").parse("$" + re.sub(r"\\(le|ge)\b", r"\\\1q", formula) + "$")


def test_a_composition_prints_from_its_terms():
    class Near(mx.Penalty):
        formula = r"$strength \|$W - W_0\|^2; $W \le 1"
        strength = 0.25

        def cvxpy(self, W):
            return []

    def box(W):
        return [W <= 1]

    model = mx.Composite({"sparse": [mx.terms.L1Norm(0.3), box], "steady": [Near()]})
    for piece in (
        "+ 0.3 Σⱼₖ |Vⱼₖ|",
        "+ 0.25 ‖P − W₀‖²",
        "P ≤ 1",
        "V ≤ 1",
        "V (sparse) + P (steady)",
    ):
        assert piece in str(model)


def test_users_words_stay_words():
    name = r"$$ }\alpha_1 <b>%"
    model = mx.KMTRL(0.1, 0.1, [mx.Sign((name, "b"), 1)])
    assert name in str(model)
    inside = model._repr_latex_()[2:-2]
    assert not re.search(r"(?<!\\)[$%]|<|\\alpha", inside)


def test_a_penalty_with_an_attribute_called_constraints_prints():
    class Capped(mx.Penalty):
        constraints = 3

        def cvxpy(self, W):
            return [self.constraints >= W]

    assert "Capped(W)" in str(mx.Composite([Capped()]))


def test_a_function_prints_as_its_expressions():
    def sparse(matrix, *, gamma):
        """Few relations."""
        apart = 1 - np.eye(3)
        return [gamma * cp.sum(cp.abs(apart @ matrix))]

    terms = [lambda V, *, top=2: [cp.abs(V) <= top], lambda W: cp.norm(W[0])]
    model = mx.KMTRL(0.1, 0.1, [sparse], penalties=terms).replace(gamma=0.05)
    lines = [line[12:] for line in str(model).splitlines()]
    assert {"+ γ · sum(abs(apart @ Ω))", "+ norm(W[0])", "abs(W) ≤ top"} < set(lines)
    assert {"apart = 1 - eye(3)", "λ₁ = 0.1, λ₂ = 0.1, top = 2, γ = 0.05"} < set(lines)


def test_a_lambda_without_source_prints_as_cvxpy_does():
    assert "abs(W) <= top" in str(mx.Composite([eval("lambda W, *, top: [cp.abs(W) <= top]")]))


def test_a_negative_cost_follows_a_minus_sign():
    def reward(W):
        return -0.3 * cp.sum(W)

    lines = str(mx.Ridge(0.1, penalties=[reward])).splitlines()
    assert lines[2].split()[:2] == ["-", "0.3"]
    assert "- sum(W)" in str(mx.Ridge(0.1, penalties=[lambda W: -cp.sum(W)]))
