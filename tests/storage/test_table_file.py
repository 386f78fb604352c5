import openpyxl
import pandas as pd
import pytest

from mtrlcvx.errors import InputError
from mtrlcvx.storage.table_file import write_table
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
