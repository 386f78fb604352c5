"""What Parquet, ARFF, Stata, SPSS and workbooks can hold is read whole, or refused by name."""

import zipfile

import openpyxl
import pandas as pd
import pytest
from openpyxl.chart import BarChart

from mtrlcvx.errors import InputError
from mtrlcvx.tables import tables
from mtrlcvx.tables.formats import ReadOptions
from mtrlcvx.tables.tables import Table
from mtrlcvx.tables.values import as_floats

ROWS = pd.DataFrame({"shop": list("abc") * 15, "x": range(45)})
ARFF = "@relation r\n@attribute shop {a,'b c','d,é'}\n@attribute x numeric\n@DATA\n% none\n"


def read(path):
    table = Table(path)
    return pd.concat(table.chunks(table.columns, (), None))


@pytest.mark.parametrize("form", ["DTIME11", "TIME8"])
@pytest.mark.parametrize("days", [[0.25, 0.5], [0.25, 3.5], [-0.25, 0.5]])
def test_spss_durations_do_not_wrap(tmp_path, form, days):
    write = pytest.importorskip("pyreadstat").write_sav
    write(pd.DataFrame({"x": days}) * 86400, tmp_path / "t.sav", variable_format={"x": form})
    assert as_floats(read(tmp_path / "t.sav")["x"], "duration") == pytest.approx(days)


@pytest.mark.parametrize("name", ["t.dta", "t.sav"])
@pytest.mark.parametrize("codes", [[1, 2, 3], [2, 3, 3]])
def test_codes_that_share_a_label_stay_apart_in_every_file(tmp_path, name, codes):
    frame = pd.DataFrame({"area": codes, "rating": [1, 2, 3]})
    labels = {"area": {1: "north", 2: "north", 3: "south"}, "rating": {1: "low", 3: "high"}}
    if name == "t.dta":
        frame.to_stata(tmp_path / name, write_index=False, value_labels=labels)
    else:
        write = pytest.importorskip("pyreadstat").write_sav
        write(frame, tmp_path / name, variable_value_labels=labels)
    expected = [["north (1)", "north (2)", "south"][code - 1] for code in codes]
    assert read(tmp_path / name).to_dict("list") == {"area": expected, "rating": [1, 2, 3]}


def test_an_index_that_counts_is_read_across_chunks_and_files(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_CELLS", 1)
    for part, days in enumerate([pd.RangeIndex(90, 0, -2), pd.Index([7] * 45), pd.RangeIndex(45)]):
        ROWS.set_index(days.rename("day")).to_parquet(tmp_path / f"{part}.parquet")
    assert read(tmp_path)["day"].tolist() == [*range(90, 0, -2), *[7] * 45, *range(45)]


def test_linked_partitions_are_read_once(tmp_path):
    ROWS.to_parquet(parts := tmp_path / "parts", partition_cols=["shop"])
    (parts / "shop=c").symlink_to((parts / "shop=c").rename(tmp_path / "archive"))
    assert sorted(read(parts)["x"]) == list(range(45))
    (parts / "shop=a" / "again").symlink_to(parts)
    with pytest.raises(InputError, match="read twice"):
        read(parts)


@pytest.mark.parametrize("opened", ["", "shop=a"])
@pytest.mark.parametrize(
    ("name", "log"),
    [
        ("Delta", "_delta_log/0.json"),
        ("Hudi", ".hoodie/0"),
        ("Iceberg", "metadata/1.metadata.json"),
    ],
)
def test_tables_that_keep_old_files_are_refused(tmp_path, opened, name, log):
    ROWS.to_parquet(tmp_path, partition_cols=["shop"])
    (tmp_path / log).parent.mkdir()
    (tmp_path / log).touch()
    with pytest.raises(InputError, match=name):
        read(tmp_path / opened)


def test_an_arff_row_may_end_in_a_comment(tmp_path):
    (tmp_path / "t.arff").write_text(ARFF + "a,1 % checked, twice\n'b c',2\n", "utf-8")
    assert read(tmp_path / "t.arff")["x"].tolist() == [1, 2]


def test_arff_rows_are_quoted_each_in_its_own_way(tmp_path):
    (tmp_path / "t.arff").write_text(ARFF + "a,1\n'b c', 2\n\"d,é\",3,\n\n?\t4\n", "utf-8")
    frame = read(tmp_path / "t.arff")
    assert frame["shop"].tolist()[:3] == ["a", "b c", "d,é"]
    assert frame["shop"].isna().tolist() == [False, False, False, True]
    assert frame["x"].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,1,{5}", "row 2 ends in a row weight"),
        ("a,1 {5}", "row 2 ends in a row weight"),
        ("a,1,5", "row 2 has 3 cells"),
        ("a", "row 2 has 1 cell"),
        ("{1 5}", "row 2 is sparse"),
        ("z,1", "does not declare the value 'z'"),
    ],
)
def test_arff_rows_that_would_lose_data(tmp_path, row, cause):
    (tmp_path / "t.arff").write_text(f"{ARFF}a,0\n{row}\n", "utf-8")
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "t.arff")


@pytest.mark.parametrize(
    ("form", "cell"),
    [
        ("", "2024-02-01T06:00:00"),
        ("\"yyyy-MM-dd'T'HH:mm:ss\"", "2024-02-01T06:00:00"),
        ("'dd/MM/yyyy HH:mm'", "'01/02/2024 06:00'"),
    ],
)
def test_arff_dates(tmp_path, form, cell):
    (tmp_path / "t.arff").write_text(f"@relation r\n@attribute date DATE {form}\n@data\n{cell}\n")
    assert read(tmp_path / "t.arff")["date"].tolist() == [pd.Timestamp("2024-02-01 06:00")]


def test_a_chart_sheet_is_passed_over(tmp_path):
    book = openpyxl.Workbook()
    for row in (["x"], [1]):
        book.active.append(row)
    book.create_chartsheet("chart", 0).add_chart(BarChart())
    book.save(tmp_path / "t.xlsx")
    assert Table(tmp_path / "t.xlsx").notes == {"Read the sheet 'Sheet'."}
    with pytest.raises(InputError, match="sheet 'chart'"):
        Table(tmp_path / "t.xlsx", options=ReadOptions(sheet="chart"))


def test_a_password_is_named(tmp_path):
    entry = "<manifest:file-entry><manifest:encryption-data/></manifest:file-entry>"
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", entry)
    with pytest.raises(InputError, match="has a password"):
        Table(tmp_path / "t.ods")
