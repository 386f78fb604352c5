import openpyxl
import pandas as pd
import pytest

from mtrlcvx.errors import InputError
from mtrlcvx.storage.writing import atomic, write_table
from mtrlcvx.tables.tables import open_table

NAMES = ["=1+1", "+a", "@b", "-c", "-1", "007", "'=d"]
FRAME = pd.DataFrame({"=task": NAMES, "value": -0.5})


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
def test_chunks_come_back_as_written(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    write_table([FRAME[:3], FRAME[3:-1]], path)
    frame = open_table(path, ["value"]).read(["=task"], ["value"])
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
