import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mtrlcvx as mx

X = np.arange(12.0).reshape(6, 2) ** 2 % 7
y = np.array([1.0, 3, 2, 5, 4, 9])
LABELS = ["b", "a", "b", "a", "b", "a"]
MODEL = mx.MTRL(0.1, 0.1)


def fitted(data):
    return mx.solve(MODEL, data, tol=1e-10).W


def test_every_constructor_gives_the_same_fit():
    expected = fitted(mx.TaskData.from_arrays([X[::2], X[1::2]], [y[::2], y[1::2]]))
    frame = pd.DataFrame({"u": X[:, 0], "task": LABELS, "v": X[:, 1], "y": y})
    Y = np.where(np.eye(2)[[0, 1] * 3] > 0, y[:, None], np.nan)
    for data in (
        mx.TaskData.from_rows(X, y, LABELS),
        mx.TaskData.from_rows(sparse.csc_matrix(X), y, np.array(LABELS)),
        mx.TaskData.from_frame(frame, task="task", target="y"),
        mx.TaskData.from_arrays(pd.Series([X[::2], X[1::2]], index=[1, 0]), [y[::2], y[1::2]]),
        mx.TaskData.from_matrix(X, Y),
        mx.TaskData.from_matrix(X, pd.DataFrame(Y).convert_dtypes()),
        mx.TaskData.from_matrix(X, np.ma.masked_invalid(Y)),
    ):
        np.testing.assert_allclose(fitted(data), expected, atol=1e-6)


@pytest.mark.parametrize("convert", [np.uint8, np.float32, np.ndarray.tolist, pd.DataFrame])
def test_any_number_type_gives_the_float64_result(convert):
    big = 30 * X  # Products of these overflow a uint8.
    expected = fitted(mx.TaskData.from_rows(big, y, LABELS))
    np.testing.assert_array_equal(fitted(mx.TaskData.from_rows(convert(big), y, LABELS)), expected)


def test_a_shared_design_is_stored_once():
    wide = np.ones((160, 28))
    data = mx.TaskData.from_matrix(wide, np.ones((160, 3)))
    assert (data.n_tasks, data.n_features, data.n_rows) == (3, 28, 480)
    assert data.X is wide


def test_names_are_kept_as_written_in_order_of_first_appearance():
    assert mx.TaskData.from_rows(X, y, ["7", "007"] * 3).names == ("7", "007")


def test_frames_of_different_tasks_are_aligned_by_column_name():
    frame = pd.DataFrame(X, columns=["u", "v"])
    data = mx.TaskData.from_arrays([frame, frame[["v", "u"]]], [y, y])
    np.testing.assert_array_equal(data.task_rows(1)[0], X)


@pytest.mark.parametrize("weighting", ["tasks", "rows"])
@pytest.mark.parametrize("loss", ["squared", "logistic", "hinge"])
def test_a_row_of_weight_two_is_that_row_twice(weighting, loss):
    model = mx.Ridge(0.1, weighting=weighting, loss=loss)
    target, twice = y if loss == "squared" else y > 3.5, [0, 0, 1, 2, 3, 4, 5]
    weighted = mx.TaskData.from_rows(X, target, LABELS, weights=[2, 1, 1, 1, 1, 1])
    repeated = mx.TaskData.from_rows(X[twice], target[twice], np.array(LABELS)[twice])
    assert mx.solve(model, weighted).objective == pytest.approx(
        mx.solve(model, repeated).objective, rel=1e-6
    )


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda D: D.from_arrays([X, X * np.nan], [y, y], ["a", "b"]), "task 'b' holds NaN at row"),
        (lambda D: D.from_arrays([X], [np.where(y > 8, np.inf, y)]), "holds inf at row 5"),
        (lambda D: D.from_matrix(sparse.csr_array(X) * np.inf, y), "X holds inf at row 0, column"),
        (lambda D: D.from_matrix(X, np.full(6, np.inf)), "Y holds inf"),
        (lambda D: D.from_arrays([X, X[:, :1]], [y, y]), "has 1 features, but task 0 has 2"),
        (lambda D: D.from_arrays([X], [y[:5]]), r"shape \(5,\), but X has 6 rows"),
        (lambda D: D.from_arrays([X, X], [y]), "Xs has 2 tasks, but ys has 1"),
        (lambda D: D.from_arrays([X, X[:0]], [y, []], ["a", "b"]), "Task 'b' is empty"),
        (lambda D: D.from_matrix(X, np.c_[y, y * np.nan], ["a", "b"]), "Task 'b' is empty"),
        (lambda D: D.from_arrays([], []), "no tasks"),
        (lambda D: D.from_arrays({"a": X}, {"a": y}), "Xs must be a list .* not a dict"),
        (lambda D: D.from_rows(X, y, None), "a list of names, not None"),
        (lambda D: D.from_rows(X, y, np.c_[LABELS]), r"one column of names, .* \(6, 1\)"),
        (lambda D: D.from_frame(X, 0, 1), "Expected a DataFrame"),
        (lambda D: D.from_frame(pd.DataFrame(X), 0, [1]), r"name of one column, not \[1\]"),
        (lambda D: D.from_arrays([X, X], [y, y], ["a", "a"]), "repeated: 'a'"),
        (lambda D: D.from_arrays([y], [y]), "must be a matrix"),
        (lambda D: D.from_arrays([X + 1j], [y]), "real numbers"),
        (lambda D: D.from_arrays([[[1, 2], [3]]], [[1, 2]]), "rows of one length"),
        (lambda D: D.from_rows(X, y, [*LABELS[:5], None]), "Row 5 has no task name"),
        (lambda D: D.from_rows(X, y, [1, 1, np.nan, 2, 2, 2]), "Row 2 has no task name"),
        (lambda D: D.from_rows(X, y, LABELS, weights=-y), "negative weight"),
        (lambda D: D.from_frame(pd.DataFrame({"t": [1], "y": [1]}), "t", "Y"), "Did you mean 'y'"),
        (
            lambda D: D.from_frame(pd.DataFrame({"t": [1], "y": 1, "x": "?"}), "t", "y"),
            "Column 'x'",
        ),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(mx.InputError, match=message):
        build(mx.TaskData)


def test_polars_frames_are_aligned_by_their_columns():
    pl = pytest.importorskip("polars")

    Xs = [pl.DataFrame({"a": [1.0], "b": [2.0]}), pl.DataFrame({"b": [4.0], "a": [3.0]})]
    assert mx.TaskData.from_arrays(Xs, [[0], [0]]).X.tolist() == [[1, 2], [3, 4]]
