import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import KFold

import mtrlcvx as mx
from mtrlcvx.estimators import from_state


def fit(X, y, model=None, task_column="school", weights=None, **options):
    return mx.MultiTaskRegressor(model, task_column, **options).fit(X, y, weights)


def test_coefficients_are_in_the_users_units_under_the_users_names(table, marks):
    regressor = fit(table, marks)
    assert regressor.tasks_ == ["north", "007", "=west"]
    np.testing.assert_allclose(regressor.coef_, [[1, 1e-3], [2, 1e-3], [3, 1e-3]], rtol=0.05)
    np.testing.assert_allclose(regressor.intercept_, 50, atol=1)
    np.testing.assert_allclose(regressor.feature_spread_, table[["hours", "income"]].std(ddof=0))


def test_the_certificate_is_that_of_the_standardised_problem(table, marks):
    regressor = fit(table, marks)
    solved = regressor.scaling_.apply(regressor.task_data(table, marks))
    exact = mx.solve(regressor.model_, solved, method="exact")
    assert regressor.solution_.objective == pytest.approx(exact.objective, rel=1e-5)


def test_fixed_penalties_give_the_answer_of_solve(table, marks):
    data = mx.TaskData.from_frame(table.assign(marks=marks), "school", "marks")
    expected = mx.solve(mx.L21(0.5), data)
    np.testing.assert_allclose(fit(table, marks, mx.L21(0.5)).coef_, expected.W.T, rtol=1e-6)


def test_each_row_uses_its_own_task_whatever_the_order(table, marks):
    regressor = fit(table, marks)
    expected = regressor.predict(table)
    assert np.array_equal(
        regressor.predict(table.iloc[::-1, ::-1].assign(extra="x")), expected[::-1]
    )
    assert np.array_equal(regressor.predict(table[60:]), expected[60:])


