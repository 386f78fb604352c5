from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat

import mtrlcvx as mx

MTRL = "--model mtrl --lambda1 0.01 --lambda2 0.1 --out model"
rng = np.random.default_rng(0)
XS = [rng.integers(0, 200, (n, 3), dtype=np.uint8) for n in (6, 1, 9)]
YS = [rng.normal(size=(len(X), 1)) for X in XS]


def cells(parts):
    array = np.empty((1, len(parts)), dtype=object)
    for k, part in enumerate(parts):
        array[0, k] = part
    return array


def assert_solves(data):
    saved = mx.load_model("model").solution_
    assert saved.objective == pytest.approx(mx.solve(mx.MTRL(0.01, 0.1), data).objective, rel=2e-6)
    return saved


@pytest.mark.parametrize("path", ["cells.mat", "folder"])
def test_a_cell_or_a_sparse_file_for_each_task(command, printed_table, path):
    savemat("cells.mat", {"X": cells(XS), "Y": cells(YS)})
    Path("folder").mkdir()
    Path("folder/._task1.mat").write_text("what macOS leaves")
    for name, X, y in zip(("task1", "task2", "task10"), XS, YS, strict=True):
        savemat(f"folder/{name}.mat", {"fea": sparse.csc_array(X, dtype=float), "gnd": y})
    command(f"fit {path} {MTRL}")
    saved = assert_solves(mx.TaskData.from_arrays(XS, YS))
    got = printed_table(f"predict model {path}")
    assert got["task"].tolist() == [0] * 6 + [1] + [2] * 9
    np.testing.assert_allclose(got["prediction"][7:], XS[2] @ saved.W[:, 2] + saved.b[2])


@pytest.mark.parametrize("transposed", [False, True])
def test_two_matrices(command, printed_table, transposed):
    Y = np.random.default_rng(1).normal(size=(9, 2))
    savemat("t.mat", {"A": XS[2], "B": Y.T if transposed else Y, "new": XS[0]})
    assert "--variables X,Y. It has 'A', 'B', 'new'" in command(f"fit t.mat {MTRL}", 2).stderr
    command(f"fit t.mat --variables A,B {MTRL}")
    saved = assert_solves(mx.TaskData.from_matrix(XS[2], Y))
    got = printed_table("predict model t.mat --variables new")
    np.testing.assert_allclose(got, XS[0] @ saved.W + saved.b)


@pytest.mark.parametrize(
    ("contents", "options", "message"),
    [
        ({"X": cells(XS), "Y": cells(YS[::-1])}, "", "task 0 has 9 targets"),
        ({"X": cells(XS), "Y": cells(YS[:2])}, "", "3 tasks and targets for 2"),
        ({"X": XS[0], "Y": YS[2]}, "", "features of shape (6, 3), but targets (9, 1)"),
        ({"X": "text", "Y": YS[0]}, "", "X"),
        ({"X": XS[0], "Y": YS[0]}, "--variables X,Z", "Unknown variable 'Z'"),
        ({"X": XS[0], "Y": YS[0]}, "--target Y", "--target does not apply"),
    ],
)
def test_faults_are_named(command, contents, options, message):
    savemat("t.mat", contents)
    assert message in command(f"fit t.mat {options}", 2).stderr


@pytest.mark.parametrize("length", [0, 60, 200])
def test_a_file_that_is_cut_short(command, length):
    savemat("t.mat", {"X": cells(XS), "Y": cells(YS)})
    Path("t.mat").write_bytes(Path("t.mat").read_bytes()[:length])
    assert "damaged" in command("fit t.mat", 2).stderr


def test_the_published_synthetic_set(command, data_folder):
    command(f"fit '{data_folder}/imtrl_synthetic.mat' {MTRL}")
    assert mx.load_model("model").solution_.objective == pytest.approx(1.7444126, rel=1e-6)


def test_school_with_its_orders(command, data_folder):
    line = (
        f"'{data_folder}/school.mat' --model kmtrl --lambda1 0.1 --lambda2 0.1 "
        f"--knowledge '{data_folder.parent}/reference/school_orders.csv'"
    )
    assert "80 of 80 met" in command(f"fit {line}").stdout
    assert "\nVERIFIED" in command(f"verify {line}").stdout


@pytest.mark.parametrize("tasks", [[1, 7, 8], [0] * 6 + [1] + [2] * 9])
def test_stacked_rows(command, printed_table, tasks):
    savemat("t.mat", {"x": np.vstack(XS).T, "y": np.vstack(YS), "task_indexes": tasks})
    command(f"fit t.mat {MTRL}")
    assert_solves(mx.TaskData.from_arrays(XS, YS))
    assert printed_table("predict model t.mat")["task"].tolist() == [0] * 6 + [1] + [2] * 9


def test_version_7_3(command):
    """The layout is MATLAB's: HDF5 after a header, columns first, and cells as references."""
    h5py = pytest.importorskip("h5py")
    with h5py.File("t.mat", "w", userblock_size=512) as file:
        matrix, first = sparse.csc_array(XS[0], dtype=float), file.create_group("#refs#/X0")
        first.attrs["MATLAB_sparse"] = len(XS[0])
        first.update(data=matrix.data, ir=matrix.indices, jc=matrix.indptr)
        for name, parts in {"X": XS, "Y": YS}.items():
            references = file.create_dataset(name, (3, 1), h5py.ref_dtype)
            for k, part in enumerate(parts):
                place = f"#refs#/{name}{k}"
                references[k] = (file.get(place) or file.create_dataset(place, data=part.T)).ref
    with open("t.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    command(f"fit t.mat {MTRL}")
    assert_solves(mx.TaskData.from_arrays(XS, YS))
