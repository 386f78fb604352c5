"""Which model is fitted, and on what scale."""

from dataclasses import replace

import numpy as np
import pytest

import mtrlcvx as mx

MTRL = mx.MTRL(weighting="rows", shared=mx.Shared())


def table(data):
    return np.column_stack([data.task, data.X])


@pytest.mark.parametrize("model", [None, mx.default_model(), mx.MixedModel()])
def test_the_default_is_the_mixed_model(data, model):
    fitted = mx.MultiTaskRegressor(model, 0).fit(table(data), data.y)
    assert type(fitted.model_) is mx.Hierarchical
    assert (fitted.posterior_ is None, fitted.notes_) == (False, [])


def test_a_named_model_is_the_one_that_is_fitted(data):
    fitted = mx.MultiTaskRegressor(MTRL, 0, cv=2).fit(table(data), data.y)
    assert type(fitted.model_) is mx.MTRL
    assert (fitted.posterior_, fitted.notes_) == (None, [])


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"standardize": False}, "standardize is False"),
        ({"metric": "mae"}, "metric="),
        ({"grid": {"lambda1": [1], "lambda2": [1], "shared": [mx.Shared(1, 1)]}}, "grid="),
        ({"limit": "mixed.structure.MAX_VARYING"}, "features vary within tasks"),
        ({"limit": "mixed.structure.MAX_DENSE_FEATURES"}, "more than 2 features"),
    ],
)
def test_only_the_default_gives_way_and_it_says_why(data, monkeypatch, options, reason):
    if "limit" in options:
        monkeypatch.setattr(f"mtrlcvx.{options['limit']}", 2)
        options = {}
    choice = mx.choose(data, cv=2, **options)
    assert type(choice.model) is mx.MTRL
    assert [reason in note and "MTRL" in note for note in choice.notes] == [True]
    with pytest.raises(mx.InputError, match=f"MixedModel cannot be fitted, since .*{reason}"):
        mx.choose(data, mx.MixedModel(), **options)


def test_several_classes_note_a_change_of_model_once(data, monkeypatch):
    monkeypatch.setattr("mtrlcvx.mixed.structure.MAX_VARYING", 2)
    fitted = mx.MultiTaskClassifier(task_column=0, cv=2).fit(table(data), np.arange(120) % 3)
    assert ["in place of the default MixedModel" in note for note in fitted.notes_] == [True]


def test_a_mixed_model_takes_its_loss_from_the_caller(data, tmp_path):
    labels = replace(data, y=np.sign(data.y))
    assert mx.choose(labels, mx.MixedModel(), loss="logistic").posterior.noise.loss.binary
    fitted = mx.MultiTaskClassifier(mx.MixedModel(), 0).fit(table(data), labels.y)
    assert fitted.posterior_.noise.loss.binary
    mx.save_model(fitted, tmp_path / "model")
    assert mx.load_model(tmp_path / "model").model == mx.MixedModel()
    scores = mx.compare([None, mx.MixedModel()], labels, loss="logistic", n_splits=1, cv=2).by_split
    assert scores["MixedModel"].equals(scores["default"])


def test_only_the_default_has_penalties_to_search(data):
    assert mx.tune(mx.default_model(), data, cv=2).model == mx.tune(MTRL, data, cv=2).model
    with pytest.raises(mx.InputError, match="MixedModel has no penalties"):
        mx.tune(mx.MixedModel(), data)


def test_a_fixed_penalty_means_what_it_means_to_solve(data):
    wide = replace(data, X=data.X * [100, 1, 0.01])
    model = mx.MTRL(0.1, 0.1)
    np.testing.assert_allclose(
        mx.choose(wide, model).solve(wide).W, mx.solve(model, wide).W, atol=1e-9
    )
    assert (mx.choose(wide, mx.MTRL(lambda1=0.1)).scaling.transform == 1).all()
    assert mx.choose(wide, mx.CASO(rank=1)).scaling.transform == pytest.approx(1 / wide.X.std(0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "mtrl"}, "Expected a model"),
        ({"model": mx.L21(), "knowledge": [mx.Independent((0, 1))]}, "L21 learns no task cov"),
        ({"knowledge": mx.Independent((0, 1))}, "must be a list"),
        ({"knowledge": [mx.Independent((0, 99))]}, "99"),
        ({"standardize": "yes"}, "standardize must be"),
        ({"loss": "logistic"}, "Labels must be binary"),
    ],
)
def test_bad_arguments(data, options, message):
    with pytest.raises(mx.InputError, match=message):
        mx.choose(data, **options)
