"""A short form of the answers benchmark."""

import numpy as np

import mtrlcvx as mx
from tests.problems.interviews import FIRST_SEED, FIXED_MODEL, SOFT_RANDOM, STRUCTURES, errors


def mean_fall(structure, model=FIXED_MODEL, n_seeds=8, **options):
    cases = map(STRUCTURES[structure], range(FIRST_SEED, FIRST_SEED + n_seeds))
    curves = np.array([errors(case, model, 40, tol=1e-3, **options) for case in cases])
    return np.mean(1 - curves[:, -1] / curves[:, 0])


def test_forty_answers_cut_the_error_by_more_than_random_questions_do():
    assert mean_fall("three clusters") > max(
        0.15, mean_fall("three clusters", strategy=SOFT_RANDOM)
    )


def test_the_default_model_gains_from_answers_about_many_slopes():
    cases = list(map(STRUCTURES["three clusters"], range(FIRST_SEED, FIRST_SEED + 3)))
    before, after = np.transpose(
        [
            mx.learning_curve(
                mx.Interview(None, case.data),
                mx.SimulatedExpert.from_weights(case.known),
                case.error,
                40,
                20,
            )["error"].iloc[[0, -1]]
            for case in cases
        ]
    )
    assert np.mean(1 - after / before) > 0.08


def test_wrong_answers_leave_a_gain():
    assert mean_fall("three clusters", error_rate=0.15) > 0.08


def test_answers_about_unrelated_tasks_do_no_harm():
    assert mean_fall("unrelated", mx.MTRL(0.006, 0.06)) > 0


def test_answers_help_classification():
    assert mean_fall("clusters, two classes", mx.MTRL(0.001, 0.005, loss="logistic"), 4) > 0.02
