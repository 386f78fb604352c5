import numpy as np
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
