import errno
import os
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import mtrlcvx as mx
from mtrlcvx.errors import InputError
from mtrlcvx.storage.staging import atomic, together
from mtrlcvx.storage.writing import write_table
from mtrlcvx.tables.tables import Table

NAMES = ["=1+1", "+a", "@b", "-c", "-1", "007", "'=d"]
FRAME = pd.DataFrame({"=task": NAMES, "value": -0.5})


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
def test_chunks_come_back_as_written(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    write_table([FRAME[:3], FRAME[3:-1]], path)
    frame = Table(path, ["value"]).read(["=task"], ["value"])
    assert frame.to_dict("list") == FRAME[:-1].to_dict("list")


def test_no_csv_cell_is_a_formula(capsys):
    write_table(FRAME, None)
    first_cells = [line.split(",")[0] for line in capsys.readouterr().out.splitlines()]
    assert first_cells == ["'=task", "'=1+1", "'+a", "'@b", "'-c", "-1", "007", "''=d"]


def test_no_excel_cell_is_a_formula(tmp_path):
    write_table(FRAME, tmp_path / "out.xlsx")
    column = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [cell.value for cell in column] == ["=task", *NAMES]
    assert {cell.data_type for cell in column} == {"s"}


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def chunks():
        yield FRAME
        raise InputError("bad row")

    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(InputError, match="bad row"):
        write_table(chunks(), path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(("name", "message"), [(".", "folder or a device"), ("a/b", "not exist")])
def test_impossible_destinations(tmp_path, name, message):
    with pytest.raises(InputError, match=message), atomic(tmp_path / name):
        pass


@pytest.mark.parametrize(("name", "separator"), [("a.csv.gz", ","), ("a.b.TSV.xz", "\t")])
def test_a_compressed_table_is_compressed(tmp_path, name, separator):
    write_table([FRAME[4:5], FRAME[5:6]], tmp_path / name)
    assert pd.read_csv(tmp_path / name, sep=separator).to_numpy().tolist() == [
        [-1, -0.5],
        [7, -0.5],
    ]


@pytest.mark.parametrize(
    ("frame", "name", "message"),
    [
        (FRAME, "out.json", "as .json"),
        (FRAME, "out.xlsx.gz", "as .xlsx.gz"),
        (pd.DataFrame({"a": ["bell\a"]}), "out.xlsx", "control character in 'bell"),
        (pd.DataFrame({"a": ["x" * 32_768]}), "out.xlsx", "32,767 characters"),
        (pd.DataFrame(columns=range(16_385)), "out.xlsx", "16,384 columns, not 16,385"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, frame, name, message):
    with pytest.raises(InputError, match=message):
        write_table(frame, tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "read"), [("a.csv", pd.read_csv), ("a.pq", pd.read_parquet)])
def test_odd_names_come_back(tmp_path, name, read):
    names = ["a\rb", "c\nd", "bell\a", 7]
    write_table(pd.DataFrame({"task": names, "x": 1}), tmp_path / name)
    assert read(tmp_path / name)["task"].tolist() == list(map(str, names))


@pytest.mark.skipif(os.name != "posix", reason="These are POSIX permissions.")
def test_a_file_has_its_rights_from_the_first_byte(tmp_path):
    (usual := tmp_path / "usual").touch()
    write_table(FRAME, path := tmp_path / "out.csv")
    assert path.stat().st_mode == usual.stat().st_mode
    path.chmod(0o600)
    with atomic(path) as staged:
        assert (staged.parent, staged.stat().st_mode & 0o777) == (tmp_path, 0o600)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("failing", ["write", "rename"])
def test_outputs_appear_together_or_not_at_all(tmp_path, monkeypatch, failing):
    old, new, last = (tmp_path / f"{name}.csv" for name in ("old", "new", "last"))
    old.write_text("old")
    rename = Path.replace

    def unless_open_in_excel(source, destination):
        if destination == last:
            raise PermissionError(errno.EACCES, "In use", str(source))
        return rename(source, destination)

    def write_all():
        with together():
            write_table(FRAME, old), write_table(FRAME, new)
            with atomic(last):
                if failing == "write":
                    raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(Path, "replace", unless_open_in_excel)
    with pytest.raises(OSError, match=r"last\.csv"):
        write_all()
    assert list(tmp_path.iterdir()) == [old]
    assert old.read_text() == "old"


def test_knowledge_replaces_neither_data_nor_other_sheets(tmp_path):
    write_table(FRAME, data := tmp_path / "data.csv")
    mx.write_knowledge([mx.Sign(("a", "b"))], workbook := tmp_path / "book.xlsx")
    mx.write_knowledge([mx.Sign(("a", "c"))], workbook)
    book = openpyxl.load_workbook(workbook)
    book.create_sheet("notes")
    book.save(workbook)
    for path in (data, workbook):
        with pytest.raises(InputError, match="holds something else"):
            mx.write_knowledge([], path)
        mx.write_knowledge([], path, overwrite=True)
        assert mx.read_knowledge(path) == []