def test_an_unseen_task(table, marks):
    rows = pd.DataFrame({"school": ["nort", "007"], "hours": 10, "income": 30_000})
    with pytest.warns(mx.DataWarning, match=r"'nort' was not seen.* 1 row"):
        assert fit(table, marks).predict(rows) == pytest.approx([100, 100], abs=1)
    with pytest.raises(mx.InputError, match=r"task 'nort'\. Did you mean 'north'"):
        fit(table, marks, mx.Ridge(0.1)).predict(rows)


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype(np.uint8),
        lambda X: X.astype(np.float32),
        lambda X: X.astype(object),
        lambda X: X.tolist(),
        sparse.csc_matrix,
        pd.DataFrame,
        lambda X: pd.DataFrame(X).astype({0: "Int64", 1: "category", 2: bool}),
    ],
)
def test_every_container_gives_the_float64_result(table, marks, convert):
    X = np.column_stack([table["hours"] * 25 // 1, np.repeat([7, 8, 9], 30), table["income"] > 3e4])
    regressor = fit(convert(X), marks, task_column=1)
    assert regressor.tasks_ == [7, 8, 9]
    expected = fit(X, marks, task_column=1).predict(X)
    np.testing.assert_allclose(regressor.predict(convert(X)), expected, rtol=1e-9)


def test_task_names_in_a_list_of_rows(table, marks):
    rows = table.to_numpy().tolist()
    expected = fit(table, marks).predict(table)
    np.testing.assert_allclose(fit(rows, marks, task_column=1).predict(rows), expected)


def test_with_given_penalties_a_weight_counts_rows(table, marks):
    model = mx.MTRL(0.1, 0.1)
    weights = np.random.default_rng(0).integers(0, 4, len(table))
    rows = table.index.repeat(weights)
    expected = fit(table.loc[rows], marks[rows], model).predict(table)
    np.testing.assert_allclose(fit(table, marks, model, weights=weights).predict(table), expected)


def test_a_task_without_weight_is_left_out(table, marks):
    kept = table["school"] != "007"
    weighted, expected = fit(table, marks, weights=kept), fit(table[kept], marks[kept])
    assert weighted.tasks_ == ["north", "=west"]
    np.testing.assert_allclose(weighted.coef_, expected.coef_)


@pytest.mark.parametrize(
    "visits",
    [
        np.array([6, 12, 24]),
        np.array(["6", "12", "24"]),
        pd.date_range("2020", periods=3),
        pd.Categorical(["start", "middle", "end"], ["start", "middle", "unused", "end"]),
    ],
)
def test_ordered_tasks_keep_their_order_however_the_rows_come(table, marks, visits):
    X, y = table.assign(school=visits.repeat(30))[::-1], marks[::-1]
    regressor = mx.MultiTaskRegressor(mx.TemporalGroupLasso(0.01, 1, 0.01), "school")
    in_memory = regressor.fit(X, y).coef_
    assert regressor.tasks_ == list(visits)
    regressor.fit_chunks(lambda: [(X[:40], y[:40]), (X[40:], y[40:])])
    assert regressor.tasks_ == list(visits)
    np.testing.assert_allclose(regressor.coef_, in_memory, rtol=1e-5)


def test_positions_that_depend_on_shuffled_rows_are_queried(table, marks):
    rows = np.random.default_rng(0).permutation(90)
    with pytest.warns(mx.DataWarning, match="by position"):
        fit(table.loc[rows], marks[rows], mx.EMTRL(0.1, 0.1, np.eye(3) / 3))
    assert fit(table.loc[rows], marks[rows]).notes_ == []


def test_the_default_takes_no_notice_of_the_weights_scale(table, marks):
    weights = np.arange(1000, 1090)
    whole, *others = (
        fit(table, marks, weights=w).coef_ for w in (weights, weights + 1e-6, weights / 1e5)
    )
    for other in others:
        np.testing.assert_allclose(other, whole, rtol=1e-6)


def test_a_task_with_one_row_leans_on_the_others(table, marks):
    regressor = fit(table[:61], marks[:61])
    assert regressor.coef_[2, 1] == pytest.approx(1e-3, rel=0.2)


def test_nan_in_a_target_matrix_is_the_same_as_leaving_out():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(160, 28))
    Y = pd.DataFrame(X[:, :3] + rng.normal(size=(160, 3)), columns=["a", "b", "c"])
    Y = Y.mask(rng.random(Y.shape) < 0.2)
    wide = fit(X, Y, task_column=None)
    long = Y.melt(var_name="school", ignore_index=False).dropna()
    stacked = fit(
        pd.DataFrame(X).loc[long.index].assign(school=long["school"].array), long["value"]
    )
    assert wide.predict(X).shape == (160, 3)
    assert wide.tasks_ == stacked.tasks_ == ["a", "b", "c"]
    # Only the matrix says which targets share a row, and so may share noise. Here they share none.
    np.testing.assert_allclose(wide.coef_, stacked.coef_, atol=0.01)


def test_wide_sparse_features_are_cross_validated_and_stay_sparse():
    rng = np.random.default_rng(0)
    X = sparse.random_array((300, 500), density=0.004, rng=rng).tolil()
    X[:, 0], X[:, 1] = np.arange(300) % 3, rng.normal(size=300)
    y = 2 * X[:, 1].toarray() + 0.1 * rng.normal(size=300)
    regressor = fit(X, y, task_column=0, cv=2)
    assert sparse.issparse(regressor.scaling_.apply(regressor.task_data(X, y)).X)
    assert regressor.coef_[:, 0] == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize("weighted", [False, True])
def test_chunks_give_the_in_memory_answer(table, marks, weighted):
    table["shift"] = np.where(table.index < 70, np.where(table.index % 2, "day", "late"), "night")
    table.loc[80, "hours"] = np.nan
    weights = np.where(table.index // 8 == 2, 0, 0.5 + table.index % 3) if weighted else np.ones(90)

    def chunks():
        return (
            (table[at : at + 8], marks[at : at + 8], weights[at : at + 8]) for at in range(0, 99, 8)
        )

    with pytest.warns(mx.DataWarning, match="lacks 1 value"):
        streamed = mx.MultiTaskRegressor(task_column="school").fit_chunks(chunks)
    with pytest.warns(mx.DataWarning):
        expected = fit(table, marks, weights=weights)
    np.testing.assert_allclose(streamed.predict(table), expected.predict(table), rtol=1e-8)


def test_chunks_of_a_target_matrix(table, marks):
    X, Y = (
        table[["hours", "income"]],
        pd.DataFrame({"a": marks, "b": marks.where(table.index > 40)}),
    )
    streamed = mx.MultiTaskRegressor().fit_chunks(lambda: [(X[:30], Y[:30]), (X[30:], Y[30:])])
    # Each task's statistics do not show which targets share a row, and so it is as if none did.
    long = Y.melt(var_name="school", ignore_index=False).dropna()
    stacked = fit(X.loc[long.index].assign(school=long["school"].array), long["value"])
    np.testing.assert_allclose(streamed.predict(X)[:, 1], stacked.predict(X.assign(school="b")))


def test_the_state_is_plain_data_and_predicts_the_same(table, marks):
    table["shift"] = np.resize(["day", "late", "night"], 90)
    regressor = fit(table, marks)
    arrays = []
    text = json.dumps(
        regressor.to_state(), default=lambda a: arrays.append(a) or {"at": len(arrays)}
    )
    state = json.loads(text, object_hook=lambda d: arrays[d["at"] - 1] if "at" in d else d)
    assert {array.dtype for array in arrays} == {np.dtype(float)}
    restored = from_state(state, None, regressor.solution_)
    np.testing.assert_array_equal(restored.predict(table), regressor.predict(table))
    assert restored.notes_ == regressor.notes_ != []


def test_an_iteration_limit_is_reported(table, marks):
    with pytest.warns(mx.ConvergenceWarning):
        assert not fit(table, marks, mx.L21(0.1), max_iter=1).solution_.converged


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: {"task_column": "School"}, "Did you mean 'school'.*'hours'"),
        (lambda X, y: {"X": X.assign(school=X["school"].mask(X.index == 4))}, "Row 4 .* no task"),
        (lambda X, y: {"X": X[["school"]].assign(gap=np.nan)}, "no column to use"),
        (lambda X, y: {"X": X[["school", "hours", "hours"]]}, "repeated: 'hours'"),
        (lambda X, y: {"y": y.mask(y.index == 5)}, "NaN at row 5"),
        (lambda X, y: {"y": y.astype(object).mask(y.index == 6, "absent")}, "Row 6 .*'absent'"),
        (lambda X, y: {"y": y[:80]}, "90 rows"),
        (lambda X, y: {"y": np.column_stack([y, y])}, "task_column must be None"),
        (lambda X, y: {"weights": -np.ones(90)}, "negative"),
        (lambda X, y: {"model": mx.L21(), "cv": KFold(3)}, "whole tasks.*WithinTaskKFold"),
        (lambda X, y: {"model": mx.Ridge(loss="hinge")}, "MultiTaskClassifier"),
        (lambda X, y: {"method": "quick"}, "method 'quick'"),
    ],
)
def test_bad_input(table, marks, change, message):
    with pytest.raises(mx.InputError, match=message):
        fit(**{"X": table, "y": marks} | change(table, marks))


def test_a_missing_column_lists_those_present(table, marks):
    with pytest.raises(mx.InputError, match=r"lacks the column 'income'.*'hours', 'school'"):
        fit(table, marks).predict(table.drop(columns="income"))
