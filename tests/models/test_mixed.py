import pytest
from sklearn.base import clone

import mtrlcvx as mx

SIGN = mx.Sign((0, 1), 1)
OPTIONS = {"weighting": "rows", "shared": mx.Shared()}


def test_a_penalty_turns_the_default_into_the_model_that_has_it():
    default = mx.default_model("huber")
    assert default.replace(lambda1=0.1) == mx.MTRL(0.1, loss="huber", **OPTIONS)
    assert default.replace(lambda2=1, constraints=[SIGN]) == mx.KMTRL(
        None, 1, [SIGN], loss="huber", **OPTIONS
    )
    assert default.replace(**OPTIONS) == default == mx.default_model("huber")


def test_scikit_learn_reaches_the_defaults_penalties():
    given = mx.MultiTaskRegressor(mx.default_model())
    changed = clone(given).set_params(model__shared__alpha=2)
    assert changed.model == mx.MTRL(weighting="rows", shared=mx.Shared(2))
    assert given.model == mx.default_model()


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"lambda1": 1}, "lambda1"), ({"loss": "cubic"}, "cubic"), ({"constraints": SIGN}, "a list")],
)
def test_a_bad_parameter_is_refused_and_changes_nothing(changes, message):
    model = mx.MixedModel()
    with pytest.raises(mx.InputError, match=message):
        model.set_params(**changes)
    assert model == mx.MixedModel()


def test_solve_says_how_to_fit_it():
    with pytest.raises(mx.InputError, match=r"choose\(data, model\)"):
        mx.solve(mx.MixedModel(), mx.TaskData.from_matrix([[0], [1]], [[0], [1]]))


def test_the_default_never_changes_its_class():
    default = mx.default_model()
    with pytest.raises(mx.InputError, match="replace"):
        default.set_params(lambda1=0.1)
    estimator = mx.MultiTaskRegressor().set_params(model=default, model__lambda1=0.1)
    assert estimator.model == mx.MTRL(0.1, **OPTIONS)
    assert default == mx.default_model()
    assert default.set_params(loss="huber") is default
    assert default == mx.default_model("huber")
