import numpy as np
import pandas as pd
import pytest

import mtrlcvx as mx
from mtrlcvx.tables.matrices import read_matrix


@pytest.fixture
def path(tmp_path):
    return tmp_path / "matrix.csv"


@pytest.mark.parametrize(
    "text",
    [
        "task1,task2,weight\nc,a,2\nb,c,1\na,c,2\n",
        ",c,a,b\nc,0,2,1\na,2,0,0\nb,1,0,0\n",
        "task,a,b,c\na,,,2\nb,,,1\nc,2,1,\n",
        "a,b,c\n0,0,2\n0,0,1\n2,1,0\n",
    ],
)
def test_a_matrix_over_the_tasks(path, text):
    path.write_text(text)
    matrix = read_matrix(path, ["a", "b", "c"]).loc[list("abc"), list("abc")]
    np.testing.assert_array_equal(matrix, [[0, 0, 2], [0, 0, 1], [2, 1, 0]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task1,task2,value\na,b,1\nb,a,2\n", "both 1 and 2"),
        ("a,b\n0,1\n1,0\n", "each of 3 tasks"),
    ],
)
def test_a_faulty_matrix(path, text, message):
    path.write_text(text)
    with pytest.raises(mx.InputError, match=message):
        read_matrix(path, ["a", "b", "c"])


@pytest.mark.parametrize("heading", ["", "task"])
@pytest.mark.parametrize("names", [list("abcde"), [1, 2, 3, 4, 5]])
def test_named_rows_may_be_in_any_order(heading, names, tmp_path):
    rng = np.random.default_rng(0)
    matrix = pd.DataFrame(np.cov(rng.normal(size=(5, 9))), names, names)
    for _ in range(5):
        shuffled = matrix.iloc[rng.permutation(5), rng.permutation(5)]
        shuffled.to_csv(tmp_path / "omega.csv", index_label=heading)
        for known, others in ((names, False), (names[:3], True)):
            found = (
                read_matrix(tmp_path / "omega.csv", known, others).rename(str).rename(str, axis=1)
            )
            in_order = list(map(str, names))
            np.testing.assert_allclose(found.loc[in_order, in_order], matrix)


def test_row_numbers_are_not_taken_for_the_names_of_numbered_tasks(tmp_path):
    matrix = pd.DataFrame([[1, 0.2, 0.3], [0.2, 2, 0.4], [0.3, 0.4, 3]], [1, 2, 3], [3, 1, 2])
    matrix.to_csv(tmp_path / "omega.csv")
    assert read_matrix(tmp_path / "omega.csv", [1, 2, 3]).loc[3, 3] == 1
