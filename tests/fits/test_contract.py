"""What every kind of fit promises."""

import numpy as np
import pytest

import mtrlcvx as mx
from mtrlcvx.fits import NEW_TASK, LinearFit, OneVsOneFit, PosteriorFit, fit_from

RNG = np.random.default_rng(0)
FEATURES, TASK = RNG.normal(size=(90, 2)), np.arange(90) % 5
TABLE = np.column_stack([TASK, FEATURES])
Y = FEATURES[:, 0] * (1 + TASK / 5) + RNG.normal(size=90)
KINDS = {
    "separate": (LinearFit, mx.Ridge(0.1), Y),
    "shared": (LinearFit, mx.Ridge(0.1, shared=mx.Shared(0.1, 0.1)), Y),
    "mixed": (PosteriorFit, mx.MixedModel(), Y),
    "classes": (OneVsOneFit, mx.MixedModel(), np.digitize(Y, [-1, 1])),
}


@pytest.fixture(scope="module", params=KINDS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def fit(name):
    kind, model, y = KINDS[name]
    estimator = mx.MultiTaskClassifier if kind is OneVsOneFit else mx.MultiTaskRegressor
    fit = estimator(model, task_column=0).fit(TABLE, y).fit_
    assert type(fit) is kind
    return fit


def test_its_state_scores_known_and_new_tasks_as_it_does(fit):
    tasks = fit.positions([3, "new", 0] * 30)
    assert tasks[:3].tolist() == [3, NEW_TASK, 0]
    again = fit_from(fit.to_state())
    assert type(again) is type(fit)
    np.testing.assert_array_equal(again.scores(FEATURES, tasks), fit.scores(FEATURES, tasks))


def test_only_a_common_part_predicts_new_tasks(name, fit):
    assert fit.predicts_new_tasks == (name != "separate")


def test_new_tasks_leave_the_others_alone_or_are_refused(name, fit):
    new = mx.TaskData.from_rows(FEATURES[:9], KINDS[name][2][:9], [7] * 9)
    if name in ("separate", "shared"):
        with pytest.raises(mx.InputError, match="no posterior"):
            fit.with_tasks(new)
        return
    grown = fit.with_tasks(new)
    assert (list(fit.names), list(grown.names)) == ([0, 1, 2, 3, 4], [0, 1, 2, 3, 4, 7])
    np.testing.assert_array_equal(grown.scores(FEATURES, TASK), fit.scores(FEATURES, TASK))
